package options

import (
	"fmt"
	"slices"
	"strings"

	"gridiron/client/script"
)

// Culprit finds the option that a refusal of the cluster is about. A refusal
// quotes the word at fault after a noun, as in: unknown queue "long.q".
// The result is the zero Place for the command line, and for no option at all.
func (r *Request) Culprit(refusal string) script.Place {
	separates := func(c rune) bool { return strings.ContainsRune(",= \t", c) }
	for _, given := range slices.Backward(r.applied) {
		for _, noun := range given.option.nouns {
			for word := range strings.FieldsFuncSeq(given.value, separates) {
				if strings.Contains(refusal, fmt.Sprintf("%s %q", noun, word)) {
					return given.Place
				}
			}
		}
	}
	return script.Place{}
}
