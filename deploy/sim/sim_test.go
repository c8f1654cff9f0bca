package main

import (
	"slices"
	"strings"
	"testing"
)

func TestNoPromiseIsBroken(t *testing.T) {
	happened, err := simulateAll(1, 300, nil)
	if err != nil {
		t.Fatal(err)
	}
	w := newWorld(1, nil)
	wanted := []string{
		"preemptions amid faults", "hosts powered off", "hosts powered on", "late boots", "hosts that never boot", "starts of hosts given up", "reboots by drain",
		"reboots that fail", "power programs that fail", "power programs that hang", "power programs that outlive their server",
	}
	for _, fault := range slices.Concat(w.faults(), w.harshFaults()) {
		wanted = append(wanted, fault.name)
	}
	for _, event := range wanted {
		if happened[event] == 0 {
			t.Errorf("there were no %s", event)
		}
	}
}

func TestASeedReplaysStepForStep(t *testing.T) {
	for seed := range uint64(10) {
		var first, second strings.Builder
		_, _ = simulate(seed, &first)
		_, _ = simulate(seed, &second)
		if first.Len() == 0 || first.String() != second.String() {
			t.Errorf("seed %d went two ways", seed)
		}
	}
}
