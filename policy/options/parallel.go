package options

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"gridiron/proto/pb"
)

// The value of -pe, for users and for verifiers.

func parseParallelism(value string) (*pb.Parallelism, error) {
	name, slots, _ := strings.Cut(value, " ")
	if name == "" {
		return nil, errEmpty
	}
	name, err := parseText(name)
	parallelism := &pb.Parallelism{Environment: name}
	for piece := range strings.SplitSeq(slots, ",") {
		low, high, spans := strings.Cut(strings.TrimSpace(piece), "-")
		if !spans {
			high = low
		}
		first, lowErr := parseCount(cmp.Or(low, "1"))
		last, highErr := parseCount(cmp.Or(high, strconv.Itoa(math.MaxInt32)))
		if lowErr != nil || highErr != nil || low+high == "" || first == 0 || last < first {
			return nil, fmt.Errorf("%q is not a slot range: write N, N-M, N- or -M, counting up from 1", piece)
		}
		parallelism.Slots = append(parallelism.Slots, &pb.Range{First: first, Last: last, Step: 1})
	}
	return parallelism, err
}

func formatParallelism(p *pb.Parallelism) string {
	if p.GetEnvironment() == "" {
		return ""
	}
	return p.Environment + " " + joinWith(p.Slots, func(slots *pb.Range) string {
		return fmt.Sprint(slots.First) + when(slots.Last != slots.First, "-"+when(slots.Last != math.MaxInt32, fmt.Sprint(slots.Last)))
	})
}

var parallelGroup = &Parameter{[]string{"pe_name", "pe_min", "pe_max"}, tellParallelism, correctParallelism}

// unbounded is the pe_max of a range that has no upper end.
const unbounded = 9999999

func tellParallelism(r *Request, tell func(name, value string)) {
	p := r.Spec.Parallelism
	low, high := Span(p.GetSlots())
	for _, chunk := range p.GetChunks() {
		low += chunk.Hosts * chunk.SlotsPerHost
	}
	tell("pe_name", p.GetEnvironment())
	tell("pe_min", formatNumber(low))
	tell("pe_max", formatNumber(min(max(low, high), unbounded)))
}

func correctParallelism(r *Request, v Values) error {
	if v["pe_name"] == "" {
		if r.Spec.Parallelism.GetEnvironment() == "" {
			return errors.New("slots need a parallel environment")
		}
		r.Spec.Parallelism = nil
		return nil
	}
	c := counts{Values: v}
	low := c.get("pe_min", 1)
	high := c.get("pe_max", low)
	if c.err != nil || low == 0 || high < low {
		return cmp.Or(c.err, fmt.Errorf("%d-%d is not a range of slots", low, high))
	}
	if high >= unbounded {
		high = math.MaxInt32
	}
	// A list such as 4,8,16 keeps its gaps if its ends stay.
	slots := r.Spec.Parallelism.GetSlots()
	if first, last := Span(slots); first != low || last != high {
		slots = []*pb.Range{{First: low, Last: high, Step: 1}}
	}
	r.Spec.Parallelism = &pb.Parallelism{Environment: v["pe_name"], Slots: slots}
	return nil
}
