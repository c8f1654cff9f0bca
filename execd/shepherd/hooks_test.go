package shepherd_test

import (
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"gridiron/proto/pb"
)

// variables is the file of the first run, from its working folder.
const variables = " spool/1/environment"

func shellLaunch(id uint64, line string) *pb.Launch {
	return &pb.Launch{Id: id, Command: &pb.Command{Kind: pb.Command_KIND_SHELL_LINE, Path: []byte(line)}}
}

func withLaunches(g *pb.Grant) { g.Launches = new(uint32(2)) }

func onOtherHost(g *pb.Grant) {
	g.Allocation.Shares = append([]*pb.Share{{Queue: "q", Host: "first", Slots: 1}}, g.Allocation.Shares...)
}

func hasStreams(event *pb.Event) bool { return event.GetStreams() != nil }

func TestHooksHandVariablesToAllThatFollows(t *testing.T) {
	d := newDaemon(t)
	d.assign(`echo "$A $B ${LOGNAME-unset}"; grep ^B=`+variables+idle, withLaunches,
		hook(pb.Step_STEP_PROLOG, "printf 'A=1\\nno assignment\\nB=1' >>"+variables+"; sed -i /^LOGNAME=/d"+variables),
		hook(pb.Step_STEP_PARALLEL_START, `echo "B=$A=2" >>`+variables),
		hook(pb.Step_STEP_EPILOG, `echo "$B $SGE_JOBEXIT_STAT"`))
	d.pidIn("pid")
	launch := shellLaunch(1, `echo "$A $B"`)
	launch.Exported = []*pb.Variable{{Name: []byte("A"), Value: []byte("newer")}}
	end, _ := d.attach(launch)
	if output, _ := d.collect(end); output != "newer 1=2\n" {
		t.Errorf("the launch has %q", output)
	}
	d.order(&pb.Order{Want: pb.Order_WANT_STOP})
	d.expectEnd(pb.Cause_CAUSE_UNSPECIFIED, 137)
	d.expect("out", "1 1=2 unset\nB=1=2\n1=2 137\n")
	d.expect("spool/1/environment", "")
}

func TestAPrologThatSpoilsTheFileOfVariablesFails(t *testing.T) {
	for script, want := range map[string]string{
		"echo A=1 >other; ln -sf $PWD/other" + variables: "symbolic links",
		"rm" + variables + "; mkfifo" + variables:        "not a regular file",
		"head -c 2000000 /dev/zero >>" + variables:       "has grown past",
	} {
		t.Run(want, func(t *testing.T) {
			d := newDaemon(t)
			d.assign(":", hook(pb.Step_STEP_PROLOG, script))
			if verdict := d.expectEnd(pb.Cause_CAUSE_STEP_FAILED, 0).Verdict; verdict.Step != pb.Step_STEP_PROLOG || !strings.Contains(verdict.Detail, want) {
				t.Error("the verdict is", verdict)
			}
		})
	}
}

func TestAHookIsKilledAtItsTimeout(t *testing.T) {
	d := newDaemon(t)
	d.assign(":", hook(pb.Step_STEP_PROLOG, "exec sleep 600"), func(g *pb.Grant) { g.HookTimeout = durationpb.New(time.Millisecond) })
	if verdict := d.expectEnd(pb.Cause_CAUSE_STEP_FAILED, 0).Verdict; !strings.Contains(verdict.Detail, "SCRIPT_TIMEOUT") {
		t.Error("the verdict is", verdict)
	}
}

func TestEachLaunchRunsBetweenItsHooksEvenIfTheJobIsKilled(t *testing.T) {
	d := newDaemon(t)
	d.assign("", onOtherHost, withLaunches,
		hook(pb.Step_STEP_LAUNCH_PROLOG, "[ ! -e refuse ] && echo before >>log"), hook(pb.Step_STEP_LAUNCH_EPILOG, "echo after >>log"))
	d.await((*pb.Event).GetReady)
	end, _ := d.attach(shellLaunch(1, "echo task >>log; exit 6"))
	if _, status := d.collect(end); status != 6 {
		t.Error("the status is", status)
	}
	d.expect("log", "before\ntask\nafter\n")

	d.attach(shellLaunch(2, idle))
	d.pidIn("pid")
	d.must(os.WriteFile(d.path("refuse"), nil, 0o600))
	end, _ = d.attach(shellLaunch(3, "echo refused >>log"))
	if output, status := d.collect(end); status != 1 || !strings.Contains(output, "per_pe_task_prolog /bin/sh exited with status 1") {
		t.Errorf("got %q and status %d", output, status)
	}
	d.order(&pb.Order{Want: pb.Order_WANT_STOP})
	d.await(hasResult)
	d.expect("log", "before\ntask\nafter\nbefore\nafter\n")
}

