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

// checker keeps what users were told and what really ran, apart from anything that a daemon believes.
type checker struct {
	*env
	disk *disk

	acknowledged map[uint64]*pb.JobSpec
	// named has the job that each request has become.
	named map[string]uint64
	runs  map[uint64]*execution
	// hasRun holds the tasks that have run, and have not asked to run again.
	hasRun map[task]bool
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
	// clockJumped is set once no timeout means what it says.
	clockJumped bool

	// latest has each task's last run that began.
	latest map[task]uint64
	// preempted holds the runs that are accounted so, and preemptions counts them.
	preempted   map[uint64]bool
	preemptions map[task]int
	// chargeable is each user's CPU time in the runs that were not preempted.
	chargeable map[string]time.Duration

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
	statusSteers bool
	// status is nil unless the command has exited by itself.
	status *uint32
	killed bool
}

func newChecker(e *env, d *disk) *checker {
	return &checker{
		env: e, disk: d,
		acknowledged: map[uint64]*pb.JobSpec{}, named: map[string]uint64{}, runs: map[uint64]*execution{}, hasRun: map[task]bool{},
		forced: map[uint64]bool{}, accounted: map[uint64]bool{}, done: map[task]bool{},
		retracted: map[uint64]bool{}, failed: map[string]bool{}, damaged: map[string]bool{}, silent: map[string]time.Duration{},
		latest: map[task]uint64{}, preempted: map[uint64]bool{}, preemptions: map[task]int{}, chargeable: map[string]time.Duration{},
	}
}

func tasksOf(job uint64, spec *pb.JobSpec) []task {
	if len(spec.Tasks) == 0 {
		return []task{{job, 1}}
	}
	var tasks []task
	for number := range spec.Tasks[0].Last {
		tasks = append(tasks, task{job, number + 1})
	}
	return tasks
}

// An acknowledged job is never lost.

func (c *checker) sawAcknowledged(job uint64, spec *pb.JobSpec) {
	c.say("job %d is acknowledged", job)
	require(job <= c.disk.lastJob, "job %d was acknowledged before it was durable", job)
	require(c.acknowledged[job] == nil, "two jobs were acknowledged as %d", job)
	require(!c.retracted[job], "job %d was acknowledged after it was taken back", job)
	c.sawJob(job, spec.Name)
	c.acknowledged[job] = spec
	c.happened["jobs acknowledged"]++
}

func (c *checker) checkNothingLost(durable *state.State) {
	for number, spec := range c.acknowledged {
		job := durable.Job(id.Job(number))
		for _, t := range tasksOf(number, spec) {
			require(c.done[t] || job != nil && job.IsUnfinished(id.Task(t.task)), "task %d.%d was acknowledged, and is lost", t.job, t.task)
		}
	}
	for _, job := range durable.Jobs.Values() {
		require(c.disk.hasBlob(job.Script) && c.disk.hasBlob(job.Environment), "job %d has lost its script or its environment", job.ID)
	}
	require(durable.LastSequence == uint64(len(c.disk.records)), "the store knows of %d records, and the accounting has %d", durable.LastSequence, len(c.disk.records))
}

// No task runs twice unless it is rerunnable.

func (c *checker) sawJob(job uint64, name []byte) {
	earlier, known := c.named[string(name)]
	require(!known || earlier == job, "%s became both job %d and job %d", name, earlier, job)
	c.named[string(name)] = job
}

func (c *checker) sawAnswer(name []byte, failure error) {
	if failure == nil {
		return
	}
	c.failed[string(name)] = true
	// A job that is known only from the deletion of some of its tasks may have been taken back.
	job := c.named[string(name)]
	if c.acknowledged[job] == nil && !slices.ContainsFunc(slices.Collect(maps.Keys(c.hasRun)), func(t task) bool { return t.job == job }) {
		delete(c.named, string(name))
	}
}

// sawOrder requires that a run is sent to only one boot of a host. A later boot could not know whether the run had begun.
func (c *checker) sawOrder(l *link, order *pb.Order) {
	if order.Want != pb.Order_WANT_RUN || slices.Contains(l.hello.Runs, order.Run) {
		return
	}
	if l.host.goingDown() {
		c.checkEmpty(l.host.name, "going down, and is sent an order")
	}
	stored := c.disk.boots[part{order.Run, l.host.name}]
	require(stored == "" || stored == l.hello.Boot, "run %d was meant for boot %s of %s, and is sent to boot %s", order.Run, stored, l.host.name, l.hello.Boot)
}

