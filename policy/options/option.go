// Package options declares the options of Grid Engine's qsub, qrsh, qlogin, qalter, qresub and qrsub.
//
// Each option is one entry of [Table], in table.go. Command lines, directives, request files, -help, qalter,
// the parameters of verifiers and a job's category all follow from that entry. The table is here, and not
// in client/, because the server runs verifiers too. Torque's options are in client/torque/submit.
package options

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	"gridiron/proto/pb"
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
)

func (c Command) String() string {
	return map[Command]string{
		Qsub: "qsub", Qrsh: "qrsh", Qlogin: "qlogin", Qalter: "qalter", Qresub: "qresub", Inherit: "qrsh -inherit", Qrsub: "qrsub",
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
	// category is the option's position, from 1, in a job's category. Without one, it is left out.
	category int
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

var categoryOptions = sync.OnceValue(func() []*Option {
	listed := slices.DeleteFunc(slices.Clone(Table()), func(o *Option) bool { return o.category == 0 })
	slices.SortFunc(listed, func(a, b *Option) int { return a.category - b.category })
	return listed
})

// Category spells what a job asks for as options, for the accounting.
func Category(spec *pb.JobSpec) string {
	return spell(spec, false)
}

func spell(spec *pb.JobSpec, soft bool) string {
	r := &Request{Job: Job{SubmitRequest: &pb.SubmitRequest{Spec: spec}}, soft: soft}
	var words []string
	for _, option := range categoryOptions() {
		var value string
		switch {
		case r.soft && !option.scoped:
		case option.Name == "-soft":
			value = spell(spec, true)
		default:
			value = option.is.write(r)
		}
		if value != "" {
			words = append(words, option.Name, value)
		}
	}
	return strings.Join(words, " ")
}
