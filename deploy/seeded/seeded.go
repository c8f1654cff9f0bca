// Package seeded runs property tests on the same inputs every time, so that a
// red test means a change in the code. Pass -rapid.seed and -rapid.checks to explore others.
package seeded

import (
	"flag"
	"testing"

	"pgregory.net/rapid"
)

// The command line is parsed after this, and so overrides it.
func init() {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "500", "rapid.nofailfile": "true"} {
		_ = flag.Set(name, value) // rapid has declared them
	}
}

func Check(t *testing.T, property func(*rapid.T)) {
	t.Helper()
	rapid.Check(t, property)
}
