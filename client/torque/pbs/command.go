package pbs

import (
	"errors"
	"fmt"
	"os"

	"gridiron/client/cli"
)

// Command declares a command whose settings are a T.
type Command[T any] struct {
	Name, Operands string
	Options        Options[T]
	// Check, if it is set, refuses a command line that has parsed but makes no sense.
	Check func(settings *T, operands []string) error
}

// Run reads the command line into settings, and returns the exit status of body.
// After --help, --version or a mistake, it does not call body.
func (c Command[T]) Run(settings *T, args []string, body func(operands []string) int) int {
	usage := func() string { return c.Options.Usage(c.Name + " [OPTION]... " + c.Operands) }
	if text := Help(args, usage); text != "" && len(args) == 1 {
		fmt.Print(text)
		return 0
	}
	operands, err := c.Options.Parse(settings, args)
	if err == nil && c.Check != nil {
		err = c.Check(settings, operands)
	}
	if err == nil {
		return body(operands)
	}
	cli.Say(os.Stderr, "%s: %v", c.Name, err)
	if numbered, ok := errors.AsType[*Error](err); ok {
		return numbered.Status
	}
	fmt.Fprint(os.Stderr, usage())
	return 2
}

// Help answers a command line that begins by asking for help or the version. For any other it gives "".
func Help(args []string, usage func() string) string {
	switch {
	case len(args) == 0:
	case args[0] == "--help":
		return usage()
	case args[0] == "--version" || args[0] == "--about":
		return Version + "\n"
	}
	return ""
}

// Synopsis is the table for the manual.
func (c Command[T]) Synopsis() cli.Synopsis { return c.Options.Synopsis(c.Name, c.Operands) }

// Flag declares an option that takes no value.
func Flag[T any](letter byte, help string, set func(*T)) Option[T] {
	return Text(letter, "", help, func(settings *T, _ string) { set(settings) })
}

// Text declares an option for which every value is valid.
func Text[T any](letter byte, argument, help string, set func(*T, string)) Option[T] {
	return Option[T]{letter, argument, help, func(settings *T, value string) error {
		set(settings, value)
		return nil
	}}
}

// NeedsJob is the Check of a command whose operands are jobs.
func NeedsJob[T any](_ *T, operands []string) error {
	if len(operands) == 0 {
		return errors.New("name a job")
	}
	return nil
}
