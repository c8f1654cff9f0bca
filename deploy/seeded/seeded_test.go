package seeded

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestEveryCheckDrawsTheSameValues(t *testing.T) {
	var drawn [2][]int
	for i := range drawn {
		Check(t, func(t *rapid.T) { drawn[i] = append(drawn[i], rapid.Int().Draw(t, "n")) })
	}
	if len(drawn[0]) == 0 || !slices.Equal(drawn[0], drawn[1]) {
		t.Errorf("two checks drew %d and %d values, which differ", len(drawn[0]), len(drawn[1]))
	}
}
