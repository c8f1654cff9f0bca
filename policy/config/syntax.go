package config

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"gridiron/policy/pattern"
	"gridiron/policy/reslist"
	"gridiron/policy/resource"
	"gridiron/proto/pb"
)

// scalar stores what parse makes of a value, if there is somewhere to store it.
func scalar[V any](into *V, parse func(text string) (V, error)) Syntax {
	return Syntax{set: func(_ *compiler, text string) error {
		value, err := parse(text)
		if err == nil && into != nil {
			*into = value
		}
		return err
	}}
}

// word takes any text. NONE is stored as the empty one.
func word(into *string) Syntax {
	return optional(into, scalar(into, func(text string) (string, error) { return text, nil }))
}

// freeText takes any text that prints.
func freeText(into *string) Syntax {
	const maxBytes = 4096
	syntax := scalar(into, func(text string) (string, error) {
		if len(text) > maxBytes {
			return "", fmt.Errorf("it may have at most %d bytes", maxBytes)
		}
		return text, nil
	})
	syntax.Verbatim = true
	return syntax
}

func integer[N int | int64 | uint32 | float64](into *N, low, high int64) Syntax {
	syntax := scalar(into, func(text string) (N, error) {
		number, err := strconv.ParseInt(text, 10, 64)
		if err != nil || number < low || number > high {
			return 0, fmt.Errorf("%q is not a whole number from %d to %d", text, low, high)
		}
		return N(number), nil
	})
	syntax.respell = wholeNumber
	return syntax
}

// wholeNumber gives the digits of a whole number that a program has printed as 8.0 or 1e+06.
func wholeNumber(word string) string {
	if number, err := strconv.ParseFloat(word, 64); err == nil && strings.ContainsAny(word, ".eE") && number == float64(int64(number)) {
		return strconv.FormatInt(int64(number), 10)
	}
	return word
}

func count(into *int) Syntax { return integer(into, 0, math.MaxInt32) }

// shares takes a whole number of shares or tickets, which the scheduler divides into fractions.
func shares(into *float64) Syntax { return integer(into, 0, math.MaxUint32) }

// typed checks that a value is of a type, and stores nothing.
func typed(of resource.Type) Syntax { return scalar(nil, of.Parse) }

func number(into *float64) Syntax {
	return scalar(into, func(text string) (float64, error) {
		value, err := resource.Double.Parse(text)
		return value.Number, err
	})
}

func weight(into *float64) Syntax {
	return number(into).then(func(_ *compiler, text string) error {
		if *into < 0 || math.IsInf(*into, 0) {
			return fmt.Errorf("%q is not a finite number of 0 or more", text)
		}
		return nil
	})
}

func duration(into *time.Duration, shortest time.Duration) Syntax {
	const longest = 365 * 24 * time.Hour
	return scalar(into, func(text string) (time.Duration, error) {
		value, err := resource.Time.Parse(text)
		if math.IsInf(value.Number, 1) {
			return longest, nil
		}
		if err == nil && (value.Number < shortest.Seconds() || value.Number > longest.Seconds()) {
			return 0, fmt.Errorf("%q is not a time from %s to a year", text, shortest)
		}
		return time.Duration(value.Number) * time.Second, err
	})
}

// parseSpan reads a time. INFINITY, and anything over a century, gives 0.
func parseSpan(text string) (time.Duration, error) {
	const century = 100 * 365 * 24 * time.Hour
	value, err := resource.Time.Parse(text)
	if err != nil || value.Number > century.Seconds() {
		return 0, err
	}
	return time.Duration(value.Number) * time.Second, nil
}

// choice takes one of the keywords, and calls take with its index.
func choice(take func(index int), keywords ...string) Syntax {
	return Syntax{Keywords: keywords, set: func(_ *compiler, text string) error {
		index := indexFold(keywords, text)
		if index < 0 {
			return fmt.Errorf("%q is not one of %s", text, strings.Join(keywords, ", "))
		}
		take(index)
		return nil
	}}
}

func indexFold(words []string, text string) int {
	return slices.IndexFunc(words, func(word string) bool { return strings.EqualFold(word, text) })
}

// enum takes keywords in the order of a type's constants.
func enum[E ~uint8](into *E, keywords ...string) Syntax {
	return choice(func(index int) { *into = E(index) }, keywords...)
}

// isFirst stores whether the value is the first of the keywords.
func isFirst(into *bool, keywords ...string) Syntax {
	return choice(func(index int) { *into = index == 0 }, keywords...)
}

func boolean(into *bool) Syntax {
	syntax := choice(func(index int) { *into = index%2 == 0 }, "TRUE", "FALSE", "1", "0")
	syntax.respell = func(word string) string {
		if index := indexFold([]string{"t", "f", "y", "n", "yes", "no"}, word); index >= 0 {
			return syntax.Keywords[index%2]
		}
		return word
	}
	return syntax
}

// lowerBoolean is boolean for the global configuration, which writes true and false.
func lowerBoolean(into *bool) Syntax {
	return choice(func(index int) { *into = index%2 == 0 }, "true", "false", "1", "0")
}

// flags takes any of the keywords, and stores for each whether it is there. The flags must begin false.
func flags(keywords []string, into ...*bool) Syntax {
	return list(nil).itemsAmong(func(index int) { *into[index] = true }, keywords...)
}

func absolutePath(into *string) Syntax {
	return scalar(into, func(text string) (string, error) {
		if !strings.HasPrefix(text, "/") || strings.Contains(text, " ") {
			return "", fmt.Errorf(`%q is not one path that starts with a "/"`, text)
		}
		return text, nil
	})
}

