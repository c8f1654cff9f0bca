package page

import (
	"net/url"
	"slices"
	"strconv"
	"strings"

	"gridiron/policy/explain"
	"gridiron/policy/id"
	"gridiron/policy/pattern"
	"gridiron/server/history"
	"gridiron/server/query"
	"gridiron/server/summary"
)

// jobsEachPage is how many a list shows at once.
const jobsEachPage = 100

// find sends the browser to the job that a word is the id of, and else to the jobs that it finds.
func (v visit) find() view {
	word := strings.TrimSpace(v.form.Get("job"))
	if target, isID := parseTarget(word, v.cluster.Name); isID {
		return view{location: "/jobs/" + target.Target()}
	}
	return view{location: filter{Word: word}.URL()}
}

// filter picks jobs.
type filter struct {
	// Word is a part of the name, or the owner. Either may be a pattern.
	Word, Owner string
	State       jobState
}

// jobState is one of those below, or a way to end.
type jobState string

const (
	anyState     jobState = ""
	waitingState jobState = "waiting"
	runningState jobState = "running"
	endedState   jobState = "ended"
	failedState  jobState = history.Failed
)

// choice is an entry of the list of states.
type choice struct {
	State jobState
	Label string
}

func (filter) Choices() []choice {
	choices := []choice{{anyState, "Any state"}, {waitingState, "Waiting"}, {runningState, "Running"}, {endedState, "Ended"}, {failedState, "Failed in any way"}}
	for _, reason := range explain.EndReasons {
		label := wordings[reason].Short
		if reason == explain.ExitStatus {
			label = "Failed with a status"
		}
		choices = append(choices, choice{jobState(reason), label})
	}
	return choices
}

// URL is the address of the list. More has further names and values.
func (f filter) URL(more ...string) string {
	form := url.Values{}
	for fields := append([]string{"q", f.Word, "owner", f.Owner, "state", string(f.State)}, more...); len(fields) > 0; fields = fields[2:] {
		if fields[1] != "" {
			form.Set(fields[0], fields[1])
		}
	}
	return strings.TrimSuffix("/jobs?"+form.Encode(), "?")
}

// namePattern is what a job's name must match, unless the word is its owner.
func (f filter) namePattern() string {
	if f.Word == "" || strings.ContainsAny(f.Word, "*?") {
		return f.Word
	}
	return "*" + strings.NewReplacer(`\`, `\\`, "[", `\[`).Replace(f.Word) + "*"
}

func (f filter) isLive() bool { return f.State == waitingState || f.State == runningState }

func (f filter) takesOwner(owner string) bool { return f.Owner == "" || pattern.Glob(f.Owner, owner) }

func (f filter) liveJobs() query.JobFilter {
	name := f.namePattern()
	return func(job summary.Label, running, waiting int) bool {
		return f.takesOwner(job.Owner) && (f.State != waitingState || waiting > 0) && (f.State != runningState || running > 0) &&
			(f.Word == "" || pattern.Glob(f.Word, job.Owner) || pattern.Glob(name, job.Name))
	}
}

type jobsPage struct {
	Filter filter
	Live   *listing[summary.Job]
	Ended  *listing[endedJob]
}

// listing is a list, or a part of one that is Cut. Next is the address of more, if the page has more.
type listing[Job any] struct {
	Jobs []Job
	Cut  bool
	Next string
}

// maxWord bounds what is searched for, since it is matched against every job.
const maxWord = 256

func (v visit) jobs() (_ view, err error) {
	field := func(name string) string {
		word := strings.TrimSpace(v.form.Get(name))
		return word[:min(len(word), maxWord)]
	}
	f := filter{field("q"), field("owner"), jobState(field("state"))}
	if !slices.ContainsFunc(f.Choices(), func(c choice) bool { return c.State == f.State }) {
		f.State = anyState
	}
	page := jobsPage{Filter: f}
	if f.State == anyState || f.isLive() {
		page.Live, err = v.liveJobs(f)
	}
	if err == nil && !f.isLive() {
		page.Ended, err = v.endedJobs(f)
	}
	return view{template: "jobs.html", Title: "Jobs", Section: "jobs", Body: page}, err
}

func (v visit) liveJobs(f filter) (*listing[summary.Job], error) {
	from, _ := strconv.ParseUint(v.form.Get("from"), 10, 63) // anything else is the beginning
	jobs, err := v.Survey.Jobs(v.cluster.Viewer, f.liveJobs(), id.Job(from), jobsEachPage+1)
	list := &listing[summary.Job]{Jobs: jobs}
	if len(jobs) > jobsEachPage {
		list.Jobs, list.Cut, list.Next = jobs[:jobsEachPage], true, f.URL("from", strconv.FormatUint(uint64(jobs[jobsEachPage].ID), 10))
	}
	for i := range list.Jobs {
		v.addStartEstimate(&list.Jobs[i])
		v.addUnforeseen(&list.Jobs[i])
	}
	return list, err
}

// addStartEstimate adds when a job's next task will start, if the scheduler can tell.
func (p *Pages) addStartEstimate(job *summary.Job) {
	if job.Waiting == 0 {
		return
	}
	if starts, err := p.starts(); err == nil {
		job.Start = starts.Times[job.ID]
	}
}

// addUnforeseen says why a job has no start estimate, unless its reason to wait does.
func (p *Pages) addUnforeseen(job *summary.Job) {
	if job.Waiting == 0 || !job.Start.IsZero() || job.TaskLimit > 0 || wordings[job.Reason].Start != "" {
		return
	}
	if starts, err := p.starts(); err == nil {
		reason, _ := starts.Unforeseen(job.ID) // an outage leaves it blank
		job.Unforeseen = explain.Unforeseen(reason)
	}
}
