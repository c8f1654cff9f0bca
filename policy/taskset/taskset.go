// Package taskset holds sets of array tasks as ranges, so that ten million
// tasks cost what one does.
package taskset

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sort"

	"gridiron/policy/id"
	"gridiron/proto/pb"
)

// MaxPieces bounds how many separate ranges a selection may break into, as when every second task of a huge array is picked.
const MaxPieces = 100_000

// MaxTask is the highest task number.
const MaxTask = 1<<31 - 1

// ErrTooScattered is the error for a selection past MaxPieces.
var ErrTooScattered = fmt.Errorf("the task list breaks into more than %d separate pieces, which is the limit", MaxPieces)

// Set is an immutable set of tasks that lie a multiple of one step apart.
// Sets that are combined must be subsets of one set made by New.
// The zero value is empty.
type Set struct {
	// This is one pointer, since a job has eight sets and nearly all of them are empty or shared.
	members *members
}

type members struct {
	step  int64
	spans []span // ascending, with a gap between any two
}

func setOf(step int64, spans []span) Set {
	if len(spans) == 0 {
		return Set{}
	}
	return Set{&members{step, spans}}
}

func (s Set) step() int64 { return cmp.Or(s.members, &none).step }

func (s Set) spans() []span { return cmp.Or(s.members, &none).spans }

var none members

type span struct{ first, last int64 }

// New makes the set of the tasks in any of the ranges.
func New(ranges []*pb.Range) (Set, error) {
	if len(ranges) == 0 {
		return Set{}, nil
	}
	origin, step := int64(ranges[0].GetFirst()), int64(0)
	for _, r := range ranges {
		if err := check(r); err != nil {
			return Set{}, err
		}
		step = gcd(step, int64(r.First)-origin)
		if r.Last-r.First >= r.Step {
			step = gcd(step, int64(r.Step))
		}
	}
	step = max(step, 1)
	first := origin % step
	return setOf(step, []span{{first, first + (MaxTask-first)/step*step}}).Select(ranges)
}

func check(r *pb.Range) error {
	switch {
	case r.GetStep() == 0:
		return errors.New("the step of a task range must be at least 1")
	case r.Last < r.First:
		return fmt.Errorf("the task range %d-%d runs backwards", r.First, r.Last)
	case r.Last > MaxTask:
		return fmt.Errorf("task ids stop at %d", MaxTask)
	}
	return nil
}

func gcd(a, b int64) int64 {
	for b != 0 {
		a, b = b, a%b
	}
	return max(a, -a)
}

// Select gives the members that lie in any of the ranges.
func (s Set) Select(ranges []*pb.Range) (Set, error) {
	var picked []span
	for _, r := range ranges {
		if err := check(r); err != nil {
			return Set{}, err
		}
		if s.Empty() {
			continue
		}
		first, last, stride := s.overlap(r)
		switch {
		case first > last:
		case stride == s.step():
			picked = append(picked, span{first, last})
		case int64(len(picked))+(last-first)/stride >= MaxPieces && first != last:
			return Set{}, ErrTooScattered
		default:
			for n := first; n <= last; n += stride {
				picked = append(picked, span{n, n})
			}
		}
	}
	return s.Intersect(merge(s.step(), picked)), nil
}

// overlap gives the arithmetic progression that r has in common with the multiples of the set's step, between the set's ends.
func (s Set) overlap(r *pb.Range) (first, last, stride int64) {
	low, high, step := s.spans()[0].first, s.spans()[len(s.spans())-1].last, int64(r.Step)
	stride = s.step() / gcd(s.step(), step) * step
	last = min(high, int64(r.Last))

	// Walk the sparser of the two progressions until it meets the other.
	origin, hop, other, otherHop := low, s.step(), int64(r.First), step
	if otherHop > hop {
		origin, hop, other, otherHop = other, otherHop, origin, hop
	}
	first = origin + (max(origin, other)-origin+hop-1)/hop*hop
	for end := min(last, first+stride); first <= end; first += hop {
		if (first-other)%otherHop == 0 {
			return first, first + (last-first)/stride*stride, stride
		}
	}
	return 1, 0, stride
}

// merge sorts spans, in place, and joins those that touch.
func merge(step int64, spans []span) Set {
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.first, b.first) })
	joined := spans[:0]
	for _, next := range spans {
		if n := len(joined); n > 0 && next.first <= joined[n-1].last+step {
			joined[n-1].last = max(joined[n-1].last, next.last)
		} else {
			joined = append(joined, next)
		}
	}
	return setOf(step, joined)
}

// Only gives the subset that has just these tasks.
func (s Set) Only(tasks ...id.Task) Set {
	var spans []span
	for _, task := range tasks {
		if s.Has(task) {
			spans = append(spans, span{int64(task), int64(task)})
		}
	}
	return merge(s.step(), spans)
}

