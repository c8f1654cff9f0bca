package pbs

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"gridiron/client/cli"
	"gridiron/execd/host/hostfs"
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

func (table Options[T]) Synopsis(command, operands string) cli.Synopsis {
	synopsis := cli.Synopsis{Name: command, Operands: operands}
	for _, option := range table {
		synopsis.Options = append(synopsis.Options, cli.Option{Name: "-" + string(option.Letter), Argument: option.Argument, Help: option.Help})
	}
	return synopsis
}

// Release is the release of Torque that the commands follow. Tools choose their syntax by it.
const Release = "6.1.3"

// Version answers --version. Tools look for the label.
const Version = "Version: " + Release + " (Gridiron " + wire.Version + ")"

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
	fmt.Fprintln(os.Stderr, Hint(c.Name, usage()))
	return 2
}

// Hint follows a mistake on the command line. It has the first line of the command's help, which tools look for, and points to the rest.
func Hint(command, usage string) string {
	first, _, _ := strings.Cut(usage, "\n")
	return fmt.Sprintf("%s; see %s --help", strings.TrimSpace(first), command)
}

// Help answers a command line that begins by asking for help or the version. For any other it gives "".
func Help(args []string, usage func() string) string {
	switch {
	case len(args) == 0:
	case args[0] == "--help":
		return usage()
	case args[0] == "--version":
		return Version + "\n"
	case args[0] == "--about": // tools look for the accounting log below HomeDir
		return "HomeDir:   " + hostfs.StateDir + "\n" + Version + "\n"
	}
	return ""
}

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
