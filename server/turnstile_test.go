package server

import (
	"context"
	"testing"
)

func TestAUserWhoHasTakenAllTheirTurnsHoldsUpNobodyElse(t *testing.T) {
	var gate turnstile
	var leaves []func()
	enter := func(ctx context.Context, user string) error {
		leave, err := gate.enter(ctx, user)
		if err == nil {
			leaves = append(leaves, leave)
		}
		return err
	}
	for range turnsEach {
		_ = enter(t.Context(), "flooder")
	}
	impatient, cancel := context.WithCancel(t.Context())
	cancel()
	if enter(impatient, "flooder") == nil || enter(t.Context(), "alice") != nil {
		t.Error("the wrong user got a turn")
	}
	for _, leave := range leaves {
		leave()
	}
	if len(gate.users) > 0 {
		t.Errorf("it still keeps %v", gate.users)
	}
}
