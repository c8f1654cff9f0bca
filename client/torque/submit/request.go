package submit

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"gridiron/client/dialect"
	"gridiron/client/script"
	"gridiron/client/submission"
	"gridiron/client/torque/pbs"
	"gridiron/policy/reslist"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

// request is what the options ask for: a job, new or changed, and how to treat it.
type request struct {
	*submission.Job
	command command
	// origin is the current folder as $PWD names it, and resolved the same without links.
	origin, resolved string
	// workdir is the folder of -w or -d.
	workdir string
	// The streams, the queue and the resources go into the spec only in finish, since later options bear on them.
	output, error stream
	keep          *keptStreams
	queue         string
	resources     reslist.List

	interactive, execute, forwardX11, quiet bool
	// anyFolder lets -d name a folder that this host lacks.
	anyFolder bool

	// place is where the setting at hand was given, and begun holds the lists that its source has added to.
	place script.Place
	begun map[string]bool
	// places are where queues and resources were named, for when the cluster refuses one.
	places map[string]script.Place
}

// newRequest lays sources over a job, the weakest first.
func newRequest(c command, job *submission.Job, sources ...source) (*request, error) {
	resolved, err := submission.WorkingFolder()
	if err != nil {
		return nil, err
	}
	r := &request{Job: job, command: c, resolved: resolved, origin: submission.AsEntered(resolved), places: map[string]script.Place{}}
	for _, source := range sources {
		r.begun = map[string]bool{}
		for _, given := range source {
			r.place = given.Place
			err := given.apply(r, given.value)
			if err != nil && !hasStatus(err) {
				err = misuse{fmt.Errorf("illegal -%c value %.60q: %w", given.letter, given.value, err)}
			}
			if err != nil {
				return nil, given.Blame(err)
			}
		}
	}
	r.place = script.Place{}
	return r, nil
}

// hasStatus reports whether an error has its own exit status and words.
func hasStatus(err error) bool {
	switch err.(type) { //nolint:errorlint // a wrapped error has been reworded
	case *pbs.Error, *wire.Refusal, exit, misuse:
		return true
	}
	return false
}

// first reports whether the source at hand names a list for the first time. Its items then replace those of weaker sources.
func (r *request) first(list string) bool {
	begun := r.begun[list]
	r.begun[list] = true
	return !begun
}

func (r *request) warn(remark string) { r.Warn("%v", r.place.Blame(errors.New(remark))) }

// absolute takes a relative path from the job's folder. It keeps a final slash.
func (r *request) absolute(path string) string {
	if filepath.IsAbs(path) || path[0] == '~' {
		return path
	}
	// The slashes in a form such as ${PBS_JOBID//./_} must not be tidied.
	tidy, rest, hasForm := strings.Cut(path, "${")
	if hasForm {
		return submission.Join(cmp.Or(r.workdir, r.origin), tidy+"${") + rest
	}
	whole := submission.Join(cmp.Or(r.workdir, r.origin), path)
	if path[len(path)-1] == '/' {
		whole += "/"
	}
	return whole
}

// finish completes the spec, once all options are known.
func (r *request) finish() error {
	r.finishStreams()
	return r.finishResources()
}

// privateUmask is the umask of a job without -W umask, as under Torque.
const privateUmask = 0o077

// blank is a job that has no options.
func blank() *submission.Job {
	spec := &pb.JobSpec{
		Command:    &pb.Command{ThroughLogin: true},
		Files:      &pb.Files{TaskSuffix: "-", Umask: new(uint32(privateUmask))},
		Mail:       &pb.Mail{OnAbort: true, OnIntervention: true, Layout: pb.Mail_LAYOUT_ATTRIBUTES},
		Rerunnable: new(true),
	}
	dialect.MakeTorque(spec)
	return submission.NewJob(spec)
}
