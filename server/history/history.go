// Package history tells what has run: the ended jobs, newest first (jobs.go and fold.go), and sums over a period (report.go and sums.go).
//
// It reads the ledger's segments on the caller's goroutine. Of the core it asks only what still waits or runs, in short turns.
package history

import (
	"context"
	"runtime"
	"slices"
	"strings"

	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/policy/accounting"
	"gridiron/policy/config"
	"gridiron/policy/pattern"
	"gridiron/policy/taskset"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
	"gridiron/server/auth"
	"gridiron/server/ledger"
	"gridiron/server/segment"
)

// Source is what a query reads, and for whom.
type Source struct {
	Ledger *ledger.Ledger
	Live   Live
	Viewer auth.Viewer
}

// Live is what the accounting does not have yet. A query.Survey is one.
type Live interface {
	// Unfinished gives each job's tasks that wait or run.
	Unfinished(jobs []uint64) (map[uint64]taskset.Set, error)
	// Running describes each run as if it ended now. Any record that one of them gets has a sequence number above after.
	Running() (runs []*pb.AccountingRecord, after uint64, err error)
	Config() (*config.Cluster, error)
}

// readers lets at most half of the cores decode segments, however many ask. Queries take turns at each segment.
var readers = make(chan struct{}, max(1, runtime.GOMAXPROCS(0)/2))

// reader keeps the rows of the segment that it has read last.
type reader struct {
	*ledger.Segments
	number ledger.SegmentNumber
	rows   []segment.Row
}

// read passes a segment's rows to use. They are overwritten by the next call.
func (r *reader) read(ctx context.Context, number ledger.SegmentNumber, use func([]segment.Row)) (err error) {
	if err := ctx.Err(); err != nil {
		return err
	}
	readers <- struct{}{}
	defer func() { <-readers }()
	if r.rows == nil || r.number != number {
		r.number = number
		if r.rows, err = r.Rows(number, r.rows); err != nil {
			return err
		}
	}
	use(r.rows)
	return nil
}

// period includes since, and not until.
type period struct{ since, until segment.Time }

func periodOf(since, until *timestamppb.Timestamp) (period, error) {
	p := period{segment.TimeOf(since), segment.Never}
	if until != nil {
		p.until = segment.TimeOf(until)
	}
	if p.until < p.since {
		return p, wire.Invalid("the period ends before it begins")
	}
	return p, nil
}

func (p period) has(t segment.Time) bool { return p.since <= t && t < p.until }

// mayOverlap takes the nil header of a segment that is not stored, too.
func (p period) mayOverlap(header *pb.SegmentHeader) bool {
	return header == nil || segment.Time(header.Latest) >= p.since && segment.Time(header.Earliest) < p.until
}

// A filter tests a text. The nil filter passes all.
type filter func(string) bool

func (f filter) passes(text string) bool { return f == nil || f(text) }

func (f filter) passesAny(texts []string) bool { return f == nil || slices.ContainsFunc(texts, f) }

// matching remembers its answers, since a few texts come millions of times.
func matching(matches func(pattern, text string) bool, patterns ...string) filter {
	if len(patterns) == 0 || slices.Contains(patterns, "") || slices.Contains(patterns, "*") {
		return nil
	}
	const mostAnswers = 50_000
	test, answers := accounting.AnyOf(matches, patterns...), map[string]bool{}
	return func(text string) bool {
		answer, known := answers[text]
		if !known {
			if len(answers) == mostAnswers {
				clear(answers)
			}
			answer = test(text)
			answers[strings.Clone(text)] = answer
		}
		return answer
	}
}

// owners passes those that match, and whose jobs the viewer may see.
func (s Source) owners(patterns []string) filter {
	wanted := matching(pattern.Glob, patterns...)
	if s.Viewer.SeesAll() {
		return wanted
	}
	return func(owner string) bool { return s.Viewer.Sees(owner) && wanted.passes(owner) }
}
