package core

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"gridiron/policy/config"
	"gridiron/policy/sched"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
	"gridiron/server/auth"
)

type Configuration struct {
	*Journal
	runs         *Runs
	servers      *Servers
	router       *router
	usersChecked time.Time
}

// Change makes all of the changes or none.
func (c *Configuration) Change(caller auth.Caller, request *pb.ConfigureRequest) (*pb.ConfigureResponse, error) {
	asked, opened := c.asStored(request.Changes)
	changes, warnings, err := c.revise(caller, asked)
	if err != nil {
		return nil, err
	}
	if request.ClearUsage {
		if err := caller.Manages(); err != nil {
			return nil, err
		}
		c.record(&pb.Record{Decision: &pb.Record_UsageCleared{UsageCleared: true}})
	}
	// Anybody may ask for no change, and that must cost nothing.
	if len(changes) > 0 {
		defer c.watchClosures(slices.Sorted(maps.Keys(c.config().Hosts)))()
		c.reconfigure(changes)
		c.openHosts(slices.DeleteFunc(opened, func(host string) bool { return c.config().Hosts[host] == nil }), keepNote)
	}
	return &pb.ConfigureResponse{Warnings: warnings}, nil
}

// Import takes over another system's configuration, accounting and job numbers, in one commit.
func (c *Configuration) Import(caller auth.Caller, request *pb.ImportRequest) (*pb.ImportResponse, error) {
	if err := caller.Manages(); err != nil {
		return nil, err
	}
	asked, _ := c.asStored(request.Changes)
	changes, warnings, err := c.revise(caller, asked)
	if err != nil {
		return nil, err
	}
	response := &pb.ImportResponse{Warnings: warnings}
	numbers := &pb.Counters{Job: max(uint64(c.State.LastJob), request.LastJob), Sequence: c.State.LastSequence}
	var records []*pb.AccountingRecord
	horizon := c.KeepSince()
	for _, record := range request.Records {
		numbers.Job = max(numbers.Job, record.Job)
		// The ledger would soon forget such a record, and the next import would bring it again.
		if horizon != nil && record.Ended.GetSeconds() < horizon.Seconds {
			response.Expired++
			continue
		}
		if record.Namesake {
			response.Namesakes++
		}
		numbers.Sequence++
		record.Sequence, records = numbers.Sequence, append(records, record)
	}
	response.Records = uint64(len(records))
	if numbers.Job > math.MaxInt64/2 {
		return nil, wire.Invalid("%d cannot be a job's number", numbers.Job)
	}
	if request.DryRun {
		return response, nil
	}
	// The records come first, as changing the configuration can lead to more.
	c.record(&pb.Record{Decision: &pb.Record_Imported{Imported: numbers}})
	c.out.Accounting = append(c.out.Accounting, records...)
	if len(changes) > 0 {
		c.reconfigure(changes)
		c.recountGPUs()
	}
	if request.ChargeUsage {
		for _, usage := range c.State.Cluster.ConsumePast(records, c.now()) {
			c.record(&pb.Record{Decision: &pb.Record_UsageImported{UsageImported: usage}})
		}
	}
	return response, nil
}

// revise checks what an administrator asks for, and gives the changes that it comes to.
func (c *Configuration) revise(caller auth.Caller, asked []*pb.Change) (changes []*pb.Change, warnings []string, err error) {
	for _, change := range asked {
		if err := c.checkChange(caller, change); err != nil {
			return nil, nil, err
		}
	}
	return c.validate(asked)
}

func (c *Configuration) validate(asked []*pb.Change) (changes []*pb.Change, warnings []string, err error) {
	changes, revised, warnings, err := config.Validate(c.State.Objects, asked)
	switch {
	case err != nil:
		return nil, nil, wire.Invalid("%v", err)
	case !revised.Managers["root"]:
		return nil, nil, wire.Denied("may not remove user \"root\" from the managers")
	case c.config().AdminHosts[c.State.Head.Name] && !revised.AdminHosts[c.State.Head.Name]:
		return nil, nil, wire.Denied("the master host %q cannot be removed from the admin hosts", c.State.Head.Name)
	}
	return changes, warnings, c.checkJobsSurvive(revised, changes)
}

// reconfigure records changes, and brings all that depends on them up to date.
func (c *Configuration) reconfigure(changes []*pb.Change) {
	hosts := slices.Sorted(maps.Keys(c.State.Cluster.Hosts))
	before := make([]*pb.HostSettings, len(hosts))
	for i, host := range hosts {
		before[i] = c.servers.settingsFor(host)
	}
	gpus := c.config().Scheduler.GPUResource
	c.configure(changes)
	if c.config().Scheduler.GPUResource != gpus {
		c.recountGPUs()
	}
	for i, host := range hosts {
		if after := c.servers.settingsFor(host); !proto.Equal(before[i], after) {
			c.send(host, &pb.Order{Settings: after})
		}
	}
	c.reviewAll() // caps, routes and keep_completed may have moved
	c.router.route()
	c.runs.reviewSuspensions(hosts...)
}

// recountGPUs forgets what the hosts have found, so that their next reports fill in the counts that the configuration lacks.
func (c *Configuration) recountGPUs() {
	for _, name := range slices.Sorted(maps.Keys(c.State.Hosts)) {
		enrolment := proto.CloneOf(c.State.Hosts[name])
		enrolment.Gpus = 0
		c.setEnrolment(enrolment)
	}
}

