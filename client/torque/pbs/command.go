package pbs

import (
	"errors"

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
	operands, status, proceed := c.Options.Read(c.Name, c.Operands, settings, args)
	if !proceed {
		return status
	}
	if c.Check != nil {
		if err := c.Check(settings, operands); err != nil {
			return c.Options.Misused(c.Name, c.Operands, err)
		}
	}
	return body(operands)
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
