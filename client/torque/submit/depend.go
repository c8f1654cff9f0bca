package submit

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"gridiron/client/torque/pbs"
	"gridiron/policy/pattern"
	"gridiron/proto/pb"
)

var (
	dependencyKind = pattern.LazyRegexp(`^(after|before)(start|ok|notok|any|)(array)?$`)
	// memberCount is the [2] of 7[][2], 7[][2].head and 7[].head[2].
	memberCount = pattern.LazyRegexp(`^(\d+\[\][^\[]*)\[(\d{1,9})\](.*)$`)

	events = map[string]pb.Dependency_Event{
		"": pb.Dependency_EVENT_STARTED, "start": pb.Dependency_EVENT_STARTED,
		"ok": pb.Dependency_EVENT_SUCCEEDED, "notok": pb.Dependency_EVENT_FAILED, "any": pb.Dependency_EVENT_ENDED,
	}
)

// addDependencies reads KIND:JOB:JOB,KIND:JOB. With qalter, an empty value takes all of them away.
func addDependencies(r *request, value string) error {
	spec := r.Spec
	if r.first("depend") {
		byName := slices.DeleteFunc(spec.Dependencies, func(d *pb.Dependency) bool { return len(d.Jobs) == 0 })
		spec.Dependencies, spec.Dependants, spec.Awaited = byName, nil, 0
	}
	if value == "" && r.command == qalter {
		return nil
	}
	for term := range strings.SplitSeq(strings.Trim(value, ", "), ",") {
		kind, jobs, _ := strings.Cut(strings.TrimSpace(term), ":")
		if err := r.depend(kind, jobs); err != nil {
			return pbs.BadDependency.With(err.Error())
		}
	}
	return nil
}

func (r *request) depend(kind, jobs string) error {
	// A list that a loop has built may have a colon to spare.
	names, parts := strings.FieldsFunc(jobs, func(r rune) bool { return r == ':' || r == ' ' }), dependencyKind().FindStringSubmatch(kind)
	switch count, err := strconv.ParseUint(jobs, 10, 31); {
	case kind == "on" && err == nil:
		r.Spec.Awaited = uint32(count)
		return nil
	case parts == nil:
		return fmt.Errorf("%.60q is not on:COUNT, nor after, afterok, afternotok, afterany or one of their before and array forms", kind)
	case len(names) == 0:
		return fmt.Errorf("%s names no job", kind)
	}
	into := &r.Spec.Dependencies
	if parts[1] == "before" {
		into = &r.Spec.Dependants
	}
	for _, name := range names {
		dependency := &pb.Dependency{Event: events[parts[2]]}
		if counted := memberCount().FindStringSubmatch(name); counted != nil {
			count, _ := strconv.ParseUint(counted[2], 10, 32) // nine digits fit
			name, dependency.Count = counted[1]+counted[3], uint32(count)
		}
		job, ok := pbs.ParseID(name)
		if !ok {
			return fmt.Errorf("%.60q is not a job's id", name)
		}
		dependency.Job = uint64(job.Job)
		if job.Member {
			dependency.Task = new(uint32(job.Task))
		}
		*into, r.places[fmt.Sprint(job.Job)] = append(*into, dependency), r.place
	}
	return nil
}
