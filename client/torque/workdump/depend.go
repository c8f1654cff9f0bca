package workdump

import (
	"context"
	"strings"

	"gridiron/client/render"
	"gridiron/proto/pb"
)

// dependencies gives what a task still waits for, as -W depend takes it.
//
// Torque notes each dependency on both jobs, so the before forms say nothing new. It waits by a system hold,
// so a task without one waits for nothing.
func (t task) dependencies() string {
	terms := render.Filter(strings.Split(t.attributes.text("depend"), ","), func(term string) bool {
		return !strings.HasPrefix(term, "before") && strings.Contains(term, ":") && term != "on:0"
	})
	return render.If(t.has(systemHold|arrayHold), strings.Join(terms, ","))
}

// carryDependencies leaves a job with those of its dependencies that this cluster can judge. It reports false if the job waits for one
// that stays in Torque. Only Torque will know how that ends, so this job must stay as long.
func (r *reading) carryDependencies(ctx context.Context, j *job, imported *pb.ImportedJob) bool {
	var open []*pb.Dependency
	hopeless := false
	for _, d := range imported.Request.Spec.Dependencies {
		other := r.jobs[d.Job]
		switch r.settle(ctx, other) {
		case stays:
			return false
		case moves:
			met, possible := other.creditEnded(d)
			hopeless = hopeless || !possible
			if possible && !met {
				open = append(open, d)
			}
		default:
			hopeless = true
		}
	}
	imported.Request.Spec.Dependencies = open
	if hopeless {
		imported.SystemHold = imported.Inheritance.Waiting
		r.remark(j, "held by Torque for a job that has gone or has ended otherwise, and so on system hold here; `qrls -h s` lets it start")
	}
	return true
}

// creditEnded takes into account the members of a moving array that have ended in Torque. It lowers the dependency's count by them.
func (j *job) creditEnded(d *pb.Dependency) (met, possible bool) {
	if d.Task != nil {
		for _, t := range j.waiting() {
			possible = possible || uint32(t.id.Task) == d.GetTask()
		}
		for member := range j.unmade().All() {
			possible = possible || uint32(member) == d.GetTask()
		}
		return false, possible
	}
	ended, succeeded := j.counts.number("jobs_done"), j.counts.number("number_successful")
	matching := map[pb.Dependency_Event]int64{
		pb.Dependency_EVENT_STARTED: j.counts.number("number_started"), pb.Dependency_EVENT_ENDED: ended,
		pb.Dependency_EVENT_SUCCEEDED: succeeded, pb.Dependency_EVENT_FAILED: ended - succeeded,
	}[d.Event]
	switch wanted := int64(d.Count) - matching; {
	case d.Count > 0:
		d.Count = uint32(max(0, wanted))
		return wanted <= 0, wanted <= int64(len(j.waiting())+j.unmade().Len())
	case d.Event == pb.Dependency_EVENT_FAILED && matching > 0:
		d.Event = pb.Dependency_EVENT_ENDED // the failure has come, so only the end is awaited
	case d.Event != pb.Dependency_EVENT_FAILED:
		return false, matching >= ended
	}
	return false, true
}
