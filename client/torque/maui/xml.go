package maui

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"gridiron/client/render"
)

// attributes is name, value, name, value.
type attributes []string

// add leaves out an attribute without a value.
func (a *attributes) add(name string, value any) {
	if text := fmt.Sprint(value); text != "" {
		*a = append(*a, name, text)
	}
}

func (s *session) xmlWriter() render.XML { return render.XML{Out: s.Out, Step: " ", Quote: `"`} }

// writeData writes a document. It has no declaration, since tools join two documents by cutting out </Data><Data>.
func (s *session) writeData(body func(render.XML)) { s.xmlWriter().Element("Data", body) }

func (s *session) writeQueues(wanted []list, lists map[list][]job, use usage) {
	var cluster attributes
	cluster.add("LocalActiveNodes", use.busyNodes)
	cluster.add("LocalAllocProcs", use.busyProcessors)
	cluster.add("LocalConfigNodes", use.configuredNodes)
	cluster.add("LocalIdleNodes", use.nodes-use.busyNodes)
	cluster.add("LocalIdleProcs", max(use.processors-use.busyProcessors, 0))
	cluster.add("LocalUpNodes", use.nodes)
	cluster.add("LocalUpProcs", use.processors)
	cluster.add("time", s.now.Unix())
	s.writeData(func(w render.XML) {
		w.Text("Object", "queue")
		w.Empty("cluster", cluster...)
		for _, name := range wanted {
			w.Element("queue", func(w render.XML) {
				for j := range each(lists[name]) {
					w.Empty("job", s.jobAttributes(j)...)
				}
			}, "count", fmt.Sprint(total(lists[name])), "option", string(name))
		}
	})
}

// jobAttributes must have no other name with State, StartTime or JobID in it, since Rocoto matches parts of names.
func (s *session) jobAttributes(j job) (a attributes) {
	if !j.started().IsZero() {
		a.add("AWDuration", int64(j.elapsed(s.now).Seconds()))
	}
	a.add("Account", j.Spec.Account)
	a.add("BlockReason", blockReasons[j.reason()])
	a.add("Class", j.Queue)
	if j.Record != nil {
		a.add("CompletionCode", j.completionCode())
		a.add("CompletionTime", j.Record.Ended.GetSeconds())
	}
	a.add("DRMJID", j.ID)
	if j.list() == blocked {
		a.add("Description", "job "+j.name()+" "+j.explanation(s.now))
	}
	a.add("EEDuration", int64(j.queued(s.now).Seconds()))
	a.add("GJID", j.name())
	a.add("Group", j.group())
	a.add("JobID", j.name())
	a.add("JobName", j.JobName())
	a.add("MasterHost", j.firstHost())
	a.add("QOS", j.Spec.Qos)
	a.add("ReqAWDuration", int64(j.Walltime.Seconds()))
	a.add("ReqProcs", j.Processors)
	a.add("StartPriority", s.priority(j))
	a.add("StartTime", max(j.started().Unix(), 0))
	if !j.started().IsZero() {
		a.add("StatPSDed", fmt.Sprintf("%f", j.dedicated(s.now)))
		a.add("StatPSUtl", fmt.Sprintf("%f", j.cpuTime()))
	}
	a.add("State", j.moabState())
	a.add("SubmissionTime", j.Submitted.GetSeconds())
	a.add("User", j.Owner)
	return a
}

// writeJobs is the XML of checkjob, mdiag -j and mjobctl -q.
func (s *session) writeJobs(jobs []job) {
	s.writeData(func(w render.XML) {
		for j := range each(jobs) {
			a, req := s.jobAttributes(j), attributes{}
			a.add("IWD", string(j.Spec.Origin))
			a.add("QueueStatus", j.list())
			req.add("AllocNodeList", strings.Join(j.nodes(), ","))
			req.add("ReqNodeFeature", strings.Join(j.features(), ","))
			req.add("ReqProcPerTask", 1)
			req.add("TCReqMin", j.Processors)
			w.Element("job", func(w render.XML) { w.Empty("req", req...) }, a...)
		}
	})
}

// showJobsAsXML answers with Moab's Error element if it finds none of the jobs that are named. Tools take that for a job that ended long ago.
func showJobsAsXML(s *session, where constraints, words []string) error {
	jobs, err := s.selectJobs(where, words)
	if err = cmp.Or(err, s.addObstacles(jobs)); err != nil {
		return err
	}
	if unknown, is := errors.AsType[unknownJob](s.failure); is && len(jobs) == 0 {
		s.xmlWriter().Text("Error", "server rejected request - invalid job specified: "+string(unknown), "code", "700")
	} else if s.failure == nil || len(jobs) > 0 {
		s.writeJobs(jobs)
	}
	return nil
}

// writeNodes gives memory in megabytes.
func (s *session) writeNodes(nodes []node) {
	running := jobsByHost(s.jobs())
	s.writeData(func(w render.XML) {
		for _, n := range nodes {
			var a attributes
			a.add("ARCH", n.Reported("arch").GetText())
			a.add("CFGCLASS", render.If(len(n.queues) > 0, brackets(n.queueNames())))
			a.add("FEATURES", strings.Join(n.features(), ","))
			a.add("JOBLIST", render.Commas(running[n.Name], job.name))
			a.add("LOAD", fmt.Sprintf("%f", n.load()))
			a.add("NODEID", n.Name)
			a.add("NODESTATE", n.state())
			a.add("OS", operatingSystem)
			a.add("PARTITION", n.partition)
			a.add("RAMEM", n.megabytes("mem_free"))
			a.add("RAPROC", n.free())
			a.add("RASWAP", n.megabytes("virtual_free"))
			a.add("RCMEM", n.megabytes("mem_total"))
			a.add("RCPROC", n.Processors())
			a.add("RCSWAP", n.megabytes("virtual_total"))
			w.Empty("node", a...)
		}
	})
}
