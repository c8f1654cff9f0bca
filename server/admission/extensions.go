package admission

import (
	"cmp"
	"strconv"

	"google.golang.org/protobuf/types/known/durationpb"

	"gridiron/policy/config"
	"gridiron/policy/reslist"
	"gridiron/proto/wire"
	"gridiron/server/auth"
)

// These steps work out the fields of a spec that follow from requests meant for Maui or Moab. No caller sets those itself.

// resolveQOS gives a job the quality of service that it asks for, or else its default.
func (c *Candidate) resolveQOS() error {
	spec, asked := c.spec, c.laidOut.QOS
	job := config.CredentialsOf(c.job.Owner, spec.Group, spec.Account, "", spec.Queue)
	open := c.state.Config().Choices(job, func(p *config.CredentialPolicy) config.Choices { return p.QOS })
	// A manager may give a job any, and a rule that came later does not freeze a job. But its owner cannot take a QOS away from what gave access to it.
	moved := (c.reason == Altered || c.changed) && job != config.CredentialsOf(c.job.Owner, c.before.Group, c.before.Account, "", c.before.Queue)
	if asked != "" && !open.Has(asked) && (moved || asked != c.before.GetQos()) && !c.unbounded {
		return wire.Denied("user %s has no access to the QOS %s", c.job.Owner.Name, asked)
	}
	spec.Qos = cmp.Or(asked, open.Default)
	return nil
}

// resolveHostReservation reads advres, which may also name one of qrsub's reservations.
func (c *Candidate) resolveHostReservation() error {
	name := c.laidOut.Reservation
	c.spec.HostReservation = nil
	if had := reslist.Of(c.before).Value(reslist.AdvRes); had != "" && had != reslist.Of(c.spec).Value(reslist.AdvRes) {
		c.spec.Reservation = 0
	}
	if name == nil {
		return nil
	}
	if c.state.Cluster.HasHostReservation(*name) || c.before != nil && c.before.HostReservation != nil && *c.before.HostReservation == *name {
		c.spec.HostReservation = name
		return nil
	}
	for _, r := range c.state.SortedReservations() {
		if r.WholeHosts == nil && auth.MayUse(c.state.Config(), r, c.job.Owner) && *name != "" && (*name == string(r.Spec.Name) || *name == strconv.FormatUint(r.Id, 10)) {
			c.spec.Reservation = r.Id
			return nil
		}
	}
	c.warn("%s=%.60s has no effect, since there is no such reservation", reslist.AdvRes, *name)
	return nil
}

func (c *Candidate) resolveMinRunTime() error {
	c.spec.MinRunTime = nil
	switch least := c.laidOut.MinRunTime; {
	case least == 0:
	case least.Seconds() >= float64(reslist.Of(c.spec).Limit(reslist.RunTime, 1)):
		c.warn("minwclimit has no effect unless the job has a longer walltime")
	default:
		c.spec.MinRunTime = durationpb.New(least)
	}
	return nil
}
