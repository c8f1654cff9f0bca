package shepherd

import (
	"cmp"
	"fmt"
	"syscall"
	"time"

	"gridiron/policy/resource"
	"gridiron/proto/pb"
)

// clock counts a run's time, warns the run, and holds it to its limits on run time. Callers hold control.mu.
type clock struct {
	control   *control
	terminate func(*pb.Verdict)
	// since is when the count began, and stoppedAt when the clock was stopped, if it is. skipped sums its earlier stops.
	since, stoppedAt time.Time
	skipped          time.Duration
	// stops counts the reasons for which the clock is stopped.
	stops int
	// changed is the hard limit once an order has replaced the grant's.
	changed *pb.Limit

	softWarning, softLimit, timeWarning, hardLimit alarm
}

// An alarm rings once when the clock has reached its time. It rings again only if that time is put off.
type alarm struct {
	timer *time.Timer
	rung  bool
}

// start begins the count afresh. It comes before the first hook, so that a start that hangs is ended too.
func (k *clock) start() {
	k.since, k.skipped = time.Now(), 0
	k.stoppedAt = k.since
	k.setAlarms()
}

func (k *clock) stop() {
	if k.stops == 0 {
		k.stoppedAt = time.Now()
	}
	k.stops++
	k.setAlarms()
}

// resume undoes one stop.
func (k *clock) resume() {
	k.skipped = k.uncounted()
	k.stops--
	k.stoppedAt = time.Now()
	k.setAlarms()
}

// uncounted is how long the clock has been stopped since its start.
func (k *clock) uncounted() time.Duration {
	if k.stops > 0 {
		return k.skipped + time.Since(k.stoppedAt)
	}
	return k.skipped
}

func (k *clock) elapsed() time.Duration { return time.Since(k.since) - k.uncounted() }

func (k *clock) setLimit(limit time.Duration) {
	k.changed = &pb.Limit{Kind: pb.Limit_KIND_RUN_TIME, Name: "walltime", Hard: true, Value: uint64(limit.Seconds())}
	k.setAlarms()
}

// setAlarms serves every host of the run. The others have no command to signal, but must expect the signal that a launcher passes on.
func (k *clock) setAlarms() {
	c := k.control
	if soft := c.plan.Limit(pb.Limit_KIND_RUN_TIME, false); soft != nil {
		k.set(&k.softWarning, seconds(soft), func() { c.announce(soft, syscall.SIGUSR1, ceilSeconds(k.elapsed())) })
		k.set(&k.softLimit, seconds(soft)+c.plan.Notice.AsDuration(), func() { k.expire(soft) })
	}
	hard := cmp.Or(k.changed, c.plan.Limit(pb.Limit_KIND_RUN_TIME, true))
	if hard == nil {
		return
	}
	k.set(&k.hardLimit, seconds(hard), func() { k.expire(hard) })
	// A warning that is due from the start would kill the script before it has set its trap.
	if warning := c.plan.TimeWarning; warning != nil && (k.changed != nil || warning.Before.AsDuration() < seconds(hard)) {
		k.set(&k.timeWarning, seconds(hard)-warning.Before.AsDuration(), func() {
			c.announce(hard, syscall.Signal(warning.Signal), ceilSeconds(k.elapsed()))
		})
	}
}

func (k *clock) set(a *alarm, at time.Duration, ring func()) {
	k.control.cancel(a.timer)
	if k.since.IsZero() || k.stops > 0 {
		return
	}
	left := at - k.elapsed()
	a.rung = a.rung && left <= 0
	if !a.rung {
		a.timer = k.control.after(left, func() {
			a.rung = true
			ring()
		})
	}
}

// expire ends the run. That is the first host's to do, and the others only expect it.
func (k *clock) expire(limit *pb.Limit) {
	k.control.tree.watcher.ExpectEnd()
	if k.control.plan.First() {
		k.terminate(&pb.Verdict{
			Cause: pb.Cause_CAUSE_TIME_LIMIT, Limit: limit, Used: ceilSeconds(k.elapsed()),
			Detail: fmt.Sprintf("it ran past its time limit, %s=%s", limit.Name, resource.Time.Format(float64(limit.Value))),
		})
	}
}
