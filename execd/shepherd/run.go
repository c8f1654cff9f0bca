package shepherd

import (
	"cmp"
	"context"
	"errors"
	"log"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/execd/contain"
	"gridiron/execd/plan"
	"gridiron/execd/stack"
	"gridiron/proto/pb"
)

// loggedShortfalls keeps the log from repeating itself at every run.
var loggedShortfalls sync.Map

var readyEvent = &pb.Event{Event: &pb.Event_Ready{Ready: true}}

// run takes one run on this host through its steps. Each concern is a part with its own state.
type run struct {
	assignment *pb.Assignment
	plan       *plan.Plan
	emit       func(*pb.Event)
	session    *stream // nil for a batch job
	display    display

	// These parts decide how the run ends. They share the lock in control.
	control     control
	methods     queueMethods
	suspension  suspension
	termination termination
	checkpoints checkpoints
	clock       clock
	meter       meter

	folders     folders
	output      spooledOutput
	starter     starter
	hooks       hooks
	consoles    consoleRunner
	launches    launches
	attachments attachments
	crashes     crashLog
	cpuShare    cpuShare

	// limitRemarked is set once the owner has been told of the limit that ended the run.
	limitRemarked bool
}

func newRun(assignment *pb.Assignment, tree *processTree, spare *spareCgroup, shm *sharedMemory, ceilings plan.Ceilings, emit func(*pb.Event)) *run {
	p, err := plan.New(assignment, ceilings)
	r := &run{assignment: assignment, plan: p, emit: emit}
	c := &r.control
	*c = control{plan: p, tree: tree, cgroup: chooseCgroup(p, assignment.Run, spare), redirect: r.output.redirect, timers: map[*time.Timer]bool{}}
	c.work, c.stopWork = context.WithCancel(context.Background())
	if err != nil {
		c.verdict = failed(pb.Step_STEP_EXEC, "its environment cannot be read: %v", err)
	}
	r.methods = queueMethods{control: c}
	r.suspension = suspension{control: c, methods: &r.methods, clock: &r.clock, attachments: &r.attachments}
	r.termination = termination{control: c, methods: &r.methods, suspension: &r.suspension, launches: &r.launches, attachments: &r.attachments, checkpoints: &r.checkpoints, killDelay: p.KillDelay, hungUp: map[int]bool{}}
	r.clock = clock{control: c, terminate: r.termination.terminate}
	r.meter = meter{control: c, warned: map[*pb.Limit]bool{}}
	r.cpuShare = cpuShare{control: c}
	r.folders = folders{plan: p, emit: emit, shm: shm, staged: make(chan *pb.Verdict, 1)}
	r.output = spooledOutput{plan: p, abort: func(verdict *pb.Verdict) { c.locked(func() { r.termination.terminate(verdict) }) }}
	r.starter = starter{c}
	r.hooks = hooks{p, r.starter, variableFile{p}, c.fail}
	if p.HookFor(pb.Step_STEP_PRECANCEL) != nil {
		r.termination.precancel = r.precancel
	}
	r.checkpoints = checkpoints{control: c, hooks: r.hooks, suspension: &r.suspension, saved: p.Checkpoint.GetSaved()}
	r.consoles = consoleRunner{c, r.starter, &r.termination, &r.meter}
	r.launches = launches{plan: p, consoles: r.consoles, hooks: r.hooks, prepared: make(chan struct{})}
	r.launches.init(p.GetLaunches())
	r.attachments = attachments{consoles: r.consoles, suspension: &r.suspension, begun: make(chan struct{})}
	r.attachments.init(maxAttached)
	r.attachments.dismissed, r.attachments.dismiss = context.WithCancel(c.work)
	r.crashes = crashLog{plan: p, watcher: tree.watcher, work: c.work}
	if p.Spec.Session != nil && p.First() {
		r.session = newStream()
		if p.Spec.Session.Screen != nil {
			r.display.stream = newStream()
		}
	}
	return r
}

