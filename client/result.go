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

	// These are zero for a task that was deleted while it waited.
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

// Final reports whether an ending is the last word on its tasks.
func Final(ending *pb.AccountingRecord) bool { return explain.Final(ending) }

// Reason words how a run ended.
func Reason(verdict *pb.Verdict) string { return explain.Describe(verdict) }

// tasksOver lists the tasks on which an ending is the last word.
func tasksOver(ending *pb.AccountingRecord) (tasks []id.Task) {
	switch {
	case !Final(ending):
		return nil
	case !ending.Array || len(ending.Unstarted) == 0:
		return []id.Task{id.Task(ending.Task)}
	}
	for _, span := range ending.Unstarted {
		for task := span.First; task <= span.Last; task += max(span.Step, 1) {
			tasks = append(tasks, id.Task(task))
		}
	}
	return tasks
}

func resultOf(ending *pb.AccountingRecord, task id.Task) *Result {
	verdict, usage := ending.Verdict, ending.Usage
	result := &Result{
		Task: task, ExitStatus: int(verdict.GetExitStatus()), Signal: syscall.Signal(verdict.GetSignal()), Reason: Reason(verdict),
		Host: ending.Host, CPUTime: usage.GetUserTime().AsDuration() + usage.GetSystemTime().AsDuration(),
		PeakMemoryBytes: usage.GetPeakMemoryBytes(), Record: ending,
	}
	if ending.Started != nil {
		result.WallTime = ending.Ended.AsTime().Sub(ending.Started.AsTime())
	}
	return result
}
