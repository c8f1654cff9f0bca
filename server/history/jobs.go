package history

import (
	"cmp"
	"container/heap"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"gridiron/policy/explain"
	"gridiron/policy/pattern"
	"gridiron/policy/taskset"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
	"gridiron/server/ledger"
	"gridiron/server/segment"
)

// Jobs yields the ended jobs that a request picks, the latest first. An error is the last thing yielded.
// A job or task that waits or runs again is left out. The request's Own is left to the caller, who knows whose it is.
func (s Source) Jobs(ctx context.Context, request *pb.HistoryRequest) iter.Seq2[*pb.EndedJob, error] {
	return func(yield func(*pb.EndedJob, error) bool) {
		search, err := s.newSearch(request, yield)
		if err == nil {
			err = search.run(ctx)
		}
		if err != nil && !errors.Is(err, errEnough) {
			yield(nil, err)
		}
	}
}

// errEnough ends a search at its limit, or when its caller wants no more.
var errEnough = errors.New("enough jobs")

// search is one call of Jobs.
type search struct {
	Source
	request              *pb.HistoryRequest
	period               period
	owner, name, outcome filter

	// One reader goes through the segments while the other folds the jobs that turn up.
	scanner, folder reader
	// arrays are those that have been folded.
	arrays map[jobKey]bool

	// found holds jobs until the core is asked about them.
	found []*pb.EndedJob
	given int
	yield func(*pb.EndedJob, error) bool
}

func (s Source) newSearch(request *pb.HistoryRequest, yield func(*pb.EndedJob, error) bool) (*search, error) {
	if request.Tasks && request.Job == 0 {
		return nil, wire.Invalid("tasks are listed for only one job at a time")
	}
	period, badPeriod := periodOf(request.Since, request.Until)
	outcome, badOutcome := outcomes(request.Outcomes)
	segments, err := s.Ledger.Segments()
	if err := cmp.Or(badPeriod, badOutcome, err); err != nil {
		return nil, err
	}
	return &search{
		Source: s, request: request, period: period, owner: s.owners(request.Owners), name: matching(pattern.Glob, string(request.Name)), outcome: outcome,
		scanner: reader{Segments: segments}, folder: reader{Segments: segments}, arrays: map[jobKey]bool{}, yield: yield,
	}, nil
}

// Failed is the word in a request for every outcome that IsFailure.
const Failed = "failed"

// IsFailure is false for a deletion or a preemption, which somebody has wanted.
func IsFailure(outcome explain.Reason) bool {
	return outcome != explain.Completed && !outcome.Interrupted()
}

func outcomes(words []string) (filter, error) {
	for _, word := range words {
		if word != Failed && !slices.Contains(explain.EndReasons, explain.Reason(word)) {
			return nil, wire.Invalid("%.40q is not an outcome; use %s or one of %s", word, Failed, strings.Trim(fmt.Sprint(explain.EndReasons), "[]"))
		}
	}
	if len(words) == 0 {
		return nil, nil
	}
	words = slices.Compact(slices.Sorted(slices.Values(words)))
	failures := slices.Contains(words, Failed)
	return func(outcome string) bool {
		return failures && IsFailure(explain.Reason(outcome)) || slices.Contains(words, outcome)
	}, nil
}

// picks reports whether a row would put its job on the list, if no later attempt has overruled it.
func (s *search) picks(row *segment.Row) bool {
	return row.Is(segment.Final) && s.period.has(row.Ended) && s.outcome.passes(string(row.Outcome)) && s.owner.passes(row.Owner) && s.name.passes(row.Name)
}

func (s *search) run(ctx context.Context) (err error) {
	switch job := (jobKey{number: int64(s.request.Job)}); {
	case s.request.Tasks:
		err = s.listTasks(ctx, job)
	case s.request.Job != 0:
		err = s.listJob(ctx, job)
	default:
		err = s.listAll(ctx)
	}
	if err != nil {
		return err
	}
	return s.flush(ctx)
}

func (s *search) listJob(ctx context.Context, key jobKey) error {
	job, err := s.fold(ctx, key, taskset.Set{})
	if job == nil {
		return err
	}
	return s.add(ctx, job.EndedJob)
}

func (s *search) listTasks(ctx context.Context, key jobKey) error {
	unfinished, err := s.Live.Unfinished([]uint64{s.request.Job})
	if err != nil {
		return err
	}
	return s.attempts(ctx, key, unfinished[s.request.Job], func(row *segment.Row, tasks int) error {
		if tasks == 0 || !s.picks(row) {
			return nil
		}
		var task fold
		task.add(row, tasks)
		job, err := task.finish(s.folder.Segments)
		if job == nil {
			return err
		}
		job.Array = false
		return s.add(ctx, job)
	})
}

// An ending is a place on the list. It has its job once that has been folded.
type ending struct {
	ended    segment.Time
	sequence int64
	key      jobKey
	array    bool
	job      *pb.EndedJob
}

