package options

import (
	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/proto/wire"
)

// accessor moves an option's value between text and a request.
type accessor struct {
	// read takes the value as a user has typed it.
	read func(r *Request, value string) error
	// reset empties a list that read adds to.
	reset func(r *Request)
	// write gives the value for verifiers and the category, or "" if the option is not set.
	write func(r *Request) string
	// correct takes a verifier's value. That replaces the old one whole, and "" unsets it.
	correct func(r *Request, value string) error
}

// field is an option that is one field of the request. Its last value counts.
func field[T any](n *notation[T], at func(*Request) *T) accessor {
	a := parsed(n.parse, at)
	a.write = func(r *Request) string { return n.format(*at(r)) }
	a.correct = func(r *Request, value string) (err error) {
		*at(r), err = n.fromVerifier(value)
		return err
	}
	return a
}

// parsed is a field that is never written back as one value.
func parsed[T any](parse func(string) (T, error), at func(*Request) *T) accessor {
	return accessor{read: func(r *Request, value string) (err error) {
		*at(r), err = parse(value)
		return err
	}}
}

// list is an option whose repeats add up.
func list[T any](n *notation[[]T], at func(*Request) *[]T) accessor { return merged(n, nil, at) }

// merged is a list that keeps only the last item of each name.
func merged[T any](n *notation[[]T], name func(T) string, at func(*Request) *[]T) accessor {
	a := field(n, at)
	a.reset = func(r *Request) { *at(r) = nil }
	a.read = func(r *Request, value string) error {
		items, err := n.parse(value)
		*at(r) = append(*at(r), items...)
		if name != nil {
			*at(r) = lastOfEach(*at(r), name)
		}
		return err
	}
	return a
}

// namedJobs is a list of the jobs that must have ended, as a whole or task by task. Those are among the spec's dependencies.
func namedJobs(taskByTask bool) accessor {
	set := func(r *Request, jobs []string, err error) error {
		wire.SetNamedJobs(r.Spec, taskByTask, jobs)
		return err
	}
	return accessor{
		read: func(r *Request, value string) error {
			jobs, err := jobNames.parse(value)
			return set(r, append(wire.NamedJobs(r.Spec, taskByTask), jobs...), err)
		},
		reset: func(r *Request) { wire.SetNamedJobs(r.Spec, taskByTask, nil) },
		write: func(r *Request) string { return jobNames.format(wire.NamedJobs(r.Spec, taskByTask)) },
		correct: func(r *Request, value string) error {
			jobs, err := jobNames.fromVerifier(value)
			return set(r, jobs, err)
		},
	}
}

// moment is a date and time. A date without a year is in the submitter's present one.
func moment(at func(*Request) **timestamppb.Timestamp) accessor {
	a := field(timestamp, at)
	a.read = func(r *Request, value string) error {
		t, err := ParseTime(value, r.Submitter.Now)
		*at(r) = timestamppb.New(t)
		return err
	}
	return a
}

// toggle is an option without a value, which turns a field on.
func toggle(at func(*Request) *bool) accessor {
	a := field(flag, at)
	return a.readAs(a.read, "y")
}

// action is an option without a value or a field.
func action(do func(*Request)) accessor {
	return accessor{read: func(r *Request, _ string) error { do(r); return nil }}
}

// readAs makes an option without a value stand for another's, with a fixed one.
func (a accessor) readAs(read func(*Request, string) error, value string) accessor {
	a.read = func(r *Request, _ string) error { return read(r, value) }
	return a
}

// forVerifiers shows verifiers another value than the field's. A nil correct stays the field's.
func (a accessor) forVerifiers(write func(*Request) string, correct func(*Request, string) error) accessor {
	a.write = write
	if correct != nil {
		a.correct = correct
	}
	return a
}
