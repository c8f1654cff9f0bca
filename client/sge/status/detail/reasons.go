package detail

import (
	"bufio"
	"fmt"
	"slices"
	"strings"

	"gridiron/client/cli"
	"gridiron/client/sge/status/markup"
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
func reasons(job *pb.JobStatus) []reason {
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
		add(true, 0, "cannot run "+places(obstacle)+"because "+obstacle.Reason)
	}
	add(job.Never, 0, "it can never run on the cluster as that is configured now")
	return found
}

func places(obstacle *pb.Obstacle) string {
	more := int(obstacle.PlaceCount) - len(obstacle.Places)
	return when(len(obstacle.Places) > 0, "in "+strings.Join(obstacle.Places, ", ")+when(more > 0, fmt.Sprintf(" and %d more", more))+" ")
}

// sharedReasons lists each reason once, with all the jobs that it holds for.
func sharedReasons(jobs []*pb.JobStatus) []reason {
	var shared []reason
	index := map[string]int{}
	for _, job := range jobs {
		for _, r := range reasons(job) {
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

// ReasonsText writes what qstat -j does without a job: every reason for waiting, and its jobs.
func ReasonsText(out *bufio.Writer, jobs []*pb.JobStatus) {
	const perLine = 8
	for i, r := range sharedReasons(jobs) {
		lines := each(slices.Collect(slices.Chunk(numbers(r.jobs), perLine)), func(line []string) string { return strings.Join(line, ",\t") })
		fmt.Fprintf(out, "%s%s\n\t%s\n", when(i > 0, "\n"), cli.Printable(r.text), strings.Join(lines, ",\n\t"))
	}
}

// ReasonsXML is ReasonsText as XML.
func ReasonsXML(out *bufio.Writer, jobs []*pb.JobStatus) {
	markup.Document(out, "message", "message", func(w markup.Writer) { messages(w, jobs) })
}

func messages(w markup.Writer, jobs []*pb.JobStatus) {
	w.Element("element", func(w markup.Writer) {
		markup.List(w, "SME_message_list", "element", sharedReasons(jobs), func(w markup.Writer, r reason) {
			leaves(w, "MES_job_number_list", "ulong_sublist", "ULNG_value", numbers(r.jobs))
			w.Text("MES_message_number", fmt.Sprint(r.number))
			w.Text("MES_message", r.text)
		})
	})
}
