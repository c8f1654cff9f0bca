package why

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"gridiron/client/render"
	"gridiron/policy/resource"
	"gridiron/policy/taskset"
	"gridiron/proto/pb"
)

// maxShown is how many names, jobs or ranges a line has room for.
const maxShown = 8

// formatNumber writes 6,020.
func formatNumber[N int | uint32](n N) string {
	digits := strconv.Itoa(int(n))
	for at := len(digits) - 3; at > 0; at -= 3 {
		digits = digits[:at] + "," + digits[at:]
	}
	return digits
}

// plural writes 1 host or 2 hosts.
func plural[N int | uint32](n N, noun string) string {
	return formatNumber(n) + " " + noun + render.If(n != 1, "s")
}

// list writes "a, b and c". All is the whole number of items; those that are not shown become "and 3 more".
func list[Item any](items []Item, all int) string {
	words := render.Map(items[:min(len(items), maxShown)], func(item Item) string { return fmt.Sprint(item) })
	if all > len(words) {
		words = append(words, formatNumber(all-len(words))+" more")
	}
	if len(words) < 2 {
		return strings.Join(words, "")
	}
	return strings.Join(words[:len(words)-1], ", ") + " and " + words[len(words)-1]
}

func names(all []string) string { return list(all, len(all)) }

// firstLines keeps the first lines, and says how many more there were.
func firstLines(lines []string) []string {
	if len(lines) <= maxShown {
		return lines
	}
	return append(lines[:maxShown:maxShown], "and "+formatNumber(len(lines)-maxShown)+" more")
}

// Tasks writes "task 3" or "tasks 1-4,7,10-20:2". It cuts a long list short.
func Tasks(ranges []*pb.Range) string {
	return "task" + render.If(taskset.Count(ranges...) != 1, "s") + " " + formatRanges(ranges)
}

func formatRanges(ranges []*pb.Range) string {
	return render.Commas(ranges[:min(len(ranges), maxShown)], func(r *pb.Range) string {
		return fmt.Sprint(r.First) + render.If(r.Last > r.First, fmt.Sprint("-", r.Last)+render.If(r.Step > 1, fmt.Sprint(":", r.Step)))
	}) + render.If(len(ranges) > maxShown, ",...")
}

// formatDuration writes a length of time in its two largest units.
func formatDuration(d time.Duration) string {
	units := []struct {
		name string
		size time.Duration
	}{{"d", 24 * time.Hour}, {"h", time.Hour}, {"min", time.Minute}, {"s", time.Second}}
	d = d.Round(time.Second)
	for i, unit := range units[:len(units)-1] {
		if next := units[i+1]; d.Round(next.size) >= unit.size {
			d = d.Round(next.size)
			return fmt.Sprintf("%d %s", d/unit.size, unit.name) + render.If(d%unit.size > 0, fmt.Sprintf(" %d %s", d%unit.size/next.size, next.name))
		}
	}
	return fmt.Sprintf("%d s", d/time.Second)
}

// formatSize writes bytes with about three significant figures.
func formatSize(bytes uint64) string {
	for _, unit := range []struct {
		name string
		size float64
	}{{"TiB", 1 << 40}, {"GiB", 1 << 30}, {"MiB", 1 << 20}} {
		if amount := float64(bytes) / unit.size; amount >= 100 {
			return fmt.Sprintf("%.0f %s", amount, unit.name)
		} else if amount >= 1 {
			return resource.Double.Format(math.Round(amount*10)/10) + " " + unit.name
		}
	}
	return fmt.Sprint(bytes>>10, " KiB")
}

// formatTime writes "at 14:05:09", with the day unless that is today, and how far from now it is.
func formatTime(at, now time.Time) string {
	layout := "on 2006-01-02 at 15:04:05"
	at = at.In(now.Location())
	if at.Format(time.DateOnly) == now.Format(time.DateOnly) {
		layout = "at 15:04:05"
	}
	switch off := at.Sub(now).Round(time.Second); {
	case off > 0:
		return at.Format(layout) + " (in " + formatDuration(off) + ")"
	case off < 0:
		return at.Format(layout) + " (" + formatDuration(-off) + " ago)"
	}
	return at.Format(layout) + " (now)"
}
