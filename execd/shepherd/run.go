package shepherd

import (
	"cmp"
	"context"
	"errors"
	"log"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/execd/plan"
	"gridiron/execd/systemd"
	"gridiron/proto/pb"
)

// phase only ever moves on.
type phase uint8

const (
	// working: processes may start.
	working phase = iota
	// killed: all that runs is being ended, and nothing starts.
	killed
	// closing: the work is over, and the hooks that follow it run.
	closing
	// over: nothing is left, and nothing may be signalled.
	over
)

// toldShortfalls keeps the log from repeating itself at every run.
var toldShortfalls sync.Map

var readyEvent = &pb.Event{Event: &pb.Event_Ready{Ready: true}}

// run is one run on this host.
type run struct {
	assignment *pb.Assignment
	plan       *plan.Plan
	family     *family
	ceilings   plan.Ceilings
	emit       func(*pb.Event)
	// scratch is empty until the folder is made.
	scratch     string
	scratchLock *systemd.Lock
	// notes are as in pb.Greeting.
	notes atomic.Pointer[pb.Spooled]
	// ready is set once launches may come.
	ready    atomic.Bool
	launches launches
	files    files
	output   output
	crashes  crashes
	session  *stream // nil for a batch job
	// work ends when the phase is no longer working.
	work     context.Context
	stopWork context.CancelFunc

	mu    sync.Mutex
	phase phase
	pen   pen
	// unscathed is set at the end if nothing had to be killed.
	unscathed bool
	// verdict is the first reason to end that came up.
	verdict *pb.Verdict
	// command is the job's own process, once it has one.
	command *child
	// closer is the latest process of the closing phase, and hurried is set once such processes are on a clock.
	closer  *child
	hurried bool
	pause   pause
	// suspended is how far the pause has been carried out, and frozen is set if that was by SIGSTOP.
	suspended, frozen bool
	// lastTurn is closed once every method has ended, and terminated is set once the last of them is called for.
	lastTurn   chan struct{}
	terminated bool
	// dismissed is set once every process has had SIGTERM.
	dismissed bool
	// hungUp holds the process groups that have had SIGTERM for a hangup, until their delay is over.
	hungUp map[int]bool
	// unpassed are the signals that came before the command.
	unpassed []syscall.Signal
	meter    meter
	bound    bound
	// timers are stopped at the end, or a long time limit would keep a short run in memory.
	timers map[*time.Timer]bool
}

func newRun(assignment *pb.Assignment, f *family, spare *sparePen, ceilings plan.Ceilings, emit func(*pb.Event)) *run {
	r := &run{assignment: assignment, family: f, ceilings: ceilings, emit: emit}
	r.meter.warned, r.timers, r.hungUp = map[*pb.Limit]bool{}, map[*time.Timer]bool{}, map[int]bool{}
	r.files.staged = make(chan *pb.Verdict, 1)
	r.work, r.stopWork = context.WithCancel(context.Background())
	var err error
	if r.plan, err = plan.New(assignment, ceilings); err != nil {
		r.verdict = failed(pb.Step_STEP_EXEC, "its environment cannot be read: %v", err)
	}
	r.choosePen(spare)
	r.launches.init(int(r.plan.GetLaunches()))
	if r.plan.Spec.Session != nil && r.plan.First() {
		r.session = newStream()
	}
	return r
}

// conduct takes the run from its staging to its result.
func (r *run) conduct() *pb.Result {
	result := &pb.Result{Run: r.assignment.Run}
	status, signal := uint32(0), uint32(0)
	if verdict := r.stage(); verdict != nil {
		r.conclude(verdict)
	} else if r.plan.First() {
		status, signal = r.perform(result)
		r.remarkOnLimit()
		result.Outputs = r.streams()
	} else {
		r.emit(readyEvent)
		<-r.work.Done()
	}
	r.sweep()
	r.closeOutput()
	if result.Started != nil {
		r.checkScript()
	}
	r.closeInquests()

	r.mu.Lock()
	defer r.mu.Unlock()
	result.Verdict = cmp.Or(r.verdict, &pb.Verdict{Cause: pb.Cause_CAUSE_EXITED})
	if result.Started == nil && result.Verdict.Cause == pb.Cause_CAUSE_UNSPECIFIED {
		status, signal = 128+uint32(syscall.SIGKILL), uint32(syscall.SIGKILL)
	}
	result.Verdict.ExitStatus, result.Verdict.Signal = status, signal
	result.Ended, result.Usage, result.Launches = cmp.Or(result.Ended, timestamppb.Now()), r.finalUsage(), r.launches.results
	result.Health = r.notableVitals()
	err := removeFolder(r.scratchToRemove())
	if !r.penIsReusable() {
		err = errors.Join(err, r.pen.remove())
	}
	if err != nil {
		log.Printf("job %d: cannot clean up: %v", r.plan.Job, err)
	}
	return result
}

// removeFolder takes one system call if it is empty, as most are.
func removeFolder(path string) error {
	if syscall.Rmdir(path) == nil {
		return nil
	}
	return os.RemoveAll(path)
}