// execute takes the run from its preparation to its result.
func (r *run) execute() *pb.Result {
	c, result := &r.control, &pb.Result{Run: r.assignment.Run}
	status, signal := uint32(0), uint32(0)
	if verdict := r.prepare(); verdict != nil {
		c.fail(verdict)
	} else if r.plan.First() {
		status, signal = r.runWithHooks(result)
		r.remarkOnLimit()
		result.Outputs = r.plan.Outputs.Written()
		r.closeLaunches()
	} else {
		r.serveLaunches()
	}
	c.end()
	r.hooks.variables.remove()
	r.launches.end()
	r.attachments.end()
	if r.session != nil {
		r.session.hangUp()
		r.display.close()
	}
	c.fail(r.output.close())
	if result.Started != nil {
		c.fail(r.folders.checkScript())
	}
	r.crashes.finish()
	r.meter.sampleLastScratch(r.folders.scratch.path)
	r.folders.shm.afterProcesses()

	c.mu.Lock()
	defer c.mu.Unlock()
	result.Verdict = cmp.Or(c.verdict, &pb.Verdict{Cause: pb.Cause_CAUSE_EXITED})
	if result.Started == nil && result.Verdict.Cause == pb.Cause_CAUSE_UNSPECIFIED {
		status, signal = 128+uint32(syscall.SIGKILL), uint32(syscall.SIGKILL)
	}
	result.Verdict.ExitStatus, result.Verdict.Signal, result.Verdict.Checkpointed = status, signal, r.checkpoints.saved
	result.Verdict.Warning, result.Health = c.warning, r.notableHealth()
	result.Ended, result.Usage, result.Launches = cmp.Or(result.Ended, timestamppb.Now()), r.meter.finalUsage(), r.launches.results
	err := r.folders.removeScratch()
	if !c.cgroup.reusable {
		err = errors.Join(err, c.cgroup.remove())
	}
	if err != nil {
		log.Printf("job %d: cannot clean up: %v", r.plan.Job, err)
	}
	return result
}

