package page

import (
	"net/url"
	"strconv"
	"strings"

	"gridiron/policy/explain"
	"gridiron/policy/id"
	"gridiron/policy/pattern"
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
	// Word is a part of the name, a pattern for it, or the owner.
	Word, Owner string
	State       jobState
}

// jobState is one of those below, or a way to end.
type jobState string

const (
	anyState     jobState = ""
	waitingState jobState = "waiting"
	runningState jobState = "running"
)

// choice is an entry of the list of states.
type choice struct {
	State jobState
	Label string
}

func (filter) Choices() []choice {
	return []choice{{anyState, "Any state"}, {waitingState, "Waiting"}, {runningState, "Running"}}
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
func (f filter) namePattern() string { return "*" + f.Word + "*" }

func (f filter) takesLive() bool {
	return f.State == anyState || f.State == waitingState || f.State == runningState
}

func (f filter) takes(job summary.Label, running, waiting int) bool {
	return (f.Owner == "" || f.Owner == job.Owner) && (f.State != waitingState || waiting > 0) && (f.State != runningState || running > 0) &&
		(f.Word == "" || f.Word == job.Owner || pattern.Glob(f.namePattern(), job.Name))
}

type jobsPage struct {
	Filter filter
	Live   *listing[summary.Job]
}

// listing is one page of a list. Next is the address of the page after it, if there is one.
type listing[Job any] struct {
	Jobs []Job
	Next string
}

// maxWord bounds what is searched for, since it is matched against every job.
const maxWord = 256

func (v visit) jobs() (_ view, err error) {
	field := func(name string) string {
		word := strings.TrimSpace(v.form.Get(name))
		return word[:min(len(word), maxWord)]
	}
	page := jobsPage{Filter: filter{field("q"), field("owner"), jobState(field("state"))}}
	if page.Filter.takesLive() {
		page.Live, err = v.liveJobs(page.Filter)
	}
	return view{template: "jobs.html", Title: "Jobs", Section: "jobs", Body: page}, err
}

func (v visit) liveJobs(f filter) (*listing[summary.Job], error) {
	from, _ := strconv.ParseUint(v.form.Get("from"), 10, 63) // anything else is the beginning
	jobs, err := v.Survey.Jobs(v.cluster.Viewer, f.takes, id.Job(from), jobsEachPage+1)
	list := &listing[summary.Job]{Jobs: jobs}
	if len(jobs) > jobsEachPage {
		list.Jobs, list.Next = jobs[:jobsEachPage], f.URL("from", strconv.FormatUint(uint64(jobs[jobsEachPage].ID), 10))
	}
	for i := range list.Jobs {
		v.addStartEstimate(&list.Jobs[i])
	}
	return list, err
}

// addStartEstimate adds when a job's next task will start, if the scheduler can tell.
func (p *Pages) addStartEstimate(job *summary.Job) {
	if job.Waiting == 0 || job.Reason == explain.StartTime {
		return
	}
	if starts, err := p.starts(); err == nil {
		job.Start = starts[job.ID]
	}
}
