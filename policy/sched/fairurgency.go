package sched

import (
	"slices"

	"gridiron/proto/pb"
)

// fairUrgency is what a job gains from a resource of fair_urgency_list while no run has asked for that resource.
// With one such run it gains half, with two a third, and so on. So the runs spread evenly over these resources.
type fairUrgency struct {
	resource string
	urgency  float64
}

// addResourceUrgency leaves a negative urgency whole, since a start must never move a job ahead.
func (r *Request) addResourceUrgency(resource string, urgency float64) {
	if urgency > 0 && slices.Contains(r.config.Scheduler.FairUrgency, resource) {
		r.fair = append(r.fair, fairUrgency{resource, urgency})
	} else {
		r.urgency += urgency
	}
}

func (r *Request) fairResources() (names []string) {
	for _, fair := range r.fair {
		if !slices.Contains(names, fair.resource) {
			names = append(names, fair.resource)
		}
	}
	return names
}

// runsAsking is the account of the runs that have asked for a resource. No resource has a blank in its name.
func runsAsking(resource string) account { return account{resource: "runs with " + resource} }

func (u usage) countFairUrgency(allocation *pb.Allocation, sign float64) {
	for _, resource := range allocation.FairUrgency {
		u.change(runsAsking(resource), sign)
	}
}

func (k *ranking) fairUrgency(r *Request) (sum float64) {
	for _, fair := range r.fair {
		sum += fair.urgency / (k.cluster.Runs.used[runsAsking(fair.resource)] + 1)
	}
	return sum
}
