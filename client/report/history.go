package report

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"google.golang.org/protobuf/proto"

	"gridiron/client"
	"gridiron/client/cli"
	"gridiron/client/jsonview"
	"gridiron/client/render"
	"gridiron/client/sge/status/detail"
	"gridiron/client/why"
	"gridiron/policy/explain"
	"gridiron/proto/pb"
)

// History prints the ended jobs that a request picks, the latest last. What is not a job's line goes to notes.
func History(ctx context.Context, cluster *client.Client, out, notes io.Writer, request *pb.HistoryRequest, asJSON bool) error {
	// One job more shows whether the limit has left any out.
	limit, further := int(request.Limit), proto.CloneOf(request)
	further.Limit += render.If[uint32](limit > 0, 1)
	jobs, err := cluster.History(ctx, further)
	if err != nil {
		return err
	}
	more := limit > 0 && len(jobs) > limit
	if more {
		jobs = jobs[:limit]
	}
	slices.Reverse(jobs)
	switch {
	case asJSON:
		return jsonview.Write(out, jsonview.History{Jobs: render.Map(jobs, jsonview.EndedJobOf), More: more})
	case len(jobs) == 0 && request.Job != 0:
		cli.Say(notes, "No ended task of job %d matches. `gridiron why %[1]d` tells where the job stands.", request.Job)
		return nil
	case len(jobs) == 0:
		cli.Say(notes, "No ended job%s matches.", render.If(request.Own, " of yours"))
		return nil
	}
	err = printJobs(out, jobs, !request.Own && request.Job == 0)
	if more {
		cli.Say(notes, "These are the latest %d. `--limit 0` lists all.", limit)
	}
	return err
}

func printJobs(out io.Writer, jobs []*pb.EndedJob, withOwners bool) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "JOB\tNAME\t%sENDED\tEXIT\tTIME\tASKED\tMEMORY\tASKED\tOUTCOME\n", render.If(withOwners, "USER\t"))
	for _, ended := range jobs {
		job := jsonview.EndedJobOf(ended)
		cells := []string{idOf(job), cli.Printable(job.Name)}
		if withOwners {
			cells = append(cells, cli.Printable(job.Owner))
		}
		exit, ran := "", !job.Started.IsZero()
		if job.ExitStatus != nil {
			exit = fmt.Sprint(*job.ExitStatus)
		}
		cells = append(cells, job.Ended.Local().Format(minuteLayout), exit,
			render.If(ran, detail.Clock(job.RunSeconds)), render.If(job.TimeAskedSeconds > 0, detail.Clock(job.TimeAskedSeconds)),
			size(job.PeakMemoryBytes), size(job.MemoryAskedBytes), outcomeOf(ended))
		fmt.Fprintln(table, strings.Join(render.Map(cells, orDash), "\t"))
	}
	return table.Flush()
}

const minuteLayout = "2006-01-02 15:04"

func orDash(cell string) string { return cmp.Or(cell, "-") }

func size(bytes uint64) string { return render.If(bytes > 0, detail.Size(float64(bytes), 1)) }

func idOf(job jsonview.EndedJob) string {
	if job.Task != nil {
		return fmt.Sprint(job.Job, ".", *job.Task)
	}
	return fmt.Sprint(job.Job)
}

// outcomeOf writes "signal (SIGSEGV)", or for an array "6 exit_status, 194 completed".
func outcomeOf(job *pb.EndedJob) string {
	record, text := job.Record, job.Outcomes[0].Outcome
	var remarks []string
	switch {
	case job.Array:
		text = strings.Join(render.Map(job.Outcomes, func(count *pb.OutcomeCount) string { return fmt.Sprint(count.Tasks, " ", count.Outcome) }), ", ")
		remarks = append(remarks, render.If(job.Unfinished, "so far"))
	case record.Array && record.Unstarted != nil:
		remarks = append(remarks, why.Tasks(record.Unstarted))
	case explain.Reason(text) == explain.Signal:
		remarks = append(remarks, explain.SignalName(record.Verdict.Signal))
	}
	count := func(n uint32, noun string) string {
		return render.If(n > 0, fmt.Sprint("after ", n, " ", noun, render.If(n > 1, "s")))
	}
	remarks = append(remarks, count(job.Preemptions, "preemption"), count(job.EarlierRuns-job.Preemptions, "earlier run"))
	remarks = slices.DeleteFunc(remarks, func(remark string) bool { return remark == "" })
	return text + render.If(len(remarks) > 0, " ("+strings.Join(remarks, ", ")+")")
}
