// Package flags parses Grid Engine's single-dash options, such as -pe mpi, from a table.
package flags

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"gridiron/client/cli"
	"gridiron/client/sge"
	"gridiron/policy/pattern"
)

// ErrHelp is what Parse returns for -help, which every command has.
var ErrHelp = errors.New("help was asked for")

// The ways to misuse an option, as an *Error wraps them.
var (
	ErrUnknown    = errors.New("unknown option")
	ErrNoArgument = errors.New("the option needs an argument")
	ErrStray      = errors.New("unexpected argument")
)

// Error says which word of a command line is wrong.
type Error struct {
	Word  string
	Cause error
}

func (e *Error) Error() string { return fmt.Sprintf("%q: %v", e.Word, e.Cause) }
func (e *Error) Unwrap() error { return e.Cause }

type Option struct {
	// Name includes the dash.
	Name string
	// Argument names the next word for the help, and is empty if the option takes none.
	// An argument in brackets is optional: the next word is taken unless it starts with a dash.
	Argument string
	Help     string
	// Apply gets the argument, or "" without one.
	Apply func(argument string) error
}

type Command struct {
	Name    string
	Options []Option
	// Operands takes, one by one, the words that belong to no option.
	// Operands.Name is unused, and without Operands.Apply such words are refused.
	Operands Option
}

// Parse applies args from left to right. It returns nil, ErrHelp or an *Error.
func (c Command) Parse(args []string) error {
	for len(args) > 0 {
		word := args[0]
		if word == "-help" || word == "--help" {
			return ErrHelp
		}
		taken, err := c.apply(word, args[1:])
		if err != nil {
			return &Error{word, err}
		}
		args = args[1+taken:]
	}
	return nil
}

// apply acts on one word, and says how many of the following ones it took.
func (c Command) apply(word string, rest []string) (int, error) {
	if !strings.HasPrefix(word, "-") {
		if c.Operands.Apply == nil {
			return 0, ErrStray
		}
		return 0, c.Operands.Apply(word)
	}
	i := slices.IndexFunc(c.Options, func(o Option) bool { return o.Name == word })
	if i < 0 {
		return 0, ErrUnknown
	}
	option := c.Options[i]
	optional := strings.HasPrefix(option.Argument, "[")
	switch {
	case option.Argument == "", optional && (len(rest) == 0 || strings.HasPrefix(rest[0], "-")):
		return 0, option.Apply("")
	case len(rest) == 0:
		return 0, ErrNoArgument
	}
	return 1, option.Apply(rest[0])
}

func (c Command) Usage() string {
	const layout = "  %-34s %s\n"
	text := sge.Usage(c.synopsis("print this text"), layout)
	if c.Operands.Apply != nil {
		text += fmt.Sprintf(layout, c.Operands.Argument, c.Operands.Help)
	}
	return text
}

// Hint gives the text that points to the help if err is an *Error, and otherwise "".
// Tools try --version to learn which scheduler they have, and Grid Engine's complaint at that names its release.
func (c Command) Hint(err error) string {
	switch misuse, ok := errors.AsType[*Error](err); {
	case !ok:
		return ""
	case misuse.Word == "--version" || misuse.Word == "-version":
		return sge.Release + "\n" + sge.Hint(c.Synopsis()) + "\n"
	}
	return sge.Hint(c.Synopsis()) + "\n"
}

func (c Command) Synopsis() cli.Synopsis { return c.synopsis("print the options") }

func (c Command) synopsis(aboutHelp string) cli.Synopsis {
	synopsis := cli.Synopsis{Name: c.Name, Operands: c.Operands.Argument}
	for _, option := range c.Options {
		synopsis.Options = append(synopsis.Options, cli.Option{Name: option.Name, Argument: option.Argument, Help: option.Help})
	}
	synopsis.Options = append(synopsis.Options, cli.Option{Name: "-help", Help: aboutHelp})
	return synopsis
}

// Set makes an Apply that gives a variable a fixed value.
func Set[T any](variable *T, value T) func(string) error {
	return func(string) error {
		*variable = value
		return nil
	}
}

// Store makes an Apply that keeps the argument.
func Store(variable *string) func(string) error {
	return func(argument string) error {
		*variable = argument
		return nil
	}
}

// Append makes an Apply that adds the items of a comma-separated argument to a list.
func Append(list *[]string) func(string) error {
	return AppendParsed(list, func(argument string) ([]string, error) { return pattern.List(argument), nil })
}

// AppendParsed makes an Apply that adds to a list what parse reads from the argument.
func AppendParsed[T any](list *[]T, parse func(string) ([]T, error)) func(string) error {
	return func(argument string) error {
		items, err := parse(argument)
		*list = append(*list, items...)
		return err
	}
}
