package core

import (
	"slices"

	"gridiron/policy/id"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

// checkRunNumbers turns a host away if it has a run that was started after this State was copied. Greet would have it kill that run.
// The refusal lasts, since the State's own numbers will soon pass the host's.
func (c *Core) checkRunNumbers(host string, hello *pb.Hello) error {
	// At its first Hello, a host may still have runs from another cluster.
	if c.Hosts[host].Boot != "" && !c.ahead[host] && slices.ContainsFunc(hello.Runs, func(run uint64) bool { return id.Run(run) > c.LastRun }) {
		c.ahead[host] = true
		c.note("refuse host %s, whose runs show that server.db is an older copy", quoted(host))
	}
	if !c.ahead[host] {
		return nil
	}
	return wire.Refuse(pb.Problem_KIND_CONFLICT, "host %s has runs that server %s never started, so its server.db is an older copy; "+
		"stop the server, and put back its latest files or run `gridiron repair --older`", host, c.head.Name)
}
