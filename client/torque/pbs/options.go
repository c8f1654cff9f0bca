package pbs

import (
	"fmt"
	"slices"
	"strings"

	"gridiron/client/cli"
	"gridiron/proto/wire"
)

// Option is one letter of a command whose settings are a T. A table of them drives parsing, help and the manual.
type Option[T any] struct {
	Letter byte
	// Argument names the option's value, and is empty if the option takes none.
	Argument string
	Help     string
	Set      func(settings *T, value string) error
}

// Options is a command's table.
type Options[T any] []Option[T]

// Parse reads words as getopt does: letters may be joined, a value may follow
// its letter at once, and options may come after the operands, which it gives back.
func (table Options[T]) Parse(settings *T, words []string) (operands []string, err error) {
	return table.parse(settings, words, false)
}

// ParseLeading stops at the first operand, for a command whose operands are another's words.
func (table Options[T]) ParseLeading(settings *T, words []string) (operands []string, err error) {
	return table.parse(settings, words, true)
}

func (table Options[T]) parse(settings *T, words []string, onlyLeading bool) (operands []string, err error) {
	for len(words) > 0 {
		if onlyLeading && len(operands) > 0 {
			return append(operands, words...), nil
		}
		word := words[0]
		words = words[1:]
		switch {
		case word == "--":
			return append(operands, words...), nil
		case len(word) < 2 || word[0] != '-':
			operands = append(operands, word)
		case word[1] == '-':
			return nil, fmt.Errorf("unrecognized option '%s'", word)
		default:
			if words, err = table.parseLetters(settings, word[1:], words); err != nil {
				return nil, err
			}
		}
	}
	return operands, nil
}

func (table Options[T]) parseLetters(settings *T, letters string, words []string) (rest []string, err error) {
	for letters != "" && err == nil {
		i := slices.IndexFunc(table, func(o Option[T]) bool { return o.Letter == letters[0] })
		if i < 0 {
			return nil, fmt.Errorf("invalid option -- '%c'", []rune(letters)[0])
		}
		value := ""
		letters = letters[1:]
		switch {
		case table[i].Argument == "":
		case letters != "":
			value, letters = letters, ""
		case len(words) == 0:
			return nil, fmt.Errorf("option requires an argument -- '%c'", table[i].Letter)
		default:
			value, words = words[0], words[1:]
		}
		err = table[i].Set(settings, value)
	}
	return words, err
}

// Usage is the help of a command, such as "qdel [OPTION]... JOB...".
func (table Options[T]) Usage(synopsis string) string {
	var usage strings.Builder
	fmt.Fprintln(&usage, "usage:", synopsis)
	for _, option := range table {
		fmt.Fprintf(&usage, "  -%c %-22s %s\n", option.Letter, option.Argument, option.Help)
	}
	return usage.String()
}

// Synopsis is the table for the manual.
func (table Options[T]) Synopsis(command, operands string) cli.Synopsis {
	synopsis := cli.Synopsis{Name: command, Operands: operands}
	for _, option := range table {
		synopsis.Options = append(synopsis.Options, cli.Option{Name: "-" + string(option.Letter), Argument: option.Argument, Help: option.Help})
	}
	return synopsis
}

// Version answers --version. Tools look for the label, and choose their syntax by the number.
const Version = "Version: 6.1.3 (Gridiron " + wire.Version + ")"
