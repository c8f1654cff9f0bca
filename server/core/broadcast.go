package core

import (
	"gridiron/policy/id"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

// Recipients lists the parts of the one run that files are broadcast to. Only its owner may, since they are written in that name.
func (c *Core) Recipients(caller Caller, number id.Job, task *uint32) ([]RunPart, error) {
	caller.Manager = false
	parts, err := c.Parts(caller, number, task)
	if err == nil && task == nil && c.Job(number).Array() {
		return nil, wire.Refuse(pb.Problem_KIND_INVALID, "job %d is an array: name one of its tasks, such as %[1]d.%d", number, parts[0].Task)
	}
	return parts, err
}
