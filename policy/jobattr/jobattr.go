// Package jobattr spells what is known of a job as Torque's attributes, for listings, records and mail alike.
package jobattr

import (
	"cmp"
	"fmt"
	"path"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"gridiron/policy/reslist"
	"gridiron/proto/pb"
)

// Attribute is a name, such as resources_used.mem, and its value.
type Attribute struct{ Name, Value string }

func (a Attribute) String() string { return a.Name + "=" + a.Value }

// CPUTime gives the whole seconds of processor time.
func CPUTime(usage *pb.Usage) uint64 {
	return uint64((usage.GetUserTime().AsDuration() + usage.GetSystemTime().AsDuration()).Seconds())
}

// Usage gives what an ended run has used, with its launches.
func Usage(e *pb.AccountingRecord) *pb.Usage { return WithLaunches(e.GetUsage(), e.GetLaunched()) }

// WithLaunches adds the CPU time of launches that have their own records. A run's samples of memory cover its launches already, but for the shortest.
func WithLaunches(usage, launched *pb.Usage) *pb.Usage {
	if launched == nil {
		return usage
	}
	sum := cmp.Or(proto.CloneOf(usage), new(pb.Usage))
	sum.UserTime = durationpb.New(sum.UserTime.AsDuration() + launched.UserTime.AsDuration())
	sum.SystemTime = durationpb.New(sum.SystemTime.AsDuration() + launched.SystemTime.AsDuration())
	sum.MaxRssBytes, sum.PeakMemoryBytes = max(sum.MaxRssBytes, launched.MaxRssBytes), max(sum.PeakMemoryBytes, launched.MaxRssBytes)
	return sum
}

// Walltime gives how long an ended run took, without the suspensions that do not count.
func Walltime(e *pb.AccountingRecord) time.Duration {
	if e.GetStarted() == nil {
		return 0
	}
	// The time limit's clock starts before the command does. A job that the limit has ended is shown as having used all of it.
	var allowed time.Duration
	if limit := e.Verdict.GetLimit(); limit.GetKind() == pb.Limit_KIND_RUN_TIME {
		allowed = time.Duration(limit.Value) * time.Second
	} else if soft := e.Verdict.GetWarning().GetLimit(); soft.GetKind() == pb.Limit_KIND_RUN_TIME && !soft.Hard {
		allowed = time.Duration(soft.Value) * time.Second
	}
	return max(e.Ended.AsTime().Sub(e.Started.AsTime())-e.Suspended.AsDuration(), allowed)
}

// Elapsed gives how much of its walltime a run has used so far.
func Elapsed(run *pb.RunStatus, now time.Time) time.Duration {
	if since := run.Suspensions.GetSince(); since != nil {
		now = since.AsTime()
	}
	return max(now.Sub(run.Started.AsTime())-run.Suspensions.GetPast().AsDuration(), 0)
}

// Used gives resources_used. Memory is what was really used, under both of its names.
func Used(usage *pb.Usage, walltime time.Duration) []Attribute {
	memory := fmt.Sprintf("%dkb", usage.GetPeakMemoryBytes()>>10)
	return []Attribute{
		{"resources_used.cput", reslist.Clock(CPUTime(usage))}, {"resources_used.vmem", memory},
		{"resources_used.walltime", reslist.Clock(uint64(walltime.Seconds()))}, {"resources_used.mem", memory},
		{"resources_used.energy_used", "0"},
	}
}

// Allocation gives the allocation of an ended run, or nil for a job that never started.
func Allocation(e *pb.AccountingRecord) *pb.Allocation {
	if e.GetAllocation() == nil && e.GetHost() != "" {
		return &pb.Allocation{Shares: []*pb.Share{{Queue: e.Queue, Host: e.Host, Slots: e.Slots}}}
	}
	return e.GetAllocation()
}

// Host is a run's processors on one host.
type Host struct {
	Name  string
	Slots []uint32
}

