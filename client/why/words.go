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

// shown is how many names, jobs or ranges a line has room for.
const shown = 8

// number writes 6,020.
func number[N int | uint32](n N) string {
	digits := strconv.Itoa(int(n))
	for at := len(digits) - 3; at > 0; at -= 3 {
		digits = digits[:at] + "," + digits[at:]
	}
	return digits
}

// counted writes 1 host or 2 hosts.
func counted[N int | uint32](n N, noun string) string {
	return number(n) + " " + noun + render.If(n != 1, "s")
}

// list writes "a, b and c", or names the first few of so many in all.
func list[Item any](items []Item, all int) string {
	var words []string
	for _, item := range items[:min(len(items), shown)] {
		words = append(words, fmt.Sprint(item))
	}
	if all > len(words) {
		words = append(words, number(all-len(words))+" more")
	}
	if len(words) < 2 {
		return strings.Join(words, "")
	}
	return strings.Join(words[:len(words)-1], ", ") + " and " + words[len(words)-1]
}

func names(all []string) string { return list(all, len(all)) }

// few keeps the first lines, and says how many more there were.
func few(lines []string) []string {
	if len(lines) <= shown {
		return lines
	}
	return append(lines[:shown:shown], "and "+number(len(lines)-shown)+" more")
}

// Tasks writes "task 3" or "tasks 1-4,7,10-20:2". It cuts a long list short.
func Tasks(ranges []*pb.Range) string {
	return "task" + render.If(taskset.Count(ranges...) != 1, "s") + " " + spell(ranges)
}

func spell(ranges []*pb.Range) string {
	var words []string
	for _, r := range ranges[:min(len(ranges), shown)] {
		words = append(words, fmt.Sprint(r.First)+render.If(r.Last > r.First, fmt.Sprint("-", r.Last)+render.If(r.Step > 1, fmt.Sprint(":", r.Step))))
	}
	return strings.Join(words, ",") + render.If(len(ranges) > shown, ",...")
}

// span writes a length of time in its two largest units.
func span(d time.Duration) string {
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

// size writes bytes to three figures or so.
func size(bytes uint64) string {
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

// moment writes "at 14:05:09", with the day unless that is today, and how far off it is.
func (t *teller) moment(at time.Time) string {
	layout := "on 2006-01-02 at 15:04:05"
	if at = at.In(t.now.Location()); at.Format(time.DateOnly) == t.now.Format(time.DateOnly) {
		layout = "at 15:04:05"
	}
	switch off := at.Sub(t.now).Round(time.Second); {
	case off > 0:
		return at.Format(layout) + " (in " + span(off) + ")"
	case off < 0:
		return at.Format(layout) + " (" + span(-off) + " ago)"
	}
	return at.Format(layout) + " (now)"
}
