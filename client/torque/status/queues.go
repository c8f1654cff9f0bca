package status

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"gridiron/client/cli"
	"gridiron/client/torque/pbs"
	"gridiron/policy/requisition"
	"gridiron/policy/site"
	"gridiron/proto/pb"
)

// census counts jobs, and the members of arrays, by state.
type census map[state]int

func (c census) total() (total int) {
	for _, count := range c {
		total += count
	}
	return total
}

// count gives each queue's census, and under "" the server's.
func count(picture *pb.StatusResponse) map[string]census {
	counts := map[string]census{"": {}}
	add := func(queue string, s state, jobs uint32) {
		if counts[queue] == nil {
			counts[queue] = census{}
		}
		if s == suspended {
			s = running
		}
		counts[queue][s] += int(jobs)
		counts[""][s] += int(jobs)
	}
	for _, job := range picture.Jobs {
		e := whole(job, picture.Head)
		for _, s := range stretches(e, nil) {
			add(s.queue(), s.state, length(cmp.Or(s.tasks, only(1))))
		}
		if job.Array {
			add(e.queue(), complete, job.Tally.GetSucceeded()+job.Tally.GetFailed())
		}
	}
	return counts
}

func (q *query) showSite(v *viewer, words []string) error {
	if err := v.fetch(&pb.StatusRequest{Detail: pb.StatusRequest_DETAIL_SPEC}); err != nil {
		return err
	}
	response, err := v.cluster.GetConfig(v.ctx, &pb.GetConfigRequest{})
	if err != nil {
		return err
	}
	config := site.Config{}
	for _, object := range response.Objects {
		config[site.KeyOf(object)] = object
	}
	compiled, err := site.Compile(config)
	if err != nil {
		return err
	}
	counts := count(v.picture)
	if q.server {
		for _, word := range words {
			if err := v.checkServer(strings.TrimPrefix(word, "@")); err != nil {
				return err
			}
		}
		v.serverTable(&compiled.Server, counts[""])
		return nil
	}
	switch queues := v.pickQueues(compiled, words); {
	case len(queues) == 0:
	case q.limits:
		q.limitsTable(v, queues, counts)
	default:
		v.queueTable(queues, counts)
	}
	return nil
}

func (v *viewer) pickQueues(s *site.Site, words []string) (queues []*site.Admission) {
	all := slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Clone(s.Queues), maps.Keys(s.Admissions)))))
	if len(words) == 0 {
		words = []string{"@"}
	}
	for _, word := range words {
		name, server, _ := strings.Cut(word, "@")
		if err := v.checkServer(server); err != nil {
			v.fail(err)
			continue
		} else if name != "" && s.Admission(name) == nil {
			v.fail(pbs.UnknownQueue.With("cannot locate queue " + name))
		}
		for _, queue := range all {
			if name == "" || name == queue {
				queues = append(queues, s.Admission(queue))
			}
		}
	}
	return queues
}

func (v *viewer) queueTable(queues []*site.Admission, counts map[string]census) {
	v.out.WriteString(`Queue              Max    Tot   Ena   Str   Que   Run   Hld   Wat   Trn   Ext T   Cpt
----------------   ---   ----    --    --   ---   ---   ---   ---   ---   --- -   ---
`)
	for _, a := range queues {
		c := counts[a.Queue]
		cli.Say(v.out, "%-16s %5d %6d %5s %5s %5d %5d %5d %5d %5d %5d %s %5d", a.Queue, a.MaxRuns, c.total(),
			choose(a.Enabled, "yes", "no"), choose(a.Started, "yes", "no"), c[queued], c[running], c[held], c[deferred], 0, c[exiting],
			choose(a.Routes, "R", "E"), c[complete])
	}
}

func (q *query) limitsTable(v *viewer, queues []*site.Admission, counts map[string]census) {
	fmt.Fprintf(v.out, `
server: %s

Queue            Memory CPU Time Walltime Node  Run Que Lm  State
---------------- ------ -------- -------- ----  --- --- --  -----
`, v.picture.Head)
	allRun, allWait := 0, 0
	for _, a := range queues {
		c, most := counts[a.Queue], a.Most.Value
		run, wait := c[running]+c[exiting], c[queued]+c[held]+c[deferred]
		allRun, allWait = allRun+run, allWait+wait
		cli.Say(v.out, "%-16s %6s %8s %8s %5s %3d %3d %2s   %s %s", a.Queue, q.size(most(requisition.Memory)),
			cmp.Or(most("cput"), blank+"  "), cmp.Or(most(requisition.Walltime), blank+"  "), cmp.Or(most(requisition.Nodect), blank), run, wait,
			choose(a.MaxRuns > 0, fmt.Sprint(a.MaxRuns), "--"), choose(a.Enabled, "E", "D"), choose(a.Started, "R", "S"))
	}
	fmt.Fprintf(v.out, "%46s ----- -----\n%46[1]s %5d %5d\n", "", allRun, allWait)
}

func (v *viewer) serverTable(server *site.Server, c census) {
	v.out.WriteString(`Server             Max   Tot   Que   Run   Hld   Wat   Trn   Ext   Com Status    
----------------   ---   ---   ---   ---   ---   ---   ---   ---   --- ----------
`)
	cli.Say(v.out, "%-16s %5d %5d %5d %5d %5d %5d %5d %5d %5d %-10s", v.picture.Head, server.MaxRuns, c.total(),
		c[queued], c[running], c[held], c[deferred], 0, c[exiting], c[complete], choose(server.Scheduling, "Active", "Idle"))
}
