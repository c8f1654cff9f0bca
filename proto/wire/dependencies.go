package wire

import (
	"slices"

	"gridiron/proto/pb"
)

// NamedJobs gives the numbers, names and patterns in a job's dependencies by name: those on whole jobs, or those that go task by task.
func NamedJobs(spec *pb.JobSpec, taskByTask bool) (words []string) {
	for _, d := range spec.GetDependencies() {
		if len(d.Jobs) > 0 && d.TaskByTask == taskByTask {
			words = append(words, string(d.Jobs))
		}
	}
	return words
}

func SetNamedJobs(spec *pb.JobSpec, taskByTask bool, words []string) {
	var named []*pb.Dependency
	for _, word := range words {
		named = append(named, &pb.Dependency{Event: pb.Dependency_EVENT_ENDED, Jobs: []byte(word), TaskByTask: taskByTask})
	}
	others := slices.DeleteFunc(spec.Dependencies, func(d *pb.Dependency) bool { return len(d.Jobs) > 0 && d.TaskByTask == taskByTask })
	// Those that go task by task come last, in whichever order the two lists are set.
	if taskByTask {
		spec.Dependencies = slices.Concat(others, named)
	} else {
		spec.Dependencies = slices.Concat(named, others)
	}
}
