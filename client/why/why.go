// Package why explains a job: why it waits, how it is doing, or how it ended.
//
// Ask gathers the evidence and judges it, which gives an Answer. That holds no
// sentence of its own: Report and Remarks word it, and package jsonview encodes it.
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
	// Requisitioned jobs asked in Torque's words, and are answered in them.
	Requisitioned bool

	// For a whole array, it is that of the group which matters most.
	Finding
	// Summary is present for a whole array.
	Summary *Summary
	// Attempts are the runs before the present or last one, oldest first.
	Attempts []*Ended
	// Deliveries hold the output that is still to be delivered.
	Deliveries []*pb.Delivery
	// Retryable says that the server still has the script, and that the one who asks may retry a failed task.
	Retryable bool
	// Redacted says that the one who asks is neither its owner nor an operator.
	Redacted bool
}

// Finding is how a task stands. Exactly one of the three is present.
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

// ExpectedStart is zero unless the task waits and its start is in sight.
func (f Finding) ExpectedStart() time.Time {
	switch {
	case f.Reason == explain.StartTime:
		return f.Wait.NotBefore
	case f.Wait != nil && f.Wait.Estimate.GetStart() != nil:
		return f.Wait.Estimate.Start.AsTime()
	}
	return time.Time{}
}
