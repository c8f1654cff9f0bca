package reach_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"gridiron/client/reach"
)

func TestADeadlineThatTheServerNoticesFirstIsTheContexts(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
	defer cancel()
	err := reach.Persist(ctx, time.Minute, func() error { return status.Error(codes.DeadlineExceeded, "too late") })
	if !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}
