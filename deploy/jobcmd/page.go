package jobcmd

import (
	"context"
	"slices"
	"time"

	"gridiron/client/render"
	"gridiron/client/why"
	"gridiron/policy/id"
	"gridiron/server/page"
	"gridiron/server/public"
)

// WhyForPage is Why for the status page, which so gives the same answers in the same words.
func WhyForPage(ctx context.Context, cluster *public.Cluster, job id.Job, task *uint32) (*page.Answer, error) {
	answer, err := why.Ask(ctx, cluster, job, task)
	if err != nil {
		return nil, err
	}
	report := answer.Report(time.Now())
	shown := &page.Answer{
		Name: answer.Name, Owner: answer.Owner, Reason: answer.Reason, Headline: report.Headline, Advice: report.Advice, Jobs: otherJobs(answer),
		Facts: render.Map(report.Facts, func(fact why.Fact) page.Fact { return page.Fact(fact) }),
	}
	switch {
	case answer.Summary != nil:
		shown.Total = answer.Summary.Total()
		shown.Groups = render.Map(answer.Summary.Groups, func(g why.Group) page.Group {
			return page.Group{Reason: g.Reason, Waits: g.Wait != nil, HasEnded: g.Ended != nil, Tasks: g.Tasks}
		})
	case answer.Run != nil:
		shown.Hosts = answer.Run.Hosts()
	case answer.Ended != nil:
		shown.Hosts = answer.Ended.Hosts()
	}
	return shown, nil
}

// otherJobs lists the first few of the jobs that a job waits for, or that it has waited for in vain.
func otherJobs(answer *why.Answer) []id.Job {
	const most = 20
	var numbers []uint64
	if wait := answer.Wait; wait != nil {
		numbers = slices.Concat(render.Map(wait.After, func(p why.Predecessor) uint64 { return p.Job }), wait.Estimate.GetAhead(), wait.Estimate.GetRunning())
	} else if answer.Ended != nil {
		numbers = []uint64{answer.Ended.Verdict.GetDependency().GetJob()}
	}
	jobs := render.Map(numbers[:min(len(numbers), most)], func(number uint64) id.Job { return id.Job(number) })
	slices.Sort(jobs)
	return slices.DeleteFunc(slices.Compact(jobs), func(job id.Job) bool { return job == 0 || job == answer.Job })
}
