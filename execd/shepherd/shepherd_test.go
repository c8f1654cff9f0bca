package shepherd_test

import (
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"google.golang.org/protobuf/types/known/durationpb"

	"gridiron/execd/shepherd"
	"gridiron/execd/spool"
	"gridiron/policy/explain"
	"gridiron/proto/pb"
	"gridiron/proto/streams"
)

// timeout only bounds a test that would hang.
const timeout = 2 * time.Minute

// TestMain makes the test's own program serve as the shepherd.
func TestMain(m *testing.M) {
	if os.Args[0] != "gridiron-shepherd" {
		os.Exit(m.Run())
	}
	if err := shepherd.Main(); err != nil {
		log.Fatal(err)
	}
}

// daemon plays an exec daemon to one real shepherd. Jobs work in dir.
type daemon struct {
	*testing.T
	dir, socket string
	process     *exec.Cmd
	conn        *shepherd.Conn
	runs        uint64
}

func newDaemon(t *testing.T) *daemon {
	t.Parallel()
	dir, err := os.MkdirTemp("", "shepherd") // a socket's path must be short
	d := &daemon{T: t, dir: dir, socket: filepath.Join(dir, "socket")}
	d.must(err, os.Mkdir(d.path("spool"), 0o700), os.Mkdir(d.path("scratch"), 0o700))
	listener, err := shepherd.Listen(d.socket)
	d.must(err)
	file, err := listener.File()
	self, selfErr := os.Executable()
	d.must(err, selfErr)
	d.process = &exec.Cmd{Path: self, Args: []string{"gridiron-shepherd"}, Stderr: os.Stderr, ExtraFiles: []*os.File{file}}
	d.must(d.process.Start(), file.Close(), listener.Close())
	t.Cleanup(func() {
		// The shepherd must exit once it has neither a run nor a daemon.
		_ = d.conn.SetDeadline(time.Time{})
		_ = d.conn.Send(&pb.Instruction{Order: &pb.Order{Want: pb.Order_WANT_STOP, Verdict: &pb.Verdict{}}})
		defer time.AfterFunc(timeout, func() { _ = d.process.Process.Kill() }).Stop()
		d.must(d.conn.Close(), d.process.Wait(), os.RemoveAll(dir))
	})
	d.connect()
	return d
}

func (d *daemon) must(errs ...error) {
	d.Helper()
	if err := errors.Join(errs...); err != nil {
		d.Fatal(err)
	}
}

func (d *daemon) path(name string) string { return filepath.Join(d.dir, name) }

func (d *daemon) read(name string) string {
	content, _ := os.ReadFile(d.path(name))
	return string(content)
}

func (d *daemon) expect(name, want string) {
	d.Helper()
	if got := d.read(name); got != want {
		d.Errorf("%s holds %q, want %q", name, got, want)
	}
}

func (d *daemon) eventually(what string, holds func() bool) {
	d.Helper()
	for deadline := time.Now().Add(timeout); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			d.Fatal("it never came about that", what)
		}
	}
}

// pidIn waits until the job has written a process id to a file.
func (d *daemon) pidIn(name string) (pid int) {
	d.eventually(name+" is written", func() bool {
		_, err := fmt.Sscanf(d.read(name), "%d\n", &pid)
		return err == nil
	})
	return pid
}

func (d *daemon) dial(opening *pb.Opening) *shepherd.Conn {
	raw, err := net.Dial("unix", d.socket)
	d.must(err)
	conn := shepherd.NewConn(raw)
	d.must(conn.SetDeadline(time.Now().Add(timeout)), conn.Send(opening))
	return conn
}

func (d *daemon) connect() *pb.Greeting {
	d.conn = d.dial(&pb.Opening{})
	greeting := new(pb.Greeting)
	d.must(d.conn.Receive(greeting))
	return greeting
}

