package submit

import (
	"slices"
	"strings"

	"gridiron/client/script"
	"gridiron/client/submission"
	"gridiron/policy/jobattr"
	"gridiron/policy/options"
	"gridiron/proto/pb"
)

// Rebuild gives the job that qsub would have sent for one that Torque has queued. No directive is read, since the attributes say all.
// The variables are those of Variable_List, whose PBS_O_ ones tell of the call of qsub.
func Rebuild(file *script.File, given []jobattr.Attribute, variables []*pb.Variable) (*submission.Job, error) {
	original := func(name string) []byte {
		if value, set := options.LookupVariable(variables, name); set {
			return []byte(value)
		}
		return nil
	}
	line, err := qsub.settingsFor(given)
	if err != nil {
		return nil, err
	}
	r, err := newRequest(qsub, blank(), line)
	if err != nil {
		return nil, err
	}
	r.Spec.Origin, r.Spec.Files.Directory = original("PBS_O_WORKDIR"), original("PBS_O_INITDIR")
	r.origin = string(r.Spec.Origin)
	r.Environment.Exported = slices.DeleteFunc(slices.Clone(variables), func(v *pb.Variable) bool {
		return strings.HasPrefix(string(v.Name), "PBS_O_") || string(v.Name) == "PBS_ARRAYID"
	})
	r.describeBatch(file.Name, file.Content)
	if err := r.finish(); err != nil {
		return nil, err
	}
	// So far the environment describes this process.
	e := environment(r.Spec, r.origin)
	e.LauncherFiles = nil
	for _, binding := range slices.Concat(e.Identity, e.Placeholders) {
		if strings.HasPrefix(binding.Name, "PBS_O_") && binding.Fact == pb.Fact_FACT_UNSPECIFIED {
			binding.Otherwise = original(binding.Name)
		}
	}
	return r.Job, r.Seal(e)
}
