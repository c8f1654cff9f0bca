package sched

import (
	"slices"

	"gridiron/proto/pb"
)

// hostSet is a part of the cluster within which all of a job must lie. A field that is empty leaves no host out.
type hostSet struct {
	partition string
	// property is a term, as in pb.Parallelism.
	property string
}

var wholeCluster = []hostSet{{}}

// noPartition stands in where a job has access to none. No partition has a blank in its name.
const noPartition = "no partition"

// hostSets lists those to try, the preferred first.
func (s *search) hostSets() (sets []hostSet) {
	r := s.request
	properties, partitions := r.spec.Parallelism.GetNodeSets(), []string{""}
	if site := r.config.Parameters; properties == nil && site != nil {
		properties = site.NodeSets
	}
	if properties == nil && r.config.Partitions == nil {
		return wholeCluster
	}
	if properties == nil {
		properties = []string{""}
	}
	if r.config.Partitions != nil && r.user != nil {
		s.perUser, partitions = true, r.partitions()
	}
	for _, property := range properties {
		for _, partition := range partitions {
			sets = append(sets, hostSet{partition, property})
		}
	}
	return sets
}

func (r *Request) partitions() []string {
	asked := r.spec.Parallelism.GetPartitions()
	open := slices.DeleteFunc(r.config.PartitionsFor(r.credentials(r.spec.Queue)), func(name string) bool { return asked != nil && !slices.Contains(asked, name) })
	if len(open) == 0 {
		return []string{noPartition}
	}
	return open
}

func hasPartition(s *search) objection {
	return objectIf(s.set.partition == noPartition, pb.Obstacle_KIND_ACCESS, "no PLIST gives the job access to a partition that it could use")
}

func hostIsInSet(s *search, at location) objection {
	switch set := s.set; {
	case set.partition != "" && set.partition != at.host.Partition:
		return objection{pb.Obstacle_KIND_RESOURCE, "its host is not in partition " + set.partition}
	case set.property != "" && !at.host.HasProperties([]string{set.property}):
		return objection{pb.Obstacle_KIND_RESOURCE, "its host is not in the node set " + set.property}
	}
	return objection{}
}