// assign starts a script that writes to the file "out". Each change may alter the grant first.
func (d *daemon) assign(script string, changes ...func(*pb.Grant)) {
	owner := &pb.User{Name: "owner", Uid: uint32(os.Getuid()), Gid: uint32(os.Getgid())}
	grant := &pb.Grant{
		Job: 7, Task: 1, Owner: owner, Shell: "/bin/sh", ScratchParent: d.path("scratch"), Notice: durationpb.New(time.Hour),
		Allocation: &pb.Allocation{Shares: []*pb.Share{{Queue: "q", Host: "n1", Slots: 1}}},
		Spec: &pb.JobSpec{
			Name: []byte("job"), Command: &pb.Command{Kind: pb.Command_KIND_SCRIPT},
			Files: &pb.Files{Output: []*pb.HostPath{{Path: []byte("out")}}, Merge: true},
		},
	}
	for _, change := range changes {
		change(grant)
	}
	d.runs++
	d.must(d.conn.Send(&pb.Instruction{Instruction: &pb.Instruction_Assignment{Assignment: &pb.Assignment{
		Run: d.runs, Grant: grant, Script: []byte(script), Node: &pb.Node{Host: "n1", Spool: []byte(d.path("spool"))},
		Accounts: map[string]*pb.Account{"owner": {User: owner, Gids: []uint32{owner.Gid}, Home: []byte(d.dir)}},
	}}}))
}

func (d *daemon) order(order *pb.Order) { d.must(d.conn.Send(&pb.Instruction{Order: order})) }

func (d *daemon) inspect() *pb.Inspection {
	conn, inspection := d.dial(&pb.Opening{Question: &pb.Question{Run: d.runs}}), new(pb.Inspection)
	d.must(conn.Receive(inspection), conn.Close())
	return inspection
}

// await skips events until one is wanted.
func (d *daemon) await(wanted func(*pb.Event) bool) *pb.Event {
	d.Helper()
	for {
		event := new(pb.Event)
		d.must(d.conn.Receive(event))
		if wanted(event) {
			return event
		} else if event.GetResult() != nil {
			d.Fatal("the run has ended:", event)
		}
	}
}

func hasResult(event *pb.Event) bool { return event.GetResult() != nil }

// expectEnd waits for the run's result.
func (d *daemon) expectEnd(cause pb.Cause, status uint32) *pb.Result {
	d.Helper()
	result := d.await(hasResult).GetResult()
	if result.Verdict.Cause != cause || result.Verdict.ExitStatus != status {
		d.Errorf("got %v, want %v with status %d", result.Verdict, cause, status)
	}
	return result
}

func hook(step pb.Step, script string) func(*pb.Grant) {
	return func(grant *pb.Grant) {
		grant.Hooks = append(grant.Hooks, &pb.Hook{Step: step, Words: []string{"/bin/sh", "-c", script}})
	}
}

func limit(kind pb.Limit_Kind, value uint64) func(*pb.Grant) {
	return func(grant *pb.Grant) {
		grant.Limits = append(grant.Limits, &pb.Limit{Kind: kind, Name: "the_limit", Hard: true, Value: value})
	}
}

func stateOf(pid int) string {
	process, _ := procfs.NewProc(pid)
	stat, _ := process.Stat()
	return stat.State
}

// idle is the end of a script that waits to be ended. A trap interrupts the wait.
// The child writes the script's pid, since until its exec it would lose a signal to the script's traps.
const idle = "\nsh -c 'echo $PPID >pid; exec sleep 600' & wait"

func TestRunsFollowOneAnotherAndLeaveNothingBehind(t *testing.T) {
	d := newDaemon(t)
	d.assign(`echo one; touch "$TMPDIR/litter"; (setsid sleep 600 & echo $! >pid); exit 3`)
	d.expectEnd(pb.Cause_CAUSE_EXITED, 3)
	if state := stateOf(d.pidIn("pid")); state != "" {
		t.Error("a process that the script left behind is in state", state)
	}
	if left, _ := os.ReadDir(d.path("scratch")); len(left) > 0 {
		t.Error("the scratch folder is still there")
	}
	if notes, err := spool.Of(d.path("spool"), 1).Notes(); err != nil || notes.Result.GetVerdict().GetExitStatus() != 3 {
		t.Error("the spool has", notes, err)
	}
	d.assign("echo two >&2")
	d.expectEnd(pb.Cause_CAUSE_EXITED, 0)
	d.expect("out", "one\ntwo\n")
}