func (c *checker) sawStart(run uint64, grant *pb.Grant) {
	t := task{grant.Job, max(grant.Task, 1)}
	require(run <= c.disk.lastRun, "run %d began before it was durable", run)
	require(c.runs[run] == nil, "run %d began twice", run)
	require(c.harsh || !c.accounted[run], "run %d began after it was given up", run)
	require(!c.hasRun[t] || grant.Spec.GetRerunnable() || c.forced[t.job], "task %d.%d is not rerunnable, and ran twice", t.job, t.task)
	require(c.latest[t] == 0 || c.accounted[c.latest[t]] || c.accounted[run], "task %d.%d has runs %d and %d at once", t.job, t.task, c.latest[t], run)
	c.sawJob(grant.Job, grant.Spec.Name)
	c.latest[t] = run
	c.runs[run], c.hasRun[t] = &execution{task: t, statusSteers: grant.Spec.ExitStatusSteers}, true
	c.happened["runs begun"]++
}

func (c *checker) sawExit(run uint64, status uint32) {
	e := c.runs[run]
	e.status = &status
	if e.statusSteers && (status == 99 || status == 100) {
		c.hasRun[e.task] = false
	}
}

// Restarting a daemon kills no job. The other hosts of a parallel job are stopped when its command has ended.

func (c *checker) sawKill(run uint64, first bool) {
	e := c.runs[run]
	require(c.harsh || e == nil || !first && e.status != nil || c.isPreempted(run), "run %d was killed, and nothing excuses that", run)
	if e != nil && first {
		e.killed = true
	}
}

// No silence ends or repeats a job, unless the site has set reschedule_unknown. Even then the server's own troubles count against no host.

func (c *checker) checkLoss(record *pb.AccountingRecord) {
	host := record.Verdict.Host
	switch {
	case c.damaged[host]:
	case record.Started == nil:
		require(c.runs[record.Run] == nil && record.Disposition == pb.Disposition_DISPOSITION_REQUEUED, "run %d is said not to have begun, and yet is not simply waiting again", record.Run)
	case !c.reschedules:
		require(false, "run %d was lost to the mere silence of %s", record.Run, host)
	default:
		require(c.silent[host] >= rescheduleUnknown || c.runs[record.Run] == nil && record.Host != host,
			"run %d was lost, though %s has been silent for only %s of the time that counts", record.Run, host, c.silent[host])
		c.happened["runs lost to reschedule_unknown"]++
	}
}

// The end of every run is accounted exactly once.

func (c *checker) checkAccounting() {
	for ; c.read < len(c.disk.records); c.read++ {
		record := c.disk.records[c.read]
		require(record.Sequence == uint64(c.read+1), "record %d has the sequence number %d", c.read+1, record.Sequence)
		if !c.failed[string(record.Name)] {
			c.sawJob(record.Job, record.Name)
		}
		if record.Verdict.Unacknowledged {
			require(c.acknowledged[record.Job] == nil && c.runs[record.Run] == nil, "job %d was taken back, though it was acknowledged or has run", record.Job)
			c.retracted[record.Job], c.accounted[record.Run] = true, true
			c.happened["accounting records of jobs taken back"]++
		}
		c.happened["accounting records"]++
		if record.Counts != nil {
			c.left++
		}
		tasks := []task{{record.Job, max(record.Task, 1)}}
		if record.Unstarted == nil {
			c.checkRun(record)
		} else {
			tasks = nil
			for number := range must(taskset.New(record.Unstarted)).All() {
				tasks = append(tasks, task{record.Job, uint32(number)})
			}
		}
		for _, t := range tasks {
			require(!c.done[t], "task %d.%d ended again after its last record", t.job, t.task)
			c.done[t] = record.Disposition == pb.Disposition_DISPOSITION_DONE
		}
	}
}

