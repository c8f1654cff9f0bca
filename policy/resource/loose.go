package resource

import (
	"math"
	"strconv"
	"strings"
)

// ParseLoosely is Parse for what a job asks for. Grid Engine takes every form of number for every numeric type, and scripts
// rely on that: true for a count, a fraction of a card, or a time that a program has printed as 1e+05 or 1.5:00:00.
func (t Type) ParseLoosely(text string) (Value, error) {
	value, err := t.Parse(text)
	if err == nil {
		return value, nil
	}
	number, ok := anyNumber(text)
	switch {
	case !ok || number < 0 && t != Int && t != Double || t == Bool && math.IsInf(number, 0):
		return Value{}, err
	case t == Time:
		number = math.Round(number)
	case t == Memory:
		number = math.Floor(number)
	}
	if !math.IsInf(number, 1) {
		number = max(-maxNumber, min(number, maxNumber))
	}
	return Value{number, text}, nil
}

func anyNumber(text string) (float64, bool) {
	if strings.EqualFold(text, "true") || strings.EqualFold(text, "false") {
		return Bool.number(text)
	}
	if fields := strings.Split(text, ":"); len(fields) == 3 {
		var total float64
		for _, field := range fields {
			number, ok := Double.number(field)
			if !ok && field != "" {
				return 0, false
			}
			total = total*60 + number
		}
		return total, true
	}
	amount, _, _ := strings.Cut(text, "/") // as in 4G/core
	if digits, isHex := strings.CutPrefix(strings.ToLower(amount), "0x"); isHex {
		number, err := strconv.ParseUint(digits, 16, 64)
		return float64(number), err == nil
	}
	if strings.EqualFold(amount, "inf") {
		return Infinity.Number, true
	}
	return Double.number(amount)
}
