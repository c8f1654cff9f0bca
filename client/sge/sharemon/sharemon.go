// Package sharemon is Grid Engine's sge_share_mon, which prints the share tree with its usage.
package sharemon

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"gridiron/client/cli"
	"gridiron/client/remote"
	"gridiron/client/sge"
	"gridiron/client/sge/flags"
	"gridiron/proto/pb"
)

// errNoTree is in the words that tools match on.
var errNoTree = errors.New("No share tree") //nolint:staticcheck // Grid Engine's capital

// call is what a command line asks for.
type call struct {
	form
	// count is how often the tree is printed; 0 for ever.
	count, interval int
	header, append  bool
	file            string
}

func (c *call) command() flags.Command {
	return flags.Command{
		Name: "sge_share_mon",
		Options: []flags.Option{
			{Name: "-c", Argument: "COUNT", Help: "how often to print the tree; for ever unless given", Apply: positive(&c.count)},
			{Name: "-d", Argument: "TEXT", Help: "what follows each field; a tab unless given", Apply: flags.Store(&c.afterField)},
			{Name: "-f", Argument: "FIELD,...", Help: "print only these fields", Apply: c.setFields},
			{Name: "-h", Help: "begin with the names of the fields", Apply: flags.Set(&c.header, true)},
			{Name: "-i", Argument: "SECONDS", Help: "the time between two trees; 15 unless given", Apply: positive(&c.interval)},
			{Name: "-l", Argument: "TEXT", Help: "what follows each node; a newline unless given", Apply: flags.Store(&c.afterNode)},
			{Name: "-m", Argument: "w|a", Help: "whether -o replaces the file or appends to it", Apply: c.setMode},
			{Name: "-n", Help: "print each field as NAME=VALUE", Apply: flags.Set(&c.named, true)},
			{Name: "-o", Argument: "FILE", Help: "write to this file", Apply: flags.Store(&c.file)},
			{Name: "-r", Argument: "TEXT", Help: "what stands between two trees; a newline unless given", Apply: flags.Store(&c.between)},
			{Name: "-s", Argument: "FORMAT", Help: "how to print text, for which %s stands", Apply: c.setQuoting},
			{Name: "-t", Help: "print times as dates", Apply: flags.Set(&c.dates, true)},
			{Name: "-u", Help: "as always: usage is decayed to the present", Apply: func(string) error { return nil }},
			{Name: "-x", Help: "print only the leaves", Apply: flags.Set(&c.onlyLeaves, true)},
		},
		Operands: flags.Option{Argument: "[PATH...]", Apply: func(path string) error {
			c.paths = append(c.paths, path)
			return nil
		}},
	}
}

func Synopsis() cli.Synopsis { return new(call).command().Synopsis() }

func positive(into *int) func(string) error {
	return func(text string) error {
		number, err := strconv.ParseUint(text, 10, 31)
		if err != nil || number == 0 {
			return errors.New("write a whole number above 0")
		}
		*into = int(number)
		return nil
	}
}

func (c *call) setFields(text string) error {
	c.fields = nil
	for name := range strings.SplitSeq(text, ",") {
		i := slices.IndexFunc(fields, func(f field) bool { return f.name == name })
		if i < 0 {
			return fmt.Errorf("%q is not a field: -h shows their names", name)
		}
		c.fields = append(c.fields, fields[i])
	}
	return nil
}

func (c *call) setMode(mode string) error {
	c.append = strings.HasPrefix(mode, "a")
	if !c.append && !strings.HasPrefix(mode, "w") {
		return errors.New("write w or a")
	}
	return nil
}

func (c *call) setQuoting(format string) error {
	var found bool
	c.beforeText, c.afterText, found = strings.Cut(format, "%s")
	if !found {
		return errors.New("it needs a %s")
	}
	return nil
}

func parse(args []string) (*call, error) {
	c := &call{form: form{fields: fields, afterField: "\t", afterNode: "\n", between: "\n"}, interval: 15}
	return c, c.command().Parse(unbundled(args, c.command()))
}

// unbundled spells out what Grid Engine's getopt takes: -c1 as -c 1, and -xn as -x -n.
func unbundled(args []string, command flags.Command) (words []string) {
	for len(args) > 0 {
		word := args[0]
		args = args[1:]
		i := slices.IndexFunc(command.Options, func(o flags.Option) bool { return strings.HasPrefix(word, o.Name) })
		if i < 0 || word == "-help" {
			words = append(words, word)
			continue
		}
		option := command.Options[i]
		words = append(words, option.Name)
		switch rest := word[len(option.Name):]; {
		case option.Argument == "" && rest != "":
			args = slices.Concat([]string{"-" + rest}, args)
		case rest != "":
			words = append(words, rest)
		case option.Argument != "" && len(args) > 0:
			words, args = append(words, args[0]), args[1:]
		}
	}
	return words
}

// ShareMon prints the tree at intervals. It exits with 2 if there is none.
func ShareMon(args []string) int {
	c, err := parse(args)
	if err == nil {
		err = c.run()
	}
	switch {
	case errors.Is(err, flags.ErrHelp):
		fmt.Print(sge.Usage(Synopsis(), "   %-16s %s\n"))
	case errors.Is(err, errNoTree):
		cli.Say(os.Stderr, "%v", err)
		return 2
	case err != nil:
		cli.Say(os.Stderr, "sge_share_mon: %v", err)
		fmt.Fprint(os.Stderr, new(call).command().Hint(err))
		return 1
	}
	return 0
}

func (c *call) run() error {
	if c.file == "" {
		return remote.Run(os.Stdout, c.follow)
	}
	mode := os.O_TRUNC
	if c.append {
		mode = os.O_APPEND
	}
	file, err := os.OpenFile(c.file, os.O_WRONLY|os.O_CREATE|mode, 0o666)
	if err != nil {
		return err
	}
	return cmp.Or(remote.Run(file, c.follow), file.Close())
}

func (c *call) follow(server *remote.Call) error {
	for printed := 0; c.count == 0 || printed < c.count; printed++ {
		if printed > 0 {
			server.Out.WriteString(c.between)
			time.Sleep(time.Duration(c.interval) * time.Second)
		}
		status, err := server.Cluster.Status(server.Ctx, &pb.StatusRequest{ShareTree: true})
		if err != nil {
			return err
		} else if len(status.ShareTree) == 0 {
			return errNoTree
		}
		if c.header && printed == 0 {
			server.Out.WriteString(c.heading())
		}
		server.Out.WriteString(c.tree(status.ShareTree, time.Now()))
		if err := server.Out.Flush(); err != nil {
			return err
		}
	}
	return nil
}
