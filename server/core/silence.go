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
// The server cannot tell which, so silence alone ends no run unless the site has asked for that, as with reschedule_unknown.

const (
	// longestTick is the longest gap between ticks in which the server is taken to have been running.
	longestTick = 3 * time.Second
	// lately is how recently a host with a working link has sent a heartbeat.
	lately = wire.HeartbeatInterval + time.Second
	// The server hears almost nobody if it hears at most one in so many hosts.
	almostNobody = 10
)

// silence times how long each host has not been heard from, and gives up what may be given up.
type silence struct {
	*Journal
	runs     *Runs
	heard    map[string]time.Time
	lastTick time.Time
	// awakeSince is when the server started, or last stood still.
	awakeSince time.Time
	// deafUntil is when the hosts will have had time to connect again, since the server last stood still or heard almost nobody.
	deafUntil time.Time
}

func newSilence(j *Journal, runs *Runs) *silence {
	now := j.now()
	return &silence{Journal: j, runs: runs, heard: map[string]time.Time{}, lastTick: now, awakeSince: now, deafUntil: now.Add(wire.LinkTimeout)}
}

// since gives how long a host has been silent, counted from a time at the earliest.
func (s *silence) since(host string, from time.Time) time.Duration {
	return s.now().Sub(state.Later(s.heard[host], from))
}

func (s *silence) heardLately(host string) bool {
	return s.State.Connected(host) && s.now().Sub(s.heard[host]).Abs() < lately
}

func (s *silence) unreachable(host string) bool {
	return !s.State.Connected(host) && s.since(host, s.awakeSince) > s.config().Settings.MaxUnheard
}

// overdue reports whether a host has used up the time that it had to connect. After a start or a standstill of the server, it first gets a chance to.
func (s *silence) overdue(since time.Time, timeout time.Duration) bool {
	return s.now().Sub(since).Abs() > timeout && s.now().Sub(s.awakeSince) > min(timeout, wire.LinkTimeout)
}

// hearsAlmostNobody leaves out the server's own host, which it hears without a network, and the hosts that are off and have no runs.
func (s *silence) hearsAlmostNobody() bool {
	heard, expected := 0, 0
	for host := range s.State.Hosts {
		if host == s.State.Head.Name || !s.State.Connected(host) && s.State.OnHost[host] == nil {
			continue
		}
		expected++
		if s.heardLately(host) {
			heard++
		}
	}
	return heard*almostNobody <= expected
}

// review is for each tick. It looks at the hosts that have runs and are not heard.
func (s *silence) review() {
	now := s.now()
	if now.Sub(s.lastTick).Abs() > longestTick {
		s.awakeSince, s.deafUntil = now, now.Add(wire.LinkTimeout)
	}
	s.lastTick = now
	silent := slices.DeleteFunc(slices.Collect(maps.Keys(s.State.OnHost)), s.heardLately)
	if len(silent) > 0 && s.hearsAlmostNobody() {
		s.deafUntil = now.Add(wire.LinkTimeout)
	}
	slices.Sort(silent)
	for _, host := range silent {
		s.reviewHost(host)
	}
}

func (s *silence) reviewHost(host string) {
	if len(s.State.Hosts[host].GetFingerprint()) == 0 {
		s.loseAll(host, "it was revoked")
		return
	}
	if s.State.OnHost[host] == nil || s.State.Connected(host) {
		return
	}
	s.applyTimeouts(host)
	if !s.unreachable(host) {
		return
	}
	for _, run := range s.State.RunsOn(host) {
		if s.config().Settings.EnforceRunTime && run.Deadline != nil && s.now().After(run.DeadlineAt(s.now()).AsTime()) {
			s.endOverdue(run, host)
			continue
		}
		if !s.canDoWithout(run, host) {
			continue
		}
		heldBack := s.heldBack(run)
		s.runs.lose(run, host, fmt.Sprintf("it was not heard from for %s (max_unheard)", s.config().Settings.MaxUnheard))
		// The first host was never sent the run. Were that host asked, and lost before its answer, the script would count as begun.
		if heldBack {
			s.runs.endPart(run, run.First().Host, &pb.Result{Run: run.Id, Verdict: &pb.Verdict{ExitStatus: wire.StatusKilled}, Ended: timestamppb.New(s.now())})
		}
	}
}

// applyTimeouts gives up the runs on a silent host that reschedule_unknown or lost_job_timeout says to.
func (s *silence) applyTimeouts(host string) {
	settings, silent := s.config().Hosts[host].Settings, s.since(host, s.deafUntil)
	unknown := settings.RescheduleUnknown > 0 && silent > settings.RescheduleUnknown
	lost := settings.LostJobTimeout > 0 && silent > settings.LostJobTimeout
	if !unknown && !lost {
		return
	}
	for _, run := range s.State.RunsOn(host) {
		switch {
		case unknown && !s.spared(run, host):
			s.runs.lose(run, host, fmt.Sprintf("it was not heard from for %s (reschedule_unknown)", settings.RescheduleUnknown))
		case lost && settings.RescheduleLost:
			s.runs.lose(run, host, fmt.Sprintf("it was not heard from for %s (lost_job_timeout)", settings.LostJobTimeout))
		case lost && !s.runs.Live(run).calledLost:
			s.runs.changeLive(run).calledLost = true
			s.audit("call job %d.%d lost, since host %s was not heard from for %s (lost_job_timeout)", run.Job.ID, run.Task, quoted(host), settings.LostJobTimeout)
		}
	}
}

// spared reports whether qmaster_params keeps reschedule_unknown from a run.
func (s *silence) spared(run *state.Run, host string) bool {
	params := &s.config().Settings.ServerParams
	return params.SpareAll || params.SpareUnrerunnable && !rerunnable(s.config(), run) || params.SpareParallel && host != run.First().Host
}

// endOverdue ends a run whose time is up, for a host that cannot.
func (s *silence) endOverdue(run *state.Run, host string) {
	if run.Verdict == nil {
		s.runs.stop(run, &pb.Verdict{Cause: pb.Cause_CAUSE_TIME_LIMIT, Host: host, Detail: fmt.Sprintf("its run time was up while host %s was unreachable (ENABLE_ENFORCE_MASTER_LIMIT)", host)})
	}
	s.runs.lose(run, host, "it was unreachable when the job's time was up")
}

func (s *silence) loseAll(host, why string) {
	for _, run := range s.State.RunsOn(host) {
		s.runs.lose(run, host, why)
	}
}

// canDoWithout reports whether nothing that an unreachable host might say could change what becomes of a run.
func (s *silence) canDoWithout(run *state.Run, host string) bool {
	if host == run.First().Host {
		// The script may be running there, or may have ended well. Only a person can give that up.
		return run.Verdict.GetRequester() != "" || run.Verdict.GetUnacknowledged()
	}
	return run.Verdict != nil || s.heldBack(run)
}

// heldBack reports whether a script still waits for its other hosts. It can start elsewhere, and has then run only once.
func (s *silence) heldBack(run *state.Run) bool {
	return run.Verdict == nil && s.State.Connected(run.First().Host) && !s.runs.scriptMayRun(run) && run.Job.SchedSpec.Session == nil
}
