// Package core makes the server's decisions. It does no I/O and reads no clock: requests,
// reports and the time go in, and out come records to store and things to do once they are stored.
//
// Each part owns one concern and the memory that goes with it. A part makes a decision by giving the journal
// a record. Parts that follow from others' decisions, such as the Dispatcher, subscribe to the journal.
package core

import (
	"errors"
	"time"

	"gridiron/policy/config"
	"gridiron/server/state"
)

// Core is for one goroutine.
type Core struct {
	*Journal
	Jobs          *Jobs
	Control       *Control
	Dispatcher    *Dispatcher
	Runs          *Runs
	Hosts         *Hosts
	Enrolment     *Enrolment
	Servers       *Servers
	Deliveries    *Deliveries
	Configuration *Configuration
	Reservations  *Reservations
	Maintenance   *Maintenance
	Power         *Power

	dependencies *dependencies
	departures   *departures
	router       *router
	retention    *retention
	thresholds   *thresholds
}

// New takes over a loaded State, and configures it if it is a new cluster's. Each part is made after those that it calls.
func New(s *state.State, head state.Head, now time.Time) *Core {
	s.Head, s.Cluster.Now = head, now
	j := &Journal{State: s}
	c := &Core{Journal: j, Servers: &Servers{Journal: j}, dependencies: &dependencies{Journal: j}, router: &router{Journal: j, due: true}, retention: &retention{j, newTimers()}}
	j.onRecord = append(j.onRecord, mailer{j}.recorded, newAdministratorMail(j).recorded, c.dependencies.recorded, c.router.recorded)
	j.onJob = append(j.onJob, c.router.reviewJob, c.retention.reviewJob)
	c.Deliveries = &Deliveries{j, c.Servers}
	c.Runs = newRuns(j, c.Deliveries)
	c.thresholds = newThresholds(j, c.Runs)
	c.Dispatcher = newDispatcher(j, c.Runs, c.dependencies)
	c.Configuration = &Configuration{Journal: j, runs: c.Runs, servers: c.Servers, router: c.router}
	silence := newSilence(j, c.Runs)
	c.Power = &Power{Journal: j, silence: silence, dispatcher: c.Dispatcher, servers: c.Servers, deliveries: c.Deliveries}
	c.Maintenance = &Maintenance{j, c.Servers, c.Deliveries, silence, c.Power}
	c.Hosts = newHosts(j, c.Runs, c.Dispatcher, c.Servers, c.Deliveries, silence, c.Power, c.Maintenance)
	c.departures = &departures{Journal: j, hosts: c.Hosts, configuration: c.Configuration}
	c.Enrolment = &Enrolment{j, c.Hosts, c.Servers}
	c.Control = &Control{j, c.Runs, c.Hosts, c.Dispatcher}
	c.Jobs = &Jobs{j, c.Control, c.Dispatcher, c.Runs, c.Deliveries, c.dependencies, c.retention}
	c.Reservations = &Reservations{Journal: j, control: c.Control, dispatcher: c.Dispatcher}

	if len(s.Objects) == 0 {
		j.configure(config.Initial(head.Name, head.User))
	}
	j.reviewAll()
	c.Hosts.recallLoad()
	return c
}

// SetTime gives the time of the decisions that follow.
func (c *Core) SetTime(now time.Time) {
	setBack := now.Unix() < c.now().Unix()
	c.State.Cluster.Now = now
	if setBack {
		// Short pauses must not last until the clock has caught up.
		c.Configuration.usersChecked, c.Hosts.autoConfig.notBefore = time.Time{}, time.Time{}
		c.Power.nextPlan, c.departures.notBefore = time.Time{}, time.Time{}
		c.Dispatcher.endPauses()
	}
}

// Tick does what depends on the time alone. Call it about once a second.
func (c *Core) Tick() {
	c.Dispatcher.wakeJobs()
	c.retention.expire()
	c.router.route()
	c.Hosts.tick()
	if c.Runs.exclusions.expire() {
		c.Dispatcher.wake()
	}
	if c.thresholds.followCalendars() {
		c.Dispatcher.wake()
	}
	c.thresholds.followLoad()
	if c.Reservations.hostsChangedHands() {
		c.Dispatcher.wake()
	}
	c.Reservations.expire()
	c.departures.remove(c.Maintenance.tick())
	c.Power.tick()
	c.Configuration.expireUsers()
	c.Dispatcher.sweep()
}

// Check tests all that must hold between any two decisions.
func (c *Core) Check() error { return errors.Join(c.dependencies.check(), c.State.Check()) }
