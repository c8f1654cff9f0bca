package execd

import (
	"testing"
	"time"
)

func TestASessionIsAbandonedOnlyAfterItsCommandCouldHaveComeBack(t *testing.T) {
	var a session
	now := time.Unix(1e9, 0)
	for i, step := range []struct {
		after       time.Duration
		connections int
		linked      bool
		abandoned   bool
	}{
		{0, 0, true, false},
		{time.Hour, 1, true, false},
		{time.Hour, 0, false, false},
		{detachedTimeout, 0, true, false},
		{time.Second, 0, true, true},
	} {
		now, a.connections = now.Add(step.after), step.connections
		if got := a.abandoned(now, step.linked); got != step.abandoned {
			t.Errorf("step %d: abandoned is %v", i, got)
		}
	}
}
