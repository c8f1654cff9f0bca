package drmaa

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"gridiron/policy/accounting"
	"gridiron/proto/pb"
)

const (
	anyJob  = "DRMAA_JOB_IDS_SESSION_ANY"
	allJobs = "DRMAA_JOB_IDS_SESSION_ALL"
)

// timeout is in seconds; -1 is for ever.
type timeout int64

func (s *session) within(limit timeout) (context.Context, context.CancelFunc) {
	if limit < 0 || limit > 1<<32 {
		return context.WithCancel(s.alive)
	}
	return context.WithTimeoutCause(s.alive, time.Duration(limit)*time.Second, fail(exitTimeout, "the time to wait, %d s, is up", limit))
}

// wait reaps a task, and gives its id, its status and what it used.
func (s *session) wait(job string, limit timeout) ([]string, error) {
	ctx, cancel := s.within(limit)
	defer cancel()
	r := s.roll
	next, candidates := r.firstEnded, r.all
	if job != anyJob {
		t, err := s.find(job)
		if err != nil {
			return nil, err
		}
		next, candidates = func() (taskID, error) { return t, r.expect(t) }, func() []taskID { return []taskID{t} }
	}
	var answer []string
	reap := func() (bool, error) {
		t, err := next()
		if ending := r.members[t]; ending != nil {
			answer = append([]string{t.String(), fmt.Sprint(statusOf(ending))}, usageOf(ending)...)
			r.reap(t)
		}
		return answer != nil, err
	}
	err := r.await(ctx, reap)
	if limit == 0 && failureOf(err).code == exitTimeout {
		if err = s.catchUp(candidates()...); err == nil {
			err = r.await(ctx, reap)
		}
	}
	return answer, err
}

// expect needs the lock.
func (r *roll) expect(t taskID) error {
	if _, member := r.members[t]; !member {
		return fail(invalidJob, "job %s is not of this session, or has been reaped", t)
	}
	r.watch(t.job)
	return nil
}

// firstEnded needs the lock. It gives the zero id while no task has ended.
func (r *roll) firstEnded() (taskID, error) {
	for job := range r.unwatched {
		r.watch(job)
	}
	switch {
	case len(r.members) == 0:
		return taskID{}, fail(invalidJob, "the session has no job left to wait for")
	case len(r.ended) == 0:
		return taskID{}, nil
	}
	return r.ended[0], nil
}

// synchronize waits for all of the jobs. One that the session does not have counts as reaped already.
func (s *session) synchronize(jobs []string, limit timeout, dispose bool) error {
	ctx, cancel := s.within(limit)
	defer cancel()
	r := s.roll
	var tasks []taskID
	for _, job := range jobs {
		if job == allJobs {
			tasks = append(tasks, r.all()...)
			continue
		}
		t, err := s.find(job)
		if err != nil {
			return err
		}
		tasks = append(tasks, t)
	}
	if limit == 0 {
		if err := s.catchUp(tasks...); err != nil {
			return err
		}
	}
	err := r.awaitEnds(ctx, tasks)
	if err == nil && dispose {
		r.change(func() {
			for _, t := range tasks {
				if r.members[t] != nil {
					r.reap(t)
				}
			}
		})
	}
	return err
}

func (r *roll) awaitEnds(ctx context.Context, tasks []taskID) error {
	return r.await(ctx, func() (bool, error) {
		for ; len(tasks) > 0; tasks = tasks[1:] {
			if ending, member := r.members[tasks[0]]; member && ending == nil {
				r.watch(tasks[0].job)
				return false, nil
			}
		}
		return true, nil
	})
}

// catchUp learns the endings of those tasks that the cluster no longer lists. A call
// that will not wait must still find a job over that qstat has seen go.
func (s *session) catchUp(tasks ...taskID) error {
	tasks = slices.DeleteFunc(slices.Clone(tasks), func(t taskID) bool {
		ending, member := s.roll.lookUp(t)
		return !member || ending != nil
	})
	listed, err := s.list(tasks...)
	if err != nil {
		return err
	}
	return s.awaitGone(slices.DeleteFunc(tasks, func(t taskID) bool { return liveState(listed[t.job], t) != undetermined })...)
}

