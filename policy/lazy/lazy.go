// Package lazy puts off work that a command may not need. Compiling every expression at start-up was a sixth of a submit.
package lazy

import (
	"regexp"
	"sync"
)

// Regexp is compiled at the first call.
func Regexp(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}
