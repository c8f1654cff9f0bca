package sched

import (
	"cmp"
	"math"
	"slices"

	"gridiron/policy/config"
	"gridiron/proto/pb"
)

// A site with a maui.cfg weighs a job's credentials, their fair share, its size and its wait. The sum is added to the job's urgency.

// applyWeights adds the parts that are the same whoever owns the job.
func (r *Request) applyWeights() {
	p := r.config.Parameters
	if p == nil {
		return
	}
	size, walltime := capAmounts(FewestSlots(r.spec), r.askedHosts(), r.memoryDemand()), r.TimeLimit().Seconds()
	resources := p.NodeWeight*size[config.InNodes] + p.ProcessorWeight*size[config.InProcessors] + p.MemoryWeight*size[config.InMegabytes] +
		p.ProcessorSecondWeight*size[config.InProcessors]*walltime + p.WalltimeWeight*walltime
	r.urgency += p.ResourceWeight * min(resources, cmp.Or(p.ResourceCap, math.Inf(1)))
	r.urgency += float64(min(r.spec.Preference, 0)) // a user may step back, but not ahead
	r.waitingUrgency = p.ServiceWeight * (p.QueueTimeWeight/60 + p.ExpansionWeight/cmp.Or(walltime, math.Inf(1)))
}

// weighCredentials gives the parts that depend on the job's owner.
func (k *ranking) weighCredentials(r *Request) (priority, fairShare float64) {
	cfg := k.cluster.Config
	p := cfg.Parameters
	if p == nil {
		return 0, 0
	}
	job := r.credentials(r.spec.Queue)
	for credential := range job.All {
		policy := cfg.Policy(credential)
		if policy.Priority != nil {
			priority += p.CredentialWeights[credential.Kind] * *policy.Priority
		} else if queue := cfg.Queues[credential.Name]; queue != nil && credential.Kind == config.OfClass {
			priority += p.CredentialWeights[credential.Kind] * float64(queue.Priority)
		}
		if k.use != nil {
			fairShare += p.FairShareWeights[credential.Kind] * distance(policy.Target, k.use.percent(credential), p.Relative)
		}
	}
	return p.CredentialWeight * priority, p.FairShareWeight * min(fairShare, cmp.Or(p.FairShareCap, math.Inf(1)))
}

// distance is how far use lies below a target, as far as that counts.
func distance(target config.Target, used float64, relative bool) float64 {
	below := target.Percent - used
	switch {
	case target.Percent == 0, target.Floor && below < 0, target.Ceiling && below > 0:
		return 0
	case relative:
		return 100 * below / target.Percent
	}
	return below
}

func hasFairShare(cfg *config.Cluster) bool { return cfg.Parameters != nil && cfg.Parameters.FairShare }

// consumeByCredential gives the sums of a pb.Consumption after a run. It drops those that have decayed to less than a second.
func (c *Cluster) consumeByCredential(h Holding, charge float64, past map[string]float64, left float64) map[string]float64 {
	if !hasFairShare(c.Config) {
		return nil
	}
	sums, job := map[string]float64{}, h.credentials()
	for key, sum := range past {
		if sum*left >= 1 {
			sums[key] = sum * left
		}
	}
	for credential := range job.All {
		if credential.Kind > config.OfUser { // the user's own sum follows from the other fields
			sums[credential.Key()] += charge
		}
	}
	return sums
}

// credentialUse has what ended and present runs have held lately, as usage_weight_list weighs it.
type credentialUse map[config.Credential]float64

var everybody = config.Credential{Kind: config.Everybody, Name: config.DefaultName}

// percent is rounded, so that the order of a sum cannot decide anything.
func (u credentialUse) percent(of config.Credential) float64 {
	const places = 1e6
	return math.Round(100*places*u[of]/max(u[everybody], 1)) / places
}

func (c *Cluster) credentialUse() credentialUse {
	if !hasFairShare(c.Config) {
		return nil
	}
	use, policy := credentialUse{}, &c.Config.Scheduler
	for credential, sums := range c.Runs.byCredential {
		use[credential] = sums.until(c.Now).weighed(&policy.Usage)
	}
	for user, projects := range c.History {
		for _, past := range projects {
			left, charge := decay(past, c.Now, policy.Halftime), heldBy(past).weighed(&policy.Usage)
			use[everybody] += left * charge
			use[config.Credential{Kind: config.OfUser, Name: user}] += left * charge
			for key, sum := range past.ByCredential {
				credential, _ := config.ParseCredential(key) // Key has written it
				use[credential] += left * sum
			}
		}
	}
	return use
}

// FairShares lists the credentials that have used the cluster lately, or that maui.cfg names.
func (c *Cluster) FairShares() (list []*pb.FairShare) {
	use := c.credentialUse()
	if use == nil {
		return nil
	}
	for credential := range c.Config.NamedCredentials {
		use[credential] += 0
	}
	for credential, slotSeconds := range use {
		if credential.Kind != config.Everybody && (credential.Name != config.DefaultName || c.Config.Policy(credential).Target.Percent > 0) {
			list = append(list, &pb.FairShare{
				Kind: pb.FairShare_Kind(credential.Kind), Name: credential.Name,
				Used: use.percent(credential), Target: c.Config.Policy(credential).Target.Percent, SlotSeconds: slotSeconds,
			})
		}
	}
	slices.SortFunc(list, func(a, b *pb.FairShare) int { return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name)) })
	return list
}