func TestAClosingHookRunsOnlyIfItsOpeningOneSucceeded(t *testing.T) {
	steps := []pb.Step{pb.Step_STEP_PROLOG, pb.Step_STEP_PARALLEL_START, pb.Step_STEP_PARALLEL_STOP, pb.Step_STEP_EPILOG}
	for failing, want := range map[pb.Step]string{
		pb.Step_STEP_UNSPECIFIED:    "PROLOG PARALLEL_START command PARALLEL_STOP EPILOG",
		pb.Step_STEP_PROLOG:         "PROLOG",
		pb.Step_STEP_PARALLEL_START: "PROLOG PARALLEL_START EPILOG",
		pb.Step_STEP_PARALLEL_STOP:  "PROLOG PARALLEL_START command PARALLEL_STOP EPILOG",
	} {
		t.Run(failing.String(), func(t *testing.T) {
			d := newDaemon(t)
			var hooks []func(*pb.Grant)
			for _, step := range steps {
				hooks = append(hooks, hook(step, fmt.Sprintf("echo %s >>log; [ %d != %d ]", strings.TrimPrefix(step.String(), "STEP_"), step, failing)))
			}
			d.assign("echo command >>log", hooks...)
			if verdict := d.await(hasResult).GetResult().Verdict; verdict.Step != failing {
				t.Error("the verdict is", verdict)
			}
			d.expect("log", strings.ReplaceAll(want, " ", "\n")+"\n")
		})
	}
}

func TestAFailedStartSaysWhichStepFailed(t *testing.T) {
	d := newDaemon(t)
	for step, change := range map[pb.Step]func(*pb.Grant){
		pb.Step_STEP_EXEC: func(g *pb.Grant) {
			g.Spec.Command = &pb.Command{Kind: pb.Command_KIND_PROGRAM, Path: []byte("/dev/null/x")}
		},
		pb.Step_STEP_DIRECTORY: func(g *pb.Grant) { g.Spec.Files.Directory = []byte("/dev/null/x") },
		pb.Step_STEP_FILES:     func(g *pb.Grant) { g.Spec.Files.Output[0].Path = []byte("/dev/null/x") },
		pb.Step_STEP_HOST:      func(g *pb.Grant) { g.ScratchParent = "/dev/null/x" },
	} {
		d.assign(":", change)
		result := d.expectEnd(pb.Cause_CAUSE_STEP_FAILED, 0)
		if v := result.Verdict; v.Step != step || v.Unfit || !strings.Contains(v.Detail, "/dev/null/x") || result.Started != nil {
			t.Errorf("%v: got %v", step, result)
		}
	}
}

func TestAnOutputPathThatIsAFolderGetsTheDefaultName(t *testing.T) {
	d := newDaemon(t)
	d.must(os.Mkdir(d.path("out"), 0o700))
	d.assign("echo hello")
	if outputs := d.expectEnd(pb.Cause_CAUSE_EXITED, 0).Outputs; len(outputs) != 1 || string(outputs[0].Path) != d.path("out/job.o7") {
		t.Error("the outputs are", outputs)
	}
	d.expect("out/job.o7", "hello\n")
}

func TestAStopIsAsGentleAsTheJobAsks(t *testing.T) {
	const traps = "trap 'echo TERM >log; exit 1' TERM; trap 'echo USR2 >log; exit 2' USR2; trap 'echo HUP >log; exit 3' HUP"
	for name, c := range map[string]struct {
		change func(*pb.Grant)
		log    string
		status uint32
	}{
		"at once":        {func(*pb.Grant) {}, "", 137},
		"kill delay":     {func(g *pb.Grant) { g.KillDelay = durationpb.New(time.Hour) }, "TERM\n", 1},
		"notify":         {func(g *pb.Grant) { g.Spec.Notify = true }, "USR2\n", 2},
		"method":         {hook(pb.Step_STEP_TERMINATE, "kill -HUP $job_pid"), "HUP\n", 3},
		"method's error": {hook(pb.Step_STEP_TERMINATE, "false"), "", 137},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDaemon(t)
			d.assign(traps+idle, c.change, hook(pb.Step_STEP_EPILOG, "echo ran >epilog"))
			d.await(hasStreams)
			d.pidIn("pid")
			d.order(&pb.Order{Want: pb.Order_WANT_STOP})
			d.expectEnd(pb.Cause_CAUSE_UNSPECIFIED, c.status)
			d.expect("log", c.log)
			d.expect("epilog", "ran\n")
		})
	}
}

