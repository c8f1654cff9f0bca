// Package status is the Torque commands that show jobs: qstat, qselect and tracejob.
package status

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"
	"time"

	"gridiron/client/jobinfo"
	"gridiron/client/torque/pbs"
	"gridiron/policy/jobattr"
	"gridiron/policy/requisition"
	"gridiron/policy/taskset"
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

func (s state) in(letters string) bool { return strings.IndexByte(letters, byte(s)) >= 0 }

// entry is what Torque calls a job: one that is not an array, an array as a whole, or a member.
type entry struct {
	*pb.JobStatus
	id    pbs.ID
	state state
	// At most one of these is set. A whole array has no run.
	run     *pb.RunStatus
	waiting *pb.WaitingTasks
	ending  *pb.AccountingRecord
	// throttled members are beyond their array's slot limit.
	throttled bool
}

func (e entry) with(run *pb.RunStatus) entry {
	e.run, e.state = run, running
	if run.Stopping {
		e.state = exiting
	} else if jobinfo.Suspended(run) {
		e.state = suspended
	}
	return e
}

func (e entry) waitingAs(w *pb.WaitingTasks) entry {
	e.waiting, e.state = w, queued
	if jobinfo.Held(w) || e.parked() {
		e.state = held
	} else if w.WaitsForTime || w.Failed {
		e.state = deferred
	}
	return e
}

// parked reports whether it is in an error state that only a person ends. One that failed to stage in tries again by itself.
func (e entry) parked() bool {
	return e.waiting.GetFailed() && !slices.ContainsFunc(e.Errors, func(failure *pb.TaskError) bool {
		return failure.Verdict.GetStep() == pb.Step_STEP_STAGE_IN
	})
}

func (e entry) endedAs(ending *pb.AccountingRecord) entry {
	e.ending, e.state = ending, complete
	return e
}

// whole gives a job's entry. An array is in the state of its liveliest member.
func whole(job *pb.JobStatus, head string) entry {
	blank := entry{JobStatus: job, id: pbs.IDOf(job, head), state: complete}
	switch {
	case job.Left != nil && !job.Array:
		return blank.endedAs(job.LastRecord)
	case len(job.Runs) > 0 && !job.Array:
		return blank.with(job.Runs[0])
	case len(job.Runs) > 0:
		blank.state = running
		return blank
	}
	best := blank
	for _, w := range job.Waiting {
		const liveliness = "CHWQ"
		if other := blank.waitingAs(w); strings.IndexByte(liveliness, byte(other.state)) > strings.IndexByte(liveliness, byte(best.state)) {
			best = other
		}
	}
	return best
}

// stretch is members that are alike, or with no tasks a job that is not an array.
type stretch struct {
	entry
	tasks *pb.Range
}

// stretches gives an array's members in order, with as many of the ended ones as there are endings.
func stretches(array entry, endings []*pb.AccountingRecord) (all []stretch) {
	if !array.Array {
		return []stretch{{entry: array}}
	}
	blank := entry{JobStatus: array.JobStatus, id: array.id}
	for _, run := range array.Runs {
		all = append(all, stretch{blank.with(run), taskset.Single(run.Task)})
	}
	for _, w := range array.Waiting {
		for _, tasks := range w.Tasks {
			all = append(all, stretch{blank.waitingAs(w), tasks})
		}
	}
	for _, ending := range endings {
		if ending.Unstarted == nil {
			all = append(all, stretch{blank.endedAs(ending), taskset.Single(ending.Task)})
		}
		for _, tasks := range ending.Unstarted {
			all = append(all, stretch{blank.endedAs(ending), tasks})
		}
	}
	slices.SortFunc(all, func(a, b stretch) int { return cmp.Compare(a.tasks.First, b.tasks.First) })
	return throttle(all, array.JobStatus)
}

