package state

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"gridiron/policy/config"
	"gridiron/policy/id"
	"gridiron/policy/pattern"
	"gridiron/policy/sched"
	"gridiron/proto/pb"
)

// JobNumber reads a word of digits, which always means a number and never a name.
func JobNumber(word string) (id.Job, bool) {
	number, _ := strconv.ParseUint(word, 10, 64) // a number that is too large to read is no job's either
	return id.Job(number), word != "" && strings.Trim(word, "0123456789") == ""
}

// MatchesAny tests a name against some wildcards.
func MatchesAny(wildcards []string, name string) bool {
	return slices.ContainsFunc(wildcards, func(wildcard string) bool { return pattern.Glob(wildcard, name) })
}

// Named reports whether a job's name fits a wildcard. An empty one fits all.
func (j *Job) Named(wildcard string) bool {
	return wildcard == "" || pattern.Glob(wildcard, string(j.Name))
}

func ByNumber(a, b *Job) int { return cmp.Compare(a.ID, b.ID) }

// Find gives the job with a number, whoever owns it, or else the users' jobs that fit a name. It leaves out jobs that have left.
func (s *State) Find(word string, users []string) (jobs []*Job) {
	if number, numeric := JobNumber(word); numeric {
		if job := s.Job(number); job != nil {
			return []*Job{job}
		}
		return nil
	}
	for owner, owned := range s.Owned {
		if !MatchesAny(users, owner) {
			continue
		}
		for _, job := range owned.Scan {
			if job.Named(word) {
				jobs = append(jobs, job)
			}
		}
	}
	slices.SortFunc(jobs, ByNumber)
	return jobs
}

// RunsOn lists the runs that are not over on a host, the oldest first.
func (s *State) RunsOn(host string) []*Run {
	return slices.SortedFunc(maps.Values(s.OnHost[host]), func(a, b *Run) int { return cmp.Compare(a.ID, b.ID) })
}

// RunsIn lists the runs that are not over in a queue instance, the oldest first.
func (s *State) RunsIn(name config.InstanceName) []*Run {
	return slices.DeleteFunc(s.RunsOn(name.Host), func(run *Run) bool {
		return !slices.ContainsFunc(run.Allocation.Shares, func(share *pb.Share) bool { return sched.InstanceOf(share) == name })
	})
}

func (s *State) SortedReservations() (list []*pb.Reservation) {
	for _, number := range slices.Sorted(maps.Keys(s.Reservations)) {
		list = append(list, s.Reservations[number].Reservation)
	}
	return list
}

// Connected reports whether a host has a link to this server.
func (s *State) Connected(host string) bool {
	condition := s.Cluster.Hosts[host]
	return condition != nil && condition.Connected
}

// Contact says how to reach a host's exec daemon.
func (s *State) Contact(host string) *pb.Contact {
	enrolment := s.Hosts[host]
	return &pb.Contact{Host: host, Address: enrolment.GetAddress(), Fingerprint: enrolment.GetFingerprint()}
}

// Contacts lists the hosts that have ever been connected and are not revoked.
func (s *State) Contacts() (contacts []*pb.Contact) {
	for host, enrolment := range s.Hosts {
		if enrolment.Address != "" && len(enrolment.Fingerprint) > 0 {
			contacts = append(contacts, s.Contact(host))
		}
	}
	return contacts
}
