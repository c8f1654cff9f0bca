package submit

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
	"gridiron/client/submission"
	"gridiron/policy/options"
)

// Where options come from: command lines, scripts and request files. What they mean is in policy/options.

const (
	maxOptionFile = 1 << 20
	// maxIncludes ends a circle of -@ files.
	maxIncludes = 100
)

// source is the options from one origin, in order.
type source []setting

// setting is an option as it was given. Without an option, its value is a warning.
type setting struct {
	script.Place
	option *options.Option
	// value is the option's words, joined by a blank.
	value string
}

func (s setting) is(names ...string) bool {
	return s.option != nil && slices.Contains(names, s.option.Name)
}

// has reports whether the source names an option.
func (s source) has(name string) bool {
	return slices.ContainsFunc(s, func(given setting) bool { return given.is(name) })
}

// disable puts a warning in the place of each of the named options, which have no effect somewhere.
func (s source) disable(where string, names ...string) {
	for i, given := range s {
		if given.is(names...) {
			s[i] = setting{Place: given.Place, value: given.option.Name + " has no effect " + where}
		}
	}
}

// commandLine reads options up to the first word that is none, and gives the rest back.
func commandLine(command options.Command, args []string) (source, []string, error) {
	p := parser{command: command}
	rest, err := p.options(lineOf(args))
	if p.source.has("-help") {
		return p.source, nil, submission.Help(sge.Usage(synopsis(command), "   %-30s %s\n"))
	}
	if err == nil && len(rest) > 0 {
		err = script.CheckDash(rest[0].Text)
	}
	err = usage(command, err)
	if mistake, ok := errors.AsType[*exit](err); ok {
		mistake.lines = append(mistake.lines, sge.Hint(synopsis(command)))
	}
	return p.source, args[len(args)-len(rest):], err
}

func lineOf(args []string) script.Line {
	line := script.Line{Words: make([]script.Word, len(args))}
	for i, arg := range args {
		line.Words[i].Text = arg
	}
	return line
}

// readDirectives reads the options in a script.
func readDirectives(command options.Command, file *script.File, prefix string) (source, error) {
	if prefix == "" {
		return nil, nil
	}
	p := parser{command: command, shared: true}
	err := p.lines(file.Directives(prefix))
	p.source.disable("inside a script", "-C")
	return p.source, err
}

// readDefaults reads the request files of the cluster, the user and the current folder.
func readDefaults(command options.Command) (sources []source, _ error) {
	name := "sge_request"
	if command == options.Qrsub {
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
	for _, path := range append(paths, "."+name) {
		p := parser{command: command, shared: command != options.Qrsub}
		err := p.file(path)
		// A folder that the user may not look into holds no defaults of theirs.
		if _, unseen := os.Stat(path); err != nil && unseen == nil {
			return nil, err
		}
		sources = append(sources, p.source)
	}
	return sources, nil
}

type parser struct {
	command options.Command
	// shared is set for text that serves several commands, each of which skips the others' options.
	shared   bool
	includes int
	source   source
}

func (p *parser) file(path string) error {
	p.includes++
	if p.includes > maxIncludes {
		return fmt.Errorf("more than %d option files: does %s include itself?", maxIncludes, path)
	}
	file, err := script.Open(path, maxOptionFile)
	if _, unreadable := errors.AsType[*fs.PathError](err); unreadable {
		return fmt.Errorf("error opening %s: %s", path, cli.Reason(err))
	} else if err != nil {
		return err
	}
	return p.lines(file.Lines())
}

func (p *parser) lines(lines []script.Line, err error) error {
	if err != nil {
		return err
	}
	for _, line := range lines {
		start := len(p.source)
		rest, err := p.options(line)
		if err == nil && len(rest) > 0 {
			err = script.NotAnOption(rest[0].Text)
		}
		if _, placed := errors.AsType[*script.Mistake](err); placed {
			return err
		} else if err != nil {
			return line.Blame(err)
		}
		// -soft ends with its line, unless it comes last and so can only mean the next lines.
		if given := p.source[start:]; len(given) > 0 && given[:len(given)-1].has("-soft") {
			hard, _ := options.Find(p.command, "-hard", true)
			p.source = append(p.source, setting{line.Place, hard, ""})
		}
		if line.Cut {
			p.source = append(p.source, setting{Place: line.Place, value: script.CutWarning})
		}
	}
	return nil
}

func (p *parser) options(line script.Line) (rest []script.Word, err error) {
	words := line.Words
	for len(words) > 0 && strings.HasPrefix(words[0].Text, "-") && words[0].Text != "-" && words[0].Text != "--" {
		option, err := options.Find(p.command, words[0].Text, p.shared)
		if err != nil {
			return nil, err
		}
		count := len(strings.Fields(option.Value))
		if len(words) > 1 && slices.Contains(option.Before, words[1].Text) {
			count++
		}
		if len(words) <= count {
			return nil, fmt.Errorf("%s option must have argument: %s", option.Name, option.Value)
		}
		value := joinWords(option, words[1:1+count])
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

func joinWords(option *options.Option, words []script.Word) string {
	texts := make([]string, len(words))
	for i, word := range words {
		texts[i] = word.Text
		if option.Value == options.VariableList {
			texts[i] = word.Assignments()
		}
	}
	return strings.Join(texts, " ")
}