// throttle shows as held the members for which the slot limit leaves no room.
func throttle(all []stretch, array *pb.JobStatus) (shown []stretch) {
	limit := array.Spec.GetTaskConcurrency()
	if limit == 0 {
		return all
	}
	room := limit - min(limit, uint32(len(array.Runs)))
	for _, s := range all {
		if s.state == queued {
			within := min(room, uint32(taskset.Count(s.tasks)))
			beyond := s.tasks.First + within*s.tasks.Step
			if room -= within; within == uint32(taskset.Count(s.tasks)) {
				shown = append(shown, s)
				continue
			} else if within > 0 {
				shown = append(shown, stretch{s.entry, &pb.Range{First: s.tasks.First, Last: beyond - s.tasks.Step, Step: s.tasks.Step}})
			}
			s.state, s.throttled, s.tasks = held, true, &pb.Range{First: beyond, Last: s.tasks.Last, Step: s.tasks.Step}
		}
		shown = append(shown, s)
	}
	return shown
}

// entries spells a stretch out.
func (s stretch) entries() iter.Seq[entry] {
	return func(yield func(entry) bool) {
		if s.tasks == nil {
			yield(s.entry)
			return
		}
		for i := range uint32(taskset.Count(s.tasks)) {
			if s.id = s.id.WithMember(s.tasks.First + i*s.tasks.Step); !yield(s.entry) {
				return
			}
		}
	}
}

func (e entry) allocation() *pb.Allocation {
	if e.run != nil {
		return e.run.Allocation
	}
	return jobattr.Allocation(e.ending)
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

// queue is the one that a job is in. Without a requisition, that is where it runs or the first that it asks for.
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

// unrouted reports whether it is in a routing queue, which has no hosts to ask for.
func (e entry) unrouted() bool { return e.Queue != "" && len(e.Spec.GetHard().GetQueues()) == 0 }

// started is zero for an entry that has not.
func (e entry) started() time.Time {
	if stamp := cmp.Or(e.run.GetStarted(), e.ending.GetStarted()); stamp != nil {
		return stamp.AsTime()
	}
	return time.Time{}
}

func (e entry) usage() *pb.Usage { return cmp.Or(e.run.GetUsage(), e.ending.GetUsage()) }

func (e entry) elapsed(now time.Time) time.Duration {
	if e.run != nil {
		return max(now.Sub(e.started()), 0)
	}
	return jobattr.Walltime(e.ending)
}

func (e entry) session() uint32 { return cmp.Or(e.run.GetPid(), e.ending.GetPid()) }

// holds gives Hold_Types. A wait for other jobs is the system's hold, and the error state the user's, since qrls clears it.
func (e entry) holds() string {
	holds, letters := slices.Concat(e.run.GetHolds(), e.waiting.GetHolds()), ""
	for i, implied := range []bool{e.parked(), false, e.waiting.GetWaitsForJobs() || e.waiting.GetWaitsForTasks() || e.throttled} {
		if hold := pb.Hold_HOLD_USER + pb.Hold(i); implied || slices.Contains(holds, hold) {
			letters += string(pbs.HoldLetters[hold])
		}
	}
	return cmp.Or(letters, "n")
}

// resources gives Resource_List. A job without a requisition shows what it asked for, under Torque's names where there are any.
func (e entry) resources() requisition.List {
	if e.Spec.GetQueueRequest() != nil {
		return withNodeCount(requisition.Of(e.Spec.QueueRequest), e.Spec.Parallelism)
	}
	list := requisition.List{{Name: "procs", Value: fmt.Sprint(e.processors())}}
	for _, wish := range e.Spec.GetHard().GetResources() {
		if seconds, err := requisition.Time.Amount(wish.Value); wish.Name == "h_rt" && err == nil {
			wish = &pb.Resource{Name: requisition.Walltime, Value: requisition.Clock(seconds)}
		}
		list = append(list, wish)
	}
	return list
}

func withNodeCount(list requisition.List, shape *pb.Parallelism) requisition.List {
	hosts := uint64(0)
	for _, chunk := range shape.GetChunks() {
		hosts += uint64(chunk.Hosts)
	}
	if hosts == 0 {
		return list
	}
	return list.With(requisition.Nodect, fmt.Sprint(hosts))
}

func (e entry) processors() uint32 { return cmp.Or(jobinfo.Slots(e.allocation()), e.Slots) }

// priority is the Priority of qsub -p.
func (e entry) priority() int32 { return cmp.Or(e.Spec.GetPreference(), e.Priority) }