func TestTheSiteChoosesTheWarnings(t *testing.T) {
	d := newDaemon(t)
	d.assign("trap 'exit 5' HUP"+idle, func(g *pb.Grant) {
		g.Spec.Notify, g.SuspendWarning, g.KillWarning = true, new(uint32(0)), new(uint32(syscall.SIGHUP))
	})
	d.await(hasStreams)
	pid := d.pidIn("pid")
	d.order(&pb.Order{Want: pb.Order_WANT_SUSPEND})
	d.eventually("the script is stopped without notice", func() bool { return stateOf(pid) == "T" })
	d.order(&pb.Order{Want: pb.Order_WANT_STOP})
	d.expectEnd(pb.Cause_CAUSE_UNSPECIFIED, 5)
}

var migration = &pb.Order{Want: pb.Order_WANT_STOP, Checkpoint: pb.Order_CHECKPOINT_MIGRATE}

func TestAMigrationSavesTheJobUnlessItFailsOrTheJobIsDeleted(t *testing.T) {
	for name, c := range map[string]struct {
		command, log string
		then         *pb.Order
		saved        bool
	}{
		"saved":   {"kill -9 -$job_pid; sleep 0.1; echo saved >>log", "saved\n", migration, true},
		"failed":  {"false", "", migration, false},
		"deleted": {"sleep 600", "cleaned\n", &pb.Order{Want: pb.Order_WANT_STOP}, false},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDaemon(t)
			d.assign(idle, hook(pb.Step_STEP_MIGRATE, "echo $$ >>begun; "+c.command), hook(pb.Step_STEP_CLEAN, "echo cleaned >>log"))
			d.await(hasStreams)
			d.order(migration)
			d.pidIn("begun")
			d.order(c.then)
			if verdict := d.expectEnd(pb.Cause_CAUSE_UNSPECIFIED, 137).Verdict; verdict.Checkpointed != c.saved || strings.Count(d.read("begun"), "\n") != 1 {
				t.Errorf("got %v after the commands %q", verdict, d.read("begun"))
			}
			d.expect("log", c.log)
			if told := strings.Contains(d.read("out"), "its migr_command exited with status 1\n"); told != (name == "failed") {
				t.Errorf("the owner is told %q", d.read("out"))
			}
		})
	}
}

func TestARestartedJobIsSavedAgainAndCleanedAwayAtItsEnd(t *testing.T) {
	d := newDaemon(t)
	d.assign("echo script", func(g *pb.Grant) {
		g.Checkpoint = &pb.CheckpointGrant{Directory: "/saved", Signal: uint32(syscall.SIGUSR2), Interval: durationpb.New(time.Millisecond), Saved: true}
	},
		hook(pb.Step_STEP_RESTART, "echo restart $ckpt_dir $ckpt_signal; until [ -e twice ]; do sleep 0.01; done"),
		hook(pb.Step_STEP_CHECKPOINT, "echo noise; [ -e once ] && touch twice && exec sleep 600; touch once"),
		hook(pb.Step_STEP_CLEAN, "echo cleaned >log"))
	if verdict := d.expectEnd(pb.Cause_CAUSE_EXITED, 0).Verdict; verdict.Checkpointed {
		t.Error("the verdict is", verdict)
	}
	d.expect("out", "restart /saved USR2\n")
	d.expect("log", "cleaned\n")
}

func TestANodePrologueThatHangsHasTheJobTriedAgain(t *testing.T) {
	d := newDaemon(t)
	d.assign("echo script", func(g *pb.Grant) {
		g.Hooks = []*pb.Hook{
			{Step: pb.Step_STEP_NODE_PROLOGUE, User: "owner", Words: []string{"/bin/sh", "-c", "exec sleep 600"}, Timeout: durationpb.New(time.Millisecond)},
			{Step: pb.Step_STEP_NODE_EPILOGUE, User: "owner", Words: []string{"/bin/echo"}, Timeout: durationpb.New(timeout)},
		}
	})
	if verdict := d.expectEnd(pb.Cause_CAUSE_STEP_FAILED, 0).Verdict; !verdict.Unfit || !strings.Contains(verdict.Detail, "$prologalarm") {
		t.Error("the verdict is", verdict)
	}
	d.expect("out", "")
}
