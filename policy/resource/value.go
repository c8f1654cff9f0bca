// Package resource reads, prints and compares the values that jobs ask for, and that queues and hosts offer.
package resource

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"

	"gridiron/policy/pattern"
)

// Type says how a resource's values are written and compared.
type Type uint8

// The types up to Bool are numeric.
const (
	Int Type = iota
	Double
	Time
	Memory
	Bool
	String
	CaselessString
	RestrictedString
	Host
)

// Numeric reports whether values of the type are numbers.
func (t Type) Numeric() bool { return t <= Bool }

// Value is a number (seconds, bytes, 1 for true) or a text, and how it was written.
type Value struct {
	Number float64
	Text   string
}

// Infinity is a limit that is not set.
var Infinity = Value{math.Inf(1), "INFINITY"}

func Count(n int) Value { return Value{float64(n), strconv.Itoa(n)} }

// maxNumber keeps every whole value exact in a float64, and far from overflow in an int64.
const maxNumber = 1 << 53

var (
	clockTime = pattern.LazyRegexp(`^(?:(?:(\d+):)?(\d*):(\d*):)?(\d*)$`)

	multipliers = map[string]float64{
		"": 1, "k": 1e3, "m": 1e6, "g": 1e9, "t": 1e12, "K": 1 << 10, "M": 1 << 20, "G": 1 << 30, "T": 1 << 40,
	}
	forms = map[Type]string{
		Int:    "an integer value",
		Double: "a number",
		Time:   "a time value (write seconds, or hours:minutes:seconds)",
		Memory: "a memory value (write bytes, or a number followed by K, M, G or T)",
		Bool:   "a boolean value (write true or false)",
	}
)

// FormError says that a text is not a value of its type.
type FormError struct {
	Text string
	Type Type
}

// Wanted names the type, and how to write it.
func (e *FormError) Wanted() string { return forms[e.Type] }

func (e *FormError) Error() string { return fmt.Sprintf("%q is not %s", e.Text, e.Wanted()) }

// Parse reads a value. Numbers are decimal. K, M, G and T count in 1024s; k, m, g and t in 1000s.
func (t Type) Parse(text string) (Value, error) {
	if !t.Numeric() {
		return Value{Text: text}, nil
	}
	if t != Bool && strings.EqualFold(text, Infinity.Text) {
		return Value{Infinity.Number, text}, nil
	}
	number, ok := t.number(text)
	if !ok || math.Abs(number) > maxNumber {
		return Value{}, &FormError{text, t}
	}
	return Value{number, text}, nil
}

func (t Type) number(text string) (float64, bool) {
	if t == Bool {
		truth, err := strconv.ParseBool(strings.ToLower(text))
		if truth {
			return 1, true
		}
		return 0, err == nil
	}
	if t == Time {
		return seconds(text)
	}
	digits := strings.TrimRight(text, "kKmMgGtT")
	multiplier := multipliers[text[len(digits):]]
	if multiplier == 0 || strings.Trim(digits, "0123456789.eE+-") != "" { // ParseFloat would take NaN and hexadecimal too
		return 0, false
	}
	number, err := strconv.ParseFloat(digits, 64)
	number *= multiplier
	if t == Memory {
		return math.Floor(number), err == nil && number >= 0
	}
	return number, err == nil && (t == Double || number == math.Floor(number))
}

// seconds reads S or [D:]H:M:S. Two fields are refused: nobody agrees on whether they are H:M or M:S.
func seconds(text string) (float64, bool) {
	if plain, err := strconv.ParseUint(text, 10, 32); err == nil {
		return float64(plain), true // the expression takes a microsecond, and reports read a time from every record
	}
	fields := clockTime().FindStringSubmatch(text)
	if fields == nil || strings.Trim(text, ":") == "" {
		return 0, false
	}
	var total float64
	for i, unit := range []float64{86400, 3600, 60, 1} {
		number, _ := strconv.ParseFloat(cmp.Or(fields[i+1], "0"), 64) // an endless field is infinite
		total += number * unit
	}
	return total, true
}

// Format writes a number of the type for people.
func (t Type) Format(number float64) string {
	switch {
	case math.IsInf(number, 1):
		return "infinity"
	case t == Bool:
		return strconv.FormatBool(number != 0)
	case t == Time:
		whole := int64(number)
		return fmt.Sprintf("%02d:%02d:%02d", whole/3600, whole/60%60, whole%60)
	case t == Memory:
		for _, unit := range []string{"T", "G", "M", "K"} {
			if size := multipliers[unit]; math.Abs(number) >= size {
				return Double.Format(math.Round(number/size*1000)/1000) + unit
			}
		}
	}
	return strconv.FormatFloat(number, 'f', -1, 64)
}