// Covering gives the members whose work overlaps that of a member of other,
// which may be of another array. Task n works on n up to n + step - 1.
func (s Set) Covering(other Set) Set {
	if s.Empty() {
		return s
	}
	origin := s.spans()[0].first
	floor := func(n int64) int64 { return n - ((n-origin)%s.step()+s.step())%s.step() }
	spans := make([]span, len(other.spans()))
	for i, o := range other.spans() {
		spans[i] = span{floor(o.first), floor(o.last + other.step() - 1)}
	}
	return s.Intersect(merge(s.step(), spans))
}

func (s Set) Union(other Set) Set {
	switch {
	case other.Empty():
		return s
	case s.Empty():
		return other
	}
	return merge(s.step(), slices.Concat(s.spans(), other.spans()))
}

// Minus gives the tasks that are not in other.
func (s Set) Minus(other Set) Set {
	if s.Empty() || other.Empty() {
		return s
	}
	left, cuts := make([]span, 0, len(s.spans())+1), other.spans()
	for _, piece := range s.spans() {
		if len(cuts) > 0 && cuts[0].last < piece.first {
			cuts = cuts[sort.Search(len(cuts), func(i int) bool { return cuts[i].last >= piece.first }):]
		}
		for _, cut := range cuts {
			if cut.first > piece.last {
				break
			}
			if cut.first > piece.first {
				left = append(left, span{piece.first, cut.first - s.step()})
			}
			piece.first = cut.last + s.step()
		}
		if piece.first <= piece.last {
			left = append(left, piece)
		}
	}
	return setOf(s.step(), left)
}

func (s Set) Intersect(other Set) Set {
	if s.Empty() || other.Empty() {
		return Set{}
	}
	if s.step() == other.step() && slices.Equal(s.spans(), other.spans()) {
		return s // so a million jobs of one task share one set
	}
	if len(other.spans()) < len(s.spans()) && other.step() == s.step() {
		s, other = other, s
	}
	return s.Minus(s.Minus(other))
}

// Pieces is how many separate ranges the set takes.
func (s Set) Pieces() int { return len(s.spans()) }

func (s Set) Empty() bool { return s.members == nil }

// First is the lowest task of a set that is not empty.
func (s Set) First() id.Task { return id.Task(s.spans()[0].first) }

// Last is the highest task of a set that is not empty.
func (s Set) Last() id.Task { return id.Task(s.spans()[len(s.spans())-1].last) }

func (s Set) Has(task id.Task) bool {
	n := int64(task)
	i := sort.Search(len(s.spans()), func(i int) bool { return s.spans()[i].last >= n })
	return i < len(s.spans()) && s.spans()[i].first <= n && (n-s.spans()[i].first)%s.step() == 0
}

func (s Set) Len() int {
	var count int64
	for _, piece := range s.spans() {
		count += (piece.last-piece.first)/s.step() + 1
	}
	return int(count)
}

// Below counts the tasks that are lower than one.
func (s Set) Below(task id.Task) int {
	var count int64
	for _, piece := range s.spans() {
		if last := min(piece.last, int64(task)-1); last >= piece.first {
			count += (last-piece.first)/s.step() + 1
		}
	}
	return int(count)
}

// All yields the tasks in order.
func (s Set) All() iter.Seq[id.Task] {
	return func(yield func(id.Task) bool) {
		for _, piece := range s.spans() {
			for n := piece.first; n <= piece.last; n += s.step() {
				if !yield(id.Task(n)) {
					return
				}
			}
		}
	}
}

// Ranges spells the set out, in order.
func (s Set) Ranges() []*pb.Range {
	var ranges []*pb.Range
	for _, piece := range s.spans() {
		ranges = append(ranges, &pb.Range{First: uint32(piece.first), Last: uint32(piece.last), Step: uint32(s.step())})
	}
	return ranges
}

// Contains reports whether n lies in any of the ranges.
func Contains(ranges []*pb.Range, n uint32) bool {
	return slices.ContainsFunc(ranges, func(r *pb.Range) bool {
		return r.GetFirst() <= n && n <= r.GetLast() && (n-r.GetFirst())%max(r.GetStep(), 1) == 0
	})
}

// Single returns the range that holds just one task.
func Single(task uint32) *pb.Range { return &pb.Range{First: task, Last: task, Step: 1} }

// Count adds up the tasks of ranges that do not overlap.
func Count(ranges ...*pb.Range) (n int) {
	for _, r := range ranges {
		n += int((r.Last-r.First)/max(r.Step, 1)) + 1
	}
	return n
}
