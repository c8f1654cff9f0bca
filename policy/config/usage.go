package config

import (
	"cmp"
	"fmt"
	"math"
	"strings"
	"time"

	"gridiron/policy/resource"
)

// UsageWeights say what fair share counts.
type UsageWeights struct {
	CPU, Wallclock, Memory, IO float64
	// Consumables has the weight of one unit, by the resource's full name. The unit of a size is a byte.
	Consumables map[string]float64
}

// Slot is the weight of a slot that is held. Where only I/O has a weight, which no run holds, slots count after all.
func (w *UsageWeights) Slot() float64 {
	if w.CPU+w.Wallclock+w.Memory == 0 && len(w.Consumables) == 0 {
		return 1
	}
	return w.CPU + w.Wallclock
}

// Gigabyte is the unit in which sizes are weighed.
const Gigabyte = 1 << 30

func (s *Scheduler) setUsageWeight(c *compiler, item string) error {
	w := &s.Usage
	name, value, _ := strings.Cut(item, "=")
	if into := map[string]*float64{"cpu": &w.CPU, "mem": &w.Memory, "io": &w.IO, "wallclock": &w.Wallclock}[name]; into != nil {
		return weight(into).set(c, value)
	}
	if name == GPU && c.cluster.Resources[s.GPUResource] != nil {
		name = s.GPUResource
	}
	unit := 1.0
	switch d := c.cluster.Resources[name]; {
	case d == nil && name == GPU: // the first host with GPUs defines it
	case d == nil || d.Consumption == resource.NotConsumed || d.Name == Slots:
		return fmt.Errorf("%q is not cpu, mem, io, wallclock, or a consumable other than slots", name)
	case d.Type == resource.Memory:
		name, unit = d.Name, Gigabyte
	default:
		name = d.Name
	}
	var each float64
	err := weight(&each).set(c, value)
	if err == nil && each > 0 {
		w.Consumables = with(w.Consumables, name, each/unit)
	}
	return err
}

// with makes the map if need be, so that a setting which has no item stays nil.
func with(numbers map[string]float64, name string, number float64) map[string]float64 {
	if numbers == nil {
		return map[string]float64{name: number}
	}
	numbers[name] = number
	return numbers
}

// HalfLives are the share tree's own halftimes. One that is nil is the scheduler's Halftime.
type HalfLives struct{ CPU, Memory, IO *time.Duration }

// Forgotten is the halftime of usage that counts only while its run goes on.
const Forgotten time.Duration = -1

func (h *HalfLives) set(_ *compiler, text string) error {
	var read HalfLives
	for _, item := range Items(strings.ReplaceAll(text, ":", ",")) {
		name, value, _ := strings.Cut(item, "=")
		into := map[string]**time.Duration{"cpu": &read.CPU, "mem": &read.Memory, "io": &read.IO}[name]
		if into == nil {
			return fmt.Errorf("%q is not cpu, mem or io", name)
		}
		minutes, err := resource.Double.Parse(value)
		if err != nil || minutes.Number < 0 && minutes.Number != -1 || minutes.Number > float64(math.MaxInt64/time.Minute) {
			return fmt.Errorf("%q is not a number of minutes, 0 or -1", value)
		}
		*into = new(max(time.Duration(minutes.Number*float64(time.Minute)), Forgotten))
	}
	*h = read
	return nil
}

// TicketPolicy is a letter of policy_hierarchy.
type TicketPolicy byte

// The ticket policies, in the order of the default hierarchy.
const (
	Override   TicketPolicy = 'O'
	Functional TicketPolicy = 'F'
	ShareBased TicketPolicy = 'S'
)

// PolicyHierarchy lists ticket policies. Each decides which job comes first for those after it.
type PolicyHierarchy string

// DefaultHierarchy lets every ticket of a job count towards its turn.
const DefaultHierarchy PolicyHierarchy = "OFS"

// Precedes reports whether both policies are listed, and in this order.
func (h PolicyHierarchy) Precedes(first, second TicketPolicy) bool {
	at := strings.IndexByte(string(h), byte(first))
	return at >= 0 && strings.IndexByte(string(h), byte(second)) > at
}

func (h *PolicyHierarchy) set(_ *compiler, text string) error {
	*h = DefaultHierarchy
	letters := strings.ToUpper(text)
	if IsNone(text) {
		letters = ""
	}
	for _, letter := range letters {
		if !strings.ContainsRune(string(DefaultHierarchy), letter) || strings.Count(letters, string(letter)) > 1 {
			return fmt.Errorf("%q is neither NONE nor some of the letters O, F and S, each once", text)
		}
	}
	*h = PolicyHierarchy(letters)
	return nil
}

func (s *Scheduler) setFairUrgency(c *compiler, text string) error {
	var names []string
	for _, name := range Items(text) {
		d := c.cluster.Resources[name]
		if d == nil {
			return fmt.Errorf("%q is not a complex attribute", name)
		}
		names = append(names, d.Name)
	}
	s.FairUrgency = names
	return nil
}

func (s *Scheduler) setLoadAdjustments(c *compiler, text string) error {
	var adjustments map[string]float64
	for _, item := range Items(text) {
		name, value, _ := strings.Cut(item, "=")
		d := c.cluster.Resources[name]
		if d == nil || !d.Type.Numeric() {
			return fmt.Errorf("%q is not a numeric resource", name)
		}
		amount, err := parseAmount(d, value)
		if err != nil || amount.Number < 0 || math.IsInf(amount.Number, 0) {
			return cmp.Or(err, fmt.Errorf("%q is not a finite amount of 0 or more", value))
		}
		if amount.Number > 0 {
			adjustments = with(adjustments, d.Name, amount.Number)
		}
	}
	s.LoadAdjustments = adjustments
	return nil
}

// parsedBy puts another reading in the place of a syntax's own.
func (s Syntax) parsedBy(set func(c *compiler, text string) error) Syntax {
	s.set = set
	return s
}
