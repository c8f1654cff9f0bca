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
	for _, fault := range slices.Concat(w.faults(), w.harshFaults()) {
		if happened[fault.name] == 0 {
			t.Errorf("there were no %s", fault.name)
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
