package admission

import (
	"cmp"
	"slices"

	"gridiron/policy/upgrade"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
	"gridiron/server/auth"
	"gridiron/server/state"
)

// ImportedInputs prepares the script and the environment of a job from another system.
func ImportedInputs(job *pb.ImportedJob) (Inputs, error) {
	upgrade.Spec(job.GetRequest().GetSpec())
	script, scriptErr := ScriptBlob(job.GetRequest().GetScript())
	environment, err := EnvironmentBlob(job.GetRequest().GetEnvironment())
	return Inputs{Script: script, Environment: environment}, cmp.Or(scriptErr, err)
}

// Predecessors gives what the jobs of an import wait for by number, each once.
func Predecessors(work *pb.ImportedWork) (subjects []Subject) {
	seen := map[Subject]bool{}
	for _, job := range work.GetJobs() {
		for _, d := range job.GetRequest().GetSpec().GetDependencies() {
			if subject := subjectOf(d); d.Job != 0 && !seen[subject] {
				seen[subject], subjects = true, append(subjects, subject)
			}
		}
	}
	return subjects
}

// Import is Submission for a job that a manager brings from another system, in its owner's name. Only its waiting tasks count.
func Import(s *state.State, manager auth.Caller, imported *pb.ImportedJob, inputs Inputs) (*Candidate, error) {
	spec := imported.GetRequest().GetSpec()
	if imported.Owner.GetName() == "" || spec == nil || !imported.Inheritance.GetSubmitted().IsValid() {
		return nil, wire.Invalid("an imported job needs an owner, a spec and a submit time")
	}
	if spec.Session != nil {
		return nil, wire.Invalid("an interactive job cannot be imported")
	}
	// Like its verifier, the job's class has had its say in the other system.
	if _, err := s.Config().Class(spec.Class); err != nil {
		return nil, wire.Invalid("%v", err)
	}
	if err := checkWork(spec, inputs.Script); err != nil {
		return nil, err
	}
	job := state.NewJob(imported.Owner, imported.Host)
	job.All, _ = state.TasksOf(spec) // checkWork has refused a bad list
	_, badHold := job.All.Select(slices.Concat(imported.UserHold, imported.OperatorHold, imported.SystemHold))
	if err := cmp.Or(job.Inherit(imported.Inheritance), badHold); err != nil {
		return nil, wire.Invalid("%v", err)
	}
	if job.Waiting.Empty() {
		return nil, wire.Invalid("none of its tasks waits")
	}
	c := &Candidate{state: s, job: state.NewJob(imported.Owner, imported.Host), spec: spec, tasks: job.Waiting.Len(), inputs: inputs, imported: true}
	return c, cmp.Or(c.checkPredecessors(manager), c.checkClusterRules())
}
