// Package options declares the options of Grid Engine's qsub, qrsh, qlogin, qsh, qalter, qresub and qrsub.
//
// Each option is one entry of [Table], in table.go. Command lines, directives, request files, -help, qalter,
// and the parameters of verifiers all follow from that entry. The table is here, and not
// in client/, because the server runs verifiers too. Torque's options are in client/torque/submit.
package options

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/proto/wire"
)

// Command is a set of the commands that share the table.
type Command uint8

// Inherit is qrsh -inherit, which starts no job of its own.
const (
	Qsub Command = 1 << iota
	Qrsh
	Qlogin
	Qalter
	Qresub
	Inherit
	Qrsub
	Qsh
)

func (c Command) String() string {
	return map[Command]string{
		Qsub: "qsub", Qrsh: "qrsh", Qlogin: "qlogin", Qsh: "qsh", Qalter: "qalter", Qresub: "qresub", Inherit: "qrsh -inherit", Qrsub: "qrsub",
	}[c]
}

type Option struct {
	Name string
	// Value has a word for each word that the option takes. One of the words in Before may come first.
	Value  string
	Before []string
	Help   string
	// For is the commands that take the option. With Qalter among them, it can be altered.
	For Command
	// ignoredBy is the other commands that take the option, and warn that it has no effect.
	ignoredBy Command
	// Changes is what qalter says it has modified. With echo, qalter also says the new value.
	Changes string
	echo    bool
	// Nouns are what the cluster calls the words of the value when it refuses one.
	Nouns []string

	// is reads the option into a request, and writes it back out.
	is accessor
	// replaces makes a list start afresh in each source of options. In qalter every list does, unless it adds.
	replaces, adds bool
	// scoped says that -hard and -soft each have a value of their own.
	scoped bool
	// parameter is the option's name for verifiers and in jsv_allowed_mod. If it is scoped, _hard or _soft follows.
	parameter string
	// group takes the place of parameter where verifiers see the value in several pieces.
	group *Parameter
}

// Find looks an option up for a command. It prefers the command's own form, since -h has two.
// Text that is shared by several commands, such as a script, may hold the options of any.
func Find(command Command, name string, shared bool) (*Option, error) {
	var foreign *Option
	for _, option := range Table() {
		switch {
		case option.Name != name:
		case option.For&command != 0:
			return option, nil
		case foreign == nil:
			foreign = option
		}
	}
	switch {
	case foreign == nil && strings.HasPrefix(name, "-xd"):
		return nil, fmt.Errorf("invalid option argument %.60q: Gridiron starts no Docker container, so run one from the job's script", name)
	case foreign == nil:
		return nil, fmt.Errorf("invalid option argument %.60q", name)
	case shared || foreign.ignoredBy&command != 0 || command == Inherit && foreign.For&Qrsh != 0:
		return foreign, nil
	}
	return nil, fmt.Errorf("invalid option argument %q: %s does not take it", name, command)
}

// Of lists a command's options for its help: by alphabet, with small letters first, and those of qrsub alone last.
func Of(command Command) []*Option {
	own := slices.DeleteFunc(slices.Clone(Table()), func(o *Option) bool { return o.For&command == 0 })
	key := func(o *Option) string { return fmt.Sprint(o.For == Qrsub, strings.ToLower(o.Name)) }
	slices.SortFunc(own, func(a, b *Option) int {
		return cmp.Or(strings.Compare(key(a), key(b)), strings.Compare(b.Name, a.Name))
	})
	return own
}

// accessor moves an option's value between text and a request.
type accessor struct {
	// read takes the value as a user has typed it.
	read func(r *Request, value string) error
	// reset empties a list that read adds to.
	reset func(r *Request)
	// write gives the value for verifiers, or "" if the option is not set.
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

// then adds a step to each change of the value.
func (a accessor) then(step func(*Request)) accessor {
	read, correct := a.read, a.correct
	a.read = func(r *Request, value string) error { step(r); return read(r, value) }
	a.correct = func(r *Request, value string) error { step(r); return correct(r, value) }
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
