// Package directive reads and writes the language of qmgr.
package directive

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"gridiron/client/cli"
	"gridiron/client/torque/objects"
	"gridiron/policy/pattern"
	"gridiron/proto/pb"
)

type Verb string

// A verb may be abbreviated, down to one letter.
const (
	Active Verb = "active"
	Create Verb = "create"
	Delete Verb = "delete"
	Set    Verb = "set"
	Unset  Verb = "unset"
	List   Verb = "list"
	Print  Verb = "print"
	Help   Verb = "help"
	Quit   Verb = "quit"
)

var verbs = map[string]Verb{
	"active": Active, "create": Create, "delete": Delete, "set": Set, "unset": Unset, "list": List, "print": Print,
	"help": Help, "?": Help, "quit": Quit, "exit": Quit,
}

// Nouns are the words for the kinds of object.
var Nouns = map[pb.Kind]string{objects.Server: "server", objects.Queue: "queue", objects.Node: "node"}

// Directive is VERB KIND [NAME,...] [ATTRIBUTE [= VALUE],...].
type Directive struct {
	Verb Verb
	Kind pb.Kind
	// Names holds the words after the kind, unless an operator follows them. For unset,
	// list and print, they may turn out to be attributes of the active objects.
	Names []string
	// Assignments have only a Name, except in create and set.
	Assignments []objects.Assignment
}

// ErrVerb begins the error for a line that is no directive at all.
var ErrVerb = errors.New("Illegal operation") //nolint:staticcheck // Torque's words

