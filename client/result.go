package client

import (
	"syscall"
	"time"

	"gridiron/policy/explain"
	"gridiron/policy/id"
	"gridiron/proto/pb"
)

// Result is how one task ended.
type Result struct {
	// Task is 0 outside arrays.
	Task id.Task
	// ExitStatus is 128 + N after signal N. It means nothing unless the command ran.
	ExitStatus int
	Signal     syscall.Signal
	// Reason is for people, such as "exit status 3" or "deleted by alice@head".
	Reason string

	// The host, the times and the memory are zero for a task that was deleted while it waited.
	Host              string
	WallTime, CPUTime time.Duration
	PeakMemoryBytes   uint64

	// Record is the whole entry in the accounting. Its Verdict.Cause tells programs what Reason tells people.
	Record *pb.AccountingRecord
}

// Succeeded reports whether the command ran, and exited with status 0.
func (r *Result) Succeeded() bool {
	return r.Record.Verdict.GetCause() == pb.Cause_CAUSE_EXITED && r.ExitStatus == 0
}

// Final reports whether a record is the last for its tasks, which will not run again.
func Final(record *pb.AccountingRecord) bool { return explain.Final(record) }

// Reason words how a run ended.
func Reason(verdict *pb.Verdict) string { return explain.Describe(verdict) }

// tasksOver lists the tasks for which a record is the last.
func tasksOver(record *pb.AccountingRecord) (tasks []id.Task) {
	switch {
	case !Final(record):
		return nil
	case !record.Array || len(record.Unstarted) == 0:
		return []id.Task{id.Task(record.Task)}
	}
	for _, span := range record.Unstarted {
		for task := span.First; task <= span.Last; task += max(span.Step, 1) {
			tasks = append(tasks, id.Task(task))
		}
	}
	return tasks
}

func resultOf(record *pb.AccountingRecord, task id.Task) *Result {
	verdict, usage := record.Verdict, record.Usage
	result := &Result{
		Task: task, ExitStatus: int(verdict.GetExitStatus()), Signal: syscall.Signal(verdict.GetSignal()), Reason: Reason(verdict),
		Host: record.Host, CPUTime: usage.GetUserTime().AsDuration() + usage.GetSystemTime().AsDuration(),
		PeakMemoryBytes: usage.GetPeakMemoryBytes(), Record: record,
	}
	if record.Started != nil {
		result.WallTime = record.Ended.AsTime().Sub(record.Started.AsTime())
	}
	return result
}
