package page

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"gridiron/policy/explain"
	"gridiron/policy/id"
	"gridiron/policy/taskset"
	"gridiron/proto/pb"
	"gridiron/server/public"
)

// Explainer is `gridiron why`, for a job or for one task. The program supplies it, since the server does not import the commands.
type Explainer func(ctx context.Context, cluster *public.Cluster, job id.Job, task *uint32) (*Answer, error)

// Answer is what an Explainer says, and what the page links to beside it.
type Answer struct {
	Name, Owner string
	Reason      explain.Reason
	Headline    string
	Facts       []Fact
	// Advice is sentences, with commands between backquotes.
	Advice []string
	// Jobs and Hosts are those that the answer speaks of.
	Jobs  []id.Job
	Hosts []string
	// Groups sorts the tasks of a whole array. Total also counts the tasks that ended too long ago to be in a group.
	Groups []Group
	Total  int
}

// Fact is one or more lines under a label.
type Fact struct {
	Label string
	Lines []string
}

// Group is tasks that are in the same state for the same reason.
type Group struct {
	Reason          explain.Reason
	Waits, HasEnded bool
	Tasks           []*pb.Range
}

// A job's page links to so many hosts, and has so many groups. It links to so many tasks of a group that has gone wrong, and of any other.
const linkedHosts, shownGroups, linkedBadTasks, linkedTasks = 24, 24, 200, 20

type jobPage struct {
	*Answer
	target
	// Ended counts the tasks that are over.
	Ended int
	Parts []part
}

// part is a group, with its place in the bar of progress in per cent.
type part struct {
	reasonCount
	From, Width float64
	Linked      []uint32
	More        int
}

func (v visit) job(name string) (view, error) {
	unknown := missing("job", "No job or task of that number waits, runs, or is in the accounting; or it is private to another user.")
	target, ok := parseTarget(name, v.cluster.Name)
	if !ok {
		return unknown, nil
	}
	answer, err := v.Explain(v.ctx, v.cluster, target.Job, target.Task)
	if errors.Is(err, public.ErrUnavailable) {
		return view{}, err
	} else if answer == nil {
		return unknown, nil
	}
	answer.Hosts = answer.Hosts[:min(len(answer.Hosts), linkedHosts)]
	page := &jobPage{Answer: answer, target: target}
	page.divide()
	return view{template: "job.html", Title: "Job " + target.Target(), Section: "jobs", Body: page}, nil
}

// divide lays the groups out. The bar fills from the left with those that are over, then those that run.
func (p *jobPage) divide() {
	p.Ended = p.Total
	for _, group := range p.Groups {
		if !group.HasEnded {
			p.Ended -= taskset.Count(group.Tasks...)
		}
	}
	ended, running, waiting := 0, p.Ended, p.Total
	for _, group := range p.Groups[:min(len(p.Groups), shownGroups)] {
		next, first := partOf(group), 0
		switch {
		case group.HasEnded:
			first, ended = ended, ended+next.Tasks
		case group.Waits:
			first, waiting = waiting-next.Tasks, waiting-next.Tasks
		default:
			first, running = running, running+next.Tasks
		}
		next.From, next.Width = 100*ratio(first, p.Total), 100*ratio(next.Tasks, p.Total)
		p.Parts = append(p.Parts, next)
	}
}

func partOf(group Group) part {
	p := part{reasonCount: reasonCount{wordings[group.Reason], taskset.Count(group.Tasks...)}}
	if group.Waits && p.Tone == toneWait {
		p.wording = waitingWording // most of an array waits for its own tasks, and the answer says if it is more than that
	}
	most := linkedTasks
	if p.Tone == toneBad {
		most = linkedBadTasks
	}
	for _, tasks := range group.Tasks {
		for task := uint64(tasks.First); task <= uint64(tasks.Last) && len(p.Linked) < most; task += uint64(max(tasks.Step, 1)) {
			p.Linked = append(p.Linked, uint32(task))
		}
	}
	p.More = p.Tasks - len(p.Linked)
	return p
}

// target is a job, or one task of an array.
type target struct {
	Job  id.Job
	Task *uint32
}

// Target writes the id as `gridiron why` takes it.
func (t target) Target() string {
	if t.Task == nil {
		return fmt.Sprint(t.Job)
	}
	return fmt.Sprint(t.Job, ".", *t.Task)
}

var targetForm = regexp.MustCompile(`^([1-9]\d{0,17})(?:\.(\d{1,10})|\.\d+-\d+:\d+|\[(\d{0,10})\])?(?:\.([^.]+).*)?$`)

// parseTarget reads an id as either dialect prints it: 12, 12.3, 12.1-9:1, 12.head, 12[] or 12[3].head.
// A word such as 3d_render or 2.align is none, since a job may have that name.
func parseTarget(word, cluster string) (target, bool) {
	parts := targetForm.FindStringSubmatch(word)
	if parts == nil || !strings.HasPrefix(strings.ToLower(cluster), strings.ToLower(parts[4])) {
		return target{}, false
	}
	job, _ := strconv.ParseUint(parts[1], 10, 64) // the form has only so many digits
	if parts[2]+parts[3] == "" {
		return target{Job: id.Job(job)}, true
	}
	task, err := strconv.ParseUint(parts[2]+parts[3], 10, 32)
	return target{id.Job(job), new(uint32(task))}, err == nil
}
