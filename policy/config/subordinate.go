package config

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"gridiron/proto/pb"
)

// subordinates takes QUEUE[=SLOTS] items.
func subordinates(into *[]Subordinate) Syntax {
	return pairs(",").then(func(c *compiler, text string) error {
		if strings.Contains(text, "(") {
			return unsupportedf("slot-wise subordination, as in %q: write QUEUE[=SLOTS]", text)
		}
		*into = nil
		for _, item := range Items(text) {
			queue, slots, given := strings.Cut(item, "=")
			threshold, err := strconv.ParseUint(slots, 10, 31)
			if given && err != nil {
				return fmt.Errorf("%q is not QUEUE[=SLOTS]", item)
			}
			if err := c.subordinate(queue); err != nil {
				return err
			}
			*into = append(*into, Subordinate{queue, int(threshold)})
		}
		return nil
	})
}

// subordinate notes that the queue being read suspends another, on some host.
func (c *compiler) subordinate(queue string) error {
	superior := c.owner.Name
	if slices.Contains(c.suspends[superior], queue) {
		return nil
	}
	c.suspends[superior] = append(c.suspends[superior], queue)
	if slices.Contains(closure([]string{queue}, func(name string) []string { return c.suspends[name] }), superior) {
		return unsupportedf("a cycle of subordinates: %q would be its own, through %q", superior, queue)
	}
	return c.require(Key{pb.Kind_KIND_QUEUE, queue})
}
