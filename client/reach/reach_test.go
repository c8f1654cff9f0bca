package reach_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"gridiron/client/reach"
	"gridiron/execd/host/hostfs"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

func TestADeadlineThatTheServerNoticesFirstIsTheContexts(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
	defer cancel()
	err := reach.Persist(ctx, time.Minute, func() error { return status.Error(codes.DeadlineExceeded, "too late") })
	if !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

func TestOnlyAnOutageIsTriedAgain(t *testing.T) {
	away := status.Error(codes.Unavailable, "restarting")
	for _, c := range []struct {
		timeout time.Duration
		answers []error
		want    string
		outage  bool
	}{
		{time.Hour, []error{away, away, nil}, "<nil>", false},
		{time.Hour, []error{away, wire.Refuse(pb.Problem_KIND_DENIED, "not yours")}, "not yours", false},
		{time.Hour, []error{status.Error(codes.Unimplemented, "")}, "older release", false},
		{time.Hour, []error{reach.Away(hostfs.ErrNoDaemon)}, hostfs.ErrNoDaemon.Error(), true},
		{0, []error{reach.Away(errors.New("no socket"))}, "cannot reach the Gridiron server", true},
	} {
		attempts := 0
		err := reach.Persist(t.Context(), c.timeout, func() error { attempts++; return c.answers[attempts-1] })
		if !strings.Contains(fmt.Sprint(err), c.want) || reach.IsOutage(err) != c.outage || attempts != len(c.answers) {
			t.Errorf("%v: got %v after %d attempts", c.answers, err, attempts)
		}
	}
}

func TestTheTimeoutStaysBelowTheServersMemoryOfASubmit(t *testing.T) {
	for text, want := range map[string]time.Duration{"": time.Minute, "5s": 5 * time.Second, "6m": 0, "5": 0} {
		t.Setenv(reach.TimeoutVariable, text)
		if got, err := reach.Timeout(); got != want || (err != nil) != (want == 0) {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
}

func TestARequestKeepsItsID(t *testing.T) {
	var first, second []byte
	err := errors.Join(reach.Identify(&first), reach.Identify(&second))
	again := slices.Clone(first)
	if err := errors.Join(err, reach.Identify(&again)); err != nil || slices.Equal(first, second) || !slices.Equal(first, again) {
		t.Errorf("got %x, %x and %x: %v", first, second, again, err)
	}
}
