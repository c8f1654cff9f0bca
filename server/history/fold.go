package history

import (
	"cmp"
	"context"
	"math"
	"math/bits"
	"slices"

	"google.golang.org/protobuf/types/known/durationpb"

	"gridiron/policy/explain"
	"gridiron/policy/id"
	"gridiron/policy/taskset"
	"gridiron/proto/pb"
	"gridiron/server/ledger"
	"gridiron/server/segment"
)

// jobKey tells jobs apart. An imported job whose number is another's here also goes by its owner and name.
type jobKey struct {
	number      int64
	owner, name string
}

func keyOf(row *segment.Row) jobKey {
	if row.Is(segment.Namesake) {
		return jobKey{row.Job, row.Owner, row.Name}
	}
	return jobKey{number: row.Job}
}

// attempts visits a job's runs and deletions, from the last record back. With each it gives the number of tasks whose end that is:
// none for a run that was requeued, that a later attempt has overruled, or whose task is unfinished again.
func (s *search) attempts(ctx context.Context, key jobKey, unfinished taskset.Set, visit func(row *segment.Row, tasks int) error) error {
	numbers, err := s.folder.OfJob(uint64(key.number))
	if err != nil {
		return err
	}
	var seen seenTasks
	if !unfinished.Empty() {
		seen.sets = []taskset.Set{unfinished}
	}
	for _, number := range slices.Backward(numbers) {
		var rows []segment.Row
		if err := s.folder.read(ctx, number, func(read []segment.Row) { rows = read }); err != nil {
			return err
		}
		for i := len(rows) - 1; i >= 0; i-- {
			row := &rows[i]
			if row.Job != key.number || row.Is(segment.Launch|segment.Further) || keyOf(row) != key {
				continue
			}
			tasks, err := seen.add(s.folder.Segments, row)
			if err == nil {
				err = visit(row, tasks)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// seenTasks are those whose last attempt has been met. An array may have millions, and they may be deleted all at once.
type seenTasks struct {
	// words has a bit for each task that came alone or among a few.
	words map[int64]uint64
	sets  []taskset.Set
}

// add notes a row's tasks, and counts those that it ends.
func (s *seenTasks) add(segments *ledger.Segments, row *segment.Row) (int, error) {
	if !row.Is(segment.Unstarted) || !row.Is(segment.Array) {
		if s.addOne(row.Task) && row.Is(segment.Final) {
			return 1, nil
		}
		return 0, nil
	}
	record, err := segments.Record(row)
	if err != nil {
		return 0, err
	}
	tasks, err := taskset.New(record.GetUnstarted())
	if err != nil {
		return 0, err
	}
	return s.addSet(tasks)
}

func (s *seenTasks) addOne(task int64) (fresh bool) {
	word, bit := s.words[task/64], uint64(1)<<(task%64)
	if word&bit != 0 || slices.ContainsFunc(s.sets, func(set taskset.Set) bool { return set.Has(id.Task(task)) }) {
		return false
	}
	if s.words == nil {
		s.words = map[int64]uint64{}
	}
	s.words[task/64] = word | bit
	return true
}

func (s *seenTasks) addSet(tasks taskset.Set) (fresh int, _ error) {
	const few = 10_000
	if tasks.Len() <= few {
		for task := range tasks.All() {
			if s.addOne(int64(task)) {
				fresh++
			}
		}
		return fresh, nil
	}
	for _, set := range s.sets {
		overlap, err := tasks.Select(set.Ranges())
		if err != nil {
			return 0, err
		}
		tasks = tasks.Minus(overlap)
	}
	fresh, s.sets = tasks.Len(), append(s.sets, tasks)
	for at, word := range s.words {
		for ; word != 0; word &= word - 1 {
			if tasks.Has(id.Task(at*64 + int64(bits.TrailingZeros64(word)))) {
				fresh--
			}
		}
	}
	return fresh, nil
}

// placedJob is a job with its place on the list.
type placedJob struct {
	*pb.EndedJob
	place ending
}

// fold gives nil unless the search picks the end of one of the job's tasks.
func (s *search) fold(ctx context.Context, key jobKey, unfinished taskset.Set) (*placedJob, error) {
	var all fold
	var place ending
	if err := s.attempts(ctx, key, unfinished, func(row *segment.Row, tasks int) error {
		all.add(row, tasks)
		if tasks > 0 && endingOf(row).after(place) && s.picks(row) {
			place = endingOf(row)
		}
		return nil
	}); err != nil || place.sequence == 0 {
		return nil, err
	}
	job, err := all.finish(s.folder.Segments)
	if job == nil {
		return nil, err
	}
	return &placedJob{job, place}, nil
}

// fold sums up attempts, which it takes from the last back.
type fold struct {
	outcomes         []outcomeTasks
	earlierRuns      int
	preemptions      int
	started, ended   segment.Time
	cpuSeconds       float64
	longest, largest segment.Row
}

type outcomeTasks struct {
	latest segment.Row
	tasks  int
}

func (f *fold) add(row *segment.Row, tasks int) {
	if tasks == 0 {
		if row.Is(segment.Began) {
			f.earlierRuns++
			if row.Outcome == explain.Preempted {
				f.preemptions++
			}
		}
		return
	}
	at := 0
	for at < len(f.outcomes) && f.outcomes[at].latest.Outcome != row.Outcome {
		at++
	}
	if at == len(f.outcomes) {
		f.outcomes = append(f.outcomes, outcomeTasks{latest: *row})
	}
	f.outcomes[at].tasks += tasks
	f.ended = max(f.ended, row.Ended)
	if !row.Is(segment.Began) {
		return
	}
	first := f.longest.Sequence == 0
	f.cpuSeconds += row.RunCPU.Seconds()
	if first || row.Started < f.started {
		f.started = row.Started
	}
	if first || row.Wall > f.longest.Wall {
		f.longest = *row
	}
	if first || row.PeakMemory > f.largest.PeakMemory {
		f.largest = *row
	}
}

// finish needs at least one task. It gives nil if the job's records have expired meanwhile.
func (f *fold) finish(segments *ledger.Segments) (*pb.EndedJob, error) {
	weight := func(o outcomeTasks) int {
		if o.latest.Outcome == explain.Completed {
			return 0
		}
		return o.tasks
	}
	slices.SortStableFunc(f.outcomes, func(a, b outcomeTasks) int { return cmp.Compare(weight(b), weight(a)) })
	record, err := segments.Record(&f.outcomes[0].latest)
	if record == nil {
		return nil, err
	}
	job := &pb.EndedJob{
		Record: record, Array: f.outcomes[0].latest.Is(segment.Array), Ended: f.ended.Proto(),
		EarlierRuns: uint32(f.earlierRuns), Preemptions: uint32(f.preemptions),
	}
	for _, o := range f.outcomes {
		job.Outcomes = append(job.Outcomes, &pb.OutcomeCount{Outcome: string(o.latest.Outcome), Tasks: uint32(o.tasks)})
	}
	if f.longest.Sequence != 0 {
		// A Go duration ends at 292 years, which a large array's processor time may pass.
		seconds, fraction := math.Modf(f.cpuSeconds)
		job.Started, job.CpuTime = f.started.Proto(), &durationpb.Duration{Seconds: int64(seconds), Nanos: int32(fraction * 1e9)}
		job.RunTime, job.TimeAsked = durationpb.New(f.longest.Wall), durationpb.New(f.longest.TimeAsked)
		job.PeakMemoryBytes, job.MemoryAskedBytes = uint64(f.largest.PeakMemory), uint64(f.largest.MemoryAsked)
	}
	return job, nil
}
