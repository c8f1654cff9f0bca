package objects

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"gridiron/client"
	"gridiron/client/clienttest"
	"gridiron/client/remote"
	"gridiron/client/render"
	"gridiron/client/torque/pbs"
	"gridiron/deploy/seeded"
	"gridiron/policy/config"
	"gridiron/policy/taskset"
	"gridiron/proto/pb"
)

func newDraft() *Draft {
	s := clienttest.New()
	return NewDraft(&Cluster{Snapshot: remote.Snapshot{Config: s.Config, Head: "head", Caller: s.Caller}})
}

var operators = map[string]Operator{"unset": Unset, "=": Set, "+=": Add, "-=": Remove}

// assign takes steps of the form "NAME OPERATOR [VALUE]", and stops at the first error.
func assign(d *Draft, kind pb.Kind, name string, steps ...string) error {
	for _, step := range steps {
		words := append(strings.SplitN(step, " ", 3), "")
		if err := d.Assign(kind, name, Assignment{words[0], operators[words[1]], words[2]}); err != nil {
			return err
		}
	}
	return nil
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// accepted fails the test if the server would refuse the draft's changes.
func accepted(t *testing.T, d *Draft) {
	t.Helper()
	_, _, _, err := config.Validate(d.before, d.Changes())
	must(t, err)
}

func TestAssignments(t *testing.T) {
	for _, test := range []struct {
		kind                   pb.Kind
		name, steps, attribute string
		want                   string
	}{
		{Queue, "batch", "Enabled = y", "enabled", "True"},
		{Queue, "batch", "queue_type = r", "queue_type", "Route"},
		{Queue, "batch", "max_running = 4;max_running += 3;max_running -= 1", "max_running", "6"},
		{Queue, "batch", "max_running = 4;max_running unset", "max_running", ""},
		{Queue, "batch", "acl_users = a,b;acl_users += b,c;acl_users -= a", "acl_users", "b,c"},
		{Queue, "batch", "resources_max.mem = 1536mb;resources_max.mem += 512mb", "resources_max.mem", "2gb"},
		{Queue, "batch", "resources_max.walltime = 3600;resources_max.mem = 1gb;resources_max.mem unset", "resources_max.walltime", "01:00:00"},
		{Node, "n1", "note = disk;note += s", "note", "disks"},
		{Node, "n1", "state = offline", "state", "offline"},
		{Node, "n1", "state = offline;state -= offline", "state", "free"},
		{Node, "n1", "gpus = 2;gpus += 1", "gpus", "3"},
		{Node, "n1", "np = 8", "np", "8"},
		{Server, "", "default_queue = batch", "default_queue", "batch"},
		{Server, "", "scheduling unset", "server_state", "Idle"},
		{Server, "", "next_job_number = 100;next_job_number = 5", "next_job_number", "100"},
		{Server, "", "operators = bob@head;operators += eve@n1", "operators", "bob@head,eve@n1"},
		{Server, "", "operators = bob@head,eve@head;operators -= bob", "operators", "eve@head"},
	} {
		d := newDraft()
		must(t, d.Create(Queue, "batch"))
		must(t, assign(d, test.kind, test.name, strings.Split(test.steps, ";")...))
		if got := d.Of(test.kind, test.name).Value(test.attribute); got != test.want {
			t.Errorf("after %s, %s is %q, want %q", test.steps, test.attribute, got, test.want)
		}
		accepted(t, d)
	}
}

// An import skips what is unsupported, and stops at any other error.
func TestRefusalsSayWhetherGridironLacksTheFeature(t *testing.T) {
	for step, want := range map[string]struct {
		text        string
		unsupported bool
	}{
		"colour = red":                {"Undefined attribute  colour", true},
		"managers += *@head":          {"is a pattern", true},
		"resources_max.colour = red":  {"Unknown resource type", true},
		"total_jobs = 1":              {"read only", false},
		"default_queue = nosuch":      {"there is no queue nosuch", false},
		"resources_max = 1":           {"name a resource", false},
		"resources_max.mem -= 1gb":    {"it is only 0", false},
		"next_job_number = yesterday": {"whole number", false},
	} {
		d := newDraft()
		err := assign(d, Server, "", step)
		if err == nil || !strings.Contains(err.Error(), want.text) || errors.Is(err, errors.ErrUnsupported) != want.unsupported {
			t.Errorf("%s gives %v, want %+v", step, err, want)
		}
		if changes := d.Changes(); len(changes) > 0 {
			t.Errorf("%s changes %v", step, changes)
		}
	}
}

func TestManagersAreTheObjectsThatQconfSees(t *testing.T) {
	d := newDraft()
	must(t, assign(d, Server, "", "managers = bob@n1"))
	if got := render.Commas(d.Config.All(pb.Kind_KIND_MANAGER), (*pb.Object).GetName); got != "bob,root" {
		t.Errorf("the managers are %s", got)
	}
	if len(d.Warnings) != 1 || !strings.Contains(d.Warnings[0], "qconf -ah HOST") {
		t.Errorf("n1 is no admin host, but the warnings are %q", d.Warnings)
	}
	delete(d.Config, key(pb.Kind_KIND_MANAGER, "bob")) // as qconf -dm does
	if got := d.Server().Value("managers"); got != "root@head" {
		t.Errorf("qmgr lists %s", got)
	}
}

func TestCreateAndDelete(t *testing.T) {
	d := newDraft()
	must(t, errors.Join(d.Create(Queue, "z"), d.Create(Queue, "a"), d.Create(Node, "n3"), d.Delete(Node, "n1")))
	if got := fmt.Sprint(d.Queues(), d.Nodes(), d.Config.Expand("@allhosts")); got != "[all.q z a] [n2 n3] [n2 n3]" {
		t.Errorf("got %s", got)
	}
	if fresh, old := d.Queue("z").Value("enabled"), d.Queue("all.q").Value("enabled"); fresh != "False" || old != "True" {
		t.Errorf("a new queue is enabled: %s, and one of qconf: %s", fresh, old)
	}
	for _, err := range []error{d.Create(Queue, "all.q"), d.Create(Node, "n2"), d.Create(Queue, "a b"), d.Delete(Node, "n1"), d.Delete(Queue, "nosuch")} {
		if _, isTorques := errors.AsType[*pbs.Error](err); !isTorques {
			t.Errorf("got %v, want one of Torque's errors", err)
		}
	}
	accepted(t, d)
}

func TestAddingAnAmountAndTakingItAwayChangesNothing(t *testing.T) {
	d := newDraft()
	seeded.Check(t, func(t *rapid.T) {
		size := rapid.StringMatching(`[1-9][0-9]{0,3}(b|kb|mb|gb)`)
		start, step := "resources_max.mem = "+size.Draw(t, "start"), size.Draw(t, "step")
		value := func(steps ...string) string {
			if err := assign(d, Server, "", steps...); err != nil {
				t.Fatal(err)
			}
			return d.Server().Value("resources_max.mem")
		}
		if got, want := value(start, "resources_max.mem += "+step, "resources_max.mem -= "+step), value(start, "resources_max.mem += 0"); got != want {
			t.Fatalf("got %s, want %s", got, want)
		}
	})
}

func TestStatusOfQueuesAndNodes(t *testing.T) {
	s := clienttest.Serve(t, clienttest.New())
	run := func(task, slots uint32, numbered ...uint32) *pb.RunStatus {
		return &pb.RunStatus{Task: task, Allocation: &pb.Allocation{
			Shares: []*pb.Share{{Queue: "all.q", Host: "n1", Slots: slots}}, Devices: []*pb.Devices{{Host: "n1", Slots: numbered}},
		}}
	}
	s.State.Hosts = []*pb.HostStatus{{Name: "n1", Used: 4}, {Name: "n2", Unreachable: true}}
	s.State.Jobs = []*pb.JobStatus{
		{Id: 1, Runs: []*pb.RunStatus{run(1, 3)}},
		{Id: 2, Array: true, Queue: "all.q", Spec: &pb.JobSpec{TaskConcurrency: 3}, Counts: &pb.TaskCounts{Failed: 1}, Runs: []*pb.RunStatus{run(1, 1, 1)},
			Waiting: []*pb.WaitingTasks{{Tasks: []*pb.Range{{First: 2, Last: 9, Step: 1}}}}},
		{Id: 3, Waiting: []*pb.WaitingTasks{{Tasks: []*pb.Range{taskset.Single(1)}, WaitsForTime: true}}},
	}
	connection, err := client.Dial()
	must(t, err)
	defer connection.Close()
	c, err := ReadWithStatus(t.Context(), connection, Node)
	must(t, err)
	for want, got := range map[string]string{
		"Transit:0 Queued:2 Held:6 Waiting:0 Running:2 Exiting:0 Complete:1 ": c.Queue("all.q").Value("state_count"),
		"Transit:0 Queued:2 Held:6 Waiting:1 Running:2 Exiting:0 Complete:1 ": c.Server().Value("state_count"),
		// The slots of job 1 have no numbers, so it gets those that job 2 leaves.
		"0,2-3/1.head,1/2[1].head": c.Node("n1").Attributes().Value("jobs"),
		"[job-exclusive] [down]":   fmt.Sprint(c.Node("n1").States(), c.Node("n2").States()),
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
