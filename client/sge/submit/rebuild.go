package submit

import (
	"cmp"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/client/script"
	"gridiron/policy/options"
	"gridiron/proto/pb"
)

// Call is a call of qsub that somebody else has made, at another time. Its options say all: no directive or request file is read.
type Call struct {
	// Command is the script's name or the program, and then the arguments.
	Options, Command []string
	// Script is nil with -b y.
	Script   *script.File
	Exported []*pb.Variable
	// Originals are the values of the job's SGE_O_ variables, by the rest of their names.
	Originals map[string]string
}

// Rebuild gives the request that qsub would have sent.
func (c Call) Rebuild() (*pb.SubmitRequest, error) {
	r, err := requestOf(options.Qsub, c.Options)
	if err != nil {
		return nil, err
	}
	if err := r.complete(c.Command, c.Script); err != nil {
		return nil, err
	}
	r.Spec.Origin, r.Environment.Exported = []byte(c.Originals["WORKDIR"]), c.Exported
	job := r.job()
	if err := new(Qsub).Seal(job); err != nil {
		return nil, err
	}
	// Seal has described this process.
	job.Environment.LauncherFiles, job.Environment.PathAliases = nil, nil
	for _, binding := range job.Environment.Identity {
		if name, original := strings.CutPrefix(binding.Name, "SGE_O_"); original {
			binding.Otherwise = nil
			if value, set := c.Originals[name]; set {
				binding.Otherwise = []byte(value)
			}
		}
	}
	return job.SubmitRequest, nil
}

// RebuildReservation gives what qrsub would have asked for.
func RebuildReservation(words []string, start, end time.Time) (*pb.Reservation, error) {
	r, err := requestOf(options.Qrsub, words)
	if err != nil {
		return nil, err
	}
	r.Start, r.End = timestamppb.New(start), timestamppb.New(end)
	call, err := r.Reservation()
	return call.GetReservation(), err
}

func requestOf(command options.Command, words []string) (*request, error) {
	p := parser{command: command}
	_, err := p.options(lineOf(words))
	r, refusal := newRequest(command, p.source)
	return r, cmp.Or(err, refusal)
}
