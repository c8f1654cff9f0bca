package submit

import (
	"slices"

	"gridiron/client/script"
	"gridiron/client/submission"
	"gridiron/client/torque/pbs"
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

// directives reads the options in a script.
func (c command) directives(file *script.File, line source) (given source, _ error) {
	lines, late, err := file.LeadingDirectives(c.prefixes(line)...)
	if err != nil {
		return nil, misuse{err}
	}
	options := c.getopt()
	for _, line := range lines {
		start := len(given)
		operands, err := options.Parse(&given, texts(line.Words))
		for i := range given[start:] {
			given[start+i].Place = line.Place
		}
		if err == nil && len(operands) > 0 {
			err = script.NotAnOption(operands[0])
		}
		if err != nil {
			return nil, line.Blame(misuse{err})
		}
		if line.Cut {
			given = append(given, warning(line.Place, script.CutWarning))
		}
	}
	if late != (script.Place{}) {
		given = append(given, warning(late, "directives after the first command have no effect"))
	}
	return given, nil
}

// warning is a setting that does nothing but warn.
func warning(place script.Place, remark string) setting {
	return setting{Place: place, option: &option{apply: warn(remark)}}
}

func texts(words []script.Word) []string {
	plain := make([]string, len(words))
	for i, word := range words {
		plain[i] = word.Text
		if i > 0 && words[i-1].Text == "-v" {
			plain[i] = word.Assignments()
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
