package core

import (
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

func usersOf(caller Caller, request *pb.StatusRequest) []string {
	switch {
	case request.AllUsers:
		return []string{"*"}
	case len(request.Users) == 0:
		return []string{caller.User.Name}
	}
	return request.Users
}

func (c *Core) shown(job *state.Job, which pb.StatusRequest_Ended) bool {
	return job.LastEnding == nil || which == pb.StatusRequest_ENDED_REMEMBERED || which == pb.StatusRequest_ENDED_LATELY && c.ListedUntil(job).After(c.now())
}

// pickPage gives the jobs from a number on, and where the next page begins, or 0.
func (c *Core) pickPage(caller Caller, request *pb.StatusRequest, from id.Job) (jobs []*state.Job, next id.Job) {
	users, viewer := usersOf(caller, request), c.Viewer(caller)
	jobs = make([]*state.Job, 0, min(pageJobs, c.Jobs.Len()))
	sources := []*btree.Map[id.Job, *state.Job]{&c.Jobs}
	if len(users) == 1 && pattern.Plain(users[0]) {
		sources[0] = c.Owned[users[0]]
	}
	if request.Ended != pb.StatusRequest_ENDED_UNSPECIFIED {
		sources = append(sources, &c.Gone)
	}
	end := id.Job(math.MaxUint64)
	for _, source := range slices.DeleteFunc(sources, func(source *btree.Map[id.Job, *state.Job]) bool { return source == nil }) {
		seen := 0
		source.Ascend(from, func(number id.Job, job *state.Job) bool {
			if seen++; seen > pageJobs {
				end = min(end, number)
			}
			if number < end && c.shown(job, request.Ended) && matchesAny(users, job.Owner.Name) && viewer.Sees(job.Owner.Name) {
				jobs = append(jobs, job)
			}
			return number < end
		})
	}
	jobs = slices.DeleteFunc(jobs, func(job *state.Job) bool { return job.ID >= end })
	slices.SortFunc(jobs, byNumber)
	if end == math.MaxUint64 {
		return jobs, 0
	}
	return jobs, end
}

// pickNamed gives the jobs that a request names, and notes the words that match none.
func (c *Core) pickNamed(picture *Picture, caller Caller, request *pb.StatusRequest) (jobs []*state.Job) {
	users, viewer := usersOf(caller, request), c.Viewer(caller)
	for _, word := range request.Jobs {
		all := append(c.find(word, users), c.findEnded(word, users, request.Ended)...)
		found := slices.DeleteFunc(all, func(job *state.Job) bool { return !viewer.Sees(job.Owner.Name) })
		if number, numeric := jobNumber(word); numeric && len(found) < len(all) && c.knownTo(viewer, number) != nil {
			picture.HiddenJobs = append(picture.HiddenJobs, uint64(number))
		}
		if len(found) == 0 {
			picture.UnknownJobs = append(picture.UnknownJobs, word)
		}
		jobs = append(jobs, found...)
		if len(jobs) > 2*(c.Jobs.Len()+c.Gone.Len()) {
			jobs = eachOnce(jobs) // a request may repeat a pattern without end
		}
	}
	return eachOnce(jobs)
}

func eachOnce(jobs []*state.Job) []*state.Job {
	slices.SortFunc(jobs, byNumber)
	return slices.Compact(jobs)
}

// findEnded is find for the jobs that have left.
func (c *Core) findEnded(word []byte, users []string, which pb.StatusRequest_Ended) (jobs []*state.Job) {
	number, numeric := jobNumber(word)
	if job, gone := c.Gone.Get(number); numeric && gone && c.shown(job, which) {
		return []*state.Job{job}
	} else if numeric || which == pb.StatusRequest_ENDED_UNSPECIFIED {
		return nil
	}
	for _, job := range c.Gone.Scan {
		if c.shown(job, which) && matchesAny(users, job.Owner.Name) && (len(word) == 0 || pattern.Glob(string(word), string(job.Name))) {
			jobs = append(jobs, job)
		}
	}
	return jobs
}
