package submit

import (
	"cmp"
	"errors"
	"strings"

	"google.golang.org/protobuf/proto"

	"gridiron/client/dialect"
	"gridiron/client/submission"
	"gridiron/proto/pb"
)

// applyToTorqueJob lays Grid Engine's options over a Torque job, in that job's own terms.
func applyToTorqueJob(request *request, line source) error {
	spec, before := request.Spec, proto.CloneOf(request.Spec)
	spec.Hard, spec.Parallelism = &pb.ResourceRequest{}, nil
	if err := cmp.Or(request.apply(line), request.Finish()); err != nil {
		return err
	}
	asked := spec.Hard
	switch {
	case spec.Parallelism != nil:
		return errors.New("the job is in Torque's terms: write -l nodes=N:ppn=M or -l procs=N in place of -pe")
	case len(asked.Queues) > 1:
		return errors.New("the job is in Torque's terms, and so enters one queue")
	case len(asked.Queues) == 1:
		spec.Queue = asked.Queues[0]
	}
	spec.Hard, spec.Parallelism = before.Hard, before.Parallelism
	for _, entry := range asked.Resources {
		if err := dialect.AskAsGridEngine(spec, entry.Name, entry.Value); err != nil {
			return err
		}
	}
	files := spec.Files
	if line.has("-j") {
		files.MergeIntoError = false
	}
	if line.has("-o") {
		files.DeliverOutput = nil
		anchor(files.Output, spec)
	}
	if line.has("-e") {
		files.DeliverError = nil
		anchor(files.Error, spec)
	}
	spec.Mail.Layout = before.Mail.GetLayout()
	return nil
}

// anchor starts relative paths where the job was submitted, as a Torque job's do.
func anchor(paths []*pb.HostPath, spec *pb.JobSpec) {
	for _, path := range paths {
		if len(spec.Files.Directory) == 0 && !strings.ContainsAny(string(path.Path[:1]), "/~$") {
			path.Path = []byte(submission.Join(string(spec.Origin), string(path.Path)))
		}
	}
}
