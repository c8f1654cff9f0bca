package core

import (
	"slices"

	"gridiron/policy/id"
	"gridiron/proto/pb"
)

// Retract deletes a job that has been stored but not acknowledged, since a caller who has given up will submit it again.
// Held is the output of the job's commit, none of which has left yet. Retract takes the job's orders out of it, so that it never starts.
//
// It reports false, and leaves the job, if a repeat of the request has been given its number or another job has come to wait for it.
func (c *Core) Retract(number id.Job, held *Output) bool {
	job := c.Job(number)
	if job == nil || c.HasSuccessors(number) || slices.Contains(held.repeated, number) || slices.Contains(c.out.repeated, number) {
		return false
	}
	for _, out := range []*Output{held, &c.out} {
		for host, orders := range out.Orders {
			out.Orders[host] = slices.DeleteFunc(orders, func(order *pb.Order) bool { return id.Job(order.Grant.GetJob()) == number })
		}
	}
	c.delete(job, job.Left(), &pb.Verdict{Cause: pb.Cause_CAUSE_DELETED, Unacknowledged: true, Detail: "its submit broke off before it was acknowledged"}, false)
	return true
}
