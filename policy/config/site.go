// Package config turns the configuration, as the administrator wrote it, into
// the typed and cross-checked form that everything else works from.
//
// A Site is immutable, but for Amend. A change is checked by compiling the whole configuration
// again, so no change can leave a name dangling.
package config

import (
	"slices"
	"strings"
	"time"

	"gridiron/policy/reslist"
	"gridiron/policy/resource"
	"gridiron/proto/pb"
)

// Global names the exec host, the settings and the scheduler object that hold for the whole cluster.
const Global = "global"

// The resources that the scheduler itself gives a meaning.
const (
	Slots    = "slots"
	Hostname = "hostname"
	GPU      = reslist.GPU
)

// Cluster is a cluster's configuration.
type Cluster struct {
	// Resources finds a definition by its name or its shortcut.
	Resources map[string]*resource.Definition
	// ImplicitResources are those that concern a job even if it does not ask for them, by name.
	ImplicitResources []*resource.Definition
	// Instances are ordered by SeqNo, then queue, then host.
	Instances []*Instance
	// Queues has every cluster queue, also one that has no host or only routes.
	Queues map[string]*ClusterQueue
	// Restricted is set unless all of them are Unrestricted.
	Restricted bool
	// Hosts are the execution hosts, by name. GlobalHost is not among them.
	Hosts      map[string]*Host
	GlobalHost *Host
	// HostGroups gives the hosts of each @group, through any nesting, sorted.
	HostGroups map[string][]string
	// Environments are ordered by name.
	Environments []*ParallelEnvironment
	UserSets     map[string]*UserSet
	Projects     map[string]*Project
	Users        map[string]*User
	Checkpoints  map[string]*Checkpoint
	// Quotas are the enabled sets, by name.
	Quotas []*QuotaSet
	// ShareTree is nil if there is none.
	ShareTree *ShareNode
	Settings  Settings
	Scheduler Scheduler
	Server    Server

	Managers, Operators, AdminHosts, SubmitHosts map[string]bool
}

// InstanceName is a queue on a host.
type InstanceName struct{ Queue, Host string }

func (n InstanceName) String() string { return n.Queue + "@" + n.Host }

// Instance is a queue's settings as they hold on one host.
type Instance struct {
	InstanceName
	SeqNo int
	Slots int
	// SharesHost is set if its slots are the host's processors, less those that any queue is using.
	SharesHost         bool
	ClusterQueue       *ClusterQueue
	Batch, Interactive bool
	// Environments are the names in pe_list.
	Environments []string
	Access       Access
	Owners       []string
	// Values is all that the queue offers, by full resource name: complex_values,
	// the limits (infinite where unset), slots, qname, hostname, tmpdir and so on.
	Values map[string]resource.Value
	// Capacities are what its jobs share, where the resource is consumable: slots and complex_values, but no limit.
	Capacities map[string]resource.Value
	// LoadThresholds are load values that close the queue once "load RELATION threshold" holds.
	LoadThresholds map[string]resource.Value
	// SuspendThresholds suspend SuspendCount more of its jobs each SuspendInterval, while one of them holds.
	SuspendThresholds map[string]resource.Value
	SuspendCount      int
	SuspendInterval   time.Duration
	Subordinates      []Subordinate
	// Calendar is nil if it is always open.
	Calendar Calendar
	// Checkpoints are the names in ckpt_list.
	Checkpoints        []string
	CheckpointInterval time.Duration
	// StartsDisabled holds for an instance when it comes into being.
	StartsDisabled bool

	Rerun         bool
	ScratchParent string
	Shell         string
	HonourShebang bool
	Nice          int
	Notice        time.Duration
	// Prolog and Epilog override those of the settings.
	Prolog, Epilog                      Hook
	Starter, Suspend, Resume, Terminate Hook
}

// Hook is an administrator's command or, for some, a signal. The zero value is none.
type Hook struct {
	// User runs it; empty is the job's owner.
	User   string
	Words  []string
	Signal uint32
}

// Host is an execution host.
type Host struct {
	Name string
	// Processors is what the queues that share the host can use in all.
	Processors int
	Properties []string
	Offline    bool
	Note       string
	Access     Access
	// Values is complex_values, by full resource name.
	Values map[string]resource.Value
	// Settings are the global ones, with the host's own laid over them.
	Settings *Settings
	// Instances are the host's queues, in the order of Site.Instances.
	Instances []*Instance
}

// AllocationKind is a way to spread slots over hosts.
type AllocationKind uint8

// The allocation rules: $fill_up, $round_robin, $pe_slots, and a number.
const (
	FillUp AllocationKind = iota
	RoundRobin
	OneHost
	FixedPerHost
)

// AllocationRule is an allocation rule.
type AllocationRule struct {
	Kind    AllocationKind
	PerHost int // with FixedPerHost
}

// ParallelEnvironment says how a job of several slots is laid out and started.
type ParallelEnvironment struct {
	Name string
	// Slots caps all of its jobs together.
	Slots       int
	Access      Access
	Start, Stop Hook
	Rule        AllocationRule
	// ControlSlaves lets a job start processes on its hosts (control_slaves).
	ControlSlaves bool
	// JobIsFirstTask counts the script as one of them (job_is_first_task).
	JobIsFirstTask bool
	// AccountingSummary folds them into the job's accounting record (accounting_summary).
	AccountingSummary bool
}

