package status

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"gridiron/client"
	"gridiron/client/cli"
	"gridiron/client/jobinfo"
	"gridiron/client/jsonview"
	"gridiron/client/remote"
	"gridiron/client/render"
	"gridiron/client/sge"
	"gridiron/client/sge/flags"
	"gridiron/client/sge/layout"
	"gridiron/client/sge/status/detail"
	"gridiron/client/sge/status/listing"
	"gridiron/client/why"
	"gridiron/policy/pattern"
	"gridiron/proto/pb"
)

type qstat struct {
	query
	states   states
	grouping string
	// describes is set by -j, with or without jobs.
	describes bool
	jobs      [][]byte
}

// Qstat lists jobs and queues, or describes jobs.
func Qstat(args []string) int {
	cli.PutOffCollecting()
	return run(new(qstat), args, defaultFiles("qstat")...)
}

func (q *qstat) table() flags.Command {
	own := []flags.Option{
		{Name: "-explain", Argument: "{a|c|A|E}", Help: "say why queues are in these states; implies -f", Apply: letters(&q.Explain, "acAE")},
		{Name: "-ext", Help: "add project, department, usage and tickets", Apply: flags.Set(&q.Tickets, true)},
		{Name: "-f", Help: "list each queue instance with its jobs", Apply: flags.Set(&q.ByQueue, true)},
		{Name: "-g", Argument: "{c|d|t}", Help: "c: sum up each queue; d: a line per array task; t: a line per slot", Apply: letters(&q.grouping, "cdt")},
		{Name: "-j", Argument: "[job_list]", Help: "describe these jobs, or say why jobs wait", Apply: q.addJobs},
		{Name: "-ne", Help: "with -f, leave out queues where nothing runs", Apply: flags.Set(&q.SkipIdle, true)},
		{Name: "-pri", Help: "add the parts of the priority", Apply: flags.Set(&q.Priorities, true)},
		{Name: "-r", Help: "add what each job asks for", Apply: flags.Set(&q.Requests, true)},
		{Name: "-s", Argument: "{p|r|s|z|hu|ho|hs|hd|hj|ha|h|a}", Help: "only jobs that are pending, running, suspended, finished or held", Apply: q.states.add},
		{Name: "-t", Help: "as -g t, with the usage of parallel jobs", Apply: flags.Set(&q.SlotUsage, true)},
		{Name: "-urg", Help: "add the parts of the urgency", Apply: flags.Set(&q.Urgency, true)},
	}
	return flags.Command{
		Name: "qstat", Options: slices.Concat(own, q.queueOptions(), q.viewOptions()),
		Operands: flags.Option{Argument: "[job...]", Help: "after -j, more jobs", Apply: func(word string) error {
			if !q.describes {
				return errors.New("to see a job, write qstat -j JOB")
			}
			return q.addJobs(word)
		}},
	}
}

// addJobs takes JOB.TASK to mean the whole job.
func (q *qstat) addJobs(list string) error {
	q.describes = true
	for _, word := range pattern.List(list) {
		selector, err := sge.ParseSelector(word)
		if err != nil {
			return err
		}
		q.jobs = append(q.jobs, selector.Job)
	}
	return nil
}

func (q *qstat) list(call *remote.Call) error {
	q.Layout = layout.Chosen()
	if q.describes {
		return q.describe(call)
	}
	q.ByQueue = q.ByQueue || q.Resources || q.Explain != ""
	q.EachTask, q.EachSlot = strings.Contains(q.grouping, "d"), strings.Contains(q.grouping, "t") || q.SlotUsage
	q.states, q.LoadName = cmp.Or(q.states, live), os.Getenv("SGE_LOAD_AVG")
	sums, width := strings.Contains(q.grouping, "c"), os.Getenv("SGE_LONG_QNAMES")

	request := &pb.StatusRequest{Queues: sums || q.ByQueue || q.EachSlot || q.filtersQueues() || width != ""}
	switch {
	case sums:
	case q.Requests || q.Tickets || q.Urgency || q.SlotUsage:
		request.Detail, request.WithoutRelatedJobs = pb.StatusRequest_DETAIL_SPEC, !q.Requests && q.format != asJSON
	default:
		request.Detail = pb.StatusRequest_DETAIL_SUMMARY
	}
	status, err := q.fetch(call, request)
	if err != nil {
		return err
	}
	if len(status.Queues) == 0 && q.filtersQueues() && q.queueStates == "" {
		return errors.New("no queue instance matches the selection")
	}
	if q.QueueWidth, err = queueWidth(width, status.Queues); err != nil {
		return err
	}
	if q.Requests {
		if q.Definitions, err = definitions(call); err != nil {
			return err
		}
	}
	if sums {
		return q.format.print(call.Out, listing.Summary{Options: q.Options, Queues: status.Queues}, func() jsonview.Listing {
			return jsonview.Listing{ClusterQueues: jsonview.ClusterQueues(status.Queues)}
		})
	}
	jobs := listing.Jobs{Options: q.Options, Live: q.chosenJobs(status, q.states), Queues: status.Queues}
	if jobs.Finished, err = q.finishedRecords(call, status); err != nil {
		return err
	}
	return q.format.print(call.Out, jobs, func() jsonview.Listing {
		return jsonview.Listing{
			Jobs:    jsonview.Jobs(jobs.Live),
			Queues:  render.If(q.ByQueue, jsonview.Queues(jobs.ShownQueues(), q.ResourceNames)),
			Records: render.If(q.states&finished != 0, render.Map(jobs.Finished, jsonview.RecordOf)),
		}
	})
}

