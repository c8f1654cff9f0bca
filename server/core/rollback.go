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
	switch {
	case len(hello.Runs) == 0 || id.Run(slices.Max(hello.Runs)) <= c.LastRun:
	case c.Hosts[host].Boot == "":
		c.skipForeignRuns(slices.Max(hello.Runs))
	case !c.ahead[host]:
		c.ahead[host] = true
		c.note("refuse host %s, whose runs show that server.db is an older copy", quoted(host))
	}
	if !c.ahead[host] {
		return nil
	}
	return wire.Refuse(pb.Problem_KIND_CONFLICT, "host %s has runs that server %s never started, so its server.db is an older copy; "+
		"stop the server, and put back its latest files or run `gridiron repair --older`", host, c.head.Name)
}

// skipForeignRuns is for a new host that still has runs of another cluster. It keeps those until their files are delivered,
// so their numbers must not be used here. No cluster's numbers are ahead of the clock, which keeps a host from using them all up.
func (c *Core) skipForeignRuns(last uint64) {
	numbers := &pb.Counters{Job: uint64(c.LastJob), Sequence: c.LastEnding, Run: min(last, uint64(c.now().UnixMicro()))}
	c.record(&pb.Record{Decision: &pb.Record_Imported{Imported: numbers}})
}
