// Package status holds Grid Engine's listing commands: qstat, qhost, qselect, qquota and qrstat.
package status

import (
	"bufio"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"gridiron/client/cli"
	"gridiron/client/jsonview"
	"gridiron/client/remote"
	"gridiron/client/render"
	"gridiron/client/script"
	"gridiron/client/sge"
	"gridiron/client/sge/flags"
)

// errSilent makes a command exit with 1, and print no message.
var errSilent = errors.New("nothing matches")

// A command is filled in by parsing with its table of options, and then lists.
type command interface {
	table() flags.Command
	list(*remote.Call) error
}

// run parses args and then any files of default options, lists, and returns the exit status.
func run(c command, args []string, files ...string) int {
	table := c.table()
	err := parseWithDefaults(table, args, files)
	if err == nil {
		err = remote.Run(os.Stdout, c.list)
	}
	if _, inFile := errors.AsType[*script.Mistake](err); !inFile {
		fmt.Fprint(os.Stderr, table.Hint(err))
	}
	switch {
	case err == nil:
		return 0
	case errors.Is(err, flags.ErrHelp):
		fmt.Print(table.Usage())
		return 0
	case errors.Is(err, errSilent):
	default:
		cli.Say(os.Stderr, "error: %s", sge.ErrorText(err))
	}
	return 1
}

func Synopses() []cli.Synopsis {
	commands := []command{new(qstat), new(qhost), new(qquota), new(qrstat), new(qselect)}
	return render.Map(commands, func(c command) cli.Synopsis { return c.table().Synopsis() })
}

const maxDefaults = 64 << 10

// defaultFiles lists the files of default options: the user's, and then the cluster's.
func defaultFiles(command string) (paths []string) {
	if home := os.Getenv("HOME"); home != "" {
		paths = append(paths, filepath.Join(home, ".sge_"+command))
	}
	if root := os.Getenv("SGE_ROOT"); root != "" {
		paths = append(paths, sge.CommonFile(root, "sge_"+command))
	}
	return paths
}

// parseWithDefaults reads the command line and then the files. An option counts only in the first of these that has it.
func parseWithDefaults(table flags.Command, args, files []string) error {
	source, givenIn := "", map[string]string{}
	table.Options = slices.Clone(table.Options)
	for i, option := range table.Options {
		table.Options[i].Apply = func(argument string) error {
			if first, given := givenIn[option.Name]; given && first != source {
				return nil
			}
			givenIn[option.Name] = source
			return option.Apply(argument)
		}
	}
	if err := table.Parse(args); err != nil {
		return err
	}
	for _, source = range files {
		if err := parseFile(table, source); err != nil {
			return err
		}
	}
	return nil
}

func parseFile(table flags.Command, path string) error {
	file, err := script.Open(path, maxDefaults)
	// Under su or sudo, HOME may be somebody else's.
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.ENOTDIR) {
		return nil
	} else if err != nil {
		return err
	}
	lines, err := file.Lines()
	for _, line := range lines {
		words := render.Map(line.Words, func(word script.Word) string { return word.Text })
		if err := table.Parse(words); err != nil {
			return line.Blame(err)
		}
	}
	return err
}

type format uint8

const (
	asText format = iota
	asXML
	asJSON
)

// A view is a listing that can be written as text or as XML.
type view interface {
	Text(*bufio.Writer)
	XML(*bufio.Writer)
}

// print writes a view in the chosen format. For JSON it calls document instead.
func (f format) print(out *bufio.Writer, v view, document func() jsonview.Listing) error {
	switch f {
	case asJSON:
		return jsonview.Write(out, document())
	case asXML:
		v.XML(out)
	default:
		v.Text(out)
	}
	return nil
}
