package core

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/proto/pb"
	"gridiron/proto/wire"
	"gridiron/server/state"
)

// A host that is not heard from may be dead, or may be running its jobs behind a broken switch.
// The server cannot tell which, so silence alone ends no run unless the site has set reschedule_unknown.

const (
	// longestTick is the longest gap between ticks in which the server is taken to have been running.
	longestTick = 3 * time.Second
	// lately is how recently a host with a working link has sent a heartbeat.
	lately = wire.HeartbeatInterval + time.Second
	// The server hears almost nobody if it hears at most one in so many hosts.
	almostNobody = 10
)

// silence times how long each host has not been heard from.
type silence struct {
	heard    map[string]time.Time
	lastTick time.Time
	// awakeSince is when the server started, or last stood still.
	awakeSince time.Time
	// deafUntil is when the hosts will have had time to connect again, since the server last stood still or heard almost nobody.
	deafUntil time.Time
}

func newSilence(now time.Time) silence {
	return silence{heard: map[string]time.Time{}, lastTick: now, awakeSince: now, deafUntil: now.Add(wire.LinkTimeout)}
}

func (s *silence) tick(now time.Time) {
	if now.Sub(s.lastTick).Abs() > longestTick {
		s.awakeSince, s.deafUntil = now, now.Add(wire.LinkTimeout)
	}
	s.lastTick = now
}

// of gives how long a host has been silent, counted from a time at the earliest.
func (s *silence) of(host string, from, now time.Time) time.Duration {
	return now.Sub(later(s.heard[host], from))
}

func (c *Core) heardLately(host string) bool {
	return c.connected(host) && c.now().Sub(c.silence.heard[host]).Abs() < lately
}

// unreachable reports whether a host has been silent for max_unheard.
func (c *Core) unreachable(host string) bool {
	return !c.connected(host) && c.silence.of(host, c.silence.awakeSince, c.now()) > c.Site().Settings.MaxUnheard
}

// silentHosts lists the hosts of a run that have no link.
func (c *Core) silentHosts(run *state.Run) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(run.Parts)), c.connected)
}

// hearsAlmostNobody leaves out the server's own host, which it hears without a network, and the hosts that are off and have no runs.
func (c *Core) hearsAlmostNobody() bool {
	heard, expected := 0, 0
	for host := range c.Hosts {
		if host == c.head.Name || !c.connected(host) && c.OnHost[host] == nil {
			continue
		}
		expected++
		if c.heardLately(host) {
			heard++
		}
	}
	return heard*almostNobody <= expected
}

// reviewSilentHosts gives up what may be given up on the hosts that have runs and are not heard.
func (c *Core) reviewSilentHosts() {
	c.silence.tick(c.now())
	var silent []string
	for host := range c.OnHost {
		if !c.heardLately(host) {
			silent = append(silent, host)
		}
	}
	if silent != nil && c.hearsAlmostNobody() {
		c.silence.deafUntil = c.now().Add(wire.LinkTimeout)
	}
	slices.Sort(silent)
	for _, host := range silent {
		c.reviewSilentHost(host)
	}
}

func (c *Core) reviewSilentHost(host string) {
	if len(c.Hosts[host].GetFingerprint()) == 0 {
		c.loseAll(host, "it was revoked")
		return
	}
	if c.OnHost[host] == nil || c.connected(host) {
		return
	}
	if limit := c.Site().Hosts[host].Settings.RescheduleUnknown; limit > 0 && c.silence.of(host, c.silence.deafUntil, c.now()) > limit {
		c.loseAll(host, fmt.Sprintf("it was not heard from for %s (reschedule_unknown)", limit))
		return
	}
	if !c.unreachable(host) {
		return
	}
	for _, run := range c.runsOn(host) {
		if !c.canDoWithout(run, host) {
			continue
		}
		heldBack := c.heldBack(run)
		c.lose(run, host, fmt.Sprintf("it was not heard from for %s (max_unheard)", c.Site().Settings.MaxUnheard))
		// The first host was never sent it. Were that host asked, and lost before its answer, the script would count as begun.
		if heldBack {
			c.endPart(run, run.First().Host, &pb.Result{Run: uint64(run.ID), Verdict: &pb.Verdict{ExitStatus: wire.StatusKilled}, Ended: timestamppb.New(c.now())})
		}
	}
}

func (c *Core) loseAll(host, why string) {
	for _, run := range c.runsOn(host) {
		c.lose(run, host, why)
	}
}

// canDoWithout reports whether nothing that an unreachable host might say could change what becomes of a run.
func (c *Core) canDoWithout(run *state.Run, host string) bool {
	if host == run.First().Host {
		// The script may be running there, or may have ended well. Only a person can give that up.
		return run.Verdict.GetRequester() != "" || run.Verdict.GetUnacknowledged()
	}
	return run.Verdict != nil || c.heldBack(run)
}

// heldBack reports whether a script still waits for its other hosts. It can start elsewhere, and has then run only once.
func (c *Core) heldBack(run *state.Run) bool {
	return run.Verdict == nil && c.connected(run.First().Host) && !c.scriptMayRun(run) && run.Job.Outline.Session == nil
}
