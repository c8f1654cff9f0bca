package main

import (
	"errors"
	"fmt"

	"google.golang.org/protobuf/proto"

	"gridiron/policy/accounting"
	"gridiron/policy/config"
	"gridiron/proto/pb"
	"gridiron/proto/trust"
	"gridiron/proto/wire"
	"gridiron/server/admission"
	"gridiron/server/auth"
	"gridiron/server/core"
	"gridiron/server/engine"
)

var (
	root  = &pb.User{Name: "root"}
	users = []*pb.User{{Name: "alice", Uid: 2001}, {Name: "bob", Uid: 2002}}
)

// submit is a qsub, which tries again with the same request until it has an answer.
type submit struct {
	user    *pb.User
	request *pb.SubmitRequest
	// at is the server whose answer it waits for.
	at *server
	// hungUp is that call's own, and is set when its connection breaks.
	hungUp *bool
	// needs is the history that the core has asked for.
	needs admission.NeedsHistory
}

func upTo(last uint32) []*pb.Range { return []*pb.Range{{First: 1, Last: last, Step: 1}} }

func (w *world) someJob() uint64 { return 1 + w.random.Uint64N(w.disk.lastJob+1) }

// mostOpen keeps the steps for the faults. A longer line would only be worked off after them.
const mostOpen = 10

func (w *world) submitAny() bool {
	if len(w.submits)+len(w.acknowledged)-w.left >= mostOpen {
		return false
	}
	name := fmt.Appendf(nil, "request%09d", w.steps)
	spec := &pb.JobSpec{
		Name: name, Command: &pb.Command{Kind: pb.Command_KIND_SCRIPT, Path: []byte("job.sh")}, ExitStatusSteers: w.chance(2), Rerunnable: new(w.chance(3)),
	}
	if w.chance(3) {
		spec.Tasks, spec.TaskConcurrency = upTo(1+w.random.Uint32N(4)), w.random.Uint32N(3)
	}
	switch slots := 1 + w.random.Uint32N(uint32(slotsEach*len(hostNames))); w.random.IntN(6) {
	case 0, 1:
		spec.Parallelism = &pb.Parallelism{Environment: "mpi", Slots: []*pb.Range{{First: slots, Last: slots, Step: 1}}}
	case 2:
		wire.SetNamedJobs(spec, false, []string{fmt.Sprint(w.someJob())})
	case 3:
		spec.Dependencies = []*pb.Dependency{{Event: pb.Dependency_Event(1 + w.random.Int32N(4)), Job: w.someJob()}}
	}
	request := &pb.SubmitRequest{RequestId: name, Spec: spec, Script: fmt.Append(nil, "script ", w.random.IntN(4))}
	if w.chance(8) {
		request.Holds = []pb.Hold{pb.Hold_HOLD_USER}
	}
	w.submits = append(w.submits, &submit{user: pick(w, users), request: request})
	return true
}

// client counts a request as unanswered until its reply.
func (s *server) client(hungUp *bool, reply func(failure error)) engine.Client {
	s.unanswered++
	return engine.Client{Gone: func() bool { return *hungUp }, Reply: func(failure error) {
		s.unanswered--
		reply(failure)
	}}
}

func (w *world) sendSubmit() bool {
	willing := func(s *server) bool { return leads(s) && s.engine.StoreError() == nil && s.engine.Stall() == nil }
	return some(w, w.submits, func(pending *submit) bool {
		return pending.at == nil && some(w, w.servers, willing, func(s *server) { pending.at = s })
	}, func(pending *submit) {
		s, hungUp := pending.at, new(false)
		pending.hungUp = hungUp
		submission := w.submission(pending)
		w.at(s).Submit(submission, s.client(hungUp, func(failure error) {
			w.sawAnswer(pending.request.Spec.Name, failure)
			if *hungUp {
				return
			}
			pending.at = nil
			pending.needs, _ = errors.AsType[admission.NeedsHistory](submission.Refusal)
			// An answer may be lost on its way, too.
			if failure != nil || pending.needs != nil || w.chance(8) {
				return
			}
			w.forgetSubmit(pending)
			if submission.Refusal == nil {
				w.sawAcknowledged(submission.Response.Job, pending.request.Spec)
			}
		}))
		w.say("%s decides on %s: job %d, %v", s.name, pending.request.RequestId, submission.Response.GetJob(), submission.Refusal)
	})
}

// hangUp ends a submit's call. The server cannot tell a qsub that was killed from one that has lost its connection and will ask again.
func (w *world) hangUp() bool {
	return some(w, w.submits, func(pending *submit) bool { return pending.at != nil }, func(pending *submit) {
		w.say("%s hangs up", pending.request.RequestId)
		*pending.hungUp, pending.at = true, nil
		if w.chance(3) {
			w.forgetSubmit(pending)
		}
	})
}

func (w *world) forgetSubmit(answered *submit) {
	for i, pending := range w.submits {
		if pending == answered {
			w.submits = append(w.submits[:i:i], w.submits[i+1:]...)
		}
	}
}

