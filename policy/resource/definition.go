package resource

import (
	"errors"
	"fmt"
	"math"
	"strings"

	"gridiron/policy/pattern"
)

// Relation compares what a job asks for, on the left, with what a queue or host offers.
type Relation uint8

// Exclusive is for a Bool consumable: a job that asks for it has the queue or host to itself.
const (
	Equal Relation = iota
	NotEqual
	AtMost
	Below
	AtLeast
	Above
	Exclusive
)

func (r Relation) Holds(left, right float64) bool {
	switch r {
	case Equal:
		return left == right
	case NotEqual:
		return left != right
	case Below:
		return left < right
	case AtLeast:
		return left >= right
	case Above:
		return left > right
	default:
		return left <= right
	}
}

// Requestable says whether jobs may ask for a resource.
type Requestable uint8

// A queue or host that offers a Forced resource takes only jobs that ask for it.
const (
	Optional Requestable = iota
	Unrequestable
	Forced
)

// Consumption says whether running jobs use a resource up.
type Consumption uint8

// A consumable is charged for each slot, once for the job, or once on each of its hosts.
const (
	NotConsumed Consumption = iota
	PerSlot
	PerJob
	PerHost
)

type Definition struct {
	Name        string
	Shortcut    string
	Type        Type
	Relation    Relation
	Requestable Requestable
	Consumption Consumption
	// Default is what a job that does not ask for a consumable is charged.
	Default Value
	Urgency float64
	// HasIDs marks a resource map, whose units have names. IsGPU marks the map that stands for the hosts' GPUs.
	HasIDs, IsGPU bool
}

// Request is a value that a job asks for.
type Request struct {
	*Definition
	Value
	expression pattern.Expression // for the types that are not numeric, and for the ids of a map
}

// Request reads what a job asks of this resource. Texts may be patterns, and so may the ids after a map's amount, as in 1(left).
func (d *Definition) Request(text string) (Request, error) {
	amount, ids := text, ""
	if i := strings.Index(text, "("); i >= 0 && d.HasIDs {
		amount, ids = text[:i], text[i:]
	}
	value, err := d.Type.ParseLoosely(amount)
	if malformed := (*FormError)(nil); errors.As(err, &malformed) {
		return Request{}, fmt.Errorf("attribute %q is not %s: %q", d.Name, malformed.Wanted(), text)
	}
	if d.HasIDs && value.Number > 0 {
		value.Number = math.Ceil(value.Number) // an id cannot be split
	}
	request := Request{Definition: d, Value: value}
	switch {
	case d.Consumption != NotConsumed && value.Number < 0:
		err = fmt.Errorf("%s cannot be negative", text)
	case ids != "":
		request.Text = text
		request.expression, err = pattern.Parse(ids)
	case d.Type == Host || d.Type == CaselessString:
		request.expression, err = pattern.Parse(strings.ToLower(text))
	case !d.Type.Numeric():
		request.expression, err = pattern.Parse(text)
	}
	if err != nil {
		return Request{}, fmt.Errorf("attribute %q: %w", d.Name, err)
	}
	return request, nil
}

// MetBy reports whether an offer satisfies the request.
func (r Request) MetBy(offer Value) bool {
	var matched bool
	switch r.Type {
	case Host:
		matched = r.expression(func(wildcard string) bool { return pattern.HostMatches(wildcard, offer.Text) })
	case CaselessString:
		matched = r.expression.Match(strings.ToLower(offer.Text))
	case String, RestrictedString:
		matched = r.expression.Match(offer.Text)
	default:
		return r.Relation.Holds(r.Number, offer.Number)
	}
	return matched != (r.Relation == NotEqual)
}

// NamesIDs reports whether only some ids of a map will do.
func (r Request) NamesIDs() bool { return r.HasIDs && r.expression != nil }

// Allows reports whether an id of a map will do.
func (r Request) Allows(id string) bool { return r.expression == nil || r.expression.Match(id) }