func TestAScriptThatIsPreemptedDuringItsEpilogHasEndedByItself(t *testing.T) {
	d := newDaemon(t)
	d.assign("exit 3", hook(pb.Step_STEP_EPILOG, "echo $$ >pid; until [ -e go ]; do sleep 0.01; done"))
	d.pidIn("pid")
	d.order(&pb.Order{Want: pb.Order_WANT_STOP, Checkpoint: pb.Order_CHECKPOINT_KEEP})
	d.inspect() // gives the order time to arrive
	d.must(os.WriteFile(d.path("go"), nil, 0o600))
	d.expectEnd(pb.Cause_CAUSE_EXITED, 3)
}

func TestAProcessThatIgnoresSIGTERMIsKilledAfterTheShortestDelay(t *testing.T) {
	d := newDaemon(t)
	d.assign("trap '' TERM" + idle)
	d.pidIn("pid")
	d.order(&pb.Order{Want: pb.Order_WANT_STOP, KillDelay: durationpb.New(time.Hour)})
	d.order(&pb.Order{Want: pb.Order_WANT_STOP, KillDelay: durationpb.New(time.Millisecond)})
	d.expectEnd(pb.Cause_CAUSE_UNSPECIFIED, 137)
}

func TestASuspensionHoldsUntilTheRunIsWantedAgain(t *testing.T) {
	d := newDaemon(t)
	d.assign("trap 'exit 5' USR1" + idle)
	pid := d.pidIn("pid")
	d.order(&pb.Order{Want: pb.Order_WANT_SUSPEND})
	d.order(&pb.Order{Want: pb.Order_WANT_SUSPEND})
	d.eventually("the script is stopped", func() bool { return stateOf(pid) == "T" })
	d.order(&pb.Order{Signal: uint32(syscall.SIGUSR1)})
	d.order(&pb.Order{Want: pb.Order_WANT_RUN})
	d.expectEnd(pb.Cause_CAUSE_EXITED, 5)
}

func TestQueueMethodsRunInTheOrderOfTheirOrders(t *testing.T) {
	d := newDaemon(t)
	d.assign(idle, hook(pb.Step_STEP_SUSPEND, "echo $$ >suspending; until [ -e go ]; do sleep 0.01; done; echo suspend >>log"), hook(pb.Step_STEP_RESUME, "echo resume >>log"))
	d.await(hasStreams)
	d.order(&pb.Order{Want: pb.Order_WANT_SUSPEND})
	d.pidIn("suspending")
	d.order(&pb.Order{Want: pb.Order_WANT_RUN})
	d.must(os.WriteFile(d.path("go"), nil, 0o600))
	d.eventually("both methods have run", func() bool { return strings.Count(d.read("log"), "\n") == 2 })
	d.expect("log", "suspend\nresume\n")
}

func TestADeathByTheSignalOfALimitNamesThatLimit(t *testing.T) {
	for kind, script := range map[pb.Limit_Kind]string{pb.Limit_KIND_RUN_TIME: idle, pb.Limit_KIND_MEMORY: idle, pb.Limit_KIND_FILE_SIZE: "head -c 9999 /dev/zero >big"} {
		t.Run(kind.String(), func(t *testing.T) {
			d := newDaemon(t)
			d.assign(script, func(g *pb.Grant) { g.Limits = []*pb.Limit{{Kind: kind, Name: "the_limit", Value: 1}} })
			if verdict := d.await(hasResult).GetResult().Verdict; !explain.DiedOfWarning(verdict) || verdict.Warning.Limit.Kind != kind {
				d.Errorf("got %v", verdict)
			}
		})
	}
}

func TestALimitEndsTheRunAndTellsTheOwner(t *testing.T) {
	t.Run("memory", func(t *testing.T) {
		d := newDaemon(t)
		d.assign(idle, limit(pb.Limit_KIND_MEMORY, 1))
		if verdict := d.await(hasResult).GetResult().Verdict; verdict.Cause != pb.Cause_CAUSE_MEMORY_LIMIT || !strings.Contains(d.read("out"), "where its limit (the_limit) is") {
			t.Errorf("got %v and the output %q", verdict, d.read("out"))
		}
	})
	t.Run("a run time that an order shortens", func(t *testing.T) {
		d := newDaemon(t)
		d.assign(idle, limit(pb.Limit_KIND_RUN_TIME, 3600))
		d.pidIn("pid")
		d.order(&pb.Order{RunTime: durationpb.New(0)})
		d.expectEnd(pb.Cause_CAUSE_TIME_LIMIT, 137)
		if got := d.read("out"); strings.Count(got, "job 7 was killed: it ran past its time limit, walltime=") != 1 {
			t.Errorf("the output is %q", got)
		}
	})
}

