package sched

import (
	"gridiron/policy/explain"
	"gridiron/policy/id"
)

// Class stands for one user's jobs with equal requests. The zero value is for a job that is not in the backlog.
type Class struct{ *class }

// ClassOf gives a job's.
func (b *Backlog) ClassOf(job id.Job) Class { return Class{b.classOf[job]} }

// Len counts the jobs.
func (b *Backlog) Len() int { return len(b.classOf) }

// Judge says why jobs in a backlog wait. It searches once for each class or, where it does not matter who asks, for each shape.
type Judge struct {
	// Budget is the Work that it may still spend.
	Budget  int
	classes map[*class]explain.Reason
	shapes  map[*shape]explain.Reason
}

// NewJudge makes one for a moment: it does not notice that the cluster changes.
func NewJudge(budget int) *Judge {
	return &Judge{budget, map[*class]explain.Reason{}, map[*shape]explain.Reason{}}
}

// searchWork is what a search costs beyond the hosts that it looks at.
const searchWork = 20

// Reason gives "" once the budget is spent.
func (j *Judge) Reason(c *Cluster, of Class) explain.Reason {
	if reason, judged := j.classes[of.class]; judged {
		return reason
	}
	if j.Budget <= 0 || j.shapes[of.shape] == explain.Never {
		return j.shapes[of.shape]
	}
	before := c.Work
	c.Work, c.personal = c.Work+searchWork, c.atRunLimit(of.owner.user)
	reason := j.search(c, of.class)
	// That one user's job would fit says nothing of another's.
	if j.classes[of.class] = reason; !c.personal && reason != explain.Priority {
		j.shapes[of.shape] = reason
	}
	j.Budget -= c.Work - before
	return reason
}

func (j *Judge) search(c *Cluster, of *class) explain.Reason {
	r, err := NewRequest(c.Site, of.owner.user, of.spec)
	if err != nil || c.fit(r, outlook{ideal: true}, nil) == nil {
		return explain.Never
	}
	if reason := j.shapes[of.shape]; reason != "" && !c.personal {
		return reason
	}
	if obstacles := c.NotNow(r); obstacles != nil {
		return explain.Obstacles(obstacles)
	}
	return explain.Priority
}
