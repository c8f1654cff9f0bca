package status

import (
	"cmp"
	"fmt"
	"strings"

	"gridiron/client/cli"
	"gridiron/client/render"
	"gridiron/client/torque/objects"
	"gridiron/client/torque/pbs"
	"gridiron/policy/config"
	"gridiron/policy/jobattr"
)

// showQueuesOrServer answers -Q, -q and -B.
func (q *query) showQueuesOrServer(sess *session, words []string) error {
	cluster, err := objects.ReadWithStatus(sess.Ctx, sess.Cluster, objects.Queue)
	if err != nil {
		return err
	} else if q.server {
		return q.showServer(sess, cluster, words)
	}
	switch queues := sess.pickQueues(cluster, words); {
	case q.json:
		document := beginJSON(sess, "Queue", cluster.Head)
		for _, queue := range queues {
			document.add(queue, flatten(cluster.Queue(queue)))
		}
		document.end()
	case len(queues) == 0:
	case q.limits:
		q.limitsTable(sess, cluster, queues)
	case q.full:
		for _, queue := range queues {
			writeBlock(sess.Out, "Queue: "+queue, flatten(cluster.Queue(queue)), !q.oneLine)
		}
	default:
		sess.queueTable(cluster, queues)
	}
	return nil
}

func flatten(all objects.Attributes) []jobattr.Attribute {
	return render.Map(all, func(a objects.Attribute) jobattr.Attribute { return jobattr.Attribute{Name: a.Name, Value: a.Value()} })
}

func (sess *session) pickQueues(cluster *objects.Cluster, words []string) (queues []string) {
	if len(words) == 0 {
		return cluster.Queues()
	}
	for _, word := range words {
		name, server, _ := strings.Cut(word, "@")
		switch err := checkServer(server, cluster.Head); {
		case err != nil:
			sess.Fail(err)
		case name == "":
			queues = append(queues, cluster.Queues()...)
		case cluster.Has(objects.Queue, name):
			queues = append(queues, name)
		default:
			sess.Fail(pbs.UnknownQueue.With("cannot locate queue " + name))
		}
	}
	return queues
}

const maxRunning = "max_running"

func isTrue(a objects.Attributes, name string) bool { return strings.EqualFold(a.Value(name), "True") }

func (sess *session) queueTable(cluster *objects.Cluster, queues []string) {
	sess.Out.WriteString(`Queue              Max    Tot   Ena   Str   Que   Run   Hld   Wat   Trn   Ext T   Cpt
----------------   ---   ----    --    --   ---   ---   ---   ---   ---   --- -   ---
`)
	for _, queue := range queues {
		a, n := cluster.Queue(queue), cluster.Counts(queue)
		cli.Say(sess.Out, "%-16s %5s %6d %5s %5s %5d %5d %5d %5d %5d %5d %.1s %5d", queue, cmp.Or(a.Value(maxRunning), "0"), n.Total(),
			render.IfElse(isTrue(a, config.Enabled), "yes", "no"), render.IfElse(isTrue(a, config.Started), "yes", "no"),
			n.Queued, n.Running, n.Held, n.Waiting, 0, n.Exiting, a.Value(config.QueueType), n.Complete)
	}
}

func (q *query) limitsTable(sess *session, cluster *objects.Cluster, queues []string) {
	fmt.Fprintf(sess.Out, `
server: %s

Queue            Memory CPU Time Walltime Node  Run Que Lm  State
---------------- ------ -------- -------- ----  --- --- --  -----
`, cluster.Head)
	allRun, allWait := 0, 0
	for _, queue := range queues {
		a, n := cluster.Queue(queue), cluster.Counts(queue)
		most := func(resource, otherwise string) string { return cmp.Or(a.Value("resources_max."+resource), otherwise) }
		run, wait := n.Running+n.Exiting, n.Queued+n.Held+n.Waiting
		allRun, allWait = allRun+run, allWait+wait
		cli.Say(sess.Out, "%-16s %6s %8s %8s %5s %3d %3d %2s   %s %s", queue, q.size(most("mem", blank+" ")),
			most("cput", blank+"  "), most("walltime", blank+"  "), most("nodect", blank), run, wait,
			cmp.Or(a.Value(maxRunning), "--"), render.IfElse(isTrue(a, config.Enabled), "E", "D"), render.IfElse(isTrue(a, config.Started), "R", "S"))
	}
	fmt.Fprintf(sess.Out, "%46s ----- -----\n%46[1]s %5d %5d\n", "", allRun, allWait)
}

func (q *query) showServer(sess *session, cluster *objects.Cluster, words []string) error {
	for _, word := range words {
		if err := checkServer(strings.TrimPrefix(word, "@"), cluster.Head); err != nil {
			return err
		}
	}
	a, n := cluster.Server(), cluster.Counts("")
	if q.json {
		document := beginJSON(sess, "Server", cluster.Head)
		document.add(cluster.Head, flatten(a))
		document.end()
		return nil
	} else if q.full {
		writeBlock(sess.Out, "Server: "+cluster.Head, flatten(a), !q.oneLine)
		return nil
	}
	sess.Out.WriteString("Server             Max   Tot   Que   Run   Hld   Wat   Trn   Ext   Com Status    \n" +
		"----------------   ---   ---   ---   ---   ---   ---   ---   ---   --- ----------\n")
	cli.Say(sess.Out, "%-16s %5s %5d %5d %5d %5d %5d %5d %5d %5d %-10s", cluster.Head, cmp.Or(a.Value(maxRunning), "0"), n.Total(),
		n.Queued, n.Running, n.Held, n.Waiting, 0, n.Exiting, n.Complete, a.Value("server_state"))
	return nil
}