// expireUsers removes the objects that enforce_user auto made for users who have since gone quiet.
func (c *Configuration) expireUsers() {
	if c.now().Sub(c.usersChecked) < time.Minute {
		return
	}
	c.usersChecked = c.now()
	if changes := config.ExpiredUsers(c.State.Objects, c.now(), func(name string) bool { return c.State.Owned[name] != nil }); changes != nil {
		c.configure(changes)
	}
}

// ownsClass reports whether a change is to a job class that names the caller among its owners.
func ownsClass(caller auth.Caller, change *pb.Change) bool {
	return change.Old.GetKind() == pb.Kind_KIND_JOB_CLASS && caller.Trusted &&
		slices.Contains(config.Items(config.Find(change.Old, config.ClassOwners).GetValue()), caller.User.Name)
}

func (c *Configuration) checkChange(caller auth.Caller, change *pb.Change) error {
	object := cmp.Or(change.Old, change.New)
	if object == nil || change.New != nil && config.KeyOf(change.New) != config.KeyOf(object) {
		return wire.Invalid("a change concerns one object")
	}
	err := caller.Manages()
	if object.Kind == pb.Kind_KIND_USER_SET || operable(change) {
		err = caller.Operates()
	} else if ownsClass(caller, change) {
		err = nil
	}
	if err == nil && !proto.Equal(c.State.Objects[config.KeyOf(object)], change.Old) {
		return wire.Refuse(pb.Problem_KIND_CONFLICT, "%q has changed meanwhile", object.Name)
	}
	return err
}

// operable reports whether a change only opens or closes something.
func operable(change *pb.Change) bool {
	if change.New == nil {
		return false
	}
	old := cmp.Or(change.Old, config.Template(config.KeyOf(change.New)))
	attributes := config.Attributes(old.Kind)
	return slices.ContainsFunc(attributes, func(a config.Attribute) bool { return config.OperatorMayChange(old.Kind, a.Name) }) &&
		!slices.ContainsFunc(attributes, func(a config.Attribute) bool {
			value := func(object *pb.Object) string { return cmp.Or(config.Find(object, a.Name).GetValue(), a.Default) }
			return !config.OperatorMayChange(old.Kind, a.Name) && value(old) != value(change.New)
		})
}

// checkJobsSurvive refuses to take away what a run holds or a job names.
func (c *Configuration) checkJobsSurvive(revised *config.Cluster, changes []*pb.Change) error {
	for occupant := range c.State.Occupancy {
		before, after := c.config().Queues[occupant.Queue], revised.Queues[occupant.Queue]
		if before != nil && (after == nil || after.Routes != before.Routes) {
			return wire.Denied("queue %q still holds jobs", occupant.Queue).Under(pb.Problem_RULE_QUEUE_BUSY, occupant.Queue)
		}
	}
	for _, run := range c.State.Runs {
		if what := missing(revised, run.Allocation); what != "" {
			return wire.Denied("there are still running jobs in %s: it is still referenced by job %d", what, run.Job.ID)
		}
	}
	for _, r := range c.State.SortedReservations() {
		if what := missing(revised, r.Allocation); what != "" {
			return wire.Denied("%s is still referenced by advance reservation %d", what, r.Id)
		}
		if _, err := sched.NewRequest(revised, r.Owner, r.Spec); err != nil {
			return wire.Denied("that is still referenced by advance reservation %d, which would fail with: %v", r.Id, err)
		}
		if set, gone := missingSet(revised, r); gone {
			return wire.Denied("user set %q is still referenced by advance reservation %d", set, r.Id)
		}
	}
	removesOrRedefines := func(change *pb.Change) bool {
		return change.New == nil || change.New.Kind == pb.Kind_KIND_RESOURCE || change.New.Kind == pb.Kind_KIND_JOB_CLASS
	}
	if !slices.ContainsFunc(changes, removesOrRedefines) && revised.Scheduler.GPUResource == c.config().Scheduler.GPUResource {
		return nil
	}
	return c.checkJobsStayReadable(revised)
}

func (c *Configuration) checkJobsStayReadable(revised *config.Cluster) error {
	for _, job := range c.State.Jobs.Values() {
		if _, err := sched.NewRequest(revised, job.Owner, job.SchedSpec); err != nil {
			return wire.Denied("that is still referenced by job %d, which would fail with: %v", job.ID, err)
		}
		for _, text := range slices.Concat(job.SchedSpec.Hard.GetQueues(), job.SchedSpec.MasterQueues, job.SchedSpec.SlaveQueues) {
			name, _, _ := strings.Cut(text, "@")
			if !job.Waiting.Empty() && c.config().IsExecutionQueue(name) && !revised.IsExecutionQueue(name) {
				return wire.Denied("queue %q is still referenced by job %d", name, job.ID)
			}
		}
		if name := job.SchedSpec.Project; name != "" && revised.Projects[name] == nil {
			return wire.Denied("project %q is still referenced by job %d", name, job.ID)
		}
	}
	return nil
}

// missing names something of an allocation that the configuration lacks, or gives "".
func missing(s *config.Cluster, allocation *pb.Allocation) string {
	for _, share := range allocation.Shares {
		if instance := sched.InstanceOf(share); s.Instance(instance) == nil {
			return "queue " + instance.String()
		}
	}
	if name := allocation.ParallelEnvironment; name != "" && s.Environment(name) == nil {
		return "parallel environment " + name
	}
	return ""
}
