package drmaa

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"gridiron/client/dialect"
	"gridiron/policy/accounting"
	"gridiron/proto/pb"
)

const (
	anyJob  = "DRMAA_JOB_IDS_SESSION_ANY"
	allJobs = "DRMAA_JOB_IDS_SESSION_ALL"
)

// timeout is in seconds, and -1 means for ever.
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
	r := s.tasks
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
		if record := r.members[t]; record != nil {
			answer = append([]string{t.String(), fmt.Sprint(statusOf(record))}, usageOf(record)...)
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

// synchronize waits for all of the jobs. A job that the session does not have counts as reaped already.
func (s *session) synchronize(jobs []string, limit timeout, dispose bool) error {
	ctx, cancel := s.within(limit)
	defer cancel()
	r := s.tasks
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

// catchUp learns the records of those tasks that the cluster no longer lists. Even a call
// that will not wait must report the end of a job that qstat no longer shows.
func (s *session) catchUp(tasks ...taskID) error {
	tasks = slices.DeleteFunc(slices.Clone(tasks), func(t taskID) bool {
		record, member := s.tasks.lookUp(t)
		return !member || record != nil
	})
	listed, err := s.list(tasks...)
	if err != nil {
		return err
	}
	return s.awaitGone(slices.DeleteFunc(tasks, func(t taskID) bool { return liveState(listed[t.job], t) != undetermined })...)
}

// awaitGone gets the records of tasks that have left. Only an outage makes that take long.
func (s *session) awaitGone(tasks ...taskID) error {
	ctx, cancel := context.WithTimeoutCause(s.alive, time.Minute, fail(communicationFailure, "unable to contact qmaster: it has not said how a job ended"))
	defer cancel()
	return s.tasks.awaitEnds(ctx, tasks)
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

// errorStateStatus is the exit status with which a Grid Engine job declares that it could not do its work.
const errorStateStatus = 100

func statusOf(record *pb.AccountingRecord) status {
	verdict := record.Verdict
	switch verdict.GetCause() {
	case pb.Cause_CAUSE_EXITED, pb.Cause_CAUSE_TIME_LIMIT, pb.Cause_CAUSE_CPU_LIMIT, pb.Cause_CAUSE_MEMORY_LIMIT, pb.Cause_CAUSE_SCRATCH_LIMIT:
	case pb.Cause_CAUSE_STEP_FAILED:
		if !slices.Contains([]pb.Step{pb.Step_STEP_PARALLEL_STOP, pb.Step_STEP_EPILOG, pb.Step_STEP_OWN_EPILOGUE}, verdict.Step) {
			return aborted
		}
	default:
		return aborted
	}
	switch {
	case verdict.ExitStatus == errorStateStatus && !verdict.PlainStatus && !dialect.WasTorque(record):
		return aborted
	case verdict.Signal == 0:
		return exited | status(verdict.ExitStatus)<<valueShift
	case slices.ContainsFunc(record.Crashes, func(c *pb.Crash) bool { return c.Pid == record.Pid && len(c.Core) > 0 }):
		return signalled | dumpedCore | status(verdict.Signal)<<valueShift
	}
	return signalled | status(verdict.Signal)<<valueShift
}

// usageOf gives NAME=NUMBER under the names of the accounting, and nothing for a task that was never given a host.
func usageOf(record *pb.AccountingRecord) (entries []string) {
	if record.Host == "" {
		return nil
	}
	r := accounting.RecordOf(record)
	for name, value := range map[string]float64{
		"submission_time": float64(r.Submitted.Unix()), "start_time": float64(r.Started.Unix()), "end_time": float64(r.Ended.Unix()),
		"exit_status": float64(r.ExitStatus), "signal": float64(record.Verdict.GetSignal()), "priority": float64(r.Priority),
		"cpu": r.CPU, "mem": r.Memory, "io": r.IO, "iow": r.IOWait, "vmem": float64(record.Usage.GetMemoryBytes()), "maxvmem": r.PeakMemory,
		"wallclock": r.Elapsed, "slots": float64(r.Slots), // as Univa gives them, and Galaxy reads them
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
