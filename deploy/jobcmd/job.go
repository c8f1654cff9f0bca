// Package jobcmd does the work of the `gridiron` commands that are about one job: why, retry, logs, bcast, ps and stacks.
package jobcmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"time"

	"gridiron/client"
	"gridiron/client/jsonview"
	"gridiron/client/torque/pbs"
	"gridiron/client/why"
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

// Retry queues a job's failed tasks again.
func Retry(ctx context.Context, cluster *client.Client, out io.Writer, target Target) error {
	response, err := cluster.Retry(ctx, &pb.RetryRequest{Job: target.Job, Task: target.Task})
	switch {
	case err != nil:
	case response.Tasks == nil:
		err = fmt.Errorf("nothing of %s has failed, so there is nothing to retry", target.text)
	case response.Array:
		_, err = fmt.Fprintf(out, "Job %d is queued again, for %s.\n", target.Job, why.Tasks(response.Tasks))
	default:
		_, err = fmt.Fprintf(out, "Job %d is queued again.\n", target.Job)
	}
	return err
}