// queueWidth reads SGE_LONG_QNAMES, where -1 asks for the width of the longest name.
func queueWidth(setting string, queues []*pb.QueueStatus) (int, error) {
	const least, usual, most = 10, "30", 1000
	width, err := strconv.Atoi(cmp.Or(setting, usual))
	if err != nil || width > most {
		return 0, fmt.Errorf("SGE_LONG_QNAMES=%s: write a width of at most %d, or -1", setting, most)
	}
	if width == -1 {
		for _, queue := range queues {
			width = max(width, len(jobinfo.Instance(queue)))
		}
	}
	return max(width, least), nil
}

// finishedRecords finds, for -s z, the tasks that have lately ended and will not run again.
func (q *qstat) finishedRecords(call *remote.Call, status *pb.StatusResponse) (records []*pb.AccountingRecord, _ error) {
	if q.states&finished == 0 || status.FinishedJobs == 0 && status.FinishedSince == nil {
		return nil, nil
	}
	request := &pb.AccountingRequest{Owners: q.users, Newest: status.FinishedJobs, Since: status.FinishedSince, ByEnd: true, Unstarted: true}
	if len(q.users) == 0 {
		request.Owners = []string{status.User}
	}
	within := q.queueFilter(status.Queues)
	for record, err := range call.Cluster.Accounting(call.Ctx, request) {
		if err != nil {
			return nil, err
		}
		if client.Final(record) && within(record) {
			records = append(records, record)
		}
	}
	return records, nil
}

// describe is qstat -j. Scripts take success to mean that a job is alive, so no
// filter applies to jobs that were named, not even one from a file of defaults.
func (q *qstat) describe(call *remote.Call) error {
	request := &pb.StatusRequest{Detail: pb.StatusRequest_DETAIL_FULL, Jobs: q.jobs, AllUsers: true}
	if len(q.jobs) == 0 {
		return q.explainWaiting(call, request)
	}
	request.Advice = len(q.jobs) == 1
	status, err := call.Cluster.Status(call.Ctx, request)
	if err != nil {
		return err
	}
	var answer *why.Answer
	if request.Advice && len(status.Jobs) == 1 {
		if answer, err = why.About(call.Ctx, call.Cluster, status.Jobs[0]); err != nil {
			return err
		}
	}
	switch {
	case q.format == asXML && len(status.Jobs) == 0:
		detail.UnknownXML(call.Out, status.UnknownJobs)
		return nil
	case q.format == asXML:
		resources, err := definitions(call)
		if err == nil {
			detail.XML(call.Out, status.Jobs, resources, !q.NoBinding, answer.Remarks()...)
		}
		return err
	case q.format == asJSON:
		document := jsonview.Listing{Jobs: jsonview.Jobs(status.Jobs), UnknownJobs: render.If(len(status.UnknownJobs) > 0, render.Strings(status.UnknownJobs))}
		if answer != nil {
			document.Jobs[0].Why = jsonview.WhyOf(answer, time.Now())
		}
		err = jsonview.Write(call.Out, document)
	default:
		if q.Layout.Shows(detail.GrantedLabel) {
			q.Definitions, err = definitions(call)
		}
		for _, job := range status.Jobs {
			detail.Text(call.Out, q.Layout, job, q.Definitions, !q.NoBinding, answer.Remarks()...)
		}
	}
	if len(status.UnknownJobs) > 0 {
		fmt.Fprintf(os.Stderr, "Following jobs do not exist: \n%s\n", cli.Printable(strings.Join(render.Strings(status.UnknownJobs), ", ")))
	}
	if len(status.Jobs) == 0 {
		return errSilent
	}
	return err
}

// explainWaiting is qstat -j without a job.
func (q *qstat) explainWaiting(call *remote.Call, request *pb.StatusRequest) error {
	status, err := q.fetch(call, request)
	if err != nil {
		return err
	}
	jobs := pending.filter(status.Jobs)
	return q.format.print(call.Out, detail.Reasons(jobs), func() jsonview.Listing { return jsonview.Listing{Jobs: jsonview.Jobs(jobs)} })
}

func definitions(call *remote.Call) (detail.Definitions, error) {
	snapshot, err := remote.ReadConfig(call.Ctx, call.Cluster, pb.Kind_KIND_RESOURCE)
	return detail.Definitions(snapshot.Config), err
}