func (c *checker) checkRun(record *pb.AccountingRecord) {
	require(!c.accounted[record.Run], "run %d is accounted twice", record.Run)
	c.accounted[record.Run] = true
	exited := record.Verdict.Cause == pb.Cause_CAUSE_EXITED
	if !record.Verdict.Preempted {
		c.chargeable[record.Owner] += record.Usage.GetUserTime().AsDuration()
	}
	switch {
	case record.Verdict.Preempted:
		c.checkPreempted(record)
	case record.Verdict.Cause == pb.Cause_CAUSE_HOST_LOST:
		c.checkLoss(record)
	default:
		require(exited || c.harsh, "run %d ended as %v, and nothing excuses that", record.Run, record.Verdict)
	}
	if e := c.runs[record.Run]; exited {
		require(e != nil && e.status != nil && *e.status == record.Verdict.ExitStatus, "run %d is accounted with a status that it did not exit with", record.Run)
	}
}

// Only a guest is preempted, and only so often. It has stopped before it waits again, and is not charged.

func (c *checker) isPreempted(run uint64) bool {
	if c.accounted[run] {
		return c.preempted[run]
	}
	return c.disk.load().Runs[id.Run(run)].Verdict.GetPreempted()
}

func (c *checker) checkPreempted(record *pb.AccountingRecord) {
	t, e := task{record.Job, max(record.Task, 1)}, c.runs[record.Run]
	c.preempted[record.Run], c.hasRun[t] = true, false
	c.preemptions[t]++
	c.happened["preemptions"]++
	if !c.mended {
		c.happened["preemptions amid faults"]++
	}
	require(c.hasOwners && record.Queue == guestQueue, "run %d is no guest's, and was preempted", record.Run)
	require(c.preemptions[t] <= preemptLimit, "task %d.%d was preempted %d times", t.job, t.task, c.preemptions[t])
	require(record.Disposition == pb.Disposition_DISPOSITION_REQUEUED, "run %d was preempted, and does not wait again", record.Run)
	require(e == nil || e.killed || e.status != nil || c.damaged[record.Host] || c.reschedules, "run %d waits again, and is still running", record.Run)
}

func (c *checker) checkCharges(durable *state.State) {
	for _, user := range users {
		charged := durable.Cluster.History[user.Name][""].GetCpuSeconds()
		require(charged <= c.chargeable[user.Name].Seconds(), "%s is charged %g s, and has used %s outside preempted runs", user.Name, charged, c.chargeable[user.Name])
	}
}

// No host is stopped or rebooted under a run. A host that does not come up costs no job, since it is not among the damaged.

func (c *checker) checkEmpty(host, doing string) {
	if c.clockJumped {
		c.damaged[host] = true
		return
	}
	runs := c.disk.load().OnHost[host]
	require(len(runs) == 0, "%s has runs %v, and is %s", host, slices.Sorted(maps.Keys(runs)), doing)
}

// checkSlots counts what really runs, less the parts that the server has given up. The core's own sums are checked at each of its turns.
func (c *checker) checkSlots(hosts []*host) {
	for _, h := range hosts {
		used := uint32(0)
		for run, s := range h.spool {
			if c.accounted[run] && (c.harsh || s.started == nil) {
				continue
			}
			for _, share := range s.grant.GetAllocation().GetShares() {
				if share.Host == h.name {
					used += share.Slots
				}
			}
		}
		require(used <= slotsPerHost || c.anyLostOn(h), "%s has %d of its %d slots in use", h.name, used, slotsPerHost)
	}
}

// anyLostOn reports whether the host has a part of a run that the server has given up there, but not yet everywhere.
func (c *checker) anyLostOn(h *host) bool {
	durable := c.disk.load()
	for run, s := range h.spool {
		if s.grant != nil && !c.accounted[run] && durable.OnHost[h.name][id.Run(run)] == nil {
			return true
		}
	}
	return false
}

func (c *checker) checkEnd(hosts []*host) {
	durable := c.disk.load()
	c.checkNothingLost(durable)
	c.checkCharges(durable)
	require(durable.Jobs.Len() == 0, "%d jobs have left the memory, but not the disk", durable.Jobs.Len())
	for run := uint64(1); run <= c.disk.lastRun; run++ {
		require(c.accounted[run], "run %d is not accounted", run)
	}
	for _, h := range hosts {
		require(h.off || len(h.spool)+len(h.table.Runs) == 0, "%s is left with runs %v", h.name, h.folders())
	}
}