// submission encloses the history that the core asked for at the last try.
func (w *world) submission(pending *submit) *engine.Submission {
	inputs := admission.Inputs{Script: must(admission.ScriptBlob(pending.request.Script)), Environment: must(admission.EnvironmentBlob(nil)), History: admission.History{}}
	for _, subject := range pending.needs {
		inputs.History[subject] = &pb.TaskCounts{}
		for _, ending := range w.disk.endings {
			if accounting.Matcher(subject.Query())(ending) {
				inputs.History.Add(subject, ending)
			}
		}
	}
	return &engine.Submission{Who: trust.Caller{User: pending.user}, Request: proto.CloneOf(pending.request), Inputs: inputs}
}

var (
	gentleActions = []pb.ControlRequest_Action{
		pb.ControlRequest_ACTION_HOLD, pb.ControlRequest_ACTION_RELEASE, pb.ControlRequest_ACTION_SUSPEND, pb.ControlRequest_ACTION_RESUME,
		pb.ControlRequest_ACTION_CLEAR_ERROR, pb.ControlRequest_ACTION_START,
	}
	harshActions = []pb.ControlRequest_Action{pb.ControlRequest_ACTION_DELETE, pb.ControlRequest_ACTION_RESCHEDULE, pb.ControlRequest_ACTION_SIGNAL}
)

func (w *world) commandAny() bool {
	return some(w, w.servers, leads, func(s *server) {
		switch w.random.IntN(24) {
		case 0, 1, 2, 3:
			action := pb.ControlQueuesRequest_Action(1 + w.random.Int32N(5)) // all but rescheduling
			w.controlQueues(s, action, "all.q@"+pick(w, hostNames))
		case 4:
			w.configure(s, pick(w, []string{"priority", "seq_no"}), fmt.Sprint(w.random.IntN(3)))
		default:
			w.controlAny(s)
		}
	})
}

func (w *world) controlAny(s *server) {
	job := w.someJob()
	request := &pb.ControlRequest{Action: pick(w, gentleActions), Selectors: []*pb.Selector{{Job: fmt.Append(nil, job)}}, Force: w.chance(3), Signal: 10}
	if w.harsh && w.chance(2) {
		request.Action = pick(w, harshActions)
	}
	if w.chance(4) {
		request.Selectors[0].Tasks = upTo(2)
	}
	if request.Action == pb.ControlRequest_ACTION_RESCHEDULE && request.Force {
		w.forced[job] = true
	}
	w.control(s, pick(w, []*pb.User{root, root, users[0], users[1]}), request)
}

func (w *world) control(s *server, user *pb.User, request *pb.ControlRequest) {
	w.say("%s: %s asks %v", s.name, user.Name, request)
	request.Holds = []pb.Hold{pb.Hold_HOLD_USER}
	w.command(s, user, func(c *core.Core, caller auth.Caller) error {
		_, err := c.Control.Jobs(caller, request)
		return err
	})
}

func (w *world) command(s *server, user *pb.User, decide func(*core.Core, auth.Caller) error) {
	w.at(s).Handle(engine.Changes, s.client(new(false), func(error) {}), func(c *core.Core) {
		must(0, decide(c, must(auth.Authorize(c.State, trust.Caller{User: user}))))
	})
}

func (w *world) controlQueues(s *server, action pb.ControlQueuesRequest_Action, pattern string) {
	w.say("%s: %s %s", s.name, action, pattern)
	w.command(s, root, func(c *core.Core, caller auth.Caller) error {
		_, err := c.Control.Queues(caller, &pb.ControlQueuesRequest{Action: action, Patterns: []string{pattern}})
		return err
	})
}

func (w *world) configure(s *server, attribute, value string) {
	w.command(s, root, func(c *core.Core, caller auth.Caller) error {
		return set(c, caller, config.Key{Kind: pb.Kind_KIND_QUEUE, Name: "all.q"}, attribute, value)
	})
}

func set(c *core.Core, caller auth.Caller, key config.Key, attribute, value string) error {
	changed := proto.CloneOf(c.State.Objects[key])
	config.Set(changed, attribute, value)
	_, err := c.Configuration.Change(caller, &pb.ConfigureRequest{Changes: []*pb.Change{{Old: c.State.Objects[key], New: changed}}})
	return err
}

// unblock undoes all that a command may have put in a job's way.
func (w *world) unblock() {
	for _, action := range []pb.ControlRequest_Action{pb.ControlRequest_ACTION_RELEASE, pb.ControlRequest_ACTION_RESUME, pb.ControlRequest_ACTION_CLEAR_ERROR} {
		w.control(w.elected, root, &pb.ControlRequest{Action: action, Selectors: []*pb.Selector{{}}, Users: []string{"*"}})
	}
	for _, action := range []pb.ControlQueuesRequest_Action{pb.ControlQueuesRequest_ACTION_ENABLE, pb.ControlQueuesRequest_ACTION_RESUME} {
		w.controlQueues(w.elected, action, "*")
	}
	w.elected.turn()
}
