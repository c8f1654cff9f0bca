package submit

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"gridiron/client/script"
	"gridiron/client/submission"
	"gridiron/policy/options"
)

// request is what options ask for, and where each of them was given.
type request struct {
	*options.Request
	// applied is every setting that went into the request, the weakest first.
	applied source
}

// newRequest lays sources over a blank request, the weakest first.
func newRequest(command options.Command, sources ...source) (*request, error) {
	r := &request{Request: options.New(command, options.Submitter{Now: time.Now(), Getenv: os.Getenv, Absolute: submission.Absolute})}
	return r, r.apply(sources...)
}

// apply lays more sources over the request.
func (r *request) apply(sources ...source) error {
	for _, source := range sources {
		r.BeginSource()
		for _, given := range source {
			if given.option == nil {
				r.Warn("%v", given.Blame(errors.New(given.value)))
			} else if err := r.Set(given.option, given.value); err != nil {
				return given.Blame(err)
			}
		}
		r.applied = append(r.applied, source...)
	}
	return nil
}

// blame finds the option that a refusal of the cluster is about. A refusal
// quotes the word at fault after a noun, as in: unknown queue "long.q".
// The result is the zero Place for the command line, and for no option at all.
func (r *request) blame(refusal string) script.Place {
	separates := func(c rune) bool { return strings.ContainsRune(",= \t", c) }
	for _, given := range slices.Backward(r.applied) {
		if given.is("-clear") {
			break
		} else if given.option == nil {
			continue
		}
		for word := range strings.FieldsFuncSeq(given.value, separates) {
			if slices.ContainsFunc(given.option.Nouns, func(noun string) bool { return strings.Contains(refusal, fmt.Sprintf("%s %q", noun, word)) }) {
				return given.Place
			}
		}
	}
	return script.Place{}
}

// stack is the sources of a new job or reservation. A script's directives go between the two parts.
type stack struct {
	command options.Command
	// defaults are the request files, and given is what the caller has said. In each the weakest comes first.
	defaults, given []source
	// ineffective are the options that only draw a warning under DRMAA.
	ineffective []string
}

// load reads the request files. The request tells whether there is a script, and what its directives look like.
func (s *stack) load() (_ *request, err error) {
	if s.defaults, err = readDefaults(s.command); err != nil {
		return nil, err
	}
	return s.with(nil)
}

// withScript gives the request once more, with a script's directives.
func (s *stack) withScript(file *script.File, prefix string) (*request, error) {
	directives, err := readDirectives(s.command, file, prefix)
	if err != nil {
		return nil, err
	}
	return s.with(directives)
}

func (s *stack) with(directives source) (*request, error) {
	sources := slices.Concat(s.defaults, []source{directives}, s.given)
	for _, source := range sources {
		source.disable("under DRMAA", s.ineffective...)
	}
	return newRequest(s.command, sources...)
}