func TestACrashIsInTheResult(t *testing.T) {
	d := newDaemon(t)
	d.assign(idle)
	pid := d.pidIn("pid")
	d.inspect() // where the kernel does not tell of forks, the shepherd may not have seen the script yet
	d.must(syscall.Kill(pid, syscall.SIGSEGV))
	result := d.expectEnd(pb.Cause_CAUSE_EXITED, 139)
	if crashes := result.Health.GetCrashes(); len(crashes) != 1 || !crashes[0].Fault || int(crashes[0].Pid) != pid || crashes[0].Host != "n1" {
		t.Error("the crashes are", crashes)
	}
}

func TestTheNextDaemonIsToldOfTheRun(t *testing.T) {
	d := newDaemon(t)
	d.assign(idle)
	pid := d.pidIn("pid")
	d.must(d.conn.Close(), os.Remove(d.socket))
	d.eventually("the socket is back", func() bool {
		conn, err := net.Dial("unix", d.socket)
		return err == nil && conn.Close() == nil
	})
	if greeting := d.connect(); greeting.Assignment.GetGrant().GetJob() != 7 || string(greeting.Notes.GetScratch()) != d.path("scratch/7.1.q") {
		t.Error("the greeting is", greeting)
	}
	d.await(hasStreams)
	if inspection := d.inspect(); len(inspection.Processes) != 2 || !slices.ContainsFunc(inspection.Processes, func(p *pb.Process) bool { return int(p.Pid) == pid }) {
		t.Error("the inspection is", inspection)
	}
	d.order(&pb.Order{Want: pb.Order_WANT_STOP})
	d.expectEnd(pb.Cause_CAUSE_UNSPECIFIED, 137)
}

func TestTheCommandWaitsForItsFilesToBeStagedIn(t *testing.T) {
	d := newDaemon(t)
	for _, verdict := range []*pb.Verdict{{Cause: pb.Cause_CAUSE_STEP_FAILED, Step: pb.Step_STEP_STAGE_IN}, {}} {
		d.assign("cat input", func(g *pb.Grant) {
			g.Spec.Files.StageIn = []*pb.Transfer{{Local: []byte("input"), Remote: &pb.HostPath{Host: "head", Path: []byte("/data")}}}
		})
		d.await((*pb.Event).GetStageIn)
		d.must(os.WriteFile(d.path("input"), []byte("data\n"), 0o600), d.conn.Send(&pb.Instruction{Instruction: &pb.Instruction_StagedIn{StagedIn: verdict}}))
		if got := d.await(hasResult).GetResult().Verdict; got.Step != verdict.Step {
			t.Errorf("after %v the verdict is %v", verdict, got)
		}
	}
	d.expect("out", "data\n")
}

func TestOutputToDeliverIsSpooledUpToTheLimitOnFileSize(t *testing.T) {
	d := newDaemon(t)
	d.assign("echo 0123456789"+idle, limit(pb.Limit_KIND_FILE_SIZE, 8), func(g *pb.Grant) {
		g.Spec.Files.DeliverOutput = &pb.HostPath{Host: "head", Path: []byte("/result")}
	})
	end := d.await(hasResult)
	if item := end.Manifest.Outgoing[0]; end.GetResult().Verdict.Cause != pb.Cause_CAUSE_SPOOL_FAILED || item.Size != 8 || !strings.HasPrefix(string(item.Tail), "\ngridiron: job 7: its output reached") {
		t.Error("it ended with", end)
	}
	d.expect("spool/1/output", "01234567")
}

// attach connects to a session or a launch, as qrsh does by way of two daemons.
func (d *daemon) attach(launch *pb.Launch) (*streams.End, *pb.Problem) {
	conn, problem := d.dial(&pb.Opening{Stream: &pb.Target{Run: d.runs, Launch: launch}}), new(pb.Problem)
	d.must(conn.Receive(problem))
	end := streams.New(nil)
	d.Cleanup(end.Close)
	go func() {
		_ = end.Serve(conn)
		end.Close()
	}()
	return end, problem
}

