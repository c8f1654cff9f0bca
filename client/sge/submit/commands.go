// Package submit holds the Grid Engine commands that make and change jobs: qalter, qresub, qrsub, qrsh -inherit,
// and this dialect's part of qsub, qrsh, qlogin and qsh, whose course is in client/qsub. Their options are in policy/options.
package submit

import (
	"bufio"
	"cmp"
	"fmt"
	"os"

	"gridiron/client/cli"
	"gridiron/client/render"
	"gridiron/client/session"
	"gridiron/policy/options"
	"gridiron/proto/pb"
)

// Commands are the commands that always need the whole client. gridiron-qsub must not link that, so it is passed in.
type Commands struct {
	Dial        session.Dial
	Describe    Describe
	Qhold, Qrls func(args []string) int
}

// Describe prints a job as qstat -j does.
type Describe func(out *bufio.Writer, job *pb.JobStatus, script []byte)

// print is -verify: it shows a job as it would be with a spec. The job is blank if it is new.
func (describe Describe) print(job *pb.JobStatus, spec *pb.JobSpec, environment *pb.Environment, script []byte) error {
	host, _ := os.Hostname() // Linux always has one
	job.SubmitHost = cmp.Or(job.SubmitHost, host)
	job.Owner = cmp.Or(job.Owner, os.Getenv("LOGNAME"), os.Getenv("USER"), fmt.Sprint(os.Getuid()))
	job.Spec, job.Environment, job.Name, job.Priority, job.Project = spec, environment, spec.Name, spec.Priority, spec.Project
	out := bufio.NewWriter(os.Stdout)
	describe(out, job, script)
	return out.Flush()
}

func Synopses() []cli.Synopsis {
	return render.Map([]options.Command{options.Qsub, options.Qrsh, options.Inherit, options.Qlogin, options.Qsh, options.Qalter, options.Qresub, options.Qrsub}, synopsis)
}

func synopsis(command options.Command) cli.Synopsis {
	synopsis := cli.Synopsis{Name: command.String(), Operands: map[options.Command]string{
		options.Qsub: "[SCRIPT [ARGUMENT...]]", options.Qrsh: "[COMMAND...]", options.Inherit: "HOST COMMAND...",
		options.Qalter: "JOB... [-- ARGUMENT...]", options.Qresub: "JOB...", options.Qsh: "[-- XTERM_ARGUMENT...]",
	}[command]}
	for _, option := range options.Of(command) {
		synopsis.Options = append(synopsis.Options, cli.Option{Name: option.Name, Argument: option.Value, Help: option.Help})
	}
	return synopsis
}
