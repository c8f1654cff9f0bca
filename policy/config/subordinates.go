package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"gridiron/policy/pattern"
	"gridiron/proto/pb"
)

// Subordinate is a queue that gives way on a host while its superior queue is busy there.
type Subordinate struct {
	Queue string
	// Threshold is how many of the superior's slots must be in use for the whole queue to be suspended; 0 means all of them.
	Threshold int
	// In slot-wise subordination, the queue with the higher SeqNo gives way first: with its newest job, or with its Oldest.
	SeqNo  int
	Oldest bool
}

var (
	slotwiseList = pattern.LazyRegexp(`^slots=(\d{1,9})\((.*)\)$`)
	slotwiseItem = pattern.LazyRegexp(`^([^:]+)(?::(\d{1,9})?)?(?::?(sr|lr))?$`)
)

// subordinates takes QUEUE[=SLOTS] items, or the one item slots=N(QUEUE[:SEQ][:ACTION],...).
func subordinates(into *[]Subordinate, slotThreshold *int) Syntax {
	return pairs(",").then(func(_ *compiler, text string) error {
		*into, *slotThreshold = nil, 0
		if strings.Contains(text, "(") && len(Items(text)) > 1 {
			return errors.New("slots=N(QUEUE,...) cannot stand beside other items")
		}
		return nil
	}).eachItem(func(c *compiler, item string) (err error) {
		if strings.Contains(item, "(") {
			*into, *slotThreshold, err = c.readSlotwise(item)
			return err
		}
		queue, slots, given := strings.Cut(item, "=")
		threshold, err := strconv.ParseUint(slots, 10, 31)
		if given && err != nil {
			return fmt.Errorf("%q is not QUEUE[=SLOTS]", item)
		}
		*into = append(*into, Subordinate{Queue: queue, Threshold: int(threshold)})
		return c.subordinate(queue)
	})
}

func (c *compiler) readSlotwise(text string) (list []Subordinate, threshold int, err error) {
	whole := slotwiseList().FindStringSubmatch(text)
	if whole != nil {
		threshold, _ = strconv.Atoi(whole[1]) // nine digits fit
	}
	if threshold == 0 || pattern.List(whole[2]) == nil {
		return nil, 0, fmt.Errorf("%q is not slots=N(QUEUE,...), with N above 0", text)
	}
	for _, item := range pattern.List(whole[2]) {
		parts := slotwiseItem().FindStringSubmatch(item)
		if parts == nil {
			return nil, 0, fmt.Errorf("%q is not QUEUE[:SEQ][:sr] or QUEUE[:SEQ][:lr]", item)
		}
		seqNo, _ := strconv.Atoi(parts[2]) // an absent one is 0
		list, err = append(list, Subordinate{Queue: parts[1], SeqNo: seqNo, Oldest: parts[3] == "lr"}), cmp.Or(err, c.subordinate(parts[1]))
	}
	return list, threshold, err
}

// subordinate records that the queue being read suspends another on some host, and refuses a cycle.
func (c *compiler) subordinate(queue string) error {
	superior := c.owner.Name
	if slices.Contains(c.suspends[superior], queue) {
		return nil
	}
	if slices.Contains(closure([]string{queue}, func(name string) []string { return c.suspends[name] }), superior) {
		return unsupportedf("a cycle of subordinates: %q would be its own, through %q", superior, queue)
	}
	c.suspends[superior] = append(c.suspends[superior], queue)
	return c.require(Key{pb.Kind_KIND_QUEUE, queue})
}

// Hierarchy is a queue on a host with all that lies below it in slot-wise subordination. At most Threshold of their slots run.
type Hierarchy struct {
	Superior  string
	Threshold int
	// Below has each queue once, in the order in which they give way.
	Below []Subordinate
}

// Has reports whether a queue lies below the superior.
func (h Hierarchy) Has(queue string) bool {
	return slices.ContainsFunc(h.Below, func(s Subordinate) bool { return s.Queue == queue })
}

func (h *Host) findHierarchies() {
	var slotwise []*Instance
	for _, instance := range h.Instances {
		if instance.SlotThreshold > 0 {
			slotwise = append(slotwise, instance)
		}
	}
	for _, top := range slotwise {
		tree := Hierarchy{Superior: top.Queue, Threshold: top.SlotThreshold}
		for level := slices.Clone(top.Subordinates); level != nil; {
			var next []Subordinate
			slices.SortStableFunc(level, func(a, b Subordinate) int { return cmp.Compare(a.SeqNo, b.SeqNo) })
			for _, below := range level {
				if tree.Has(below.Queue) {
					continue
				}
				tree.Below = append(tree.Below, below)
				if i := slices.IndexFunc(slotwise, func(other *Instance) bool { return other.Queue == below.Queue }); i >= 0 {
					next = append(next, slotwise[i].Subordinates...)
				}
			}
			level = next
		}
		slices.Reverse(tree.Below)
		h.Hierarchies = append(h.Hierarchies, tree)
	}
	slices.SortStableFunc(h.Hierarchies, func(a, b Hierarchy) int { return cmp.Compare(len(a.Below), len(b.Below)) })
}
