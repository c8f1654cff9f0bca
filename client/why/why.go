// Package why explains a job: why it waits, how it is doing, or how it ended.
//
// Ask fetches the facts and draws conclusions from them, which make an Answer.
// An Answer holds no sentences: Report and Remarks put it into words, and package jsonview encodes it.
package why

import (
	"time"

	"gridiron/policy/explain"
	"gridiron/policy/id"
	"gridiron/proto/pb"
)

// Answer is what is known of a job, or of one task of an array.
type Answer struct {
	Job         id.Job
	Task        *uint32
	Name, Owner string
	// Torque is set for a job that was submitted in Torque's dialect. Advice then names Torque's commands.
	Torque bool

	// For a whole array, the Finding is that of the group which matters most.
	Finding
	// Summary is present for a whole array.
	Summary *Summary
	// Attempts are the runs before the present or last one, oldest first.
	Attempts []*Ended
	// Deliveries hold the output that is still to be delivered.
	Deliveries []*pb.Delivery
	// Retryable is set if the server still has the script, and the caller may retry a failed task.
	Retryable bool
	// Redacted is set if the caller is neither the job's owner nor an operator, and so is not shown its crashes.
	Redacted bool
}

// Finding is the state of a task, and its reason. Exactly one of Wait, Run and Ended is set.
type Finding struct {
	Reason explain.Reason
	Wait   *Wait
	Run    *Run
	Ended  *Ended
}

// Failed reports whether the task is over without having succeeded.
func (f Finding) Failed() bool { return f.Ended != nil && !f.Ended.succeeded() }

// Crashes lists the processes that died by a signal, the likeliest cause first.
func (f Finding) Crashes() []*pb.Crash {
	switch {
	case f.Run != nil:
		return f.Run.Crashes
	case f.Ended != nil:
		return f.Ended.Crashes
	}
	return nil
}

// ExpectedStart is zero unless the task waits and its start can be estimated.
func (f Finding) ExpectedStart() time.Time {
	switch {
	case f.Reason == explain.StartTime:
		return f.Wait.NotBefore
	case f.Wait != nil && f.Wait.Estimate.GetStart() != nil:
		return f.Wait.Estimate.Start.AsTime()
	}
	return time.Time{}
}
