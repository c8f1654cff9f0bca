package pbs

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"gridiron/client/cli"
)

// Read is Parse for a whole command line. Where it has answered --help or --version, or reported a mistake, it gives the exit status.
func (table Options[T]) Read(command, operands string, settings *T, args []string) (words []string, status int, proceed bool) {
	switch {
	case slices.Equal(args, []string{"--help"}):
		fmt.Print(table.Usage(command + " [OPTION]... " + operands))
	case slices.Equal(args, []string{"--version"}), slices.Equal(args, []string{"--about"}):
		fmt.Println(Version)
	default:
		words, err := table.Parse(settings, args)
		if err != nil {
			return nil, table.Misused(command, operands, err), false
		}
		return words, 0, true
	}
	return nil, 0, false
}

// Misused reports a mistake on the command line, and gives the exit status.
func (table Options[T]) Misused(command, operands string, err error) int {
	cli.Say(os.Stderr, "%s: %v", command, err)
	if numbered, ok := errors.AsType[*Error](err); ok {
		return numbered.Status
	}
	fmt.Fprint(os.Stderr, table.Usage(command+" [OPTION]... "+operands))
	return 2
}
