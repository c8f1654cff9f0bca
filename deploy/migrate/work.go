package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"gridiron/client"
	"gridiron/client/cli"
	"gridiron/client/render"
	"gridiron/client/takeover"
	"gridiron/policy/config"
	"gridiron/proto/pb"
)

// numbersLeft is how many job numbers an import of taken jobs leaves to the other system, so that a later one can bring what has been submitted there since.
const numbersLeft = 10_000

// hostSpeller spells a host as a configuration does.
func hostSpeller(objects config.Objects) func(string) string {
	known := objects.HostNames()
	return func(written string) string {
		name, err := known.Resolve(written)
		return render.IfElse(err == nil, name, strings.ToLower(written))
	}
}

// send makes an import with a dump's work, if it has any. Jobs that the other system may still start are only checked, and their problems stop nothing.
func (i Import) send(ctx context.Context, cluster *client.Client, request *pb.ImportRequest, work *takeover.Work) (*pb.ImportResponse, error) {
	if work == nil {
		return cluster.Import(ctx, request)
	}
	if i.KeepConfig {
		work.Queues, work.Usage = nil, nil
	}
	request.Work, request.LastJob = work.ImportedWork, max(request.LastJob, work.LastJob)+render.If[uint64](work.Taken, numbersLeft)
	problems := work.Problems
	if !work.Taken {
		trial, err := cluster.Import(ctx, &pb.ImportRequest{Changes: request.Changes, LastJob: request.LastJob, Work: work.ImportedWork, DryRun: true})
		if err != nil {
			return nil, err
		}
		work.Problems = render.Filter(append(problems, trial.Problems...), isAboutJob)
		request.Work = &pb.ImportedWork{Reservations: work.Reservations, Queues: work.Queues, Usage: work.Usage}
		problems = render.Filter(problems, func(p *pb.ImportProblem) bool { return !isAboutJob(p) })
	}
	// The server is asked in any case, so that one run tells of every problem.
	request.DryRun = request.DryRun || len(problems) > 0
	response, err := cluster.Import(ctx, request)
	if lines := describeProblems(slices.Concat(problems, response.GetProblems())); len(lines) > 0 {
		err = errors.Join(err, fmt.Errorf("nothing has changed. Mend each problem, or remove its job or reservation from the dump:\n  %s", strings.Join(lines, "\n  ")))
	}
	return response, err
}

func isAboutJob(problem *pb.ImportProblem) bool { return problem.GetJob() != 0 }

// describeProblems gives each cause once, since it may be that of ten thousand jobs.
func describeProblems(problems []*pb.ImportProblem) (lines []string) {
	for _, same := range render.GroupBy(problems, func(p *pb.ImportProblem) string { return fmt.Sprint(isAboutJob(p), p.Message) }) {
		numbers := render.Map(same, func(p *pb.ImportProblem) uint64 { return cmp.Or(p.GetJob(), p.GetReservation()) })
		lines = append(lines, numbered(render.IfElse(isAboutJob(same[0]), "job", "advance reservation"), numbers)+": "+cli.Printable(same[0].Message))
	}
	slices.Sort(lines)
	return lines
}

// numbered names a few of some jobs or reservations.
func numbered(noun string, numbers []uint64) string {
	const most = 50
	numbers = slices.Compact(slices.Sorted(slices.Values(numbers)))
	list := strings.Trim(fmt.Sprint(numbers[:min(len(numbers), most)]), "[]")
	return noun + render.If(len(numbers) > 1, "s") + " " + list + render.If(len(numbers) > most, fmt.Sprintf(" and %d more", len(numbers)-most))
}

// aboutWork gives the lines of an import's report that are about the jobs of the named system.
func aboutWork(system string, work *takeover.Work, response *pb.ImportResponse) (omitted, notes []string) {
	about := func(lines *[]string, noun string, numbers []uint64, text string) {
		if len(numbers) > 0 {
			*lines = append(*lines, numbered(noun, numbers)+": "+text)
		}
	}
	about(&omitted, "advance reservation", response.SpentReservations, "this cluster has got past that number")
	for _, field := range slices.Sorted(maps.Keys(work.Unknown)) {
		about(&omitted, "job", work.Unknown[field], "what the field "+field+" says")
	}
	for _, remark := range slices.Sorted(maps.Keys(work.Remarks)) {
		about(&notes, "job", work.Remarks[remark], remark)
	}
	if !work.Taken {
		if len(work.Jobs)+len(work.Problems) > 0 {
			omitted = append(omitted, "the waiting jobs, since "+system+" may still start them; to move them, export with --take-jobs")
		}
		for _, line := range describeProblems(work.Problems) {
			notes = append(notes, "an import of the jobs would stop at "+line)
		}
		return omitted, notes
	}
	about(&omitted, "job", work.Staying, "what runs, is interactive or is not in the dump stays in "+system)
	about(&notes, "job", work.Blocked, "held for the sake of jobs that stay in "+system+"; when those have ended, export again and import with --keep-config")
	if known := len(work.Jobs) - int(response.Jobs); known > 0 {
		notes = append(notes, fmt.Sprintf("jobs that an earlier import has brought: %d, of which this one releases %d", known, response.Released))
	}
	return omitted, notes
}
