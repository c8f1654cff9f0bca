package detail

import (
	"bufio"
	"fmt"
	"slices"
	"strings"

	"gridiron/client/cli"
	"gridiron/client/render"
	"gridiron/client/sge"
	"gridiron/policy/options"
	"gridiron/policy/reslist"
	"gridiron/proto/pb"
)

// reason is one line of scheduling info.
type reason struct {
	// number is the message's number in XML, 0 where Grid Engine has none like it.
	number int
	text   string
	jobs   []uint64
}

// reasons says why a job's waiting tasks do not start.
func reasons(job *pb.JobStatus, remarks ...string) []reason {
	var found []reason
	add := func(holds bool, number int, text string) {
		if holds && !slices.ContainsFunc(found, func(r reason) bool { return r.text == text }) {
			found = append(found, reason{number, text, []uint64{job.Id}})
		}
	}
	for _, w := range job.Waiting {
		add(w.Failed, 32, "Job is in error state")
		add(len(w.Holds) > 0, 33, "Job is in hold state")
		add(w.WaitsForJobs || w.WaitsForTasks, 34, "job dropped because of job dependencies")
		add(w.WaitsForTime, 31, "execution time not reached")
	}
	for _, obstacle := range job.Obstacles {
		classic := classicReasons(job.Spec, obstacle)
		for _, r := range classic {
			add(true, r.number, r.text)
		}
		// Grid Engine's sentences suffice only for a value that jobs do not use up, and only if they name every place.
		// Otherwise the cluster's own explanation follows them.
		complete := len(classic) > 0 && obstacle.Offer != nil && obstacle.Offer.Source != pb.Offer_SOURCE_CONSUMABLE && int(obstacle.PlaceCount) <= len(obstacle.Places)
		add(!complete, 0, sge.Objection(obstacle))
	}
	add(job.Never, 0, "it can never run on the cluster as that is configured now")
	for _, remark := range remarks {
		add(true, 0, remark)
	}
	return found
}

// classicReasons puts an obstacle into the sentences of Grid Engine that tools parse, if Grid Engine has any for it.
func classicReasons(spec *pb.JobSpec, o *pb.Obstacle) (found []reason) {
	if o.Quota != nil {
		// The key has room for single names, not for a rule's lists.
		key := render.Map(QuotaFilters(o.Quota), func(f QuotaFilter) string {
			return render.If(!strings.ContainsAny(f.List, ",!*?[{") && !strings.HasPrefix(f.List, "@"), f.List) + "/"
		})
		return []reason{{number: 50, text: fmt.Sprintf(`cannot run because it exceeds limit "%s" in rule "%s"`, strings.Join(key, ""), o.Quota.Rule)}}
	}
	if o.Offer == nil {
		return nil
	}
	add := func(number int, where string) {
		asked := options.FormatResources(reslist.PerSlot(spec))
		found = append(found, reason{number: number, text: fmt.Sprintf("%scannot run %s because it offers only %s:%s=%s",
			render.If(asked != "", "(-l "+asked+") "), where, Dominance(o.Offer), o.Offer.Name, DecimalValue(o.Offer))})
	}
	if o.Offer.Level == pb.Offer_LEVEL_GLOBAL {
		add(20, "globally")
		return found
	}
	for _, place := range o.Places {
		if _, host, _ := strings.Cut(place, "@"); o.Offer.Level == pb.Offer_LEVEL_HOST {
			add(0, `at host "`+host+`"`)
		} else {
			add(17, `in queue "`+place+`"`)
		}
	}
	return found
}

// sharedReasons lists each reason once, with all the jobs that it holds for.
func sharedReasons(jobs []*pb.JobStatus, remarks ...string) []reason {
	var shared []reason
	index := map[string]int{}
	for _, job := range jobs {
		for _, r := range reasons(job, remarks...) {
			if i, seen := index[r.text]; seen {
				shared[i].jobs = append(shared[i].jobs, job.Id)
				continue
			}
			index[r.text] = len(shared)
			shared = append(shared, r)
		}
	}
	return shared
}

// Reasons is what qstat -j lists without a job: every reason for waiting, and the jobs that it holds for.
type Reasons []*pb.JobStatus

// Text writes each reason above its jobs.
func (jobs Reasons) Text(out *bufio.Writer) {
	const perLine = 8
	for i, r := range sharedReasons(jobs) {
		lines := render.Map(slices.Collect(slices.Chunk(numbers(r.jobs), perLine)), func(line []string) string { return strings.Join(line, ",\t") })
		fmt.Fprintf(out, "%s%s\n\t%s\n", render.If(i > 0, "\n"), cli.Printable(r.text), strings.Join(lines, ",\n\t"))
	}
}

func (jobs Reasons) XML(out *bufio.Writer) {
	QstatDocument(out, "message", "message", func(w render.XML) { messagesXML(w, sharedReasons(jobs)) })
}

func messagesXML(w render.XML, list []reason) {
	w.Element("element", func(w render.XML) {
		render.List(w, "SME_message_list", "element", list, func(w render.XML, r reason) {
			valuesXML(w, "MES_job_number_list", "ulong_sublist", "ULNG_value", numbers(r.jobs))
			w.Text("MES_message_number", fmt.Sprint(r.number))
			w.Text("MES_message", r.text)
		})
	})
}
