package core_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"gridiron/deploy/seeded"
	"gridiron/policy/id"
	"gridiron/policy/taskset"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

// randomCluster takes a cluster through random commands, records and faults.
type randomCluster struct {
	*cluster
	// tasks is how many each acknowledged job has.
	tasks map[uint64]uint32
}

var someHost = rapid.SampledFrom(hostNames)

func (w *randomCluster) submitAny(t *rapid.T) {
	spec, count := &pb.JobSpec{ExitStatusSteers: true, Rerunnable: proto.Bool(rapid.Bool().Draw(t, "rerunnable"))}, uint32(1)
	if rapid.Bool().Draw(t, "array") {
		count = rapid.Uint32Range(1, 5).Draw(t, "tasks")
		spec.Tasks, spec.TaskConcurrency = []*pb.Range{{First: 1, Last: count, Step: 1}}, rapid.Uint32Range(0, 2).Draw(t, "concurrency")
	}
	if rapid.Bool().Draw(t, "parallel") {
		spec.Parallelism = slots(rapid.Uint32Range(1, 6).Draw(t, "slots"))
	} else if rapid.Bool().Draw(t, "single queue") {
		proto.Merge(spec, asking("", rapid.SampledFrom([]string{"nodes=1", "nodes=2:ppn=2", "procs=3", "select=4"}).Draw(t, "shape")))
	}
	if len(w.tasks) > 0 && rapid.Bool().Draw(t, "outcome") {
		event := pb.Dependency_Event(rapid.Int32Range(1, 4).Draw(t, "event"))
		spec.Dependencies = after(event, rapid.Uint64Range(1, uint64(len(w.tasks))).Draw(t, "job")).Dependencies
	}
	if rapid.Bool().Draw(t, "dependent") {
		wire.SetNamedJobs(spec, false, []string{string(w.someJob(t))})
	}
	w.tasks[w.submit(rapid.SampledFrom([]*pb.User{alice, bob}).Draw(t, "user"), spec)] = count
}

func (w *randomCluster) someJob(t *rapid.T) []byte {
	return fmt.Append(nil, rapid.IntRange(1, len(w.tasks)+1).Draw(t, "job"))
}

func (w *randomCluster) control(action pb.ControlRequest_Action, selector *pb.Selector, force bool) {
	_, err := w.Control.Jobs(w.as(root), &pb.ControlRequest{
		Action: action, Selectors: []*pb.Selector{selector}, Users: []string{"*"}, Holds: []pb.Hold{pb.Hold_HOLD_USER}, Force: force,
		Signal: 10,
	})
	w.must(err)
	w.commit()
}

func (w *randomCluster) controlAny(t *rapid.T) {
	selector := &pb.Selector{Job: w.someJob(t)}
	if task := rapid.Uint32Range(0, 3).Draw(t, "task"); task > 0 {
		selector.Tasks = []*pb.Range{{First: task, Last: task + 2, Step: 2}}
	}
	w.control(pb.ControlRequest_Action(rapid.Int32Range(1, 9).Draw(t, "action")), selector, rapid.Bool().Draw(t, "force"))
}

// scripts lists the runs whose command is going on a host.
func (w *randomCluster) scripts(name string) []uint64 {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(w.hosts[name].runs)), func(number uint64) bool {
		run := w.State.Runs[id.Run(number)]
		return w.hosts[name].runs[number] != nil || run != nil && run.First().Host != name
	})
}

func (w *randomCluster) endAny(t *rapid.T) {
	name := someHost.Draw(t, "host")
	if runs := w.scripts(name); len(runs) > 0 {
		status := rapid.SampledFrom([]uint32{0, 0, 1, 99, 100}).Draw(t, "status")
		w.end(name, rapid.SampledFrom(runs).Draw(t, "run"), &pb.Verdict{Cause: pb.Cause_CAUSE_EXITED, ExitStatus: status})
	}
}