// collect reads a stream to its exit status.
func (d *daemon) collect(end *streams.End) (output string, status int) {
	for {
		frame, err := end.Receive()
		d.must(err)
		if frame.Kind == streams.Exit {
			return output, frame.Status()
		}
		output += string(frame.Data)
	}
}

func TestASessionCarriesInputOutputAndStatus(t *testing.T) {
	d := newDaemon(t)
	d.assign("tr a-z A-Z; exit 4", func(g *pb.Grant) { g.Spec.Session = &pb.Session{} })
	end, _ := d.attach(nil)
	_, err := io.WriteString(end.Writer(streams.Input), "hello\n")
	d.must(err, end.Send(streams.Frame{Kind: streams.Input}))
	if output, status := d.collect(end); output != "HELLO\n" || status != 4 {
		t.Errorf("got %q and status %d", output, status)
	}
	d.expectEnd(pb.Cause_CAUSE_EXITED, 4)
}

func TestASessionGetsADisplayWhoseCookieOnlyItsOwnerReads(t *testing.T) {
	d := newDaemon(t)
	d.assign(`echo ${DISPLAY%:*} ${DISPLAY#*.} $(stat -c %a "$XAUTHORITY")`, func(g *pb.Grant) { g.Spec.Session = &pb.Session{Screen: new(uint32(1))} })
	end, _ := d.attach(nil)
	if output, _ := d.collect(end); output != "localhost 1 600\n" {
		t.Errorf("got %q", output)
	}
	d.expectEnd(pb.Cause_CAUSE_EXITED, 0)
}

func TestASessionWhoseCommandHasGoneIsHungUpOn(t *testing.T) {
	d := newDaemon(t)
	d.assign(idle, func(g *pb.Grant) { g.Spec.Session = &pb.Session{} })
	d.attach(nil)
	d.pidIn("pid")
	d.must(d.dial(&pb.Opening{Stream: &pb.Target{Run: 1}, Hangup: true, KillDelay: durationpb.New(time.Hour)}).Close())
	d.expectEnd(pb.Cause_CAUSE_HANGUP, 143)
}

func TestALaunchRunsOnceAndOnlyInAFreeSlot(t *testing.T) {
	d := newDaemon(t)
	d.assign("", onOtherHost, func(g *pb.Grant) { g.Launches, g.ItemiseLaunches = new(uint32(1)), true })
	d.await((*pb.Event).GetReady)
	launch := func(id uint64) *pb.Launch { return shellLaunch(id, "echo ran >>log; cat; exit 6") }
	first, _ := d.attach(launch(1))
	if _, problem := d.attach(launch(2)); problem.Kind != pb.Problem_KIND_LIMIT {
		t.Error("a second launch got", problem)
	}
	d.must(first.Send(streams.Frame{Kind: streams.Input}))
	if _, status := d.collect(first); status != 6 {
		t.Error("the status is", status)
	}
	_, closed := first.Receive()
	if _, problem := d.attach(launch(1)); !errors.Is(closed, streams.ErrClosed) || problem.Kind != pb.Problem_KIND_NOT_FOUND {
		t.Error("after the stream's end, a repeat got", problem, closed)
	}
	d.order(&pb.Order{Want: pb.Order_WANT_STOP})
	if launches := d.await(hasResult).GetResult().Launches; len(launches) != 1 || launches[0].ExitStatus != 6 {
		t.Error("the launches are", launches)
	}
	d.expect("log", "ran\n")
}

func TestAnOrderMayLetTheClockOfASuspendedRunGoOn(t *testing.T) {
	d := newDaemon(t)
	d.assign(idle, func(grant *pb.Grant) { grant.Spec.ClockStopsInSuspension = true })
	pid := d.pidIn("pid")
	d.order(&pb.Order{Want: pb.Order_WANT_SUSPEND})
	d.eventually("the script is stopped", func() bool { return stateOf(pid) == "T" })
	d.order(&pb.Order{Want: pb.Order_WANT_SUSPEND, ClockRuns: true, RunTime: durationpb.New(time.Second)})
	if verdict := d.await(hasResult).GetResult().Verdict; verdict.Cause != pb.Cause_CAUSE_TIME_LIMIT {
		t.Errorf("the verdict is %v", verdict)
	}
}
