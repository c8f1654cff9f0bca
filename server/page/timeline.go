package page

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"gridiron/server/summary"
)

// Span is how far back a line of the chart goes.
type Span struct {
	Name   string
	Length time.Duration
}

// Spans are the lines that are kept, each of Steps points.
var Spans = []Span{{"hour", time.Hour}, {"day", 24 * time.Hour}, {"month", 30 * 24 * time.Hour}}

// Steps is how many points fill a span.
const Steps = 240

// Step is the time that one point stands for.
func (s Span) Step() time.Duration { return s.Length / Steps }

// Point is the mean of the samples from a time on. There is no point for a time when the server was away.
type Point struct {
	Time               time.Time
	Samples            int
	Slots, Used, Ready float64
}

// Timeline remembers how busy the cluster has been, in a file of bounded size. It is safe for concurrent use.
type Timeline struct {
	path  string
	mu    sync.Mutex
	lines map[string][]Point
}

// OpenTimeline reads the file, if there is one. After an error the timeline is empty, and may be used.
func OpenTimeline(path string) (*Timeline, error) {
	t := &Timeline{path: path, lines: map[string][]Point{}}
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return t, nil
	}
	var lines map[string][]Point
	if err := cmp.Or(err, json.Unmarshal(content, &lines)); err != nil {
		return t, err
	}
	maps.Copy(t.lines, lines)
	return t, nil
}

func (t *Timeline) Add(now time.Time, sample summary.Utilization) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, span := range Spans {
		step := now.Truncate(span.Step())
		// Points that lie in the future are dropped too. There are such points after the clock has been set back.
		line := slices.DeleteFunc(t.lines[span.Name], func(p Point) bool { return p.Time.After(step) || step.Sub(p.Time) >= span.Length })
		if len(line) == 0 || !line[len(line)-1].Time.Equal(step) {
			line = append(line, Point{Time: step})
		}
		p := &line[len(line)-1]
		p.Samples++
		mean := func(before float64, value int) float64 { return before + (float64(value)-before)/float64(p.Samples) }
		p.Slots, p.Used, p.Ready = mean(p.Slots, sample.Slots), mean(p.Used, sample.Used), mean(p.Ready, sample.Ready)
		t.lines[span.Name] = line
	}
}

// Line returns a span's points, oldest first.
func (t *Timeline) Line(span Span) []Point {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.lines[span.Name])
}

// Save replaces the file. It does not sync: no job depends on it, and commits need the disk.
func (t *Timeline) Save() error {
	t.mu.Lock()
	content, err := json.Marshal(t.lines)
	t.mu.Unlock()
	if err != nil {
		return err
	}
	if err := os.WriteFile(t.path+".new", content, 0o644); err != nil {
		return err
	}
	return os.Rename(t.path+".new", t.path)
}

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
