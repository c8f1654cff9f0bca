package submit

import (
	"fmt"
	"strings"

	"gridiron/policy/pattern"
	"gridiron/proto/pb"
)

// What Moab's msub adds to qsub.

var moabArray = pattern.LazyRegexp(`^([^\[]*)\[(.*)\](%.*)?$`)

// setMoabArray reads NAME[1-9:2,20]%3, as well as what qsub takes.
func setMoabArray(r *request, value string) error {
	parts := moabArray().FindStringSubmatch(value)
	if parts == nil {
		return setSteppedArray(r, value)
	}
	name, members, limit := parts[1], parts[2], parts[3]
	var tasks []*pb.Range
	for piece := range strings.SplitSeq(members, ",") {
		if err := setSteppedArray(r, piece+limit); err != nil {
			return err
		}
		tasks = append(tasks, r.Spec.Tasks...)
	}
	r.Spec.Tasks = tasks
	if name != "" && r.Spec.DefaultName {
		return setName(r, name)
	}
	return nil
}

// addMoabVariables gives a job the variables of msub -E, which its paths may use too.
func addMoabVariables(e *pb.Environment, spec *pb.JobSpec) {
	jobID, size := fact("MOAB_JOBID", pb.Fact_FACT_JOB), &pb.Binding{Name: "MOAB_JOBARRAYRANGE"}
	if len(spec.Tasks) > 0 {
		jobID = joined(jobID.Name, fact("", pb.Fact_FACT_JOB), literal("", "["), fact("", pb.Fact_FACT_TASK), literal("", "]"))
		members := uint32(0)
		for _, span := range spec.Tasks {
			members += (span.Last-span.First)/span.Step + 1
		}
		size = literal(size.Name, fmt.Sprint(members))
	}
	names := []*pb.Binding{
		jobID, size,
		fact("MOAB_ACCOUNT", pb.Fact_FACT_ACCOUNT),
		literal("MOAB_BATCH", "1"),
		fact("MOAB_CLASS", pb.Fact_FACT_QUEUE),
		fact("MOAB_JOBARRAYINDEX", pb.Fact_FACT_TASK),
		fact("MOAB_JOBNAME", pb.Fact_FACT_JOB_NAME),
		fact("MOAB_NODECOUNT", pb.Fact_FACT_ALL_HOSTS),
		fact("MOAB_PROCCOUNT", pb.Fact_FACT_ALL_SLOTS),
		literal("MOAB_SUBMITDIR", string(spec.Origin)),
		fact("MOAB_USER", pb.Fact_FACT_USER),
	}
	e.Identity, e.Placeholders = append(e.Identity, names...), append(e.Placeholders, names...)
}
