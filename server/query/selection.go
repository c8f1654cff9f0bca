package query

import (
	"cmp"
	"math"
	"slices"

	"github.com/tidwall/btree"

	"gridiron/policy/id"
	"gridiron/policy/pattern"
	"gridiron/proto/pb"
	"gridiron/server/state"
)

// pageJobs is how many jobs a listing looks at in one turn of the engine.
const pageJobs = 1000

// users gives the patterns for the owners whose jobs are asked for.
func (l *listing) users() []string {
	switch {
	case l.request.AllUsers:
		return []string{"*"}
	case len(l.request.Users) == 0:
		return []string{l.caller.User.Name}
	}
	return l.request.Users
}

// shows reports whether the request takes in a job, which may have left.
func (l *listing) shows(job *state.Job) bool {
	ended := l.request.Ended
	return job.LastRecord == nil || ended == pb.StatusRequest_ENDED_REMEMBERED || ended == pb.StatusRequest_ENDED_LATELY && l.State.Listed(job)
}

// jobsFrom gives a page of jobs from a number on, and notes where the next page begins.
func (l *listing) jobsFrom(from id.Job) []*state.Job {
	users, jobs := l.users(), make([]*state.Job, 0, min(pageJobs, l.State.Jobs.Len()))
	sources := []*btree.Map[id.Job, *state.Job]{&l.State.Jobs}
	if len(users) == 1 && pattern.Plain(users[0]) {
		sources[0] = cmp.Or(l.State.Owned[users[0]], new(btree.Map[id.Job, *state.Job]))
	}
	if l.request.Ended != pb.StatusRequest_ENDED_UNSPECIFIED {
		sources = append(sources, &l.State.Remembered)
	}
	end := id.Job(math.MaxUint64)
	for _, source := range sources {
		seen := 0
		source.Ascend(from, func(number id.Job, job *state.Job) bool {
			seen++
			if seen > pageJobs {
				end = min(end, number)
				l.page.Next = end
			}
			if number < end && l.shows(job) && state.MatchesAny(users, job.Owner.Name) && l.viewer.Sees(job.Owner.Name) {
				jobs = append(jobs, job)
			}
			return number < end
		})
	}
	return eachOnce(slices.DeleteFunc(jobs, func(job *state.Job) bool { return job.ID >= end }))
}

// namedJobs gives the jobs that the request names, and notes the words that match none.
func (l *listing) namedJobs() (jobs []*state.Job) {
	for _, word := range l.request.Jobs {
		all := append(l.State.Find(string(word), l.users()), l.findEnded(string(word))...)
		found := slices.DeleteFunc(all, func(job *state.Job) bool { return !l.viewer.Sees(job.Owner.Name) })
		if number, numeric := state.JobNumber(string(word)); numeric && len(found) < len(all) && l.viewer.Known(l.State, number) != nil {
			l.page.HiddenJobs = append(l.page.HiddenJobs, uint64(number))
		}
		if len(found) == 0 {
			l.page.UnknownJobs = append(l.page.UnknownJobs, word)
		}
		jobs = append(jobs, found...)
		if len(jobs) > 2*(l.State.Jobs.Len()+l.State.Remembered.Len()) {
			jobs = eachOnce(jobs) // a request may repeat a pattern without end
		}
	}
	return eachOnce(jobs)
}

func eachOnce(jobs []*state.Job) []*state.Job {
	slices.SortFunc(jobs, state.ByNumber)
	return slices.Compact(jobs)
}

// findEnded is State.Find for the jobs that have left.
func (l *listing) findEnded(word string) (jobs []*state.Job) {
	number, numeric := state.JobNumber(word)
	if job, left := l.State.Remembered.Get(number); numeric && left && l.shows(job) {
		return []*state.Job{job}
	} else if numeric || l.request.Ended == pb.StatusRequest_ENDED_UNSPECIFIED {
		return nil
	}
	users := l.users()
	for _, job := range l.State.Remembered.Scan {
		if l.shows(job) && state.MatchesAny(users, job.Owner.Name) && job.Named(word) {
			jobs = append(jobs, job)
		}
	}
	return jobs
}