// penIsReusable is for a run that is over. After a kill, some kernels would kill the next process at its birth.
func (r *run) penIsReusable() bool { return r.unscathed && r.pen.folder != nil && r.bound.limit == nil }

func (r *run) stage() *pb.Verdict {
	for limit, shortfall := range r.ceilings.Shortfall(r.plan.Limits) {
		if !limit.General {
			return failed(pb.Step_STEP_LIMITS, "%s", shortfall)
		}
		if _, told := toldShortfalls.LoadOrStore(shortfall, true); !told {
			log.Printf("execd_params: %s", shortfall)
		}
	}
	r.findOrigin()
	if verdict := r.makeFolders(); verdict != nil {
		return verdict
	}
	if verdict := r.prepareFiles(); verdict != nil {
		return verdict
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.pen.open(); err != nil {
		return failed(pb.Step_STEP_HOST, "can't make a cgroup: %v", err)
	}
	r.watch()
	r.ready.Store(true)
	r.after(samplePeriod, r.sample)
	if r.plan.First() {
		r.limitRunTime()
	} else {
		r.imposeBound()
	}
	return r.verdict
}

// perform runs the command between its hooks. A hook that follows runs only if its counterpart was passed.
func (r *run) perform(result *pb.Result) (status, signal uint32) {
	if !r.hook(pb.Step_STEP_PROLOG) {
		return 0, 0
	}
	entered := r.hook(pb.Step_STEP_PARALLEL_START)
	prepared := entered && r.ownPrologue()
	if prepared {
		if command := r.runCommand(result); command != nil {
			status, signal = command.exit()
		}
	}
	r.close()
	if r.noteOutcome(status, signal); prepared {
		r.ownEpilogue()
	}
	if entered {
		r.hook(pb.Step_STEP_PARALLEL_STOP)
	}
	r.hook(pb.Step_STEP_EPILOG)
	return status, signal
}

// runCommand gives nil if the command did not start.
func (r *run) runCommand(result *pb.Result) *child {
	began := func(command *child) {
		result.Started, result.Pid = timestamppb.Now(), uint32(command.PID)
		r.mu.Lock()
		r.command, r.plan.PID = command, command.PID
		if r.plan.Spec.QueueRequest != nil {
			r.restartClock()
		}
		for _, signal := range r.unpassed {
			r.warn(signal)
		}
		r.promptCheckpoints()
		r.mu.Unlock()
		r.announceStreams()
		if r.plan.Spec.Mail.GetOnBegin() {
			r.emit(&pb.Event{Event: &pb.Event_Begun{Begun: true}})
		}
	}
	r.mu.Lock()
	r.imposeBound()
	r.mu.Unlock()
	var command *child
	var verdict *pb.Verdict
	if r.session != nil {
		command, verdict = r.runSession(began)
	} else if r.plan.Spec.Files.GetTerminal() {
		command, verdict = r.runOnTerminal(began)
	} else if command, verdict = r.startPatiently(r.plan.Command); command != nil {
		began(command)
		<-command.done
	}
	r.conclude(verdict)
	if command != nil {
		result.Ended = timestamppb.Now()
		r.blameLimits(command)
		r.awaitBlame(command)
	}
	return command
}

// conclude notes a reason to end, unless there is one already.
func (r *run) conclude(verdict *pb.Verdict) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.verdict = cmp.Or(r.verdict, verdict)
}

// close makes way for the hooks that follow the command. After an ordinary end
// the command's leftovers live on for now, since the hooks may need them.
func (r *run) close() {
	r.mu.Lock()
	if r.dismissed {
		// What the command has started keeps the rest of its delay.
		r.mu.Unlock()
		<-r.work.Done()
		r.mu.Lock()
	}
	if r.awaitTurns(); r.terminated {
		r.kill(nil)
	}
	wasKilled, verdict := r.phase == killed, r.verdict
	r.thaw()
	r.phase = closing
	r.liftBound()
	if verdict != nil {
		r.hurry()
	}
	r.mu.Unlock()
	r.stopWork()
	if wasKilled {
		r.family.exterminate("")
		r.remarkOnLimit()
	}
}

// sweep ends every process and stream that is left.
func (r *run) sweep() {
	r.mu.Lock()
	r.phase, r.unscathed = over, r.verdict == nil && closed(r.family.extinction())
	for timer := range r.timers {
		timer.Stop()
	}
	r.mu.Unlock()
	r.stopWork()
	r.family.census.ExpectEnd()
	r.family.exterminate(r.pen.Cgroup)
	r.launches.end()
	if r.session != nil {
		r.session.hangUp()
	}
}

// after calls do later, unless the run is over by then. It needs the lock, and do has it.
func (r *run) after(delay time.Duration, do func()) (timer *time.Timer) {
	timer = time.AfterFunc(delay, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		if delete(r.timers, timer); r.phase != over {
			do()
		}
	})
	r.timers[timer] = true
	return timer
}
