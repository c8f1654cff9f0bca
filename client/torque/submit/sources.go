package submit

import (
	"fmt"
	"slices"
	"strings"

	"gridiron/client/script"
	"gridiron/client/submission"
	"gridiron/client/torque/pbs"
	"gridiron/policy/pattern"
)

// Where options come from: command lines and scripts. What they mean is in options.go.

// setting is an option as it was given.
type setting struct {
	script.Place
	*option
	value string
}

// source is the options from one origin, in order.
type source []setting

func (s source) has(letter byte) bool {
	return slices.ContainsFunc(s, func(given setting) bool { return given.letter == letter })
}

// option finds a command's row of the table.
func (c command) option(letter byte) *option {
	return &table()[slices.IndexFunc(table(), func(row option) bool { return row.letter == letter && row.takenBy&c != 0 })]
}

// getopt is a command's part of the table. It only collects settings, since the script's options must be applied first.
func (c command) getopt() (options pbs.Options[source]) {
	for i, row := range table() {
		if row.takenBy&c != 0 {
			options = append(options, pbs.Option[source]{Letter: row.letter, Argument: row.argument, Help: row.help, Set: func(s *source, value string) error {
				*s = append(*s, setting{option: &table()[i], value: value})
				return nil
			}})
		}
	}
	return options
}

func (c command) usage() string {
	if c == qalter {
		return c.getopt().Usage("qalter OPTION... JOB...")
	}
	return c.getopt().Usage(c.String() + " [OPTION]... [SCRIPT]")
}

func (c command) commandLine(args []string) (line source, operands []string, err error) {
	if answer := pbs.Help(args, c.usage); answer != "" {
		return nil, nil, submission.Help(answer)
	}
	operands, err = c.getopt().Parse(&line, args)
	for i := 0; err == nil && i < len(operands); i++ {
		err = script.CheckDash(operands[i])
	}
	if err != nil {
		return nil, nil, misuse{err}
	}
	return line, operands, nil
}

const usualPrefix = "#PBS"

// directives reads the options in a script, and gives the script as it is to run.
func (c command) directives(file *script.File, commandLine source) (given source, content []byte, _ error) {
	leading, err := file.LeadingDirectives(c.prefixes(commandLine)...)
	if err != nil {
		return nil, nil, misuse{err}
	}
	options := c.getopt()
	for _, line := range leading.Lines {
		settings, err := directive(options, line)
		if err != nil {
			return nil, nil, line.Blame(misuse{err})
		}
		given = append(given, settings...)
	}
	if leading.Late != (script.Place{}) {
		given = append(given, warning(leading.Late, "directives after the first command have no effect"))
	}
	return given, leading.Script, nil
}

// directive reads one line. Like Torque, it passes over words that are no options, so a remark may begin with the prefix.
func directive(options pbs.Options[source], line script.Line) (given source, _ error) {
	words := texts(line.Words)
	if slices.Equal(words, []string{"-M"}) { // a template's line, which nobody has filled in
		return source{warning(line.Place, "-M names no address, and has no effect")}, nil
	}
	operands, err := options.Parse(&given, words)
	switch prose := !strings.HasPrefix(words[0], "-"); {
	case len(operands) > 0 && line.Continued: // a stray backslash must not swallow a command
		return nil, script.NotAnOption(operands[0])
	case err != nil && !prose:
		return nil, err
	case err != nil:
		given = source{warning(line.Place, "this line does not begin with an option, and has no effect")}
	case len(given) == 0 && !strings.Contains(strings.Join(words, ""), "="):
	case len(operands) > 0:
		given = append(given, warning(line.Place, fmt.Sprintf("%.60q is not an option, and has no effect", strings.Join(operands, " "))))
	}
	for i := range given {
		given[i].Place = line.Place
	}
	return given, nil
}

// warning is a setting that does nothing but warn.
func warning(place script.Place, remark string) setting {
	return setting{Place: place, option: &option{apply: warn(remark)}}
}

// quotedComma finds the value in -v A="x,y", whose quotes stay so that the comma does not end it. A="'x,y'" has a second pair for that.
var quotedComma = pattern.LazyRegexp(`^[^"'].*=("([^"'][^"]*)?,|'([^"'][^']*)?,)`)

func texts(words []script.Word) []string {
	plain := make([]string, len(words))
	for i, word := range words {
		plain[i] = word.Text
		if i > 0 && words[i-1].Text == "-v" && quotedComma().MatchString(word.Typed) {
			plain[i] = word.Typed
		}
	}
	return plain
}

// prefixes gives what begins a directive.
func (c command) prefixes(line source) []string {
	prefixes := []string{usualPrefix}
	if c == msub {
		prefixes = append(prefixes, "#MSUB")
	}
	for _, given := range line {
		if given.letter == 'C' {
			prefixes = []string{given.value}
		}
	}
	return slices.DeleteFunc(prefixes, func(prefix string) bool { return prefix == "" })
}
