package config

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"gridiron/policy/reslist"
	"gridiron/proto/pb"
)

// MauiKinds are those that maui.cfg makes.
var MauiKinds = []pb.Kind{pb.Kind_KIND_PARAMETERS, pb.Kind_KIND_CREDENTIAL, pb.Kind_KIND_NODE_POLICY, pb.Kind_KIND_STANDING_RESERVATION}

// Parameters are the lines of maui.cfg that hold for the whole cluster. The priority that they give a job is added to its urgency.
type Parameters struct {
	// Each component's weight multiplies those of its parts.
	CredentialWeight, FairShareWeight, ResourceWeight, ServiceWeight float64
	CredentialWeights, FairShareWeights                              [credentialKinds]float64
	NodeWeight, ProcessorWeight, MemoryWeight                        float64
	ProcessorSecondWeight, WalltimeWeight                            float64
	QueueTimeWeight, ExpansionWeight                                 float64
	// FairShareCap and ResourceCap bound their components before the weight, unless they are 0.
	FairShareCap, ResourceCap float64

	// FairShare is set if there is an FSPOLICY. With Relative, the distance from a target counts as a part of that target.
	FairShare, Relative bool
	// The use in each of the last Depth intervals counts Decay times as much as that in the next.
	Depth    int
	Interval time.Duration
	Decay    float64

	// SingleJob and SingleUser say who may share a host.
	SingleJob, SingleUser bool
	// ExactNodes keeps the nodes that a job asks for on distinct hosts.
	ExactNodes bool
	// NodeSets are for jobs that ask for none, as in pb.Parallelism.
	NodeSets []string

	nodeSetPolicy   string
	nodeSetList     []string
	nodeSetOptional bool

	preemptBySuspension bool
}

func parameterAttributes(p *Parameters) []Attribute {
	table := []Attribute{
		{"CREDWEIGHT", "1", finite(&p.CredentialWeight), "The weight of the credentials' priorities."},
		{"FSWEIGHT", "1", finite(&p.FairShareWeight), "The weight of fair share."},
		{"RESWEIGHT", "1", finite(&p.ResourceWeight), "The weight of what a job asks for."},
		{"SERVWEIGHT", "1", weight(&p.ServiceWeight), "The weight of waiting."},
	}
	for kind := OfUser; kind < credentialKinds; kind++ {
		name := strings.TrimSuffix(credentialKeys[kind], "CFG") + "WEIGHT"
		table = append(table,
			Attribute{name, "0", finite(&p.CredentialWeights[kind]), fmt.Sprintf("Within CREDWEIGHT, that of the %s's PRIORITY.", kind)},
			Attribute{"FS" + name, "0", finite(&p.FairShareWeights[kind]), fmt.Sprintf("Within FSWEIGHT, that of the %s's target less its use.", kind)})
	}
	measure := choice(func(i int) { p.FairShare, p.Relative = i > 0, i > 2 }, None, "DEDICATEDPS", "PSDEDICATED", "DEDICATEDPS%")
	access := choice(func(i int) { p.SingleUser, p.SingleJob = i == 1, i > 1 }, "SHARED", "SINGLEUSER", "SINGLEJOB", "SINGLETASK", "DEDICATED")
	setPolicies := []string{None, "ONEOF", "FIRSTOF", "ANYOF"}
	only := func(keywords ...string) Syntax { return choice(func(int) {}, keywords...) }
	return append(table, []Attribute{
		{"NODEWEIGHT", "0", finite(&p.NodeWeight), "Within RESWEIGHT, that of each node."},
		{"PROCWEIGHT", "0", finite(&p.ProcessorWeight), "Within RESWEIGHT, that of each processor."},
		{"MEMWEIGHT", "0", finite(&p.MemoryWeight), "Within RESWEIGHT, that of each MB of memory."},
		{"PSWEIGHT", "0", finite(&p.ProcessorSecondWeight), "Within RESWEIGHT, that of each processor-second."},
		{"WALLTIMEWEIGHT", "0", finite(&p.WalltimeWeight), "Within RESWEIGHT, that of each second of walltime."},
		{"QUEUETIMEWEIGHT", "1", weight(&p.QueueTimeWeight), "Within SERVWEIGHT, that of each minute since the job was submitted."},
		{"XFACTORWEIGHT", "0", weight(&p.ExpansionWeight), "Within SERVWEIGHT, that of the time waited divided by the walltime."},
		{"FSCAP", "0", weight(&p.FairShareCap), "The most that fair share comes to before FSWEIGHT; 0 for any amount."},
		{"RESCAP", "0", weight(&p.ResourceCap), "The same, for RESWEIGHT."},
		{"FSPOLICY", None, measure, "With DEDICATEDPS, use is the processor-seconds that jobs have held. With DEDICATEDPS%, the distance from a target counts in per cent of it."},
		{"FSDEPTH", "8", integer(&p.Depth, 1, 1000), "How many intervals of past use count."},
		{"FSINTERVAL", "12:00:00", scalar(&p.Interval, parseClock), "The length of each."},
		{"FSDECAY", "1", scalar(&p.Decay, parseFraction), "How much an interval counts, beside the one after it."},
		{"NODEACCESSPOLICY", "SHARED", access, "Who may share a node: anybody, one user's jobs (SINGLEUSER), or nobody (SINGLEJOB). A job may ask for more."},
		{"JOBNODEMATCHPOLICY", None, isFirst(&p.ExactNodes, "EXACTNODE", None), "With EXACTNODE, nodes=N is N hosts. Otherwise a job's nodes share hosts if they must."},
		{"NODESETPOLICY", None, choice(func(i int) { p.nodeSetPolicy = setPolicies[i] }, setPolicies...), "With ONEOF, all nodes of a job have the same one of NODESETLIST. With ANYOF, each has some."},
		{"NODESETATTRIBUTE", "FEATURE", only("FEATURE"), "What NODESETLIST names."},
		{"NODESETLIST", None, list(&p.nodeSetList), "Properties of nodes."},
		{"NODESETISOPTIONAL", "TRUE", boolean(&p.nodeSetOptional), "Whether a job takes other nodes rather than wait for a set."},
		{"PREEMPTPOLICY", "REQUEUE", isFirst(&p.preemptBySuspension, "SUSPEND", "REQUEUE", "CHECKPOINT"), "A preempted job is requeued, from its checkpoint if it has one. With SUSPEND, no job is preempted: use subordinate_list."},
		{"BACKFILLPOLICY", "FIRSTFIT", only("FIRSTFIT", "ON"), "Jobs are tried for backfill in the order of their priority."},
		{"RESERVATIONPOLICY", "CURRENTHIGHEST", only("CURRENTHIGHEST"), "The first jobs that do not fit are reserved for."},
		{"ENABLEMULTIREQJOBS", "TRUE", only("TRUE"), "A job may ask for nodes of several kinds."},
	}...)
}

