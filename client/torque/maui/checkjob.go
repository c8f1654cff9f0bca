package maui

import (
	"cmp"
	"strings"

	"gridiron/client/render"
	"gridiron/client/torque/pbs"
	"gridiron/client/why"
	"gridiron/policy/config"
	"gridiron/policy/explain"
	"gridiron/policy/jobattr"
	"gridiron/policy/reslist"
	"gridiron/proto/pb"
)

type jobCheck struct{ verbose, pairs bool }

var checkjob = command[jobCheck]{name: "checkjob", operands: "JOB...", hasXML: true, check: needs[jobCheck]("a job"), body: (*jobCheck).show, options: pbs.Options[jobCheck]{
	pbs.Flag('v', "Add what the job has used, its tasks, and all that gridiron why says.", func(c *jobCheck) { c.verbose = true }),
	pbs.Flag('A', "One line of NAME=VALUE pairs.", func(c *jobCheck) { c.pairs = true }),
}}

func (c *jobCheck) show(s *session, words []string) error {
	if s.xml {
		return showJobsAsXML(s, nil, words)
	} else if err := s.fetchNamed(&pb.StatusRequest{Advice: !c.pairs, Backfill: !c.pairs}, words); err != nil {
		return err
	}
	for _, word := range words {
		jobs, err := s.find(word)
		s.fail(err)
		for _, j := range jobs {
			s.skip(2)
			if c.pairs {
				showPairs(s, j.first())
			} else {
				c.showJob(s, j.first(), j.count()-1)
			}
			s.skip(1)
		}
	}
	return nil
}

func (j job) flags() string { return render.If(j.Spec.GetRerunnable(), "RESTARTABLE") }

func showPairs(s *session, j job) {
	account := render.If(j.Spec.Account != "", "ACCOUNT="+strings.NewReplacer(";", "_", "=", "_").Replace(j.Spec.Account)+";")
	s.say("NAME=%s;STATE=%s;UNAME=%s;GNAME=%s;%sRCLASS=%s;WCLIMIT=%.0f;QUEUETIME=%d;STARTTIME=%d;TASKS=%d;NODES=%d;RFEATURES=%s;FLAGS=%s;",
		j.name(), j.state(), j.Owner, j.group(), account, j.Queue, j.Walltime.Seconds(), j.Submitted.Seconds, max(j.started().Unix(), 0),
		j.Processors, reslist.HostCount(j.Spec.Parallelism.GetChunks()), brackets(j.features()), cmp.Or(j.flags(), none))
}

// showJob describes one job or member. Alike counts the further members that are in the same state.
func (c *jobCheck) showJob(s *session, j job, alike int) {
	s.say("checking job %s%s", j.name(), render.If(alike > 0, " (and "+count(alike, "more member")+" in the same state)"))
	s.skip(1)
	s.say("State: %s", j.state())
	s.say("Creds:  user:%s  group:%s%s  class:%s  qos:%s", j.Owner, j.group(), render.If(j.Spec.Account != "", "  account:"+j.Spec.Account), j.Queue, j.qos())
	s.say("WallTime: %s of %s", span(j.elapsed(s.now)), limit(j.Walltime))
	s.say("SubmitTime: %s", date(j.Submitted.AsTime()))
	s.say("  (Time Queued  Total: %s  Eligible: %s)", span(j.queued(s.now)), span(render.If(j.list() != blocked, j.queued(s.now))))
	s.skip(1)
	if j.Run != nil {
		s.say("StartTime: %s", date(j.started()))
	} else if j.Wait.WaitsForTime {
		s.say("StartDate: %s  %s", between(s.now, j.Spec.NotBefore.AsTime()), date(j.Spec.NotBefore.AsTime()))
	}
	s.say("Total Tasks: %d", j.Processors)
	s.skip(1)
	c.showRequest(s, j)
	s.skip(2)
	s.say("IWD: %s  Executable:  %s", cmp.Or(string(j.Spec.Origin), none), cmp.Or(string(j.Spec.Command.GetPath()), none))
	s.say("StartCount: %d", j.Counts.GetStarts())
	s.say("PartitionMask: %s", render.IfElse(j.Spec.Parallelism.GetPartitions() == nil, "[ALL]", brackets(j.Spec.Parallelism.GetPartitions())))
	if j.flags() != "" {
		s.say("Flags:       %s", j.flags())
	}
	s.skip(1)
	if r, has := s.reservationOf(j); has {
		s.say("Reservation '%s' (%s -> %s  Duration: %s)", r.id, between(s.now, r.start), between(s.now, r.end), r.length())
	}
	if holds := append(render.Map(j.holds(), func(hold pb.Hold) string { return holdNames[hold] }), render.If(j.state() == "Deferred", []string{"Defer"})...); len(holds) > 0 {
		s.say("Holds:    %s%s", strings.Join(holds, "  "), render.If(j.state() == "Deferred", "  (hold reason:  "+blockReasons[j.reason()]+")"))
	}
	s.say("PE:  %d.00  StartPriority:  %d", j.Processors, s.priority(j))
	c.explain(s, j)
}

func (c *jobCheck) showRequest(s *session, j job) {
	s.say("Req[0]  TaskCount: %d  Partition: %s", j.Processors, s.jobPartition(j))
	s.say("Network: [NONE]  Memory >= 0  Disk >= 0  Swap >= 0")
	s.say("Opsys: [NONE]  Arch: [NONE]  Features: %s", brackets(j.features()))
	if memory := reslist.Of(j.Spec).Limit(reslist.UsedMemory, int(j.Processors)); memory > 0 {
		s.say("Dedicated Resources Per Task: PROCS: 1  MEM: %dM", memory>>20)
	}
	if j.Run == nil {
		return
	} else if c.verbose {
		s.say("Utilized Resources Per Task:  PROCS: %.2f  MEM: %dM", percent(j.cpuTime(), j.dedicated(s.now))/100, j.Run.Usage.GetMemoryBytes()>>20/uint64(j.Processors))
	}
	s.say("Allocated Nodes:")
	s.say("%s", brackets(j.nodes()))
	if c.verbose {
		s.say("Task Distribution: %s", render.Commas(jobattr.Hosts(j.Allocation), func(host jobattr.Host) string {
			return host.Name + strings.Repeat(","+host.Name, len(host.Slots)-1)
		}))
	}
}

// explain ends with why the job waits, after the words with which Maui would begin that line.
func (c *jobCheck) explain(s *session, j job) {
	switch {
	case c.verbose:
		answer, err := why.Ask(s.Ctx, s.Cluster, j.ID.Job, render.If(j.ID.Member, new(uint32(j.ID.Task))))
		if err == nil {
			s.skip(1)
			err = answer.Report(s.now.Local()).Write(s.Out)
			s.skip(1)
		}
		s.fail(err)
	case j.Run != nil:
		showNotes(s, why.OfRun(j.Run, s.now).Remarks())
	default:
		showNotes(s, why.OfWaiting(j.JobStatus, j.Wait, nil).Remarks())
	}
	switch partition := render.IfElse(s.jobPartition(j) == "ALL", config.DefaultName, s.jobPartition(j)); j.list() {
	case eligible:
		s.say("job cannot run in partition %s (it %s)", partition, j.explanation(s.now))
	case blocked:
		cause := render.IfElse(j.reason() == explain.Quota, "rejected by policy", "non-idle state '"+j.state()+"'")
		s.say("cannot select job %s for partition %s (%s): it %s", j.name(), partition, cause, j.explanation(s.now))
	}
}

func showNotes(s *session, notes []string) {
	for _, note := range notes {
		s.say("NOTE:  %s", note)
	}
}
