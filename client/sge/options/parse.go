// Package options holds the options of qsub, qrsh, qlogin, qalter, qresub and qrsub in
// one table, and reads them from command lines, scripts and request files.
package options

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"gridiron/client/cli"
	"gridiron/client/script"
	"gridiron/client/sge"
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

const (
	maxOptionFile = 1 << 20
	// maxIncludes ends a circle of -@ files.
	maxIncludes = 100
)

// Source is the options from one origin, in order.
type Source []setting

type setting struct {
	script.Place
	option *Option
	// value is the option's words, joined by a blank.
	value string
}

// Has reports whether the source names an option.
func (s Source) Has(name string) bool {
	return slices.ContainsFunc(s, func(given setting) bool { return given.option.Name == name })
}

// Without puts a warning in the place of each of the named options, which have no effect somewhere.
func (s Source) Without(names []string, where string) Source {
	s = slices.Clone(s)
	for i, given := range s {
		if slices.Contains(names, given.option.Name) {
			s[i] = warning(given.Place, given.option.Name+" has no effect "+where)
		}
	}
	return s
}

// Read takes in a file of options.
func Read(command Command, file *script.File) (Source, error) {
	lines, err := file.Lines()
	if err != nil {
		return nil, err
	}
	p := parser{command: command}
	err = p.lines(lines)
	return p.source, err
}

// CommandLine reads options up to the first word that is none, and gives the rest back.
func CommandLine(command Command, args []string) (Source, []string, error) {
	line := script.Line{Words: make([]script.Word, len(args))}
	for i, arg := range args {
		line.Words[i].Text = arg
	}
	p := parser{command: command}
	rest, err := p.options(line)
	if err == nil && len(rest) > 0 {
		err = script.CheckDash(rest[0].Text)
	}
	return p.source, args[len(args)-len(rest):], err
}

// Directives reads the options in a script.
func Directives(command Command, file *script.File, prefix string) (Source, error) {
	if prefix == "" {
		return nil, nil
	}
	lines, err := file.Directives(prefix)
	if err != nil {
		return nil, err
	}
	p := parser{command: command, shared: true}
	err = p.lines(lines)
	for i, given := range p.source {
		if given.option.Name == "-C" {
			p.source[i] = warning(given.Place, "-C has no effect inside a script")
		}
	}
	return p.source, err
}

// Defaults reads the request files of the cluster, the user and the current folder.
func Defaults(command Command) ([]Source, error) {
	var sources []Source
	for _, path := range requestFiles(command) {
		p := parser{command: command, shared: command != Qrsub}
		err := p.file(path)
		// A folder that the user may not look into holds no defaults of theirs.
		if _, unseen := os.Stat(path); err != nil && unseen == nil {
			return nil, err
		}
		sources = append(sources, p.source)
	}
	return sources, nil
}

func requestFiles(command Command) []string {
	name := "sge_request"
	if command == Qrsub {
		name = "sge_ar_request"
	}
	var paths []string
	if root := os.Getenv("SGE_ROOT"); root != "" {
		paths = append(paths, sge.CommonFile(root, name))
	}
	here, _ := syscall.Getwd() // a lost folder is reported where it is needed
	if home := os.Getenv("HOME"); home != "" && home != here {
		paths = append(paths, filepath.Join(home, "."+name))
	}
	return append(paths, "."+name)
}

type parser struct {
	command Command
	// shared text serves several commands, so each skips the others' options.
	shared   bool
	includes int
	source   Source
}

func (p *parser) file(path string) error {
	if p.includes++; p.includes > maxIncludes {
		return fmt.Errorf("more than %d option files: does %s include itself?", maxIncludes, path)
	}
	file, err := script.Open(path, maxOptionFile)
	if _, unreadable := errors.AsType[*fs.PathError](err); unreadable {
		return fmt.Errorf("error opening %s: %s", path, cli.Reason(err))
	} else if err != nil {
		return err
	}
	lines, err := file.Lines()
	if err != nil {
		return err
	}
	return p.lines(lines)
}

func (p *parser) lines(lines []script.Line) error {
	for _, line := range lines {
		start := len(p.source)
		rest, err := p.options(line)
		if err == nil && len(rest) > 0 {
			err = fmt.Errorf("%.60q is not an option: quote a value that holds blanks, and put # before a remark", rest[0].Text)
		}
		if _, placed := errors.AsType[*script.Mistake](err); placed {
			return err
		} else if err != nil {
			return line.Blame(err)
		}
		// -soft ends with its line, unless it comes last and so can only mean the next lines.
		if given := p.source[start:]; len(given) > 0 && given[:len(given)-1].Has("-soft") {
			hard, _ := p.find("-hard")
			p.source = append(p.source, setting{line.Place, hard, ""})
		}
		if line.Cut {
			p.source = append(p.source, warning(line.Place, "# begins a remark even inside a word; quote a value that holds one"))
		}
	}
	return nil
}

// warning is a setting that does nothing but warn.
func warning(place script.Place, text string) setting {
	warn := func(r *Request) { r.Warn("%v", place.Blame(errors.New(text))) }
	return setting{place, &Option{For: ^Command(0), apply: do(warn)}, ""}
}

func (p *parser) options(line script.Line) (rest []script.Word, err error) {
	words := line.Words
	for len(words) > 0 && strings.HasPrefix(words[0].Text, "-") && words[0].Text != "-" && words[0].Text != "--" {
		option, err := p.find(words[0].Text)
		if err != nil {
			return nil, err
		}
		count := len(strings.Fields(option.Value))
		if len(words) > 1 && slices.Contains(option.before, words[1].Text) {
			count++
		}
		if len(words) <= count {
			return nil, fmt.Errorf("%s option must have argument: %s", option.Name, option.Value)
		}
		value := option.join(words[1 : 1+count])
		words = words[1+count:]
		switch {
		case option.Name == "-@":
			if err := p.file(value); err != nil {
				return nil, err
			}
		case option.For&p.command != 0 || !p.shared:
			p.source = append(p.source, setting{line.Place, option, value})
		}
	}
	return words, nil
}

// find prefers the command's own form of an option, since -h has two.
func (p *parser) find(name string) (*Option, error) {
	var foreign *Option
	for _, option := range Table() {
		switch {
		case option.Name != name:
		case option.For&p.command != 0:
			return option, nil
		case foreign == nil:
			foreign = option
		}
	}
	switch {
	case foreign == nil:
		return nil, fmt.Errorf("invalid option argument %.60q", name)
	case p.shared || foreign.harmless&p.command != 0 || p.command == Inherit && foreign.For&Qrsh != 0:
		return foreign, nil
	}
	return nil, fmt.Errorf("invalid option argument %q: %s does not take it", name, p.command)
}

func (o *Option) join(words []script.Word) string {
	texts := make([]string, len(words))
	for i, word := range words {
		texts[i] = word.Text
		if o.Value == variableList {
			texts[i] = word.Assignments()
		}
	}
	return strings.Join(texts, " ")
}