// optional stores the zero value for NONE, and leaves any other value to syntax.
func optional[V any](into *V, syntax Syntax) Syntax {
	return Syntax{set: func(c *compiler, text string) error {
		if !IsNone(text) {
			return syntax.set(c, text)
		}
		if into != nil {
			*into = *new(V)
		}
		return nil
	}}
}

func optionalPath(into *string) Syntax { return optional(into, absolutePath(into)) }

// Hook is an administrator's command or, for the suspend, resume and terminate methods, a signal. The zero value is no hook.
type Hook struct {
	// User runs the command; empty is the job's owner.
	User   string
	Words  []string
	Signal uint32
}

func hook(into *Hook) Syntax { return scalar(into, parseHook) }

// parseHook reads a command that runs for a job, in whose words $variables are filled in.
func parseHook(text string) (Hook, error) { return parseCommand(text, "/", "$sge_root/") }

// parseProgram reads a command that is run as it is written.
func parseProgram(text string) (Hook, error) { return parseCommand(text, "/") }

// parseCommand reads [USER@]PATH [ARGUMENTS], where the path has one of the beginnings.
func parseCommand(text string, beginnings ...string) (Hook, error) {
	if IsNone(text) {
		return Hook{}, nil
	}
	for _, beginning := range beginnings {
		if strings.HasPrefix(text, beginning) {
			return Hook{Words: strings.Fields(text)}, nil
		}
		if user, rest, named := strings.Cut(text, "@"+beginning); named && !strings.ContainsAny(user, "/ ") {
			return Hook{User: user, Words: strings.Fields(beginning + rest)}, nil
		}
	}
	return Hook{}, fmt.Errorf(`the path in %q must start with a "/": write [USER@]/PATH [ARGUMENTS]`, text)
}

// parseMethod reads a command or a signal.
func parseMethod(text string) (Hook, error) {
	if strings.Contains(text, "/") {
		return parseHook(text)
	}
	signal, err := parseSignal(text)
	if err != nil {
		err = fmt.Errorf(`%w, nor a command whose path starts with a "/"`, err)
	}
	return Hook{Signal: signal}, err
}

// parseSignal reads a number, or a name with or without SIG. NONE is 0.
func parseSignal(text string) (uint32, error) {
	number := reslist.ParseSignal(text)
	if number == 0 && !IsNone(text) {
		return 0, fmt.Errorf("%q is not a signal", text)
	}
	return number, nil
}

func list(into *[]string) Syntax {
	return scalar(into, func(text string) ([]string, error) {
		items := Items(text)
		for i, item := range items {
			items[i] = pattern.Unescape(item)
		}
		return items, nil
	}).separatedBy(" ")
}

func hosts() Syntax { return list(nil).referringTo(pb.Kind_KIND_EXEC_HOST) }

func projects(into *[]string) Syntax { return list(into).referringTo(pb.Kind_KIND_PROJECT) }

func userSets(into *[]*UserSet) Syntax {
	return list(nil).referringTo(pb.Kind_KIND_USER_SET).resetting(func() { *into = nil }).eachItem(func(c *compiler, name string) error {
		*into = append(*into, c.cluster.UserSets[name])
		return nil
	})
}

// pairs takes any NAME=VALUE items.
func pairs(separator string) Syntax {
	syntax := list(nil).separatedBy(separator)
	syntax.Keyed = true
	return syntax
}

// values takes RESOURCE=VALUE items.
func values(into *map[string]resource.Value) Syntax {
	reset := func() { *into = map[string]resource.Value{} }
	return pairs(",").referringTo(pb.Kind_KIND_RESOURCE).resetting(reset).eachItem(func(c *compiler, item string) (err error) {
		name, value, _ := strings.Cut(item, "=")
		definition := c.cluster.Resources[name]
		(*into)[definition.Name], err = parseAmount(definition, value)
		return err
	})
}

func parseAmount(of *resource.Definition, text string) (resource.Value, error) {
	value, err := of.Type.Parse(text)
	switch {
	case text == "":
		err = fmt.Errorf("%q has no value: write NAME=VALUE", of.Name)
	case err != nil && strings.Contains(text, "("):
		err = fmt.Errorf("%s=%.60s: only a host, or global, lists ids, and only for a resource of type %s", of.Name, text, mapType)
	case err != nil:
		err = fmt.Errorf("%s: %w", of.Name, err)
	case of.Consumption != resource.NotConsumed && value.Number < 0:
		err = fmt.Errorf("%s=%s cannot be negative", of.Name, text)
	}
	return value, err
}

func torqueBool(into *bool) Syntax { return isFirst(into, "True", "False") }

func names(into *[]string) Syntax { return list(into).separatedBy(",") }

func optionalSeconds(into **time.Duration) Syntax {
	return optional(into, Syntax{set: func(c *compiler, text string) error {
		*into = new(time.Duration)
		return duration(*into, 0).set(c, text)
	}})
}

// declare gives attributes of one syntax, from pairs of name and default.
// qmgr's attributes that have no effect default to Torque's own values, so that only a change draws a warning.
func declare(syntax Syntax, pairs ...string) (table []Attribute) {
	for pair := range slices.Chunk(pairs, 2) {
		table = append(table, Attribute{Name: pair[0], Default: pair[1], Syntax: syntax})
	}
	return table
}

func ignoredFlags(pairs ...string) []Attribute {
	return declare(torqueBool(new(bool)).ignored(), pairs...)
}

func ignoredNumbers(pairs ...string) []Attribute { return declare(count(nil).ignored(), pairs...) }

func ignoredTexts(names ...string) (table []Attribute) {
	for _, name := range names {
		table = append(table, declare(freeText(nil).ignored(), name, "")...)
	}
	return table
}

func refusedFlags(pairs ...string) []Attribute {
	return declare(Syntax{Support: Refused, Keywords: torqueBool(nil).Keywords}, pairs...)
}
