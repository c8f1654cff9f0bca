package core

import (
	"cmp"
	"fmt"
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
)

// GetConfig lists objects by kind and name. Anybody may read them.
func (c *Core) GetConfig(caller Caller, request *pb.GetConfigRequest) (*pb.GetConfigResponse, error) {
	response := &pb.GetConfigResponse{Caller: caller.Caller, Head: c.ClusterName(), LastJob: uint64(c.LastJob)}
	viewer := c.Viewer(caller)
	for key, object := range c.Config {
		if (len(request.Kinds) == 0 || slices.Contains(request.Kinds, key.Kind)) && viewer.seesObject(object) {
			response.Objects = append(response.Objects, object)
		}
	}
	slices.SortFunc(response.Objects, func(a, b *pb.Object) int { return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name)) })
	return response, nil
}

// Configure makes all of the changes or none.
func (c *Core) Configure(caller Caller, request *pb.ConfigureRequest) (*pb.ConfigureResponse, error) {
	changes, warnings, err := c.revise(caller, request.Changes)
	if err != nil {
		return nil, err
	}
	if request.ClearUsage {
		if err := caller.Manages(); err != nil {
			return nil, err
		}
		c.record(&pb.Record{Decision: &pb.Record_UsageCleared{UsageCleared: true}})
		c.unsettled = true
	}
	// Anybody may ask for no change, and that must cost nothing.
	if len(changes) > 0 {
		c.reconfigure(changes)
	}
	return &pb.ConfigureResponse{Warnings: warnings}, nil
}

// Import takes over another system's configuration, accounting and job numbers, in one commit.
func (c *Core) Import(caller Caller, request *pb.ImportRequest) (*pb.ImportResponse, error) {
	if err := caller.Manages(); err != nil {
		return nil, err
	}
	if len(request.Records) > 0 && c.LastJob > 0 {
		return nil, invalid("this cluster has had jobs or an import already, and job numbers would be mixed up; leave the accounting out of the dump")
	}
	changes, warnings, err := c.revise(caller, request.Changes)
	if err != nil || request.DryRun {
		return &pb.ImportResponse{Warnings: warnings}, err
	}
	numbers := &pb.Counters{Job: max(uint64(c.LastJob), request.LastJob), Sequence: c.LastEnding}
	for _, ending := range request.Records {
		numbers.Job, numbers.Sequence = max(numbers.Job, ending.Job), numbers.Sequence+1
		ending.Sequence = numbers.Sequence
	}
	if numbers.Job > math.MaxInt64/2 {
		return nil, invalid("%d cannot be a job's number", numbers.Job)
	}
	// The endings come first, as changing the configuration can lead to more.
	c.record(&pb.Record{Decision: &pb.Record_Imported{Imported: numbers}})
	c.out.Endings = append(c.out.Endings, request.Records...)
	if len(changes) == 0 {
		return &pb.ImportResponse{}, nil
	}
	c.reconfigure(changes)
	for _, name := range slices.Sorted(maps.Keys(c.Hosts)) {
		if found := c.Hosts[name].Gpus; found > 0 && c.Site().Hosts[name] != nil && !sched.HasGPUs(c.Site(), name) {
			c.configured(config.Equip(c.Config, name, int(found)))
			warnings = append(warnings, fmt.Sprintf("host %s keeps the %d GPUs that it has found, which the dump lacks", name, found))
		}
	}
	return &pb.ImportResponse{Warnings: warnings}, nil
}

// revise checks what an administrator asks for, and gives the changes that it comes to.
func (c *Core) revise(caller Caller, asked []*pb.Change) (changes []*pb.Change, warnings []string, err error) {
	for _, change := range asked {
		if err := c.checkChange(caller, change); err != nil {
			return nil, nil, err
		}
	}
	changes, revised, warnings, err := config.Revise(c.Config, asked)
	switch {
	case err != nil:
		return nil, nil, invalid("%v", err)
	case !revised.Managers["root"]:
		return nil, nil, denied("may not remove user \"root\" from the managers")
	case c.Site().AdminHosts[c.head.Name] && !revised.AdminHosts[c.head.Name]:
		return nil, nil, denied("the master host %q cannot be removed from the admin hosts", c.head.Name)
	}
	return changes, warnings, c.checkJobsSurvive(revised, changes)
}

// reconfigure records changes, and brings all that depends on them up to date.
func (c *Core) reconfigure(changes []*pb.Change) {
	hosts := slices.Sorted(maps.Keys(c.Cluster.Hosts))
	before := make([]*pb.HostSettings, len(hosts))
	for i, host := range hosts {
		before[i] = c.hostSettings(host)
	}
	c.configured(changes)
	for i, host := range hosts {
		if after := c.hostSettings(host); !proto.Equal(before[i], after) {
			c.send(host, &pb.Order{Settings: after})
		}
	}
	c.reviewAll() // caps, routes and keep_completed may have moved
	c.reroute()
	c.reconsider(hosts...)
}