func finite(into *float64) Syntax {
	return number(into).then(func(_ *compiler, text string) error {
		if math.Abs(*into) > 1e15 {
			return fmt.Errorf("%q is too large", text)
		}
		return nil
	})
}

// parseClock reads [[[DD:]HH:]MM:]SS, up to a year.
func parseClock(text string) (time.Duration, error) {
	const year = 365 * 24 * 3600
	seconds, err := reslist.Time.Amount(text)
	if err != nil || seconds > year {
		return 0, fmt.Errorf("%q is not a time of up to a year, as [[[DD:]HH:]MM:]SS", text)
	}
	return time.Duration(seconds) * time.Second, nil
}

func parseFraction(text string) (float64, error) {
	factor, err := parseFactor(text)
	if err != nil || factor > 1 {
		return 0, fmt.Errorf("%q is not a number from 0 to 1", text)
	}
	return factor, nil
}

func (c *compiler) parameters(object *pb.Object) error {
	p := new(Parameters)
	if err := c.read(object, parameterAttributes(p)); err != nil {
		return err
	}
	c.cluster.Parameters = p
	if p.preemptBySuspension {
		c.warn("%s: with PREEMPTPOLICY SUSPEND no job is preempted; a queue's subordinate_list suspends jobs", c.owner)
	}
	if p.FairShare {
		c.cluster.Scheduler.Halftime = p.halftime()
	}
	if p.nodeSetPolicy != None && p.nodeSetList == nil {
		c.warn("%s: NODESETPOLICY has no effect without NODESETLIST", c.owner)
	} else if p.nodeSetPolicy != None {
		p.NodeSets = reslist.NodeSets(p.nodeSetPolicy, slices.Clone(p.nodeSetList), p.nodeSetOptional)
	}
	return nil
}

// halftime is that of the smooth decay under which steady use adds up to as much as it does in the intervals.
func (p *Parameters) halftime() time.Duration {
	const century = 100 * 365 * 24 * time.Hour
	intervals := 0.0
	for age := range p.Depth {
		intervals += math.Pow(p.Decay, float64(age))
	}
	return time.Duration(min(max(intervals*float64(p.Interval)*math.Ln2, float64(time.Second)), float64(century)))
}
