package main

import (
	"maps"
	"slices"
	"time"

	"gridiron/policy/id"
	"gridiron/policy/taskset"
	"gridiron/proto/pb"
	"gridiron/server/state"
)

// witness keeps what users were told and what really ran, apart from anything that a daemon believes.
type witness struct {
	acknowledged map[uint64]*pb.JobSpec
	// named has the job that each request has come to.
	named map[string]uint64
	runs  map[uint64]*execution
	// spent holds the tasks that have run, and have not asked to run again.
	spent map[task]bool
	// forced holds the jobs that a manager has had run again though they are not rerunnable.
	forced map[uint64]bool
	// retracted holds the jobs that were deleted because their submitter had gone.
	retracted map[uint64]bool
	// failed holds the requests that have been answered with a failure. Each may have left a job that never ran.
	failed map[string]bool

	// damaged holds the hosts that have rebooted or lost a shepherd.
	damaged map[string]bool
	// silent is how long each host has gone unheard, in all, while a server was awake and heard others.
	silent    map[string]time.Duration
	lastHeard time.Time

	// What the accounting says, as far as it has been read.
	read, left int
	accounted  map[uint64]bool
	done       map[task]bool
}

type task struct {
	job  uint64
	task uint32
}

type execution struct {
	task
	steers bool
	// status is nil unless the command has exited by itself.
	status *uint32
}

func newWitness() witness {
	return witness{
		acknowledged: map[uint64]*pb.JobSpec{}, named: map[string]uint64{}, runs: map[uint64]*execution{}, spent: map[task]bool{},
		forced: map[uint64]bool{}, accounted: map[uint64]bool{}, done: map[task]bool{},
		retracted: map[uint64]bool{}, failed: map[string]bool{}, damaged: map[string]bool{}, silent: map[string]time.Duration{},
	}
}

func tasksOf(job uint64, spec *pb.JobSpec) []task {
	if len(spec.Tasks) == 0 {
		return []task{{job, 1}}
	}
	var tasks []task
	for n := range spec.Tasks[0].Last {
		tasks = append(tasks, task{job, n + 1})
	}
	return tasks
}

// An acknowledged job is never lost.

func (w *world) sawAcknowledged(job uint64, spec *pb.JobSpec) {
	w.say("job %d is acknowledged", job)
	require(job <= w.disk.lastJob, "job %d was acknowledged before it was durable", job)
	require(w.acknowledged[job] == nil, "two jobs were acknowledged as %d", job)
	require(!w.retracted[job], "job %d was acknowledged after it was taken back", job)
	w.sawJob(job, spec.Name)
	w.acknowledged[job] = spec
	w.happened["jobs acknowledged"]++
}

func (w *world) checkNothingLost(durable *state.State) {
	for number, spec := range w.acknowledged {
		job := durable.Job(id.Job(number))
		for _, t := range tasksOf(number, spec) {
			require(w.done[t] || job != nil && job.IsUnfinished(id.Task(t.task)), "task %d.%d was acknowledged, and is lost", t.job, t.task)
		}
	}
	for _, job := range durable.Jobs.Values() {
		require(w.disk.blobs[string(job.Script)] && w.disk.blobs[string(job.Environment)], "job %d has lost its script or its environment", job.ID)
	}
	require(durable.LastSequence == uint64(len(w.disk.endings)), "the store knows of %d endings, and the accounting has %d", durable.LastSequence, len(w.disk.endings))
}

// No task runs twice unless it is rerunnable.

func (w *world) sawJob(job uint64, name []byte) {
	earlier, known := w.named[string(name)]
	require(!known || earlier == job, "%s became both job %d and job %d", name, earlier, job)
	w.named[string(name)] = job
}

func (w *world) sawAnswer(name []byte, failure error) {
	if failure == nil {
		return
	}
	w.failed[string(name)] = true
	// A job that is known only from the deletion of some of its tasks may have been taken back.
	job := w.named[string(name)]
	if w.acknowledged[job] == nil && !slices.ContainsFunc(slices.Collect(maps.Keys(w.spent)), func(t task) bool { return t.job == job }) {
		delete(w.named, string(name))
	}
}

// sawOrder requires that a run is sent to one boot of a host alone. A later one that does not have it could not know whether it had begun.
func (w *world) sawOrder(l *link, order *pb.Order) {
	if order.Want != pb.Order_WANT_RUN || slices.Contains(l.declared.Runs, order.Run) {
		return
	}
	stored := w.disk.boots[part{order.Run, l.host.name}]
	require(stored == "" || stored == l.declared.Boot, "run %d was meant for boot %s of %s, and is sent to boot %s", order.Run, stored, l.host.name, l.declared.Boot)
}

func (w *world) sawStart(run uint64, grant *pb.Grant) {
	t := task{grant.Job, max(grant.Task, 1)}
	require(run <= w.disk.lastRun, "run %d began before it was durable", run)
	require(w.runs[run] == nil, "run %d began twice", run)
	require(w.harsh || !w.accounted[run], "run %d began after it was given up", run)
	require(!w.spent[t] || grant.Spec.GetRerunnable() || w.forced[t.job], "task %d.%d is not rerunnable, and ran twice", t.job, t.task)
	w.sawJob(grant.Job, grant.Spec.Name)
	w.runs[run], w.spent[t] = &execution{task: t, steers: grant.Spec.ExitStatusSteers}, true
	w.happened["runs begun"]++
}

