package server

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"gridiron/execd/host/hostfs"
	"gridiron/policy/id"
	"gridiron/policy/upgrade"
	"gridiron/proto/pb"
	"gridiron/server/admission"
	"gridiron/server/auth"
	"gridiron/server/core"
	"gridiron/server/engine"
	"gridiron/server/ledger"
	"gridiron/server/state"
	"gridiron/server/verifier"
)

// submitService takes the requests that create or change a job's definition.
//
// A submit goes down one way: past the site's verifier if there is one, through the user's limiter and the term's queue
// to the loop, and there into engine.Submit and the core. Its reply comes back once the loop has committed the job.
type submitService struct {
	users    *userCalls
	verifier *verifierQueue
	ledger   *ledger.Ledger
}

func (s submitService) Submit(ctx context.Context, request *pb.SubmitRequest) (*pb.SubmitResponse, error) {
	upgrade.Spec(request.Spec) // fields of the older format must not get past admission, since the next start would convert them unchecked
	response, err := (*pb.SubmitResponse)(nil), admission.ErrUnverified
	if !s.verifier.enabled.Load() {
		response, err = s.submit(ctx, request, admission.Verification{})
	}
	// The core refuses with ErrUnverified if the site has changed its verifier meanwhile.
	for errors.Is(err, admission.ErrUnverified) {
		response, err = s.verifyAndSubmit(ctx, request)
	}
	return response, err
}

func (s submitService) verifyAndSubmit(ctx context.Context, request *pb.SubmitRequest) (*pb.SubmitResponse, error) {
	if _, err := admission.EnvironmentBlob(request.Environment); err != nil {
		return nil, err
	}
	_, leave, err := s.verifier.limiter.enter(ctx)
	if err != nil {
		return nil, err
	}
	defer leave()
	s.verifier.mu.Lock()
	defer s.verifier.mu.Unlock()
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	plan, err := ask(ctx, s.users, func(c *core.Core, caller auth.Caller) (admission.Verification, error) {
		return admission.PlanVerification(c.State, caller, request)
	})
	if err == nil && plan.Needed() {
		s.verifier.Timeout = plan.Timeout
		// This is not the call's context, so a user who gives up does not end the verifier.
		if plan.Job, err = s.verifier.Verify(s.verifier.daemon, plan.Program, plan.Job); err == nil {
			request, err = plan.Result()
		}
	}
	if s.verifier.daemon.Err() != nil {
		return nil, errStopping
	} else if err != nil {
		return nil, err
	}
	return s.submit(ctx, request, plan)
}

func (s submitService) submit(ctx context.Context, request *pb.SubmitRequest, passed admission.Verification) (*pb.SubmitResponse, error) {
	script, scriptErr := admission.ScriptBlob(request.Script)
	environment, err := admission.EnvironmentBlob(request.Environment)
	if err := cmp.Or(scriptErr, err); err != nil {
		return nil, err
	}
	return withHistory(s.ledger, func(history admission.History) (*pb.SubmitResponse, error) {
		who, leave, err := s.users.limiter.enter(ctx)
		if err != nil {
			return nil, err
		}
		defer leave()
		inputs := admission.Inputs{Script: script, Environment: environment, History: history}
		submission := &engine.Submission{Who: who, Request: request, Verification: passed, Inputs: inputs}
		if err := s.users.call(ctx, func(e *engine.Engine, client engine.Client) { e.Submit(submission, client) }); err != nil {
			return nil, err
		}
		return submission.Response, submission.Refusal
	})
}

// withHistory makes a request. Whenever the core refuses it for not knowing how some forgotten jobs ended, withHistory
// reads that from the accounting and makes the request again.
func withHistory[Answer any](from *ledger.Ledger, request func(admission.History) (Answer, error)) (none Answer, _ error) {
	history := admission.History{}
	for {
		answer, err := request(history)
		needs, lacking := errors.AsType[admission.NeedsHistory](err)
		if !lacking {
			return answer, err
		}
		if err := readHistory(from, history, needs); err != nil {
			return none, err
		}
	}
}

func readHistory(from *ledger.Ledger, into admission.History, subjects []admission.Subject) error {
	for _, subject := range subjects {
		into[subject] = &pb.TaskCounts{}
		for record, err := range from.Outcomes(subject.Query()) {
			if err != nil {
				return err
			}
			into.Add(subject, record)
		}
	}
	return nil
}

func (s submitService) Alter(ctx context.Context, request *pb.AlterRequest) (_ *pb.AlterResponse, err error) {
	upgrade.Spec(request.Spec)
	var inputs admission.Inputs
	if request.Environment != nil {
		if inputs.Environment, err = admission.EnvironmentBlob(request.Environment); err != nil {
			return nil, err
		}
	}
	return withHistory(s.ledger, func(history admission.History) (*pb.AlterResponse, error) {
		inputs.History = history
		return change(ctx, s.users, request, func(c *core.Core, caller auth.Caller) (*pb.AlterResponse, error) {
			return c.Jobs.Alter(caller, request, inputs)
		})
	})
}

func (s submitService) Retry(ctx context.Context, request *pb.RetryRequest) (*pb.RetryResponse, error) {
	subject := admission.Subject{Job: id.Job(request.Job), Task: id.Task(request.GetTask()), Single: request.Task != nil}
	if _, err := ask(ctx, s.users, func(c *core.Core, caller auth.Caller) (*state.Job, error) {
		return c.Jobs.Retriable(caller, subject.Job)
	}); err != nil {
		return nil, err
	}
	failures := &core.Failures{Lost: s.ledger.Lost()}
	for record, err := range s.ledger.Outcomes(subject.Query()) {
		if err != nil {
			return nil, err
		}
		failures.Add(record)
	}
	return withHistory(s.ledger, func(history admission.History) (*pb.RetryResponse, error) {
		return change(ctx, s.users, request, func(c *core.Core, caller auth.Caller) (*pb.RetryResponse, error) {
			return c.Jobs.Retry(caller, request, failures, history)
		})
	})
}

// verifierQueue is where new jobs wait for the site's verifier, outside the loop.
type verifierQueue struct {
	daemon context.Context
	// enabled follows the setting, so that a site with no verifier pays nothing. The core has the last word.
	enabled atomic.Bool
	// limiter lets only a few of one user's submits wait for mu, ahead of other users' submits.
	limiter userLimiter
	// mu is held until the job is queued, so that the verifier is told the job's true number.
	mu sync.Mutex
	verifier.Verifier
}

func newVerifierQueue(daemon context.Context, runtimeDir string, log *slog.Logger) (*verifierQueue, error) {
	program, err := os.Executable()
	bin := filepath.Dir(program)
	return &verifierQueue{daemon: daemon, Verifier: verifier.Verifier{Log: log, Environment: []string{
		"PATH=" + bin + ":/usr/local/bin:/usr/bin:/bin",
		"SGE_ROOT=" + filepath.Join(bin, "../lib/gridiron"), "SGE_CELL=default",
		hostfs.SocketVariable + "=" + filepath.Join(runtimeDir, hostfs.ServerSocket),
	}}}, err
}

// setEnabled does not wait, since the loop calls it.
func (q *verifierQueue) setEnabled(enabled bool) {
	if was := q.enabled.Swap(enabled); was && !enabled {
		go q.stop()
	}
}

func (q *verifierQueue) stop() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.Stop()
}
