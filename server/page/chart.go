package page

import (
	"fmt"
	"math"
	"strings"
	"time"
)

// chart holds SVG paths in a box of 1000 by 100, which the page stretches.
type chart struct {
	Slots, Used, Ready   string
	MostSlots, MostReady int
	From, Middle         time.Time
}

// leastSteps is the fewest steps that a chart shows, however young the cluster is.
const leastSteps = 8

func draw(points []Point, span Span, now time.Time) chart {
	step := span.Step()
	c := chart{From: now.Add(-leastSteps * step), MostSlots: 1, MostReady: 1}
	for _, p := range points {
		if p.Time.Before(c.From) {
			c.From = p.Time
		}
		c.MostSlots, c.MostReady = max(c.MostSlots, int(math.Ceil(max(p.Slots, p.Used)))), max(c.MostReady, int(math.Ceil(p.Ready)))
	}
	c.Middle = c.From.Add(now.Sub(c.From) / 2)
	x := func(t time.Time) float64 { return min(1000, 1000*float64(t.Sub(c.From))/float64(now.Sub(c.From))) }
	// An area is closed wherever the server was away.
	area := func(most int, value func(Point) float64) string {
		var path strings.Builder
		for i, p := range points {
			if i == 0 || p.Time.Sub(points[i-1].Time) > step {
				fmt.Fprintf(&path, "M%.1f 100", x(p.Time))
			}
			fmt.Fprintf(&path, "V%.1fH%.1f", 100-100*value(p)/float64(most), x(p.Time.Add(step)))
			if i == len(points)-1 || points[i+1].Time.Sub(p.Time) > step {
				path.WriteString("V100")
			}
		}
		return path.String()
	}
	c.Slots = area(c.MostSlots, func(p Point) float64 { return p.Slots })
	c.Used = area(c.MostSlots, func(p Point) float64 { return p.Used })
	c.Ready = area(c.MostReady, func(p Point) float64 { return p.Ready })
	return c
}