// Hosts lists the hosts of an allocation, the script's host first. Slots that have no numbers count from 0.
func Hosts(a *pb.Allocation) (hosts []Host) {
	for _, share := range a.GetShares() {
		if len(hosts) == 0 || hosts[len(hosts)-1].Name != share.Host {
			hosts = append(hosts, Host{Name: share.Host})
		}
		last := &hosts[len(hosts)-1]
		for range share.Slots {
			last.Slots = append(last.Slots, uint32(len(last.Slots)))
		}
	}
	numbered := map[string][]uint32{}
	for _, devices := range a.GetDevices() {
		numbered[devices.Host] = devices.Slots
	}
	for i, host := range hosts {
		if slots := numbered[host.Name]; slots != nil {
			hosts[i].Slots = slots
		}
	}
	return hosts
}

// Ranges writes ascending numbers as 0-2,5.
func Ranges(numbers []uint32) string {
	var ranges []string
	for i := 0; i < len(numbers); i++ {
		first := numbers[i]
		for i+1 < len(numbers) && numbers[i+1] == numbers[i]+1 {
			i++
		}
		ranges = append(ranges, fmt.Sprint(first))
		if numbers[i] != first {
			ranges[len(ranges)-1] += fmt.Sprint("-", numbers[i])
		}
	}
	return strings.Join(ranges, ",")
}

// ExecHost gives exec_host, such as node2/0-1+node1/0,3.
func ExecHost(a *pb.Allocation) string {
	var terms []string
	for _, host := range Hosts(a) {
		terms = append(terms, host.Name+"/"+Ranges(host.Slots))
	}
	return strings.Join(terms, "+")
}

// ExecGPUs gives exec_gpus, such as node2-gpu/0+node2-gpu/1.
func ExecGPUs(a *pb.Allocation) string {
	var terms []string
	for _, devices := range a.GetDevices() {
		for _, gpu := range devices.Gpus {
			terms = append(terms, fmt.Sprintf("%s-gpu/%d", devices.Host, gpu))
		}
	}
	return strings.Join(terms, "+")
}

// Subject is a job, or with Member one task of an array.
type Subject struct {
	Job    uint64
	Member bool
	Task   uint32
	// Host is the first host of its run, or "" if it has not started.
	SubmitHost, Host string
}

// Name gives Job_Name, which for a member ends in its index.
func (s Subject) Name(name []byte) string {
	if s.Member {
		return fmt.Sprintf("%s-%d", name, s.Task)
	}
	return string(name)
}

// Paths gives Output_Path and Error_Path, with their variables as they were written.
func (s Subject) Paths(spec *pb.JobSpec) (output, errors string) {
	files := spec.GetFiles()
	return s.path(spec, files.GetDeliverOutput(), files.GetOutput(), "o"), s.path(spec, files.GetDeliverError(), files.GetError(), "e")
}

func (s Subject) path(spec *pb.JobSpec, delivered *pb.HostPath, direct []*pb.HostPath, letter string) string {
	host, file := cmp.Or(delivered.GetHost(), s.SubmitHost), string(delivered.GetPath())
	if delivered == nil {
		host = cmp.Or(s.Host, s.SubmitHost)
		for _, choice := range direct {
			if choice.Host == host || choice.Host == "" && file == "" {
				file = string(choice.Path)
			}
		}
	}
	suffix := spec.GetFiles().GetTaskSuffix()
	if file == "" || strings.HasSuffix(file, "/") {
		file, suffix = fmt.Sprintf("%s%s.%s%d", file, spec.GetName(), letter, s.Job), cmp.Or(suffix, ".")
	}
	if s.Member && suffix != "" {
		file += fmt.Sprint(suffix, s.Task)
	}
	if !path.IsAbs(file) && !strings.HasPrefix(file, "~") {
		file = path.Join(cmp.Or(string(spec.GetFiles().GetDirectory()), "~"), file)
	}
	return host + ":" + file
}

// CopyFailure says why a file is not where it should be.
func CopyFailure(output *pb.Output) string {
	return fmt.Sprintf("Unable to copy file to %s:%s: %s", output.Host, output.Path, output.Problem)
}
