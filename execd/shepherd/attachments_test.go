package shepherd_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"gridiron/proto/pb"
	"gridiron/proto/streams"
)

func attached(id uint64, line string) *pb.Launch {
	launch := shellLaunch(id, line)
	launch.Attached = true
	return launch
}

// awaitText reads a stream until it has carried the text.
func (d *daemon) awaitText(end *streams.End, text string) {
	for output := ""; !strings.Contains(output, text); {
		frame, err := end.Receive()
		d.must(err)
		output += string(frame.Data)
	}
}

func TestAnAttachedCommandComesAfterThePrologAndLeavesNoTraceInTheResult(t *testing.T) {
	d := newDaemon(t)
	d.assign("until [ -e done ]; do sleep 0.02; done", limit(pb.Limit_KIND_DESCRIPTORS, 77),
		hook(pb.Step_STEP_PROLOG, "echo $$ >prolog; sleep 0.1; echo A=handed >>"+variables))
	d.pidIn("prolog")
	end, problem := d.attach(attached(1, `echo "$A $(ulimit -n)"; exec 2>&-; sh -c 'sleep 0.1; kill -SEGV $$'; kill -ABRT $$`))
	if output, status := d.collect(end); output != "handed 77\n" || status != 134 {
		t.Errorf("got %q, status %d and %v", output, status, problem)
	}
	d.must(os.WriteFile(d.path("done"), nil, 0o600))
	if result := d.expectEnd(pb.Cause_CAUSE_EXITED, 0); result.Health != nil {
		t.Error("the run's health is", result.Health)
	}
}

func TestAnAttachedCommandIsNoLaunchOfTheJob(t *testing.T) {
	d := newDaemon(t)
	d.assign("", onOtherHost, hook(pb.Step_STEP_LAUNCH_PROLOG, "echo hook >>log"), func(g *pb.Grant) { g.Launches, g.ItemiseLaunches = new(uint32(1)), true })
	d.await((*pb.Event).GetReady)
	visitor, _ := d.attach(attached(1, "echo here; exec sleep 600"))
	d.awaitText(visitor, "here")
	if health := d.inspect().Health; health.Processes != 0 || health.Launches != 0 {
		t.Error("the run's health is", health)
	}
	launch, _ := d.attach(shellLaunch(2, "exit 6"))
	if _, status := d.collect(launch); status != 6 {
		t.Error("the job's own launch gave", status)
	}
	d.order(&pb.Order{Want: pb.Order_WANT_STOP})
	if output, status := d.collect(visitor); output != "gridiron: the job has ended\n" || status < 128 {
		t.Errorf("got %q and status %d", output, status)
	}
	if launches := d.await(hasResult).GetResult().Launches; len(launches) != 1 {
		t.Error("the launches are", launches)
	}
	d.expect("log", "hook\n")
}

func TestAnAttachedShellDoesNotHoldUpAKillDelay(t *testing.T) {
	d := newDaemon(t)
	d.assign(idle)
	d.pidIn("pid")
	end, _ := d.attach(attached(1, "trap '' TERM; echo here; exec sleep 600"))
	d.awaitText(end, "here")
	d.order(&pb.Order{Want: pb.Order_WANT_STOP, KillDelay: durationpb.New(time.Hour)})
	if _, status := d.collect(end); status != 129 {
		t.Error("the status is", status)
	}
	d.expectEnd(pb.Cause_CAUSE_UNSPECIFIED, 143)
}

func TestASuspendedJobTellsThoseAttachedAndTakesNoMore(t *testing.T) {
	d := newDaemon(t)
	d.assign(idle)
	d.pidIn("pid")
	end, _ := d.attach(attached(1, "echo here; cat"))
	d.awaitText(end, "here")
	d.order(&pb.Order{Want: pb.Order_WANT_SUSPEND})
	d.awaitText(end, "suspended")
	if _, problem := d.attach(attached(2, "true")); problem.Message != "job 7 is suspended" {
		t.Error("got", problem)
	}
	d.order(&pb.Order{Want: pb.Order_WANT_RUN})
	d.must(end.Send(streams.Frame{Kind: streams.Input}))
	if _, status := d.collect(end); status != 0 {
		t.Error("the status is", status)
	}
}