// expireUsers removes the objects that enforce_user auto made for users who have since gone quiet.
func (c *Core) expireUsers() {
	if c.now().Sub(c.usersChecked) < time.Minute {
		return
	}
	c.usersChecked = c.now()
	if changes := config.ExpiredUsers(c.Config, c.now(), func(name string) bool { return c.Owned[name] != nil }); changes != nil {
		c.configured(changes)
	}
}

func (c *Core) checkChange(caller Caller, change *pb.Change) error {
	object := cmp.Or(change.Old, change.New)
	if object == nil || change.New != nil && config.KeyOf(change.New) != config.KeyOf(object) {
		return invalid("a change concerns one object")
	}
	err := caller.Manages()
	if object.Kind == pb.Kind_KIND_USER_SET || operable(change) {
		err = caller.needs(caller.Operator, "operator")
	}
	if err == nil && !proto.Equal(c.Config[config.KeyOf(object)], change.Old) {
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
	return slices.ContainsFunc(attributes, func(a config.Attribute) bool { return config.Operable(old.Kind, a.Name) }) &&
		!slices.ContainsFunc(attributes, func(a config.Attribute) bool {
			value := func(object *pb.Object) string { return cmp.Or(config.Find(object, a.Name).GetValue(), a.Default) }
			return !config.Operable(old.Kind, a.Name) && value(old) != value(change.New)
		})
}

// checkJobsSurvive refuses to take away what a run holds or a job names.
func (c *Core) checkJobsSurvive(revised *config.Cluster, changes []*pb.Change) error {
	for occupant := range c.Occupancy {
		before, after := c.Site().Admission(occupant.Queue), revised.Admission(occupant.Queue)
		if before != nil && (after == nil || after.Routes != before.Routes) {
			return refuse(pb.Problem_KIND_DENIED, pb.Problem_RULE_QUEUE_BUSY, occupant.Queue, "denied: queue %q still holds jobs", occupant.Queue)
		}
	}
	for _, run := range c.Runs {
		if what := missing(revised, run.Allocation); what != "" {
			return denied("there are still running jobs in %s: it is still referenced by job %d", what, run.Job.ID)
		}
	}
	for _, r := range c.sortedReservations() {
		if what := missing(revised, r.Allocation); what != "" {
			return denied("%s is still referenced by advance reservation %d", what, r.Id)
		}
		if _, err := sched.NewRequest(revised, r.Owner, r.Spec); err != nil {
			return denied("that is still referenced by advance reservation %d, which would fail with: %v", r.Id, err)
		}
		if set, gone := missingSet(revised, r); gone {
			return denied("user set %q is still referenced by advance reservation %d", set, r.Id)
		}
	}
	if !slices.ContainsFunc(changes, func(change *pb.Change) bool { return change.New == nil || change.New.Kind == pb.Kind_KIND_RESOURCE }) {
		return nil
	}
	return c.checkJobsStayReadable(revised)
}

func (c *Core) checkJobsStayReadable(revised *config.Cluster) error {
	for _, job := range c.Jobs.Values() {
		if _, err := sched.NewRequest(revised, job.Owner, job.Outline); err != nil {
			return denied("that is still referenced by job %d, which would fail with: %v", job.ID, err)
		}
		for _, text := range slices.Concat(job.Outline.Hard.GetQueues(), job.Outline.MasterQueues) {
			name, _, _ := strings.Cut(text, "@")
			if !job.Waiting.Empty() && slices.Contains(c.Site().Queues, name) && !slices.Contains(revised.Queues, name) {
				return denied("queue %q is still referenced by job %d", name, job.ID)
			}
		}
		if name := job.Outline.Project; name != "" && revised.Projects[name] == nil {
			return denied("project %q is still referenced by job %d", name, job.ID)
		}
	}
	return nil
}

// missing names something of an allocation that the site lacks, or gives "".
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

// configured records changes that are known to be sound, and tells the audit log.
func (c *Core) configured(changes []*pb.Change) {
	for _, change := range changes {
		c.noteChange(change)
	}
	c.configuredQuietly(changes)
}

// keepUser applies enforce_user auto. Putting off an object's end is not logged, since any user can have that done.
func (c *Core) keepUser(name string) {
	switch changes := config.AutoUser(c.Config, name, c.now()); {
	case changes == nil || !c.Site().Settings.AutoUser:
	case changes[0].Old == nil:
		c.configured(changes)
	default:
		c.configuredQuietly(changes)
	}
}

func (c *Core) configuredQuietly(changes []*pb.Change) {
	before := c.Site()
	c.record(&pb.Record{Decision: &pb.Record_Configured{Configured: &pb.Configured{Changes: changes}}})
	c.unsettled = true
	if c.Site() == before {
		return
	}
	for _, instance := range c.Site().Instances {
		if instance.StartsDisabled && before.Instance(instance.InstanceName) == nil {
			c.record(&pb.Record{Decision: &pb.Record_QueueChanged{QueueChanged: &pb.QueueState{Queue: instance.Queue, Host: instance.Host, Disabled: true}}})
		}
	}
}
