package config

import (
	"maps"
	"slices"
	"time"

	"gridiron/proto/pb"
)

// Preemption says which jobs may have others put back in the queue. There are three rules, each of which is off until a site sets it:
// a queue's preempt_list, the flags of maui.cfg, and priority under max_preemptees.
type Preemption struct {
	// Queues are those that have a preempt_list on some host, by name.
	Queues []string
	// ByFlags is set if some credential is a PREEMPTOR.
	ByFlags bool
	// MaxPreemptees is how many runs may be giving way to a higher priority at once.
	MaxPreemptees int
	// Distance is how long a job must otherwise wait, for its priority to preempt.
	Distance time.Duration
	// PreempteesFirst puts a job that was preempted ahead of all that rank no higher.
	PreempteesFirst bool
	// Limit is how often one task may be preempted; 0 for any number.
	Limit int
}

// PreemptLimit is the item of the scheduler's params that sets Preemption.Limit.
const PreemptLimit = "PREEMPT_LIMIT"

const defaultPreemptLimit = 5

// On reports whether any rule is set.
func (p *Preemption) On() bool { return p.Queues != nil || p.ByFlags || p.MaxPreemptees > 0 }

// Spares reports whether a task that has been preempted so often must be left to finish.
func (p *Preemption) Spares(times int) bool { return p.Limit > 0 && times >= p.Limit }

// preempts records that the queue being read preempts another on some host, and refuses a cycle.
func (c *compiler) preempts(queue string) error {
	superior := c.owner.Name
	if slices.Contains(closure([]string{queue}, func(name string) []string { return c.preempted[name] }), superior) {
		return unsupportedf("a cycle in preempt_list: %q would preempt itself, through %q", superior, queue)
	}
	if !slices.Contains(c.preempted[superior], queue) {
		c.preempted[superior] = append(c.preempted[superior], queue)
	}
	return nil
}

func (c *Cluster) findPreemption() {
	queues := map[string]bool{}
	for _, instance := range c.Instances {
		for _, name := range instance.Preempts {
			queues[instance.Queue] = true
			if below := c.Instance(InstanceName{name, instance.Host}); below != nil {
				below.Preemptable = true
			}
		}
	}
	c.Preemption.Queues = slices.Sorted(maps.Keys(queues))
	for _, policy := range c.credentials {
		c.Preemption.ByFlags = c.Preemption.ByFlags || policy.Preemptor && !c.Parameters.suspendsPreemptees()
	}
}

// suspendsPreemptees reports whether the site wants what only subordination does. To requeue its jobs instead would lose their work.
func (p *Parameters) suspendsPreemptees() bool { return p != nil && p.preemptBySuspension }

// PreemptionFlags gives the flags that any of a job's credentials has.
func (c *Cluster) PreemptionFlags(job Credentials) (preemptor, preemptee bool) {
	for credential := range job.All {
		policy := c.Policy(credential)
		preemptor, preemptee = preemptor || policy.Preemptor, preemptee || policy.Preemptee
	}
	return preemptor, preemptee
}

func preemptList(into *[]string) Syntax {
	return list(into).referringTo(pb.Kind_KIND_QUEUE).eachItem((*compiler).preempts)
}
