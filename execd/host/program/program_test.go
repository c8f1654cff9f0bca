package program

import (
	"context"
	"errors"
	"testing"
	"time"
)

func TestAFailureTellsWhatTheProgramLastWrote(t *testing.T) {
	if err := Run(t.Context(), "", []string{"/bin/sh", "-c", "echo fine"}); err != nil {
		t.Error(err)
	}
	err := Run(t.Context(), "", []string{"/bin/sh", "-c", "seq 1000; echo no such instance >&2; exit 3"})
	if want := "/bin/sh: exit status 3: no such instance"; err == nil || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
}

func TestAProgramThatOutlastsItsTimeIsKilled(t *testing.T) {
	late := errors.New("it took too long")
	ctx, cancel := context.WithTimeoutCause(t.Context(), 200*time.Millisecond, late)
	defer cancel()
	if err := Run(ctx, "", []string{"/bin/sh", "-c", "sleep 1000; true"}); !errors.Is(err, late) && !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}
