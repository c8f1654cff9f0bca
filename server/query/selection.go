package query

import (
	"cmp"
	"math"
	"slices"

	"github.com/tidwall/btree"
	"google.golang.org/protobuf/proto"

	"gridiron/policy/config"
	"gridiron/policy/id"
	"gridiron/policy/pattern"
	"gridiron/policy/sched"
	"gridiron/proto/pb"
	"gridiron/server/core"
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
func (l *listing) findEnded(word string) []*state.Job {
	if l.request.Ended == pb.StatusRequest_ENDED_UNSPECIFIED {
		return nil
	}
	return slices.DeleteFunc(l.State.FindRemembered(word, l.users()), func(job *state.Job) bool { return !l.shows(job) })
}

// place is the part of the cluster that a listing is about. Nil is all of it.
type place struct {
	*pb.Place
	request   *sched.Request
	instances map[config.InstanceName]*config.Instance
}

func readPlace(s *state.State, asked *pb.Place) (*place, error) {
	if proto.Size(asked) == 0 {
		return nil, nil
	}
	request, err := sched.NewRequest(s.Config(), nil, &pb.JobSpec{Hard: &pb.ResourceRequest{Queues: asked.Queues, Resources: asked.Resources}})
	if err != nil {
		return nil, err
	}
	p := &place{asked, request, map[config.InstanceName]*config.Instance{}}
	for _, instance := range s.Config().Instances {
		offers := func(name string) bool { return state.MatchesAny(asked.ParallelEnvironments, name) }
		admits := func(name string) bool { return instance.Access.AllowsUser(knownUser(s, name)) }
		if s.Cluster.Query(request).Meets(s.Config().Hosts[instance.Host], instance) && namesHost(s, p, instance.Host) &&
			(len(asked.ParallelEnvironments) == 0 || slices.ContainsFunc(instance.Environments, offers)) &&
			(len(asked.Users) == 0 || slices.ContainsFunc(asked.Users, admits)) {
			p.instances[instance.InstanceName] = instance
		}
	}
	return p, nil
}

// knownUser has the user's groups only if they have a job to tell them.
func knownUser(s *state.State, name string) *pb.User {
	if owned := s.Owned[name]; owned != nil {
		_, job, _ := owned.Max()
		return job.Owner
	}
	return &pb.User{Name: name}
}

func namesHost(s *state.State, p *place, host string) bool {
	return len(p.Hosts) == 0 || slices.ContainsFunc(p.Hosts, func(wildcard string) bool { return s.Config().HostIn(wildcard, host) })
}

func (p *place) has(instance config.InstanceName) bool {
	return p == nil || p.instances[instance] != nil
}

func (p *place) holds(run *state.Run) bool {
	return slices.ContainsFunc(run.Allocation.Shares, func(share *pb.Share) bool { return p.has(sched.InstanceOf(share)) })
}

// suits reports whether a job could ever run in the place.
func (p *place) suits(c *core.Core, job *state.Job) bool {
	if p == nil {
		return true
	}
	request := c.Runs.Request(job)
	for _, instance := range p.instances {
		if c.State.Cluster.Query(request).Suits(instance) {
			return true
		}
	}
	return false
}