// restartAndCompare checks that the disk alone gives back every job as it stood.
func (w *randomCluster) restartAndCompare(t *rapid.T) {
	w.commit()
	before := w.jobs()
	w.restart()
	if after := w.jobs(); !slices.EqualFunc(before, after, func(a, b *pb.JobStatus) bool { return proto.Equal(a, b) }) {
		t.Fatalf("before the restart:\n%v\nafter it:\n%v", before, after)
	}
}

func (w *randomCluster) checkSlots(t *rapid.T) {
	w.must(w.Check())
	for _, instance := range w.State.Config().Instances {
		if used := w.State.Cluster.Runs.SlotsIn(instance.InstanceName); used > instance.Slots {
			t.Fatalf("%s has %d slots in use", instance, used)
		}
	}
}

// drain mends everything, and lets every script succeed.
func (w *randomCluster) drain(t *rapid.T) {
	for _, name := range hostNames {
		w.connect(name)
	}
	for round := 0; w.State.Jobs.Len() > 0; round++ {
		if round > 1000 {
			t.Fatalf("these jobs never end: %v", w.jobs())
		}
		for _, action := range []pb.ControlRequest_Action{pb.ControlRequest_ACTION_RELEASE, pb.ControlRequest_ACTION_RESUME, pb.ControlRequest_ACTION_CLEAR_ERROR} {
			w.control(action, &pb.Selector{}, false)
		}
		w.pass(time.Second)
		w.settle()
		for _, name := range hostNames {
			for _, run := range w.scripts(name) {
				w.end(name, run, &pb.Verdict{Cause: pb.Cause_CAUSE_EXITED})
			}
		}
	}
	w.settle()
}

func (w *randomCluster) checkEveryTaskEndedOnce(t *rapid.T) {
	for job, count := range w.tasks {
		for task := uint32(1); task <= count; task++ {
			ends := 0
			for _, e := range w.records {
				if e.Job == job && e.Disposition == pb.Disposition_DISPOSITION_DONE && (e.Unstarted == nil && max(e.Task, 1) == task || taskset.Contains(e.Unstarted, task)) {
					ends++
				}
			}
			if ends != 1 {
				t.Fatalf("task %d.%d ended %d times", job, task, ends)
			}
		}
	}
	for i, e := range w.records {
		if e.Sequence != uint64(i+1) {
			t.Fatalf("record %d has sequence number %d", i+1, e.Sequence)
		}
	}
	for name, h := range w.hosts {
		if len(h.runs) > 0 {
			t.Fatalf("%s is left with runs %v", name, h.runs)
		}
	}
}

func TestEveryTaskEndsExactlyOnceWhateverHappens(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		w := &randomCluster{newCluster(t), map[uint64]uint32{}}
		t.Repeat(map[string]func(*rapid.T){
			"":           w.checkSlots,
			"submit":     w.submitAny,
			"control":    w.controlAny,
			"end":        w.endAny,
			"restart":    w.restartAndCompare,
			"crash":      func(*rapid.T) { w.restart() },
			"checkpoint": func(*rapid.T) { w.checkpoint() },
			"settle":     func(*rapid.T) { w.settle() },
			"obey":       func(t *rapid.T) { w.obey(someHost.Draw(t, "host")) },
			"connect":    func(t *rapid.T) { w.connect(someHost.Draw(t, "host")) },
			"cut":        func(t *rapid.T) { w.cut(someHost.Draw(t, "host")) },
			"reboot":     func(t *rapid.T) { w.reboot(someHost.Draw(t, "host")) },
			"silence":    func(*rapid.T) { w.wait(6 * time.Minute) },
			"wait":       func(t *rapid.T) { w.pass(rapid.SampledFrom([]time.Duration{time.Second, time.Hour}).Draw(t, "time")) },
		})
		w.drain(t)
		w.checkEveryTaskEndedOnce(t)
	})
}