// Scan is a cli.LineScanner that joins a line to the next if it ends in a backslash. A carriage return alone ends a line too.
func Scan(name string, input io.Reader, take func(number int, line string) error) error {
	held, last := "", 0
	err := cli.ScanLines(name, input, func(_ int, lines string) error {
		for line := range strings.SplitSeq(strings.TrimRight(lines, "\r"), "\r") {
			line, folded := strings.CutSuffix(held+strings.TrimRight(line, " \t"), `\`)
			held, last = "", last+1
			if folded && len(line) < cli.MaxLineLength {
				held = line
			} else if err := take(last, line); err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil && held != "" {
		return take(last, held)
	}
	return err
}

// piece matches a quoted value, in which nothing separates directives; a comment; or a separator.
var piece = pattern.LazyRegexp(`=\s*"[^"]*"|=\s*'[^']*'|(^|[\s;])#[^\r\n]*|[;\r\n]`)

// Split gives the directives of a line, without its comment.
func Split(line string) (texts []string) {
	start := 0
	for _, at := range append(piece().FindAllStringIndex(line, -1), []int{len(line), len(line)}) {
		if strings.HasPrefix(line[at[0]:], "=") {
			continue
		}
		if text := strings.TrimSpace(line[start:at[0]]); text != "" {
			texts = append(texts, text)
		}
		start = at[1]
	}
	return texts
}

var (
	word       = pattern.LazyRegexp(`^\s*(\S*)\s*`)
	nameList   = pattern.LazyRegexp(`^[^\s,]+(\s*,\s*[^\s,]+)*`)
	assignment = pattern.LazyRegexp(`^([\w.]+)\s*([+-]?=)\s*`)
	another    = pattern.LazyRegexp(`[,\s]+[\w.]+\s*[+-]?=`)
	operators  = map[string]objects.Operator{"=": objects.Set, "+=": objects.Add, "-=": objects.Remove}
)

func cutWord(text string) (first, rest string) {
	match := word().FindStringSubmatch(text)
	return match[1], text[len(match[0]):]
}

func abbreviates(short, long string) bool {
	return short != "" && strings.HasPrefix(long, strings.ToLower(short))
}

func fields(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ' ' || r == '\t' })
}

// Parse reads one of the texts that Split gives.
func Parse(text string) (d Directive, err error) {
	verb, rest := cutWord(text)
	for name, meant := range verbs {
		if abbreviates(verb, name) {
			d.Verb = meant
		}
	}
	switch d.Verb {
	case "":
		return d, fmt.Errorf("%w: %.100s", ErrVerb, verb)
	case Help, Quit:
		return d, nil
	}
	noun, rest := cutWord(rest)
	for kind, name := range Nouns {
		if abbreviates(noun, name+"s") {
			d.Kind = kind
		}
	}
	if d.Kind == pb.Kind_KIND_UNSPECIFIED {
		return d, fmt.Errorf("Illegal object type: %.100s (write server, queue or node)", noun) //nolint:staticcheck // Torque's words
	}
	if !assignment().MatchString(rest) {
		names := nameList().FindString(rest)
		d.Names, rest = fields(names), strings.TrimSpace(rest[len(names):])
	}
	if err = d.readAttributes(rest); err != nil {
		err = fmt.Errorf("Syntax error - %w", err) //nolint:staticcheck // Torque's words
	}
	return d, err
}

func (d *Directive) readAttributes(rest string) (err error) {
	switch {
	case d.Kind == objects.Server && (d.Verb == Create || d.Verb == Delete):
		return fmt.Errorf("cannot %s the server", d.Verb)
	case d.Verb == Set && rest == "":
		return errors.New("write ATTRIBUTE = VALUE")
	case d.Verb == Set, d.Verb == Create:
		d.Assignments, err = assignments(rest)
		return err
	case rest != "" && (d.Verb == Delete || d.Verb == Active):
		return fmt.Errorf("%s takes only names, with commas between them", d.Verb)
	case strings.Contains(rest, "="):
		return fmt.Errorf("%s takes no values", d.Verb)
	}
	d.Assignments = objects.Named(fields(rest))
	return nil
}

func assignments(rest string) (all []objects.Assignment, err error) {
	for rest != "" {
		match := assignment().FindStringSubmatch(rest)
		if match == nil {
			return nil, fmt.Errorf("write ATTRIBUTE = VALUE in place of %.100q", rest)
		}
		a := objects.Assignment{Name: match[1], Operator: operators[match[2]]}
		rest = rest[len(match[0]):]
		switch {
		case rest == "":
			return nil, fmt.Errorf("%s has no value", a.Name)
		case rest[0] == '"' || rest[0] == '\'':
			var closed bool
			a.Value, rest, closed = strings.Cut(rest[1:], rest[:1])
			if !closed {
				return nil, fmt.Errorf("the value of %s lacks its closing quote", a.Name)
			}
		default:
			end := append(another().FindStringIndex(rest), len(rest))[0]
			a.Value, rest = strings.TrimRight(rest[:end], ", \t"), rest[end:]
		}
		all, rest = append(all, a), strings.TrimLeft(rest, ", \t")
	}
	return all, nil
}

// Quote quotes a value so that Parse reads it back. A value with both kinds of quote
// is cut into pieces, which the caller must join with +=.
func Quote(value string) (pieces []string) {
	switch double, single := strings.Index(value, `"`), strings.Index(value, "'"); {
	case double >= 0 && single >= 0:
		cut := max(double, single)
		return append(Quote(value[:cut]), Quote(value[cut:])...)
	case double >= 0:
		return []string{"'" + value + "'"}
	case value == "" || strings.ContainsAny(value, ` ,;#'\`):
		return []string{`"` + value + `"`}
	}
	return []string{value}
}

// Pick gives the attributes that the directive names, or all if it names none.
func (d Directive) Pick(all objects.Attributes) objects.Attributes {
	return slices.DeleteFunc(all, func(a objects.Attribute) bool {
		base, _, _ := strings.Cut(a.Name, ".")
		return len(d.Assignments) > 0 && !slices.ContainsFunc(d.Assignments, func(wanted objects.Assignment) bool {
			return strings.EqualFold(wanted.Name, a.Name) || strings.EqualFold(wanted.Name, base)
		})
	})
}

// Write prints the directives that would make the named objects. For the whole server, that includes its queues.
func Write(out *bufio.Writer, c *objects.Cluster, d Directive, names []string) {
	heading := func(text string) { fmt.Fprintf(out, "#\n# %s\n#\n", text) }
	switch d.Kind {
	case objects.Server:
		if len(d.Assignments) == 0 {
			Write(out, c, Directive{Kind: objects.Queue}, c.Queues())
		}
		heading("Set server attributes.")
		writeSettings(out, "server", d.Pick(c.Server()))
		return
	case objects.Queue:
		heading("Create queues and set their attributes.")
	case objects.Node:
		heading("Create nodes and set their properties.")
	}
	for _, name := range names {
		object := Nouns[d.Kind] + " " + name
		heading("Create and define " + object)
		fmt.Fprintln(out, "create", object)
		writeSettings(out, object, d.Pick(c.Of(d.Kind, name)))
	}
}

func writeSettings(out *bufio.Writer, object string, all objects.Attributes) {
	for _, a := range slices.DeleteFunc(all, func(a objects.Attribute) bool { return a.ReadOnly }) {
		operator := "="
		for _, item := range a.Items {
			for _, piece := range Quote(item) {
				fmt.Fprintln(out, "set", object, a.Name, operator, piece)
				operator = "+="
			}
		}
	}
}
