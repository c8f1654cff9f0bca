package options

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"sync"

	"gridiron/proto/pb"
)

// Parameter is a part of a job as a verifier sees it: one named value, or several that belong together.
type Parameter struct {
	// Names end in # where a number follows.
	Names []string
	// Tell gives each name with its value, which is empty where the option is not set.
	Tell func(r *Request, tell func(name, value string))
	// Correct changes the job to what the values say.
	Correct func(r *Request, v Values) error
}

// Values are parameters by name. An absent parameter is empty.
type Values map[string]string

// Argument is the name of the parameters that hold a job's arguments.
const Argument = "CMDARG#"

// Parameters lists all that a verifier may change, in the order of telling: the command, and then the table's options.
var Parameters = sync.OnceValue(func() []*Parameter {
	all := []*Parameter{
		accessor{write: writeCommand, correct: correctCommand}.parameter("CMDNAME", false),
		{[]string{"CMDARGS", Argument}, tellArguments, correctArguments},
	}
	for _, o := range Table() {
		switch {
		case o.group != nil:
			all = append(all, o.group)
		case o.parameter == "":
		case o.scoped:
			all = append(all, o.is.parameter(o.parameter+"_hard", false), o.is.parameter(o.parameter+"_soft", true))
		default:
			all = append(all, o.is.parameter(o.parameter, false))
		}
	}
	return all
})

func (a accessor) parameter(name string, soft bool) *Parameter {
	return &Parameter{
		Names:   []string{name},
		Tell:    func(r *Request, tell func(name, value string)) { r.soft = soft; tell(name, a.write(r)) },
		Correct: func(r *Request, v Values) error { r.soft = soft; return a.correct(r, v[name]) },
	}
}

// maxNumbered bounds the count of arguments or cores that a verifier may state.
const maxNumbered = 1 << 18

// counts reads parameters that are whole numbers, and keeps the first mistake.
type counts struct {
	Values
	err error
}

func (c *counts) get(name string, otherwise uint32) uint32 {
	if c.Values[name] == "" {
		return otherwise
	}
	n, err := number(parseCount).fromVerifier(c.Values[name])
	c.err = cmp.Or(c.err, err)
	return n
}

func (c *counts) length(name string) int {
	n := c.get(name, 0)
	if n > maxNumbered {
		c.err = fmt.Errorf("%s is above the limit of %d", name, maxNumbered)
		return 0
	}
	return int(n)
}

func tellArguments(r *Request, tell func(name, value string)) {
	tell("CMDARGS", strconv.Itoa(len(r.Spec.Command.Arguments)))
	for i, word := range r.Spec.Command.Arguments {
		tell(fmt.Sprint("CMDARG", i), string(word))
	}
}

// correctArguments also takes arguments beyond the old last one, if CMDARGS is left as it was.
func correctArguments(r *Request, v Values) error {
	c, command := counts{Values: v}, r.Spec.Command
	count := c.length("CMDARGS")
	grows := count == len(command.Arguments)
	command.Arguments = nil
	for i := 0; i < count || grows && v[fmt.Sprint("CMDARG", i)] != ""; i++ {
		command.Arguments = append(command.Arguments, []byte(v[fmt.Sprint("CMDARG", i)]))
	}
	return c.err
}

func writeCommand(r *Request) string { return cmp.Or(string(r.Spec.Command.Path), "NONE") }

func correctCommand(r *Request, value string) (err error) {
	if r.Spec.Command.Kind == pb.Command_KIND_LOGIN {
		return errors.New("a login has no command")
	}
	r.Spec.Command.Path, err = word.fromVerifier(value)
	return err
}
