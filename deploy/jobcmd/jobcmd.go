// Package jobcmd does the work of the `gridiron` commands that are about one job: why, retry, logs, attach, bcast, ps and stacks.
package jobcmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/term"

	"gridiron/client"
	"gridiron/client/cli"
	"gridiron/client/jsonview"
	"gridiron/client/torque/pbs"
	"gridiron/client/why"
	"gridiron/execd/host/filetransfer"
	"gridiron/policy/id"
	"gridiron/proto/pb"
)

// Target is the job, or the one task of an array, that a command is about.
type Target struct {
	Job uint64
	// Task is nil if no task is named.
	Task *uint32
	text string
}

var dottedTask = regexp.MustCompile(`^(\d+)\.(\d+)$`)

// ParseTarget reads a job's id as either dialect writes it.
func ParseTarget(text string) (Target, error) {
	parsed, ok := pbs.ParseID(dottedTask.ReplaceAllString(text, "$1[$2]"))
	if !ok {
		return Target{}, fmt.Errorf("%q is not a job: write 7 or 7.head, and for a task of an array 7.2 or 7[2]", text)
	}
	target := Target{Job: uint64(parsed.Job), text: text}
	if parsed.Member {
		target.Task = new(uint32(parsed.Task))
	}
	return target, nil
}

// EnclosingJob gives the id of the job that this process runs in. It prefers PBS_JOBID, since a Torque script is free to use the name JOB_ID.
func EnclosingJob() (string, error) {
	job, task := os.Getenv("JOB_ID"), os.Getenv("SGE_TASK_ID")
	switch torque := os.Getenv("PBS_JOBID"); {
	case torque != "" && os.Getenv("SGE_JOB_SPOOL_DIR") == "":
		return torque, nil
	case job == "":
		return "", errors.New("this is not inside a job: name one with --job")
	case task == "" || task == "undefined":
		return job, nil
	}
	return job + "." + task, nil
}

// Why says why a job waits, how it is doing, or how it ended.
func Why(ctx context.Context, cluster *client.Client, out io.Writer, target Target, asJSON bool) error {
	answer, err := why.Ask(ctx, cluster, id.Job(target.Job), target.Task)
	if err != nil {
		return err
	} else if asJSON {
		return jsonview.Write(out, jsonview.WhyOf(answer, time.Now()))
	}
	return answer.Report(time.Now()).Write(out)
}

// LogOptions say which of a job's streams Logs copies, and for how long.
type LogOptions struct{ Follow, OnlyOutput, OnlyError bool }

// Logs copies a job's standard output and error.
func Logs(ctx context.Context, cluster *client.Client, stdout, stderr *os.File, target Target, options LogOptions) error {
	streams, copying := errgroup.WithContext(ctx)
	if !options.Follow {
		streams.SetLimit(1)
	}
	show := func(kind pb.Output_Kind, file *os.File) {
		request := &pb.LogsRequest{Job: target.Job, Task: target.Task, Kind: kind, Follow: options.Follow, UnlessMerged: !options.OnlyError}
		streams.Go(func() error {
			if !term.IsTerminal(int(file.Fd())) {
				return cluster.Logs(copying, request, file)
			}
			screen := &cli.Screen{To: file}
			defer screen.Flush()
			return cluster.Logs(copying, request, screen)
		})
	}
	if options.OnlyError {
		stderr = stdout
	} else {
		show(pb.Output_KIND_STANDARD_OUTPUT, stdout)
	}
	if !options.OnlyOutput {
		show(pb.Output_KIND_STANDARD_ERROR, stderr)
	}
	if err := streams.Wait(); ctx.Err() == nil {
		return err
	}
	return nil // an interrupt is the usual way to stop following
}

// Broadcast copies files and folders into a running job's $TMPDIR, on each of its hosts.
func Broadcast(ctx context.Context, cluster *client.Client, job string, paths []string) error {
	target, err := ParseTarget(job)
	if err != nil {
		return err
	}
	sources, err := listSources(paths)
	if err != nil {
		return err
	}
	response, err := cluster.Broadcast(ctx, &pb.BroadcastRequest{Job: target.Job, Task: target.Task}, func(send func(*pb.Piece) error) error {
		for _, source := range sources {
			if err := source.Send(send); err != nil {
				return errors.New(filetransfer.Explain(err, ""))
			}
		}
		return nil
	})
	if failed := len(response.GetProblems()); failed > 0 {
		return fmt.Errorf("the copy failed on %d of %d hosts\n%w", failed, response.Hosts, groupProblems(response.Problems))
	}
	return err
}

// listSources lists all the paths first, so that a missing file or a clash of names is found before anything is copied.
func listSources(paths []string) (sources []*filetransfer.Source, err error) {
	named := map[string]string{}
	for _, path := range paths {
		source, err := filetransfer.List(path)
		if err != nil {
			return nil, errors.New(cli.Printable(filetransfer.Explain(err, "")))
		}
		absolute, err := filepath.Abs(path)
		name := filepath.Base(absolute)
		switch other, taken := named[name]; {
		case err != nil:
			return nil, err
		case name == "/":
			return nil, errors.New("/ has no name to go under in $TMPDIR")
		case taken && other != absolute:
			return nil, errors.New(cli.Printable(fmt.Sprintf("%s and %s would both be $TMPDIR/%s", other, absolute, name)))
		case !taken:
			named[name], source.Entries[0].Base, sources = absolute, []byte(name), append(sources, source)
		}
	}
	return sources, nil
}