func endingOf(row *segment.Row) ending {
	return ending{ended: row.Ended, sequence: row.Sequence, key: keyOf(row), array: row.Is(segment.Array)}
}

func (e ending) after(other ending) bool {
	return e.ended > other.ended || e.ended == other.ended && e.sequence > other.sequence
}

// endings is a heap with the latest on top.
type endings []ending

func (h endings) Len() int           { return len(h) }
func (h endings) Less(i, j int) bool { return h[i].after(h[j]) }
func (h endings) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *endings) Push(e any)        { *h = append(*h, e.(ending)) }

func (h *endings) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}

// listAll goes by time and not by sequence, since an import may bring old records late. It reads
// the segments in the order of their latest ends, and lists a job once no segment left can have a later one.
func (s *search) listAll(ctx context.Context) error {
	var waiting endings
	for _, next := range s.segmentsToRead() {
		if err := s.listAfter(ctx, &waiting, next.latest); err != nil {
			return err
		}
		if err := s.scanner.read(ctx, next.number, func(rows []segment.Row) {
			for i := range rows {
				if row := &rows[i]; s.picks(row) && !s.arrays[keyOf(row)] {
					heap.Push(&waiting, endingOf(row))
				}
			}
		}); err != nil {
			return err
		}
	}
	return s.listAfter(ctx, &waiting, -1)
}

type segmentEnd struct {
	number ledger.SegmentNumber
	latest segment.Time
}

func (s *search) segmentsToRead() (list []segmentEnd) {
	for number, header := range s.scanner.Headers() {
		if header == nil {
			list = append(list, segmentEnd{number, segment.Never})
		} else if s.period.mayOverlap(header) && s.outcome.passesAny(header.Outcomes) && s.owner.passesAny(header.Owners) {
			list = append(list, segmentEnd{number, segment.Time(header.Latest)})
		}
	}
	slices.SortFunc(list, func(a, b segmentEnd) int {
		return cmp.Or(cmp.Compare(b.latest, a.latest), cmp.Compare(b.number, a.number))
	})
	return list
}

// listAfter lists the waiting jobs that ended after a time.
func (s *search) listAfter(ctx context.Context, waiting *endings, after segment.Time) (err error) {
	for err == nil && waiting.Len() > 0 && (*waiting)[0].ended > after {
		if next := heap.Pop(waiting).(ending); next.job != nil {
			err = s.add(ctx, next.job)
		} else if !s.arrays[next.key] {
			err = s.place(ctx, waiting, next)
		}
	}
	return err
}

// place folds a row's job, and puts that among the waiting at its latest row which no later attempt has overruled.
// An array is folded at the first of its rows to turn up, and then remembered. Any other job is taken only at that latest row.
func (s *search) place(ctx context.Context, waiting *endings, row ending) error {
	if row.array {
		s.arrays[row.key] = true
	}
	job, err := s.fold(ctx, row.key, taskset.Set{})
	if job != nil && (row.array || job.place.sequence == row.sequence) {
		job.place.job = job.EndedJob
		heap.Push(waiting, job.place)
	}
	return err
}

// jobsEachTurn is how many jobs the core is asked about at once.
const jobsEachTurn = 256

func (s *search) add(ctx context.Context, job *pb.EndedJob) error {
	s.found = append(s.found, job)
	if len(s.found) < jobsEachTurn && s.given+len(s.found) != int(s.request.Limit) {
		return nil
	}
	return s.flush(ctx)
}

// flush hands over the jobs that have been found, less those that are under way again.
func (s *search) flush(ctx context.Context) error {
	if len(s.found) == 0 {
		return nil
	}
	numbers := make([]uint64, len(s.found))
	for i, job := range s.found {
		numbers[i] = job.Record.Job
	}
	unfinished, err := s.Live.Unfinished(numbers)
	if err != nil {
		return err
	}
	for _, job := range s.found {
		if tasks := unfinished[job.Record.Job]; !tasks.Empty() && !job.Record.Namesake {
			job, err = s.without(ctx, job, tasks)
		}
		if err != nil {
			return err
		} else if job == nil {
			continue
		}
		job.Record = s.Viewer.Redact(job.Record)
		s.given++
		if !s.yield(job, nil) || s.given == int(s.request.Limit) {
			return errEnough
		}
	}
	s.found = nil
	return nil
}

// without takes out of a job the tasks that wait or run, as after a retry. It gives nil if none is left that the search picks.
func (s *search) without(ctx context.Context, job *pb.EndedJob, unfinished taskset.Set) (*pb.EndedJob, error) {
	if !job.Record.Array {
		return nil, nil
	}
	if job.Array {
		rest, err := s.fold(ctx, jobKey{number: int64(job.Record.Job)}, unfinished)
		if rest == nil {
			return nil, err
		}
		job = rest.EndedJob
	}
	job.Unfinished = true
	return job, nil
}
