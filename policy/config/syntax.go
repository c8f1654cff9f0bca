package config

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"gridiron/policy/pattern"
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
	return scalar(into, func(text string) (string, error) {
		if IsNone(text) {
			return "", nil
		}
		return text, nil
	})
}

// freeText takes any text that prints.
func freeText(into *string) Syntax {
	const most = 4096
	syntax := scalar(into, func(text string) (string, error) {
		if len(text) > most {
			return "", fmt.Errorf("it may have at most %d bytes", most)
		}
		return text, nil
	})
	syntax.Verbatim = true
	return syntax
}

func integer[N int | uint32 | float64](into *N, least, most int64) Syntax {
	return scalar(into, func(text string) (N, error) {
		number, err := strconv.ParseInt(text, 10, 64)
		if err != nil || number < least || number > most {
			return 0, fmt.Errorf("%q is not a whole number from %d to %d", text, least, most)
		}
		return N(number), nil
	})
}

func count(into *int) Syntax { return integer(into, 0, math.MaxInt32) }

// shares is a count that is reckoned with in fractions.
func shares(into *float64) Syntax { return integer(into, 0, math.MaxUint32) }

// typed only checks a value.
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

func duration(into *time.Duration, least time.Duration) Syntax {
	const most = 365 * 24 * time.Hour
	return scalar(into, func(text string) (time.Duration, error) {
		value, err := resource.Time.Parse(text)
		if err == nil && (value.Number < least.Seconds() || value.Number > most.Seconds()) {
			return 0, fmt.Errorf("%q is not a time from %s to a year", text, least)
		}
		return time.Duration(value.Number) * time.Second, err
	})
}

// parseSpan reads a time in which 0 stands for INFINITY, and for anything as good as that.
func parseSpan(text string) (time.Duration, error) {
	const century = 100 * 365 * 24 * time.Hour
	value, err := resource.Time.Parse(text)
	if err != nil || value.Number > century.Seconds() {
		return 0, err
	}
	return time.Duration(value.Number) * time.Second, nil
}

// choice hands over the index of one of the keywords.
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
	return choice(func(index int) { *into = index%2 == 0 }, "TRUE", "FALSE", "1", "0")
}

// flags takes any of the keywords, and stores for each whether it is there.
func flags(keywords []string, into ...*bool) Syntax {
	one := choice(func(index int) { *into[index] = true }, keywords...)
	return Syntax{Separator: " ", Keywords: keywords, set: func(c *compiler, text string) error {
		for _, flag := range into {
			*flag = false
		}
		for _, item := range Items(text) {
			if err := one.set(c, item); err != nil {
				return err
			}
		}
		return nil
	}}
}

func absolutePath(into *string) Syntax {
	return scalar(into, func(text string) (string, error) {
		if !strings.HasPrefix(text, "/") || strings.Contains(text, " ") {
			return "", fmt.Errorf(`%q is not one path that starts with a "/"`, text)
		}
		return text, nil
	})
}

func optionalPath(into *string) Syntax {
	return Syntax{set: func(c *compiler, text string) error {
		if *into = ""; IsNone(text) {
			return nil
		}
		return absolutePath(into).set(c, text)
	}}
}

func hook(into *Hook) Syntax { return scalar(into, parseHook) }

func parseHook(text string) (parsed Hook, err error) {
	if IsNone(text) {
		return Hook{}, nil
	}
	command := text
	if user, rest, named := strings.Cut(text, "@/"); named && !strings.ContainsAny(user, "/ ") {
		parsed.User, command = user, "/"+rest
	}
	if !strings.HasPrefix(command, "/") {
		return Hook{}, fmt.Errorf(`the path in %q must start with a "/": write [USER@]/PATH [ARGUMENTS]`, text)
	}
	parsed.Words = strings.Fields(command)
	return parsed, nil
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
	const last = 64
	number, err := strconv.ParseUint(text, 10, 8)
	if err != nil {
		number = uint64(unix.SignalNum("SIG" + strings.TrimPrefix(strings.ToUpper(text), "SIG")))
	}
	if number == 0 && !IsNone(text) || number > last {
		return 0, fmt.Errorf("%q is not a signal", text)
	}
	return uint32(number), nil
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
	return Syntax{Separator: " ", Refers: pb.Kind_KIND_USER_SET, set: func(c *compiler, text string) error {
		*into = nil
		for _, name := range Items(text) {
			*into = append(*into, c.cluster.UserSets[name])
		}
		return nil
	}}
}

// pairs takes any NAME=VALUE items.
func pairs(separator string) Syntax {
	syntax := list(nil).separatedBy(separator)
	syntax.Keyed = true
	return syntax
}

// values takes RESOURCE=VALUE items.
func values(into *map[string]resource.Value) Syntax {
	return pairs(",").referringTo(pb.Kind_KIND_RESOURCE).then(func(c *compiler, text string) error {
		*into = map[string]resource.Value{}
		for _, item := range Items(text) {
			name, written, _ := strings.Cut(item, "=")
			value, err := parseAmount(c.cluster.Resources[name], written)
			if err != nil {
				return err
			}
			(*into)[c.cluster.Resources[name].Name] = value
		}
		return nil
	})
}

func parseAmount(of *resource.Definition, text string) (resource.Value, error) {
	value, err := of.Type.Parse(text)
	switch {
	case text == "":
		err = fmt.Errorf("%q has no value: write NAME=VALUE", of.Name)
	case err != nil:
		err = fmt.Errorf("%s: %w", of.Name, err)
	case of.Consumption != resource.NotConsumed && value.Number < 0:
		err = fmt.Errorf("%s=%s cannot be negative", of.Name, text)
	}
	return value, err
}
