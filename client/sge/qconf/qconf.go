// Package qconf is the command that shows and changes the configuration.
package qconf

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"gridiron/client"
	"gridiron/client/cli"
	"gridiron/client/render"
	"gridiron/client/sge/flags"
)

// option is a row of the command's table.
type option struct {
	name string
	// arguments names the words that follow. The last may be [OPTIONAL] or REPEATED...
	arguments string
	help      string
	run       action
}

// step is an option as it was given.
type step struct {
	option
	args []string
}

// Qconf runs the options in order, and gives the exit status.
func Qconf(args []string) int {
	table := options()
	if slices.Contains(args, "-help") || slices.Contains(args, "--help") {
		fmt.Print(usageTable(table).Usage())
		return 0
	}
	steps, err := parse(table, args)
	if err != nil {
		printError(fmt.Errorf("error: %w\nUsage: qconf -help", err))
		return 1
	}
	cluster, err := client.Dial()
	if err != nil {
		printError(err)
		return 1
	}
	defer cluster.Close()
	s := &session{cluster: cluster, fold: os.Getenv("SGE_SINGLE_LINE") == ""}
	for _, step := range steps {
		s.check(step.run(s, step.args))
	}
	return render.If(s.failed, 1)
}

// printError prints each line of an error on standard error.
func printError(err error) {
	for line := range strings.SplitSeq(err.Error(), "\n") {
		fmt.Fprintln(os.Stderr, cli.Printable(line))
	}
}

// Synopsis is the table for the manual.
func Synopsis() cli.Synopsis { return usageTable(options()).Synopsis() }

func usageTable(table []option) flags.Command {
	return flags.Command{Name: "qconf", Options: render.Map(table, func(o option) flags.Option {
		return flags.Option{Name: o.name, Argument: o.arguments, Help: o.help}
	})}
}

// parse checks the whole command line before any of it is acted on.
func parse(table []option, args []string) ([]step, error) {
	if len(args) == 0 {
		return nil, errors.New("no option is given")
	}
	if i := slices.IndexFunc(args, func(arg string) bool { return !utf8.ValidString(arg) }); i >= 0 {
		return nil, fmt.Errorf("%q is not UTF-8", args[i])
	}
	var steps []step
	for len(args) > 0 {
		name, rest := args[0], args[1:]
		i := slices.IndexFunc(table, func(o option) bool { return o.name == name })
		if i < 0 {
			return nil, unknownOption(name)
		}
		taken, complete := table[i].countArguments(rest)
		if !complete {
			return nil, fmt.Errorf("no option argument provided to %q: write %s %s", name, name, table[i].arguments)
		}
		steps = append(steps, step{table[i], rest[:taken]})
		args = rest[taken:]
	}
	return steps, nil
}

// countArguments counts the option's arguments among the words that follow it. A required argument may begin with a dash.
func (o *option) countArguments(words []string) (taken int, complete bool) {
	operand := func() bool { return taken < len(words) && !strings.HasPrefix(words[taken], "-") }
	for _, argument := range strings.Fields(o.arguments) {
		switch {
		case strings.HasPrefix(argument, "[") && !operand():
		case taken == len(words) || strings.Trim(words[taken], ", \t") == "":
			return 0, false
		default:
			for taken++; strings.HasSuffix(argument, "...") && !strings.Contains(argument, ",") && operand(); {
				taken++
			}
		}
	}
	return taken, true
}

func unknownOption(name string) error {
	switch name {
	case "-ke", "-kej", "-km", "-ks", "-kt", "-at", "-kec", "-secl", "-tsm":
		return fmt.Errorf("%s is not supported: this qconf has no control of daemons", name)
	case "-cq":
		return errors.New("-cq is not supported: this qconf has no cleaning of queues")
	}
	return fmt.Errorf("invalid option argument %q", name)
}
