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