func (w *world) sawExit(run uint64, status uint32) {
	e := w.runs[run]
	if e.status = &status; e.steers && (status == 99 || status == 100) {
		w.spent[e.task] = false
	}
}

// Restarting a daemon kills no job. The other hosts of a parallel job are stopped when its command has ended.

func (w *world) sawKill(run uint64, first bool) {
	e := w.runs[run]
	require(w.harsh || e == nil || !first && e.status != nil, "run %d was killed, and nothing excuses that", run)
}

// No silence ends or repeats a job, unless the site has set reschedule_unknown. Even then the server's own troubles count against no host.

func (w *world) checkLoss(ending *pb.AccountingRecord) {
	host := ending.Verdict.Host
	switch {
	case w.damaged[host]:
	case ending.Started == nil:
		require(w.runs[ending.Run] == nil && ending.Disposition == pb.Disposition_DISPOSITION_REQUEUED, "run %d is said not to have begun, and yet is not simply waiting again", ending.Run)
	case !w.reschedules:
		require(false, "run %d was lost to the mere silence of %s", ending.Run, host)
	default:
		require(w.silent[host] >= rescheduleUnknown || w.runs[ending.Run] == nil && ending.Host != host,
			"run %d was lost, though %s has been silent for only %s of the time that counts", ending.Run, host, w.silent[host])
		w.happened["runs lost to reschedule_unknown"]++
	}
}

// Every ending is accounted exactly once.

func (w *world) checkAccounting() {
	for ; w.read < len(w.disk.endings); w.read++ {
		ending := w.disk.endings[w.read]
		require(ending.Sequence == uint64(w.read+1), "ending %d has the sequence number %d", w.read+1, ending.Sequence)
		if !w.failed[string(ending.Name)] {
			w.sawJob(ending.Job, ending.Name)
		}
		if ending.Verdict.Unacknowledged {
			require(w.acknowledged[ending.Job] == nil && w.runs[ending.Run] == nil, "job %d was taken back, though it was acknowledged or has run", ending.Job)
			w.retracted[ending.Job], w.accounted[ending.Run] = true, true
			w.happened["endings of jobs taken back"]++
		}
		if w.happened["endings"]++; ending.Counts != nil {
			w.left++
		}
		tasks := []task{{ending.Job, max(ending.Task, 1)}}
		if ending.Unstarted == nil {
			w.checkEnding(ending)
		} else {
			tasks = nil
			for rest := must(taskset.New(ending.Unstarted)); !rest.Empty(); rest = rest.Minus(rest.Only(rest.First())) {
				tasks = append(tasks, task{ending.Job, uint32(rest.First())})
			}
		}
		for _, t := range tasks {
			require(!w.done[t], "task %d.%d ended again after its last ending", t.job, t.task)
			w.done[t] = ending.Disposition == pb.Disposition_DISPOSITION_DONE
		}
	}
}

func (w *world) checkEnding(ending *pb.AccountingRecord) {
	require(!w.accounted[ending.Run], "run %d is accounted twice", ending.Run)
	w.accounted[ending.Run] = true
	exited := ending.Verdict.Cause == pb.Cause_CAUSE_EXITED
	if ending.Verdict.Cause == pb.Cause_CAUSE_HOST_LOST {
		w.checkLoss(ending)
	} else {
		require(exited || w.harsh, "run %d ended as %v, and nothing excuses that", ending.Run, ending.Verdict)
	}
	if e := w.runs[ending.Run]; exited {
		require(e != nil && e.status != nil && *e.status == ending.Verdict.ExitStatus, "run %d is accounted with a status that it did not exit with", ending.Run)
	}
}

// checkSlots counts what really runs, less the parts that the server has given up. The core's own sums are checked at each of its turns.
func (w *world) checkSlots() {
	for _, h := range w.hosts {
		used := uint32(0)
		for run, s := range h.spool {
			if w.accounted[run] && (w.harsh || s.started == nil) {
				continue
			}
			for _, share := range s.grant.GetAllocation().GetShares() {
				if share.Host == h.name {
					used += share.Slots
				}
			}
		}
		require(used <= slotsEach || w.anyLostOn(h), "%s has %d of its %d slots in use", h.name, used, slotsEach)
	}
}

// anyLostOn reports whether the host has a part of a run that the server has given up there, but not yet everywhere.
func (w *world) anyLostOn(h *host) bool {
	durable := w.disk.load()
	for run, s := range h.spool {
		if s.grant != nil && !w.accounted[run] && durable.OnHost[h.name][id.Run(run)] == nil {
			return true
		}
	}
	return false
}

func (w *world) checkEnd() {
	durable := w.disk.load()
	w.checkNothingLost(durable)
	require(durable.Jobs.Len() == 0, "%d jobs have left the memory, but not the disk", durable.Jobs.Len())
	for run := uint64(1); run <= w.disk.lastRun; run++ {
		require(w.accounted[run], "run %d is not accounted", run)
	}
	for _, h := range w.hosts {
		require(len(h.spool)+len(h.book.Runs) == 0, "%s is left with runs %v", h.name, h.folders())
	}
}
