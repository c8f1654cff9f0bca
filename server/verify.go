package server

import (
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"gridiron/execd/host/hostfs"
	"gridiron/policy/jsv"
	"gridiron/proto/pb"
	"gridiron/proto/trust"
	"gridiron/server/core"
	"gridiron/server/verifier"
)

// gate is where new jobs wait for the site's verifier, away from the engine's goroutine.
type gate struct {
	// closed follows the setting, so that a site with no verifier pays nothing. The core has the last word.
	closed atomic.Bool
	// line keeps all but a few of one user's submits from waiting for turn, ahead of other users'.
	line turnstile
	// turn is held until a job is queued, so that the verifier is told its true number.
	turn     sync.Mutex
	verifier verifier.Verifier
}

func newGate(runtimeDir string, log *slog.Logger) (*gate, error) {
	program, err := os.Executable()
	bin := filepath.Dir(program)
	return &gate{verifier: verifier.Verifier{Patience: jsv.Timeout, Log: log, Environment: []string{
		"PATH=" + bin + ":/usr/local/bin:/usr/bin:/bin",
		"SGE_ROOT=" + filepath.Join(bin, "../lib/gridiron"), "SGE_CELL=default",
		hostfs.SocketVariable + "=" + filepath.Join(runtimeDir, hostfs.ServerSocket),
	}}}, err
}

// follow is for the engine to call, and does not wait.
func (g *gate) follow(c *core.Core) {
	if closed := c.HasVerifier(); g.closed.Swap(closed) && !closed {
		go g.dismiss()
	}
}

func (g *gate) dismiss() {
	g.turn.Lock()
	defer g.turn.Unlock()
	g.verifier.Stop()
}

// verifyAndSubmit fails with core.ErrUnverified if the setting changes meanwhile.
func (s clusterService) verifyAndSubmit(ctx context.Context, request *pb.SubmitRequest) (*pb.SubmitResponse, error) {
	if _, err := core.EnvironmentBlob(request.Environment); err != nil {
		return nil, err
	}
	who, err := trust.IdentifyUser(ctx)
	if err != nil {
		return nil, err
	}
	leave, err := s.gate.line.enter(ctx, who.User.Name)
	if err != nil {
		return nil, err
	}
	defer leave()
	s.gate.turn.Lock()
	defer s.gate.turn.Unlock()
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	plan, err := ask(ctx, s.api, with((*core.Core).PlanVerification, request))
	if err == nil && plan.Needed() {
		// A user who gives up does not take the verifier along.
		plan.Job, err = s.gate.verifier.Verify(s.daemon, plan.Program, plan.Job)
		request = plan.Job.SubmitRequest
	}
	if s.daemon.Err() != nil {
		return nil, errStopping
	} else if err != nil {
		return nil, err
	}
	return s.submit(ctx, plan, request)
}
