package server

import (
	"context"
	"testing"
)

func TestAUserWhoHasTakenAllTheirSlotsHoldsUpNobodyElse(t *testing.T) {
	var limiter userLimiter
	var leaves []func()
	enter := func(ctx context.Context, user string) error {
		leave, err := limiter.acquire(ctx, user)
		if err == nil {
			leaves = append(leaves, leave)
		}
		return err
	}
	for range requestsEachUser {
		_ = enter(t.Context(), "flooder")
	}
	impatient, cancel := context.WithCancel(t.Context())
	cancel()
	if enter(impatient, "flooder") == nil || enter(t.Context(), "alice") != nil {
		t.Error("the wrong user got a slot")
	}
	for _, leave := range leaves {
		leave()
	}
	if len(limiter.users) > 0 {
		t.Errorf("the limiter still keeps %v", limiter.users)
	}
}
