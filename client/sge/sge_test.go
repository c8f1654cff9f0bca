package sge_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"gridiron/client/reach"
	"gridiron/client/sge"
	"gridiron/policy/options"
	"gridiron/proto/pb"
)

func TestOnlyAnOutageMentionsQmaster(t *testing.T) {
	if text := sge.ErrorText(fmt.Errorf("asking: %w", &reach.UnreachableError{Cause: "refused"})); !strings.HasPrefix(text, "unable to contact qmaster: ") {
		t.Error(text)
	}
	if text := sge.ErrorText(errors.New("no such job")); text != "no such job" {
		t.Error(text)
	}
}

func TestTasksFollowOnlyANumber(t *testing.T) {
	for word, want := range map[string]string{"7": "7 ", "7.2-6:2": "7 2-6:2", "run.3": "run.3 ", "7.sh": "7.sh ", "7.": "7. "} {
		selector, err := sge.ParseSelector(word)
		if got := string(selector.Job) + " " + options.FormatArray(selector.Tasks); err != nil || got != want {
			t.Errorf("%s: got %q, %v", word, got, err)
		}
	}
	if _, err := sge.ParseSelector("7.5-2"); err == nil {
		t.Error("a range that runs backwards was taken")
	}
}

func TestAnObjectionCountsThePlacesThatItLeavesOut(t *testing.T) {
	for want, obstacle := range map[string]*pb.Obstacle{
		"cannot run because it is held":                     {Reason: "it is held"},
		"cannot run in a, b because they are full":          {Reason: "they are full", Places: []string{"a", "b"}, PlaceCount: 2},
		"cannot run in a and 4 more because they are small": {Reason: "they are small", Places: []string{"a"}, PlaceCount: 5},
	} {
		if got := sge.Objection(obstacle); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestTheCellHoldsTheCommonFiles(t *testing.T) {
	for cell, want := range map[string]string{"": "/opt/default/common/qtask", "lab": "/opt/lab/common/qtask"} {
		t.Setenv("SGE_CELL", cell)
		if got := sge.CommonFile("/opt", "qtask"); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
