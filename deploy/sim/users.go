package main

import (
	"errors"
	"fmt"
	"slices"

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

// userSet is the people who submit jobs and give commands.
type userSet struct {
	*env
	disk    *disk
	checker *checker
	servers *serverSet
	// submits have not been acknowledged yet.
	submits  []*submit
	requests int
}

// submit is a qsub, which tries again with the same request until it has an answer.
type submit struct {
	user    *pb.User
	request *pb.SubmitRequest
	// at is the server whose answer it waits for.
	at *server
	// hungUp belongs to the present call, and is set when its connection breaks.
	hungUp *bool
	// needs is the history that the core has asked for.
	needs admission.NeedsHistory
}

func upTo(last uint32) []*pb.Range { return []*pb.Range{{First: 1, Last: last, Step: 1}} }

func (u *userSet) anyJob() uint64 { return 1 + u.random.Uint64N(u.disk.lastJob+1) }

// maxOpenJobs leaves most steps to the faults. A longer queue would only be worked off after they have ended.
const maxOpenJobs = 10

func (u *userSet) submitAny() bool {
	if len(u.submits)+len(u.checker.acknowledged)-u.checker.left >= maxOpenJobs {
		return false
	}
	spec := &pb.JobSpec{ExitStatusSteers: u.chance(2), Rerunnable: new(u.chance(3))}
	if u.chance(3) {
		spec.Tasks, spec.TaskConcurrency = upTo(1+u.random.Uint32N(4)), u.random.Uint32N(3)
	}
	switch slots := 1 + u.random.Uint32N(uint32(slotsPerHost*len(hostNames))); u.random.IntN(6) {
	case 0, 1:
		spec.Parallelism = mpi(slots)
	case 2:
		wire.SetNamedJobs(spec, false, []string{fmt.Sprint(u.anyJob())})
	case 3:
		spec.Dependencies = []*pb.Dependency{{Event: pb.Dependency_Event(1 + u.random.Int32N(4)), Job: u.anyJob()}}
	}
	if u.hasOwners {
		u.pickQueue(spec)
	}
	request := u.submit(spec)
	if u.chance(8) {
		request.Holds = []pb.Hold{pb.Hold_HOLD_USER}
	}
	return true
}

func (u *userSet) submit(spec *pb.JobSpec) *pb.SubmitRequest {
	spec.Name, spec.Command = fmt.Appendf(nil, "request%09d", u.requests), &pb.Command{Kind: pb.Command_KIND_SCRIPT, Path: []byte("job.sh")}
	request := &pb.SubmitRequest{RequestId: spec.Name, Spec: spec, Script: fmt.Append(nil, "script ", u.random.IntN(4))}
	u.submits, u.requests = append(u.submits, &submit{user: pick(u.env, users), request: request}), u.requests+1
	return request
}

func mpi(slots uint32) *pb.Parallelism {
	return &pb.Parallelism{Environment: "mpi", Slots: []*pb.Range{{First: slots, Last: slots, Step: 1}}}
}

func inQueue(queue string) *pb.ResourceRequest { return &pb.ResourceRequest{Queues: []string{queue}} }

// pickQueue makes a job an owner's or a guest's. A guest may leave rerunning to its queue, but may not refuse it.
func (u *userSet) pickQueue(spec *pb.JobSpec) {
	queue := pick(u.env, []string{guestQueue, ownerQueue, ownerQueue})
	spec.Hard = inQueue(queue)
	if queue == guestQueue && !spec.GetRerunnable() {
		spec.Rerunnable = nil
	}
}

// client counts a request as unanswered until its reply.
func (s *server) client(hungUp *bool, reply func(failure error)) engine.Client {
	s.unanswered++
	return engine.Client{Gone: func() bool { return *hungUp }, Reply: func(failure error) {
		s.unanswered--
		reply(failure)
	}}
}

func (u *userSet) sendSubmit() bool {
	available := func(s *server) bool { return leads(s) && s.engine.StoreError() == nil && s.engine.Stall() == nil }
	return withOne(u.env, u.submits, func(pending *submit) bool {
		return pending.at == nil && withOne(u.env, u.servers.all, available, func(s *server) { pending.at = s })
	}, func(pending *submit) {
		s, hungUp := pending.at, new(false)
		pending.hungUp = hungUp
		submission := u.submission(pending)
		u.servers.at(s).Submit(submission, s.client(hungUp, func(failure error) {
			u.checker.sawAnswer(pending.request.Spec.Name, failure)
			if *hungUp {
				return
			}
			pending.at = nil
			pending.needs, _ = errors.AsType[admission.NeedsHistory](submission.Refusal)
			// An answer may be lost on its way, too.
			if failure != nil || pending.needs != nil || u.chance(8) {
				return
			}
			u.forgetSubmit(pending)
			if submission.Refusal == nil {
				u.checker.sawAcknowledged(submission.Response.Job, pending.request.Spec)
			}
		}))
		u.say("%s decides on %s: job %d, %v", s.name, pending.request.RequestId, submission.Response.GetJob(), submission.Refusal)
	})
}

// hangUp ends a submit's call. The server cannot tell a qsub that was killed from one that has lost its connection and will ask again.
func (u *userSet) hangUp() bool {
	return withOne(u.env, u.submits, func(pending *submit) bool { return pending.at != nil }, func(pending *submit) {
		u.say("%s hangs up", pending.request.RequestId)
		*pending.hungUp, pending.at = true, nil
		if u.chance(3) {
			u.forgetSubmit(pending)
		}
	})
}

// forgetSubmit leaves the old slice unchanged, since a caller may be going through it.
func (u *userSet) forgetSubmit(answered *submit) {
	u.submits = slices.DeleteFunc(slices.Clone(u.submits), func(pending *submit) bool { return pending == answered })
}

// failCallsTo makes the submits that wait for a server ask again.
func (u *userSet) failCallsTo(s *server) {
	for _, pending := range u.submits {
		if pending.at == s {
			pending.at = nil
		}
	}
}

// submission encloses the history that the core asked for at the last try.
func (u *userSet) submission(pending *submit) *engine.Submission {
	inputs := admission.Inputs{Script: must(admission.ScriptBlob(pending.request.Script)), Environment: must(admission.EnvironmentBlob(nil)), History: admission.History{}}
	for _, subject := range pending.needs {
		inputs.History[subject] = &pb.TaskCounts{}
		for _, record := range u.disk.records {
			if accounting.Matcher(subject.Query())(record) {
				inputs.History.Add(subject, record)
			}
		}
	}
	return &engine.Submission{Who: trust.Caller{User: pending.user}, Request: proto.CloneOf(pending.request), Inputs: inputs}
}

var (
	harmlessActions = []pb.ControlRequest_Action{
		pb.ControlRequest_ACTION_HOLD, pb.ControlRequest_ACTION_RELEASE, pb.ControlRequest_ACTION_SUSPEND, pb.ControlRequest_ACTION_RESUME,
		pb.ControlRequest_ACTION_CLEAR_ERROR, pb.ControlRequest_ACTION_START,
	}
	harshActions = []pb.ControlRequest_Action{pb.ControlRequest_ACTION_DELETE, pb.ControlRequest_ACTION_RESCHEDULE, pb.ControlRequest_ACTION_SIGNAL}
)

func (u *userSet) commandAny() bool {
	return withOne(u.env, u.servers.all, leads, func(s *server) {
		switch u.random.IntN(24) {
		case 0, 1, 2, 3:
			action := pb.ControlQueuesRequest_Action(1 + u.random.Int32N(5)) // all but rescheduling
			u.controlQueues(s, action, guestQueue+"@"+pick(u.env, hostNames))
		case 4:
			u.configure(s, pick(u.env, []string{"priority", "seq_no"}), fmt.Sprint(u.random.IntN(3)))
		default:
			u.controlAny(s)
		}
	})
}

func (u *userSet) controlAny(s *server) {
	job := u.anyJob()
	request := &pb.ControlRequest{Action: pick(u.env, harmlessActions), Selectors: []*pb.Selector{{Job: fmt.Append(nil, job)}}, Force: u.chance(3), Signal: 10}
	if u.harsh && u.chance(2) {
		request.Action = pick(u.env, harshActions)
	}
	if u.chance(4) {
		request.Selectors[0].Tasks = upTo(2)
	}
	if request.Action == pb.ControlRequest_ACTION_RESCHEDULE && request.Force {
		u.checker.forced[job] = true
	}
	u.control(s, pick(u.env, []*pb.User{root, root, users[0], users[1]}), request)
}

func (u *userSet) control(s *server, user *pb.User, request *pb.ControlRequest) {
	u.say("%s: %s asks %v", s.name, user.Name, request)
	request.Holds = []pb.Hold{pb.Hold_HOLD_USER}
	u.command(s, user, func(c *core.Core, caller auth.Caller) error {
		_, err := c.Control.Jobs(caller, request)
		return err
	})
}

func (u *userSet) command(s *server, user *pb.User, decide func(*core.Core, auth.Caller) error) {
	u.servers.at(s).Handle(engine.Changes, s.client(new(false), func(error) {}), func(c *core.Core) {
		must(0, decide(c, must(auth.Authorize(c.State, trust.Caller{User: user}))))
	})
}

func (u *userSet) controlQueues(s *server, action pb.ControlQueuesRequest_Action, pattern string) {
	u.say("%s: %s %s", s.name, action, pattern)
	u.command(s, root, func(c *core.Core, caller auth.Caller) error {
		_, err := c.Control.Queues(caller, &pb.ControlQueuesRequest{Action: action, Patterns: []string{pattern}})
		return err
	})
}

func (u *userSet) configure(s *server, attribute, value string) {
	u.command(s, root, func(c *core.Core, caller auth.Caller) error {
		return set(c, caller, config.Key{Kind: pb.Kind_KIND_QUEUE, Name: guestQueue}, attribute, value)
	})
}

func set(c *core.Core, caller auth.Caller, key config.Key, attribute, value string) error {
	changed := proto.CloneOf(c.State.Objects[key])
	config.Set(changed, attribute, value)
	_, err := c.Configuration.Change(caller, &pb.ConfigureRequest{Changes: []*pb.Change{{Old: c.State.Objects[key], New: changed}}})
	return err
}

// unblock undoes all that a command may have put in a job's way.
func (u *userSet) unblock() {
	for _, action := range []pb.ControlRequest_Action{pb.ControlRequest_ACTION_RELEASE, pb.ControlRequest_ACTION_RESUME, pb.ControlRequest_ACTION_CLEAR_ERROR} {
		u.control(u.servers.elected, root, &pb.ControlRequest{Action: action, Selectors: []*pb.Selector{{}}, Users: []string{"*"}})
	}
	for _, action := range []pb.ControlQueuesRequest_Action{pb.ControlQueuesRequest_ACTION_ENABLE, pb.ControlQueuesRequest_ACTION_RESUME} {
		u.controlQueues(u.servers.elected, action, "*")
	}
	u.drain(u.servers.elected, &pb.DrainRequest{Hosts: []string{"*"}, Resume: true})
	u.servers.elected.turn()
}
