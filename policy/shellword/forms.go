package shellword

import (
	"strings"

	"mvdan.cc/sh/v3/shell"

	"gridiron/policy/pattern"
)

// form matches ${NAME} with an operator that trims, replaces, slices, changes case or gives a default. Its operand may use plain variables.
// Nothing that could assign, compute or name a command gets as far as the library.
var form = pattern.LazyRegexp(`\$\{([A-Za-z_]\w*)(?:(?::?[-+]|[#%/^,])(?:[^{}$` + "`" + `()]|\$[A-Za-z_]|\$\{[A-Za-z_]\w*\})*|: ?-?\d{1,4}(?::-?\d{1,4})?)\}`)

// Form is a use of a variable with an operator, such as ${PBS_JOBID%%.*}.
type Form struct{ Text, Name string }

// ReplaceForms gives the text with each form, and each stretch between forms, replaced.
func ReplaceForms(text string, replace func(Form) string, between func(string) string) string {
	if !strings.Contains(text, "${") {
		return between(text)
	}
	var replaced strings.Builder
	end := 0
	for _, at := range form().FindAllStringSubmatchIndex(text, -1) {
		replaced.WriteString(between(text[end:at[0]]) + replace(Form{text[at[0]:at[1]], text[at[2]:at[3]]}))
		end = at[1]
	}
	return replaced.String() + between(text[end:])
}

// Chooses reports whether the form asks if its variable is set, as ${NAME:-DEFAULT} does.
func (f Form) Chooses() bool {
	operator := strings.TrimPrefix(f.Text[len("${")+len(f.Name):], ":")
	return operator[0] == '-' || operator[0] == '+'
}

// Expand gives the form's value, or its text if a shell would refuse it. An empty variable counts as unset.
func (f Form) Expand(lookup func(name string) string) string {
	value, err := shell.Expand(f.Text, lookup)
	if err != nil {
		return f.Text
	}
	return value
}