// prepare does all that comes before the first process. It gives a verdict if the run must not go on.
func (r *run) prepare() *pb.Verdict {
	defer close(r.launches.prepared)
	c := &r.control
	for limit, shortfall := range r.plan.Ceilings.Shortfall(r.plan.Limits) {
		if !limit.General {
			return failed(pb.Step_STEP_LIMITS, "%s", shortfall)
		}
		if _, logged := loggedShortfalls.LoadOrStore(shortfall, true); !logged {
			log.Printf("execd_params: %s", shortfall)
		}
	}
	if verdict := r.folders.prepare(c.work, r.assignment.Spare, c.cgroup.Cgroup, &r.output); verdict != nil {
		return verdict
	}
	r.display.open(r.plan, r.session)
	if err := r.hooks.variables.prepare(); err != nil {
		return spoolUnwritable(err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.cgroup.open(); err != nil {
		return failed(pb.Step_STEP_HOST, "can't make a cgroup: %v", err)
	}
	r.crashes.begin(c.cgroup.Cgroup)
	r.launches.accepting.Store(true)
	r.meter.start(func(usage *pb.Usage) {
		r.cpuShare.sample()
		r.emit(&pb.Event{Pid: uint32(r.plan.Arguments.PID), ScratchBytes: r.meter.scratch, Health: r.notableHealth(), Event: &pb.Event_Usage{Usage: usage}})
	})
	r.clock.start()
	return c.verdict
}

// serveLaunches is the whole of a run on a host that does not have its command.
func (r *run) serveLaunches() {
	c := &r.control
	if r.hooks.nodePrologues() {
		c.locked(c.cgroup.imposeLimit)
		close(r.attachments.begun)
		r.emit(readyEvent)
		<-c.work.Done()
	}
	if r.plan.HookFor(pb.Step_STEP_NODE_EPILOGUE) == nil {
		r.closeLaunches()
		return
	}
	r.endLaunches()
	c.locked(func() { r.noteOutcome(0, 0) })
	r.hooks.afterwards(pb.Step_STEP_NODE_EPILOGUE)
}

// precancel runs the node's script for a command that is about to be ended. The caller holds control.mu, which is released meanwhile.
func (r *run) precancel() {
	r.noteOutcome(0, 0)
	r.control.mu.Unlock()
	defer r.control.mu.Lock()
	r.hooks.afterwards(pb.Step_STEP_PRECANCEL)
}

// noteOutcome keeps what the hooks after the command are told. The caller holds control.mu.
func (r *run) noteOutcome(status, signal uint32) {
	cpu, peak := r.meter.soFar()
	r.plan.Arguments.Outcome = plan.Outcome{Verdict: r.control.verdict, Status: status, Signal: signal, Elapsed: r.clock.elapsed(), CPU: cpu, PeakMemory: peak}
}

// runWithHooks runs the command between its hooks. A closing hook runs only if its opening counterpart succeeded.
func (r *run) runWithHooks(result *pb.Result) (status, signal uint32) {
	if !r.hooks.run(pb.Step_STEP_PROLOG) {
		return 0, 0
	}
	entered := r.hooks.run(pb.Step_STEP_PARALLEL_START)
	nodeReady := entered && r.hooks.nodePrologues()
	prepared := nodeReady && r.hooks.ownPrologue()
	if prepared {
		if command := r.runCommand(result); command != nil {
			status, signal = command.exit()
		}
	}
	r.checkpoints.wait()
	if r.termination.endWork() {
		r.control.tree.killAndWait("")
		r.remarkOnLimit()
	}
	r.control.locked(func() { r.noteOutcome(status, signal) })
	if result.Started != nil {
		r.checkpoints.clean()
	}
	if prepared {
		r.hooks.ownEpilogue()
	}
	if nodeReady {
		r.hooks.afterwards(pb.Step_STEP_NODE_EPILOGUE)
	}
	if entered {
		r.hooks.run(pb.Step_STEP_PARALLEL_STOP)
	}
	r.hooks.run(pb.Step_STEP_EPILOG)
	return status, signal
}

// closeLaunches ends the launches ahead of the run, if they have an epilog that must still be able to start.
func (r *run) closeLaunches() {
	if r.plan.HookFor(pb.Step_STEP_LAUNCH_EPILOG) != nil && r.launches.started.Load() > 0 {
		r.endLaunches()
	}
}

// endLaunches kills every process, but leaves hooks able to start.
func (r *run) endLaunches() {
	c := &r.control
	r.termination.endWork()
	c.locked(c.limitClosingHooks)
	c.tree.watcher.ExpectEnd()
	c.tree.killAndWait("")
	r.launches.end()
	r.launches.payEpilogs()
}

// runCommand runs the job's own process to its end. It gives nil if the process did not start.
func (r *run) runCommand(result *pb.Result) (command *child) {
	c := &r.control
	started := func(command *child) {
		result.Started, result.Pid = timestamppb.Now(), uint32(command.PID)
		r.commandStarted(command)
	}
	c.locked(c.cgroup.imposeLimit)
	var verdict *pb.Verdict
	switch {
	case r.session != nil:
		command, verdict = r.consoles.runSession(r.session, started)
	case r.plan.Spec.Files.GetTerminal():
		command, verdict = r.consoles.runOnTerminal(started)
	default:
		command, verdict = r.starter.startWithRetries(r.plan.Command)
		if command != nil {
			started(command)
			<-command.done
		}
	}
	c.fail(verdict)
	if command != nil {
		result.Ended = timestamppb.Now()
		c.locked(func() {
			if uncounted := r.clock.uncounted(); uncounted > 0 {
				result.Suspended = durationpb.New(uncounted)
			}
		})
		r.meter.checkExit(command)
		r.meter.awaitOtherHosts(command)
	}
	return command
}

func (r *run) commandStarted(command *child) {
	c := &r.control
	c.locked(func() {
		c.setCommand(command)
		if r.plan.Spec.ClockStartsWithCommand {
			r.clock.start()
		}
		r.checkpoints.begin()
	})
	close(r.attachments.begun)
	// Only starting the command has shown which output paths are folders.
	if outputs := r.plan.Outputs.Written(); slices.ContainsFunc(outputs, func(o *pb.Output) bool { return string(o.Path) != os.DevNull }) {
		r.folders.announce(&pb.Event{Event: &pb.Event_Streams{Streams: &pb.Streams{Outputs: outputs}}})
	}
	if r.plan.Spec.Mail.GetOnBegin() {
		r.emit(&pb.Event{Event: &pb.Event_Begun{Begun: true}})
	}
}

// remarkOnLimit tells the owner, once, if a limit has ended the run.
func (r *run) remarkOnLimit() {
	c := &r.control
	c.mu.Lock()
	verdict := c.verdict
	due := isLimit(verdict.GetCause()) && !r.limitRemarked
	if due {
		r.limitRemarked, c.phase = true, closing
		c.limitClosingHooks()
	}
	c.mu.Unlock()
	if due {
		r.hooks.remark(r.plan.LimitRemark(verdict))
	}
}

// obey brings about what the server wants. The server repeats its orders after every break, so a repeat does nothing.
func (r *run) obey(order *pb.Order) {
	r.control.mu.Lock()
	defer r.control.mu.Unlock()
	if order.Signal != 0 {
		r.control.forward(syscall.Signal(order.Signal))
	}
	if order.RunTime != nil {
		r.clock.setLimit(order.RunTime.AsDuration())
	}
	switch order.Want {
	case pb.Order_WANT_RUN:
		r.suspension.resume()
	case pb.Order_WANT_SUSPEND:
		r.suspension.suspend(order.ClockRuns)
	case pb.Order_WANT_STOP:
		r.termination.stop(order)
	}
}

// serveStream takes a connection for the session, its display or a launch. A new launch is started.
func (r *run) serveStream(conn *Conn, opening *pb.Opening) {
	s, problem := r.session, errRunOver
	if launch := opening.Stream.Launch; launch.GetAttached() {
		s, problem = r.attachments.streamOf(launch, opening.Hangup)
	} else if launch != nil {
		s, problem = r.launches.streamOf(launch, opening.Hangup)
	} else if opening.Stream.Display {
		s = r.display.stream
	}
	switch {
	case s == nil || s.gone.Err() != nil:
		_ = conn.Send(problem)
	case opening.Hangup:
		s.killDelay.Store(int64(opening.KillDelay.AsDuration()))
		s.hangUp()
	default:
		s.serve(conn)
	}
}

// answer tells the daemon of a run's processes. r is nil if the shepherd has no run.
func (r *run) answer(question *pb.Question) proto.Message {
	current := r != nil && r.assignment.Run == question.Run
	switch pid := int(question.Pid); {
	case pid == 0 && current:
		inspection := &pb.Inspection{Processes: r.control.tree.watcher.Processes()}
		r.control.locked(func() { inspection.Health = r.health() })
		return inspection
	case pid == 0:
		return &pb.Inspection{Problem: "the job has ended there"}
	case current && slices.Contains(contain.Processes(r.control.cgroup.Cgroup), pid):
		return stack.Snapshot(pid, r.plan.Owner.Uid, question.Threads)
	}
	return &pb.Snapshot{Problem: "it has ended"}
}

// health tells how the run is doing on this host. The caller holds control.mu.
func (r *run) health() *pb.RunHealth {
	health := new(pb.RunHealth)
	if r.control.phase != over {
		health = r.control.tree.watcher.Health()
	}
	health.Launches, health.Crashes = r.launches.started.Load(), r.crashes.list(r.control.verdict.GetCause())
	health.Uses = r.meter.uses()
	return health
}

// notableHealth is health, but nil for a serial run that is well, which spares the server.
func (r *run) notableHealth() *pb.RunHealth {
	if health := r.health(); len(r.plan.Allocation.Shares) > 1 || health.Ranks > 0 || health.Idle != nil || health.Crashes != nil {
		return health
	}
	return nil
}