// UserSet is an access list, a department, or both.
type UserSet struct {
	Name string
	// Entries are user names and @groups.
	Entries    []string
	Department bool
	Entitlement
}

// Has reports whether the set holds the user, by name or through a group.
func (s *UserSet) Has(user *pb.User) bool {
	return slices.ContainsFunc(s.Entries, func(entry string) bool {
		group, isGroup := strings.CutPrefix(entry, "@")
		return entry == user.GetName() || isGroup && slices.Contains(user.GetGroups(), group)
	})
}

// Access says who may use something. An empty list of the allowed allows all.
type Access struct {
	Allowed, Denied          []*UserSet
	Projects, DeniedProjects []string
}

// AllowsUser applies the user lists.
func (a *Access) AllowsUser(user *pb.User) bool {
	has := func(set *UserSet) bool { return set.Has(user) }
	return !slices.ContainsFunc(a.Denied, has) && (len(a.Allowed) == 0 || slices.ContainsFunc(a.Allowed, has))
}

// AllowsProject applies the project lists. A job without a project has the empty name.
func (a *Access) AllowsProject(name string) bool {
	return !slices.Contains(a.DeniedProjects, name) && (len(a.Projects) == 0 || slices.Contains(a.Projects, name))
}

// Project groups jobs, across users.
type Project struct {
	Name   string
	Access Access
	Entitlement
}

// User holds what is configured for one user.
type User struct {
	Name           string
	DefaultProject string
	Entitlement
}

// Settings hold for the cluster, or for one host. A maximum of 0 is no limit.
type Settings struct {
	// Mailer is called as mail(1) is; empty means sendmail.
	Mailer         string
	Prolog, Epilog Hook
	LoginShells    []string
	MinUID, MinGID uint32
	Access         Access
	RequireProject bool
	// RequireUser admits only users that have a User object.
	RequireUser bool
	// AutoUser makes one at a user's first job.
	AutoUser       bool
	LoadSensors    []string
	LoadReportTime time.Duration
	// Verifier is the program that passes, changes or refuses each new job. Verifiable
	// lists the options that may be altered afterwards.
	Verifier            Hook
	VerifierAllowedMods []string
	// RescheduleUnknown is 0 where no silence loses a run.
	MaxUnheard, RescheduleUnknown time.Duration
	FinishedJobs                  int
	// UserStorage bounds what the server keeps for each user.
	UserStorage Storage
	// KeepHistoryDays bounds the accounting and the audit log; 0 keeps all.
	KeepHistoryDays int

	MaxArrayTasks, MaxArrayRunning, MaxUserJobs, MaxJobs int

	// LimitAddressSpace also applies memory limits as RLIMIT_AS (execd_params VMEM_RLIMIT).
	LimitAddressSpace bool
	// Limits are what execd_params sets for jobs that ask for nothing, by
	// resource name: h_descriptors, s_memorylocked and the like.
	Limits map[string]resource.Value
}

// Scheduler holds the settings of the policy.
type Scheduler struct {
	// BySeqNo prefers queues by their sequence number before their load.
	BySeqNo bool
	// MaxUserRuns caps the running tasks of each user; 0 is no limit.
	MaxUserRuns int
	// DefaultDuration is assumed of a job with no time limit; 0 is for ever.
	DefaultDuration time.Duration

	// Halftime is how long past usage takes to halve; 0 is for ever.
	Halftime time.Duration
	// The weights of a job's score, and of the parts of its urgency.
	PriorityWeight, UrgencyWeight, TicketWeight float64
	WaitingWeight, DeadlineWeight               float64

	// FunctionalTickets are divided among the four categories by their weights.
	FunctionalTickets                                      float64
	UserWeight, ProjectWeight, DepartmentWeight, JobWeight float64
	// These say whether a holder's jobs divide its tickets, or each have all of them.
	DivideFunctional, DivideOverride bool

	ShareTreeTickets float64
	// Compensation caps what the share tree gives for past restraint, as a multiple of the share.
	Compensation float64
	// What the share tree counts as usage.
	CPUWeight, MemoryWeight, IOWeight float64
}

// DefaultDepartment holds the users of no other department.
const DefaultDepartment = "defaultdepartment"

// Department names the user's department: of several, the first by name.
func (s *Cluster) Department(user *pb.User) string {
	found := ""
	for name, set := range s.UserSets {
		if set.Department && set.Has(user) && (found == "" || name < found) {
			found = name
		}
	}
	if found == "" {
		return DefaultDepartment
	}
	return found
}

// Instance finds a queue on a host, or nil.
func (s *Cluster) Instance(name InstanceName) *Instance {
	if host := s.Hosts[name.Host]; host != nil {
		for _, instance := range host.Instances {
			if instance.Queue == name.Queue {
				return instance
			}
		}
	}
	return nil
}

// Environment finds a parallel environment, or nil.
func (s *Cluster) Environment(name string) *ParallelEnvironment {
	for _, environment := range s.Environments {
		if environment.Name == name {
			return environment
		}
	}
	return nil
}
