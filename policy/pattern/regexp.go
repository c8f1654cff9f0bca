package pattern

import (
	"regexp"
	"sync"
)

// LazyRegexp compiles an expression at its first use. Compiling them all at start-up would take a sixth of a submit's time.
func LazyRegexp(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}
