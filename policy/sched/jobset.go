package sched

import (
	"time"

	"github.com/tidwall/btree"

	"gridiron/policy/id"
)

// jobSet has jobs in the order of their numbers, each with the time of its submission in Unix
// nanoseconds. A million classes may have one job each, so the first needs no tree.
type jobSet struct {
	first id.Job // 0 if there is none
	since int64
	later *btree.Map[id.Job, int64]
}

func (s *jobSet) len() int {
	if s.later != nil {
		return 1 + s.later.Len()
	}
	return int(min(s.first, 1))
}

func (s *jobSet) has(job id.Job) (found bool) {
	if s.later != nil {
		_, found = s.later.Get(job)
	}
	return found || job == s.first
}

// second gives 0 if there is no second job.
func (s *jobSet) second() (id.Job, time.Time) {
	if s.later == nil {
		return 0, time.Time{}
	}
	job, since, _ := s.later.Min()
	return job, time.Unix(0, since)
}

// add must not be given a job that is in the set.
func (s *jobSet) add(job id.Job, since int64) {
	if s.first == 0 || job < s.first {
		job, since, s.first, s.since = s.first, s.since, job, since
	}
	if job == 0 {
		return
	}
	if s.later == nil {
		s.later = new(btree.Map[id.Job, int64])
	}
	s.later.Set(job, since)
}

func (s *jobSet) remove(job id.Job) {
	switch {
	case s.later == nil && job == s.first:
		*s = jobSet{}
	case s.later == nil:
	case job == s.first:
		s.first, s.since, _ = s.later.PopMin()
	default:
		s.later.Delete(job)
	}
	if s.len() == 1 {
		s.later = nil
	}
}

func (s *jobSet) all(yield func(id.Job) bool) {
	if s.first != 0 && yield(s.first) && s.later != nil {
		s.later.Scan(func(job id.Job, _ int64) bool { return yield(job) })
	}
}

func (s *jobSet) clone() jobSet {
	other := *s
	if s.later != nil {
		other.later = s.later.Copy()
	}
	return other
}
