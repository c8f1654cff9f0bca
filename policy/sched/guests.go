package sched

// The jobs of a queue with a preempt_list, the owners', pass every guest's reservation. So a guest is reserved for beside their present
// runs, as if each were followed by another. Only if that leaves it no room does it count on their ends, and then only for a while.

import (
	"time"

	"gridiron/policy/config"
)

func ownersRun(cfg *config.Cluster, h Holding) bool {
	return inAny(cfg, h, func(i *config.Instance) bool { return i.Preempts != nil })
}

// ownersUsage is what the owners' runs hold. It is nil for a job that is no guest.
func (p *plan) ownersUsage(c *Cluster, job candidateJob) usage {
	if job.request != nil || c.Config.Preemption.Queues == nil {
		return nil
	}
	if p.owners == nil {
		p.owners = usage{}
		for _, h := range c.Runs.holdings {
			if ownersRun(c.Config, h) {
				p.owners.add(c.Config, h, +1)
			}
		}
	}
	return p.owners
}

// noteOwners starts or stops the clock of shutOut.
func (cl *class) noteOwners(inTheWay bool, now time.Time) {
	if !inTheWay {
		cl.behindOwnersAt = 0
	} else if cl.behindOwnersAt == 0 {
		cl.behindOwnersAt = now.Unix()
	}
}

// shutOut reports whether the owners have left a class no room for so long that a reservation would only keep the other guests out too.
func (cl *class) shutOut(now time.Time) bool {
	return cl.behindOwnersAt != 0 && now.Sub(time.Unix(cl.behindOwnersAt, 0)) > starvingAfter
}
