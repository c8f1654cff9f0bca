package submit

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/client/script"
	"gridiron/client/session"
	"gridiron/client/submission"
	"gridiron/client/torque/pbs"
	"gridiron/policy/jobattr"
	"gridiron/policy/options"
	"gridiron/proto/pb"
)

// libtorque describes a job by attributes, such as Resource_List.walltime. Each stands for an option.

var attributeLetters = map[string]byte{
	"Account_Name": 'A', "Checkpoint": 'c', "destination": 'q', "Error_Path": 'e', "Execution_Time": 'a', "Hold_Types": 'h',
	"init_work_dir": 'd', "job_arguments": 'F', "job_array_request": 't', "Job_Name": 'N', "L_Request": 'L', "Join_Path": 'j', "Keep_Files": 'k',
	"Mail_Points": 'm', "Mail_Users": 'M', "Output_Path": 'o', "Priority": 'p', "Rerunable": 'r', "Shell_Path_List": 'S',
	"User_List": 'u', "Variable_List": 'v',
}

// attributeForms are for the attributes whose values are not written as the option's.
var attributeForms = map[byte]func(*request, string) error{
	'a': func(r *request, value string) error {
		seconds, err := strconv.ParseUint(value, 10, 36)
		if err != nil {
			return errors.New("write the seconds since 1970")
		}
		r.Spec.NotBefore = timestamppb.New(time.Unix(int64(seconds), 0))
		return nil
	},
	'h': setHolds,
	// Only Torque's qsub checks a name, so programs give any. Galaxy's may hold spaces, slashes and a mail address.
	'N': func(r *request, value string) error {
		return setName(r, string(options.JobName(strings.Join(strings.Fields(strings.ReplaceAll(value, "/", "_")), "_"))))
	},
}

// optionFor finds what sets an attribute, or gives nil.
func (c command) optionFor(name string) *option {
	if resource, isResource := strings.CutPrefix(name, "Resource_List."); isResource {
		return &option{letter: 'l', apply: func(r *request, value string) error { return cmp.Or(checkText(resource+value), r.ask(resource, value)) }}
	}
	if extra := attributes[name]; extra.takenBy&c != 0 {
		return &option{letter: 'W', apply: extra.apply}
	}
	for _, row := range table() {
		if row.letter == attributeLetters[name] && row.takenBy&c != 0 {
			if form := attributeForms[row.letter]; form != nil {
				row.apply = form
			}
			return &row
		}
	}
	return nil
}

func (c command) settingsFor(given []jobattr.Attribute) (line source, _ error) {
	for _, a := range given {
		found := c.optionFor(a.Name)
		switch {
		case found == nil && c == qalter && qsub.optionFor(a.Name) != nil:
			return nil, &pbs.Error{Code: pbs.ReadOnly, Detail: " " + a.Name}
		case found == nil:
			return nil, &pbs.Error{Code: pbs.UnknownAttribute, Detail: " " + a.Name}
		}
		line = append(line, setting{option: found, value: a.Value})
	}
	return line, nil
}

// numbered makes one of Torque's errors of a mistake for which a command has only an exit status.
func numbered(err error) error {
	_, misused := errors.AsType[misuse](err)
	if _, own := errors.AsType[exit](err); own || misused {
		return pbs.BadValue.With(err.Error())
	}
	return err
}

// FromAttributes is pbs_submit's job, ready to be sent. Unlike qsub, it reads no directives, and tells the job nothing of the caller's environment.
func FromAttributes(file *script.File, given []jobattr.Attribute) (*submission.Job, error) {
	line, err := qsub.settingsFor(append([]jobattr.Attribute{{Name: "Job_Name", Value: "none"}}, given...))
	if err != nil {
		return nil, err
	}
	noDirectives := setting{option: &option{letter: 'C', apply: setPrefix}}
	q := Qsub{line: append(line, noDirectives)}
	job, err := q.Job(file)
	if err != nil {
		return nil, numbered(err)
	}
	if job.Waits() {
		return nil, pbs.BadValue.With("only qsub can stay with a job, as block and interactive ask")
	}
	// Torque's qsub passes -d in this way, and so may a program.
	if folder, has := options.LookupVariable(job.Environment.Exported, "PBS_O_INITDIR"); has && job.Spec.Files.Directory == nil {
		job.Spec.Files.Directory = []byte(folder)
	}
	e := environment(job.Spec, job.Workdir)
	e.Identity = slices.DeleteFunc(e.Identity, func(b *pb.Binding) bool {
		return strings.HasPrefix(b.Name, "PBS_O_") && !slices.Contains([]string{"PBS_O_QUEUE", "PBS_O_HOST", "PBS_O_INITDIR"}, b.Name)
	})
	return job, job.Seal(e)
}

// Alter is qalter, for libtorque.
func Alter(cluster session.Cluster, name string, given []jobattr.Attribute) error {
	job, ok := pbs.ParseID(name)
	if !ok {
		return &pbs.Error{Code: pbs.MalformedID, Detail: fmt.Sprintf(" %.60q", name)}
	}
	line, err := qalter.settingsFor(given)
	e := edit{name: "libtorque", line: line, cluster: cluster}
	if err == nil {
		err = e.try()
	}
	if err == nil {
		err = e.alter(&job)
	}
	return numbered(err)
}
