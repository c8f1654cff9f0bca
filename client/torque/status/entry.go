// Package status is the Torque commands that show jobs: qstat, qselect and tracejob.
package status

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/client/dialect"
	"gridiron/client/jobinfo"
	"gridiron/client/torque/pbs"
	"gridiron/policy/jobattr"
	"gridiron/policy/reslist"
	"gridiron/proto/pb"
)

// state is a letter of job_state.
type state byte

const (
	queued    state = 'Q'
	held      state = 'H'
	deferred  state = 'W'
	running   state = 'R'
	suspended state = 'S'
	exiting   state = 'E'
	complete  state = 'C'
)

func (s state) in(letters string) bool {
	return letters == "" || strings.IndexByte(letters, byte(s)) >= 0
}

// entry is what Torque calls a job: one that is not an array, an array as a whole, or a member.
type entry struct {
	*pb.JobStatus
	id    pbs.ID
	state state
	// At most one of these three is set. A whole array has no run and no record.
	run     *pb.RunStatus
	record  *pb.AccountingRecord
	waiting *pb.WaitingTasks
	// throttled members are beyond their array's slot limit.
	throttled bool
}

func (e entry) started() *timestamppb.Timestamp {
	return cmp.Or(e.run.GetStarted(), e.record.GetStarted())
}

func (e entry) usage() *pb.Usage { return cmp.Or(e.run.GetUsage(), jobattr.Usage(e.record)) }

func (e entry) sessionID() uint32 { return cmp.Or(e.run.GetPid(), e.record.GetPid()) }

func (e entry) allocation() *pb.Allocation {
	if e.run != nil {
		return e.run.Allocation
	}
	return jobattr.Allocation(e.record)
}

func (e entry) elapsed(now time.Time) time.Duration {
	if e.run != nil {
		return jobattr.Elapsed(e.run, now)
	}
	return jobattr.Walltime(e.record)
}

func (e entry) asRunning(run *pb.RunStatus) entry {
	e.run, e.state = run, running
	if run.Stopping {
		e.state = exiting
	} else if jobinfo.Suspended(run) {
		e.state = suspended
	}
	return e
}

func (e entry) asWaiting(w *pb.WaitingTasks) entry {
	e.waiting, e.state = w, queued
	if jobinfo.Held(w) || e.inErrorState() {
		e.state = held
	} else if w.WaitsForTime || w.Failed {
		e.state = deferred
	}
	return e
}

// inErrorState reports whether the entry has an error that only a person can clear.
// A job that failed to stage in has none, since it tries again by itself.
func (e entry) inErrorState() bool {
	return e.waiting.GetFailed() && !slices.ContainsFunc(e.Errors, func(failure *pb.TaskError) bool {
		return failure.Verdict.GetStep() == pb.Step_STEP_STAGE_IN
	})
}

func (e entry) asEnded(record *pb.AccountingRecord) entry {
	e.record, e.state = record, complete
	return e
}

// entryOf returns the entry of a job or a whole array. An array shows the state of its member that is nearest to running.
func entryOf(job *pb.JobStatus, head string) entry {
	blank := entry{JobStatus: job, id: pbs.IDOf(job, head), state: complete}
	switch {
	case job.Left != nil && !job.Array:
		return blank.asEnded(job.LastRecord)
	case len(job.Runs) > 0 && !job.Array:
		return blank.asRunning(job.Runs[0])
	case len(job.Runs) > 0:
		blank.state = running
		return blank
	}
	best := blank
	for _, w := range job.Waiting {
		const precedence = "CHWQ"
		if other := blank.asWaiting(w); strings.IndexByte(precedence, byte(other.state)) > strings.IndexByte(precedence, byte(best.state)) {
			best = other
		}
	}
	return best
}

func (e entry) subject() jobattr.Subject {
	subject := jobattr.Subject{Job: e.Id, Member: e.id.Member, Task: uint32(e.id.Task), SubmitHost: e.SubmitHost}
	if shares := e.allocation().GetShares(); len(shares) > 0 {
		subject.Host = shares[0].Host
	}
	return subject
}

func (e entry) name() string { return e.subject().Name(e.Name) }

// anyQueue stands for the queue of a job that will take whichever has room.
const anyQueue = "*"

// queue names the queue that a job is in. For a Grid Engine job, that is where it runs, or else the first that it asks for.
func (e entry) queue() string {
	shares, asked := e.allocation().GetShares(), e.Spec.GetHard().GetQueues()
	if shares == nil && e.waiting == nil && len(e.Runs) > 0 {
		shares = e.Runs[0].Allocation.GetShares()
	}
	switch {
	case e.Queue != "":
		return e.Queue
	case len(shares) > 0:
		return shares[0].Queue
	case len(asked) > 0:
		queue, _, _ := strings.Cut(asked[0], "@")
		return cmp.Or(queue, anyQueue)
	}
	return anyQueue
}

// isIn reports whether the entry is in a queue, and in one of some states. An empty queue or list stands for any.
func (e entry) isIn(queue, states string) bool {
	return (queue == "" || e.queue() == queue) && e.state.in(states)
}

// unrouted reports whether the job is in a routing queue. Such a job asks for no queue with hosts.
func (e entry) unrouted() bool { return e.Queue != "" && len(e.Spec.GetHard().GetQueues()) == 0 }

// holds returns Hold_Types. A dependency shows as the system's hold. The error state shows as the user's, since qrls clears it.
func (e entry) holds() string {
	holds, letters := slices.Concat(e.run.GetHolds(), e.waiting.GetHolds()), ""
	for i, implied := range []bool{e.inErrorState(), false, e.waiting.GetWaitsForJobs() || e.waiting.GetWaitsForTasks() || e.throttled} {
		if hold := pb.Hold_HOLD_USER + pb.Hold(i); implied || slices.Contains(holds, hold) {
			letters += string(pbs.HoldLetters[hold])
		}
	}
	return cmp.Or(letters, "n")
}

func (e entry) resources() reslist.List { return dialect.ResourceList(e.Spec, e.processors()) }

func (e entry) processors() uint32 { return cmp.Or(jobinfo.Slots(e.allocation()), e.Slots) }

// priority is the Priority of qsub -p.
func (e entry) priority() int32 { return cmp.Or(e.Spec.GetPreference(), e.Priority) }
