package jobcmd

import (
	"context"
	"fmt"
	"regexp"
	"strconv"

	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/client"
	"gridiron/client/why"
	"gridiron/proto/pb"
)

var namedTask = regexp.MustCompile(`^(.+?)(?:\.(\d+)|\[(\d+)\])$`)

// FindTarget reads a job's id or, failing that, takes the text for a name: that of the caller's latest job with it,
// whether it waits, runs or has ended. NAME.2 and NAME[2] are tasks of that job, unless a job has just that name.
func FindTarget(ctx context.Context, cluster *client.Client, text string) (Target, error) {
	if target, err := ParseTarget(text); err == nil || text == "" {
		return target, err
	}
	job, err := latestNamed(ctx, cluster, text)
	if err != nil || job != 0 {
		return Target{Job: job, text: text}, err
	}
	if match := namedTask.FindStringSubmatch(text); match != nil {
		task, badNumber := strconv.ParseUint(match[2]+match[3], 10, 32)
		job, err = latestNamed(ctx, cluster, match[1])
		if err != nil || job != 0 && badNumber == nil {
			return Target{Job: job, Task: new(uint32(task)), text: text}, err
		}
	}
	return Target{}, fmt.Errorf("%q is not a job's number, and you have no job of that name", text)
}

// latestNamed gives the highest number among the caller's jobs of a name, or 0.
func latestNamed(ctx context.Context, cluster *client.Client, name string) (latest uint64, _ error) {
	status, err := cluster.Status(ctx, &pb.StatusRequest{
		Detail: pb.StatusRequest_DETAIL_SUMMARY, Jobs: [][]byte{[]byte(name)}, Ended: pb.StatusRequest_ENDED_REMEMBERED,
	})
	if err != nil {
		return 0, err
	}
	var submitted *timestamppb.Timestamp
	// The server takes the name for a pattern, so its answers are checked.
	consider := func(job uint64, its []byte, owner string, at *timestamppb.Timestamp) {
		if job > latest && string(its) == name && owner == status.User {
			latest, submitted = job, at
		}
	}
	for _, job := range status.Jobs {
		consider(job.Id, job.Name, job.Owner, job.Submitted)
	}
	read := func(newest uint32) error {
		request := &pb.AccountingRequest{Name: []byte(name), Owners: []string{status.User}, Unstarted: true, Newest: newest, Since: submitted, ByEnd: true}
		for record, err := range cluster.Accounting(ctx, request) {
			if err != nil {
				return err
			}
			if !record.Namesake {
				consider(record.Job, record.Name, record.Owner, record.Submitted)
			}
		}
		return nil
	}
	// The job that ended last need not be the latest, but a later one has ended since that one was submitted.
	if latest == 0 {
		if err := read(1); err != nil {
			return 0, err
		}
	}
	err = read(why.MaxRecords)
	return latest, err
}
