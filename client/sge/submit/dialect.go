package submit

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"

	"gridiron/client/submission"
	"gridiron/policy/requisition"
	"gridiron/policy/resource"
	"gridiron/proto/pb"
)

// applyToRequisition says in a Torque job's own terms what the options ask for.
func applyToRequisition(request *request, line source) error {
	spec, before := request.Spec, proto.CloneOf(request.Spec)
	spec.Hard, spec.Parallelism = &pb.ResourceRequest{}, nil
	if err := cmp.Or(request.Apply(line), request.Settle()); err != nil {
		return err
	}
	asked, wish := spec.QueueRequest, spec.Hard
	switch {
	case spec.Parallelism != nil:
		return errors.New("the job is in Torque's terms: write -l nodes=N:ppn=M or -l procs=N in place of -pe")
	case len(wish.Queues) > 1:
		return errors.New("the job is in Torque's terms, and so enters one queue")
	case len(wish.Queues) == 1:
		asked.Queue = wish.Queues[0]
	}
	spec.Hard, spec.Parallelism = before.Hard, before.Parallelism
	for _, entry := range wish.Resources {
		if err := ask(asked, entry); err != nil {
			return err
		}
	}
	files := spec.Files
	if line.Has("-j") {
		files.MergeIntoError = false
	}
	if line.Has("-o") {
		files.DeliverOutput = nil
		anchor(files.Output, spec)
	}
	if line.Has("-e") {
		files.DeliverError = nil
		anchor(files.Error, spec)
	}
	spec.Mail.Layout = before.Mail.GetLayout()
	return nil
}

// requisitionNames are what comes closest to Grid Engine's resources.
var requisitionNames = map[string]string{
	"h_rt": requisition.Walltime, "h_cpu": "cput", "h_vmem": "pmem", "h_fsize": "file", "h": "host", "hostname": "host",
}

func ask(asked *pb.QueueRequest, entry *pb.Resource) error {
	name, amount := entry.Name, entry.Value
	if own := requisitionNames[name]; own != "" {
		var err error
		if name = own; own != "host" {
			amount, err = plainAmount(requisition.Lookup(own).Form, amount)
		}
		if err != nil {
			return fmt.Errorf("%s=%.60s: %w", entry.Name, entry.Value, err)
		}
	}
	if slices.Contains(requisition.Shapes, name) {
		asked.Resources = slices.DeleteFunc(asked.Resources, func(other *pb.Resource) bool { return slices.Contains(requisition.Shapes, other.Name) })
	}
	asked.Resources = requisition.List(asked.Resources).With(name, amount)
	return nil
}

// plainAmount gives seconds or bytes, since the two dialects read 1g and 1:30 differently. No limit is 0.
func plainAmount(form requisition.Form, text string) (string, error) {
	kind := resource.Memory
	if form == requisition.Time {
		kind = resource.Time
	}
	value, err := kind.Parse(text)
	if math.IsInf(value.Number, 1) {
		return "0", err
	}
	return strconv.FormatFloat(value.Number, 'f', 0, 64), err
}

// anchor starts relative paths where the job was submitted, as a Torque job's do.
func anchor(paths []*pb.HostPath, spec *pb.JobSpec) {
	for _, path := range paths {
		if len(spec.Files.Directory) == 0 && !strings.ContainsAny(string(path.Path[:1]), "/~$") {
			path.Path = []byte(submission.Join(string(spec.Origin), string(path.Path)))
		}
	}
}
