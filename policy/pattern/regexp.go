package pattern

import (
	"regexp"
	"sync"
)

// LazyRegexp is compiled at the first call. Compiling every expression at start-up was a sixth of a submit.
func LazyRegexp(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}