// awaitGone gets the endings of tasks that have left. Only an outage makes that take long.
func (s *session) awaitGone(tasks ...taskID) error {
	ctx, cancel := context.WithTimeoutCause(s.alive, time.Minute, fail(communicationFailure, "unable to contact qmaster: it has not said how a job ended"))
	defer cancel()
	return s.roll.awaitEnds(ctx, tasks)
}

// status is what the drmaa_wif* functions read: these flags, and above them the exit status or the signal.
type status uint32

const (
	exited status = 1 << iota
	signalled
	aborted
	dumpedCore
	valueShift = 8
)

// parkingStatus is the exit status with which a Grid Engine job declares that it could not do its work.
const parkingStatus = 100

func statusOf(ending *pb.AccountingRecord) status {
	verdict := ending.Verdict
	switch verdict.GetCause() {
	case pb.Cause_CAUSE_EXITED, pb.Cause_CAUSE_TIME_LIMIT, pb.Cause_CAUSE_CPU_LIMIT, pb.Cause_CAUSE_MEMORY_LIMIT:
	case pb.Cause_CAUSE_STEP_FAILED:
		if !slices.Contains([]pb.Step{pb.Step_STEP_PARALLEL_STOP, pb.Step_STEP_EPILOG, pb.Step_STEP_OWN_EPILOGUE}, verdict.Step) {
			return aborted
		}
	default:
		return aborted
	}
	switch {
	case verdict.ExitStatus == parkingStatus && ending.QueueRequest == nil:
		return aborted
	case verdict.Signal == 0:
		return exited | status(verdict.ExitStatus)<<valueShift
	case slices.ContainsFunc(ending.Crashes, func(c *pb.Crash) bool { return c.Pid == ending.Pid && len(c.Core) > 0 }):
		return signalled | dumpedCore | status(verdict.Signal)<<valueShift
	}
	return signalled | status(verdict.Signal)<<valueShift
}

// usageOf gives NAME=NUMBER under the names of the accounting, and nothing for a task that was never given a host.
func usageOf(ending *pb.AccountingRecord) (entries []string) {
	if ending.Host == "" {
		return nil
	}
	r := accounting.RecordOf(ending)
	for name, value := range map[string]float64{
		"submission_time": float64(r.Submitted), "start_time": float64(r.Started), "end_time": float64(r.Ended),
		"exit_status": float64(r.ExitStatus), "signal": float64(ending.Verdict.GetSignal()), "priority": float64(r.Priority),
		"cpu": r.CPU, "mem": r.Memory, "io": r.IO, "iow": r.IOWait, "vmem": float64(ending.Usage.GetMemoryBytes()), "maxvmem": r.PeakMemory,
		"acct_cpu": r.CPU, "acct_mem": r.Memory, "acct_io": r.IO, "acct_iow": r.IOWait, "acct_maxvmem": r.PeakMemory,
		"ru_wallclock": float64(r.Wallclock), "ru_utime": r.UserTime, "ru_stime": r.SystemTime, "ru_maxrss": r.MaxRSS,
		"ru_ixrss": float64(r.SharedText), "ru_ismrss": float64(r.SharedMemory), "ru_idrss": float64(r.UnsharedData), "ru_isrss": float64(r.Stack),
		"ru_minflt": float64(r.MinorFaults), "ru_majflt": float64(r.MajorFaults), "ru_nswap": float64(r.Swaps),
		"ru_inblock": r.BlocksIn, "ru_oublock": float64(r.BlocksOut), "ru_msgsnd": float64(r.MessagesSent), "ru_msgrcv": float64(r.MessagesReceived),
		"ru_nsignals": float64(r.Signals), "ru_nvcsw": float64(r.VoluntarySwitches), "ru_nivcsw": float64(r.InvoluntarySwitches),
	} {
		entries = append(entries, name+"="+strconv.FormatFloat(value, 'f', 4, 64))
	}
	slices.Sort(entries)
	return entries
}
