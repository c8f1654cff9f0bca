package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"gridiron/policy/pattern"
	"gridiron/policy/resource"
	"gridiron/proto/pb"
)

// Attribute is one line of an object. Each kind has a function that gives its table of attributes,
// bound to the struct in which their values are stored, as package flag binds flags to variables.
type Attribute struct {
	Name, Default string
	Syntax
	Help string
}

// Syntax says how a value is written, and where it is stored.
type Syntax struct {
	// Separator is printed between the items of a list. It is empty for a single value.
	Separator string
	// Keyed lists hold NAME=VALUE items.
	Keyed bool
	// Repeated attributes may be given on several lines, which are stored as the lines of one value.
	Repeated bool
	// Verbatim text is kept as it is, even NONE.
	Verbatim bool
	// Keywords may be written in any case, and are stored as spelt here.
	Keywords []string
	// Refers is the kind of object that the items name. If that is hosts, @groups are allowed too.
	Refers pb.Kind
	// PerHost lets a queue, or a host's own configuration, give a value for single hosts.
	PerHost bool
	// IfGiven attributes are stored and printed only once they have been given, since Grid Engine 8.1.9 does not print them.
	// Until then they have their default.
	IfGiven bool
	Support Support

	// respell, if set, turns another way to write a value into the usual one.
	respell func(word string) string
	// normalise, if set, gives a value or a line in the form in which it is stored.
	normalise func(t *transaction, text string) (string, error)
	// set checks a value, or a line, and stores it. The objects that it names exist.
	set func(c *compiler, text string) error
}

// Support says what happens to a value other than the default.
type Support uint8

// An Honoured value has its effect. An Ignored one is stored, with a warning. A Refused one is an error.
const (
	Honoured Support = iota
	Ignored
	Refused
)

// None is the empty value.
const None = "NONE"

func IsNone(text string) bool { return text == "" || strings.EqualFold(text, None) }

// Items splits a list at commas and blanks, but not within the ids of a map.
func Items(text string) []string {
	if IsNone(text) {
		return nil
	} else if !strings.Contains(text, "(") {
		return pattern.List(text)
	}
	var items []string
	start := 0
	for _, at := range mapItem().FindAllStringIndex(text, -1) {
		items, start = append(append(items, pattern.List(text[start:at[0]])...), text[at[0]:at[1]]), at[1]
	}
	return append(items, pattern.List(text[start:])...)
}

// Lines splits the value of a Repeated attribute.
func Lines(text string) []string {
	if IsNone(text) {
		return nil
	}
	return strings.Split(text, "\n")
}

// JoinItems is the reverse of Items.
func JoinItems(items []string) string { return cmp.Or(strings.Join(items, " "), None) }

// Canonical gives a keyword as it is stored, and any other word as it is.
func (s *Syntax) Canonical(word string) string {
	if s.respell != nil {
		word = s.respell(word)
	}
	if index := indexFold(s.Keywords, word); index >= 0 {
		return s.Keywords[index]
	}
	return word
}

// join writes a list as it is stored.
func (a *Attribute) join(items []string) string {
	if len(items) == 0 && IsNone(a.Default) {
		return a.Default
	}
	return cmp.Or(strings.Join(items, a.Separator), None)
}

// isDefault reports whether a value is the default, however it is spelt.
func (a *Attribute) isDefault(text string) bool {
	return strings.EqualFold(text, a.Default) || slices.ContainsFunc([]resource.Type{resource.Double, resource.Time, resource.Bool}, func(of resource.Type) bool {
		given, err := of.Parse(text)
		usual, usualErr := of.Parse(a.Default)
		return err == nil && usualErr == nil && given.Number == usual.Number
	})
}

// line gives the part that a line of the attribute's value is, by its index.
func (a *Attribute) line(index int) Part {
	if a.Repeated {
		return Part{Line: index + 1}
	}
	return Part{}
}

// ItemName gives the part of an item that tells it from the others in its list.
func (s *Syntax) ItemName(item string) string {
	if s.Keyed {
		item, _, _ = strings.Cut(item, "=")
	}
	return item
}

// referencedKey gives the object that an item names.
func (s *Syntax) referencedKey(item string) Key {
	if s.Refers == pb.Kind_KIND_EXEC_HOST {
		return hostKey(item)
	}
	return Key{s.Refers, s.ItemName(item)}
}

// hostKey gives the key of a host or a host group.
func hostKey(name string) Key {
	if IsGroup(name) {
		return Key{pb.Kind_KIND_HOST_GROUP, name}
	}
	return Key{pb.Kind_KIND_EXEC_HOST, name}
}

// unsupported stands for a feature that Gridiron lacks, and that an administrator would miss.
func unsupported() Syntax { return Syntax{Support: Refused} }

// unsupportedError refuses a value that Grid Engine or Torque would accept. It wraps errors.ErrUnsupported.
type unsupportedError string

func (e unsupportedError) Error() string { return string(e) }

func (unsupportedError) Unwrap() error { return errors.ErrUnsupported }

func unsupportedf(format string, args ...any) error {
	return unsupportedError("Gridiron does not support " + fmt.Sprintf(format, args...))
}

// abbreviated lets a keyword be written as its first letter.
func (s Syntax) abbreviated() Syntax {
	keywords := s.Keywords
	s.respell = func(word string) string {
		if index := slices.IndexFunc(keywords, func(keyword string) bool { return strings.EqualFold(keyword[:1], word) }); index >= 0 {
			return keywords[index]
		}
		return word
	}
	return s
}

func (s Syntax) ignored() Syntax {
	s.Support = Ignored
	return s
}

func (s Syntax) ifGiven() Syntax {
	s.IfGiven = true
	return s
}

func (s Syntax) perHost() Syntax {
	s.PerHost = true
	return s
}

func (s Syntax) referringTo(kind pb.Kind) Syntax {
	s.Refers = kind
	return s
}

func (s Syntax) separatedBy(separator string) Syntax {
	s.Separator = separator
	return s
}

// then adds a step for values that have passed.
func (s Syntax) then(step func(c *compiler, text string) error) Syntax {
	first := s.set
	s.set = func(c *compiler, text string) error {
		if err := first(c, text); err != nil {
			return err
		}
		return step(c, text)
	}
	return s
}

// eachItem adds a step for each item of a list that has passed.
func (s Syntax) eachItem(step func(c *compiler, item string) error) Syntax {
	return s.then(func(c *compiler, text string) error {
		for _, item := range Items(text) {
			if err := step(c, item); err != nil {
				return about(Part{item: item}, err)
			}
		}
		return nil
	})
}

// eachParam is eachItem for the daemons' params, which Grid Engine also splits at semicolons.
func (s Syntax) eachParam(step func(c *compiler, item string) error) Syntax {
	return s.eachItem(func(c *compiler, item string) (err error) {
		for _, param := range strings.FieldsFunc(item, func(r rune) bool { return r == ';' }) {
			err = cmp.Or(err, step(c, param))
		}
		return err
	})
}

// resetting adds a step that clears what an earlier value has stored, such as an override or the global setting.
func (s Syntax) resetting(reset func()) Syntax {
	return s.then(func(*compiler, string) error {
		reset()
		return nil
	})
}

// itemsAmong requires each item of a list to be one of the keywords, and calls take with its index.
func (s Syntax) itemsAmong(take func(index int), keywords ...string) Syntax {
	s.Keywords = keywords
	return s.eachItem(choice(take, keywords...).set)
}
