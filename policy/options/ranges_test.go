package options

import (
	"testing"

	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"gridiron/deploy/seeded"
)

func TestSlotRangesReadBack(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		typed := "mpi " + rapid.StringMatching(`[0-9]{0,3}-?[0-9]{0,3}(,[0-9]{1,11}-?)?`).Draw(t, "slots")
		first, err := parseParallelism(typed)
		if err != nil {
			return
		}
		if again, err := parseParallelism(formatParallelism(first)); err != nil || !proto.Equal(first, again) {
			t.Fatalf("%v came back as %v, %v", first, again, err)
		}
	})
}

// Grid Engine 8.1.9 reads these ranges so.
func TestRangesAsScriptsWriteThem(t *testing.T) {
	for typed, want := range map[string]string{
		"10-1": "1-10:1", "9-1:2": "1-9:2", "1:3": "1-3:1", "1-3,": "1-3:1", "1,2,3": "1-3:1", "1-3,4-6": "1-6:1", "21,12": "12-21:9", "1-10:4": "1-10:4", "1,2,7": "1-1:1,2-2:1,7-7:1",
	} {
		if got, err := parseArray(typed); err != nil || FormatArray(got) != want {
			t.Errorf("-t %s: got %s, %v; want %s", typed, FormatArray(got), err, want)
		}
	}
	for typed, want := range map[string]string{"4-2": "2-4", "2,": "2", "+2": "2", "4,2": "2,4", "2:4": "2-4", "2-": "2-9999999", "-2": "1,2"} {
		if got, err := parseParallelism("smp " + typed); err != nil || FormatSlots(got.Slots) != want {
			t.Errorf("-pe smp %s: got %v, %v; want %s", typed, got, err, want)
		}
	}
	for _, typed := range []string{"", ",", "0", "0-4", "2.0", "x", "$NSLOTS"} {
		if got, err := parseParallelism("smp " + typed); err == nil {
			t.Errorf("-pe smp %s was read as %v", typed, got)
		}
	}
}
