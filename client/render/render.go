// Package render holds what the listings of both dialects use to pick and convert items, and to build text and XML.
package render

import (
	"slices"
	"strings"

	"google.golang.org/protobuf/types/known/timestamppb"
)

// If returns value if the condition holds, and otherwise the zero value.
func If[T any](condition bool, value T) (zero T) { return IfElse(condition, value, zero) }

// IfElse returns yes if the condition holds, and otherwise no.
func IfElse[T any](condition bool, yes, no T) T {
	if condition {
		return yes
	}
	return no
}

// Map converts each item. It never returns nil, so that an empty JSON list is [] and not null.
func Map[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

// Filter returns the items that pass, in a new slice.
func Filter[Item any](items []Item, passes func(Item) bool) []Item {
	return slices.DeleteFunc(slices.Clone(items), func(item Item) bool { return !passes(item) })
}

// Find returns the first item that matches, or else the zero value.
func Find[Item any](items []Item, matches func(Item) bool) (zero Item) {
	if i := slices.IndexFunc(items, matches); i >= 0 {
		return items[i]
	}
	return zero
}

// Set makes a map in which each of the items is true.
func Set[Item comparable](items []Item) map[Item]bool {
	set := make(map[Item]bool, len(items))
	for _, item := range items {
		set[item] = true
	}
	return set
}

// GroupBy collects the items that have the same key, in their order.
func GroupBy[Item any, Key comparable](items []Item, key func(Item) Key) map[Key][]Item {
	groups := map[Key][]Item{}
	for _, item := range items {
		k := key(item)
		groups[k] = append(groups[k], item)
	}
	return groups
}

// Time formats a timestamp in the local zone. An absent one gives "".
func Time(stamp *timestamppb.Timestamp, layout string) string {
	return If(stamp != nil, stamp.AsTime().Local().Format(layout))
}

// Commas formats each item, and joins the results with commas.
func Commas[Item any](items []Item, format func(Item) string) string {
	return strings.Join(Map(items, format), ",")
}

// Strings converts the bytes of a message's field to strings.
func Strings(items [][]byte) []string {
	return Map(items, func(item []byte) string { return string(item) })
}

// Wrap concatenates items, and puts lineBreak before each that would make its line longer than width bytes.
func Wrap(items []string, width int, lineBreak string) string {
	var text strings.Builder
	column := 0
	for i, item := range items {
		if i > 0 && column+len(item) > width {
			text.WriteString(lineBreak)
			column = 0
		}
		text.WriteString(item)
		column += len(item)
	}
	return text.String()
}
