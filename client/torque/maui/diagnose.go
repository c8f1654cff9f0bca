package maui

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"gridiron/client/render"
	"gridiron/client/torque/pbs"
	"gridiron/proto/pb"
)

// diagnosis is the command line of diagnose, which Moab calls mdiag.
type diagnosis struct {
	// subject is the letter of the option that says what to show.
	subject byte
	where   constraints
	xml     bool
}

var errOneSubject = errors.New("choose one of -j, -n, -q, -r, -p and -f")

func subjectOption(letter, subject byte, help string) pbs.Option[diagnosis] {
	return pbs.Option[diagnosis]{Letter: letter, Help: help, Set: func(d *diagnosis, _ string) error {
		earlier := cmp.Or(d.subject, subject)
		d.subject = subject
		return render.If(earlier != subject, errOneSubject)
	}}
}

func diagnose(name string) command[diagnosis] {
	return command[diagnosis]{name: name, operands: "[JOB | NODE | RESERVATION]...", hasXML: true, partitionLetter: 't', check: (*diagnosis).check, body: (*diagnosis).show, options: append(pbs.Options[diagnosis]{
		subjectOption('j', 'j', "Jobs: all, or those that are named."),
		subjectOption('n', 'n', "Nodes: all, or those that are named."),
		subjectOption('q', 'q', "Why jobs are blocked."),
		subjectOption('b', 'q', "The same as -q."),
		subjectOption('r', 'r', "Reservations: all, or the one that is named."),
		subjectOption('p', 'p', "The parts of each idle job's priority."),
		subjectOption('f', 'f', "Fair share: all of it, or that of each user, group, acct, qos or class, if one of those words follows."),
		whereOption(func(d *diagnosis) *constraints { return &d.where }),
		pbs.Flag('x', "The same as --xml, which goes with -j and -n. By itself it lists jobs.", func(d *diagnosis) { d.xml = true }),
	}, alwaysVerbose[diagnosis]()...)}
}

func (d *diagnosis) check(words []string) error {
	d.subject = cmp.Or(d.subject, render.If(d.xml, byte('j')))
	switch {
	case d.subject == 0:
		return errOneSubject
	case d.where != nil && d.subject != 'j' && d.subject != 'q' && d.subject != 'p':
		return errors.New("-w goes with -j, -q and -p")
	case d.subject == 'j' || d.subject == 'n':
		return nil
	case d.subject == 'f' && len(words) > 0 && !slices.Contains(fairShareHeadings[1:], strings.ToUpper(words[0])):
		return errors.New("-f takes one of user, group, acct, qos and class")
	}
	return atMost[diagnosis](render.If(d.subject == 'r' || d.subject == 'f', 1))(d, words)
}

func (d *diagnosis) show(s *session, words []string) error {
	s.xml = s.xml || d.xml
	switch {
	case d.subject == 'j':
		return diagnoseJobs(s, d.where, words)
	case d.subject == 'n':
		return diagnoseNodes(s, words)
	case s.xml:
		return errors.New("--xml goes only with -j and -n")
	case d.subject == 'r':
		return diagnoseReservations(s, words)
	case d.subject == 'p':
		return diagnosePriorities(s, d.where)
	case d.subject == 'f':
		return diagnoseFairShare(s, words)
	}
	return diagnoseBlocked(s, d.where)
}

func diagnoseJobs(s *session, where constraints, words []string) error {
	if s.xml {
		return showJobsAsXML(s, where, words)
	}
	jobs, err := s.selectJobs(where, words)
	if err != nil || s.failure != nil && len(jobs) == 0 {
		return err
	}
	if err := s.fetch(&pb.StatusRequest{Backfill: true}); err != nil {
		return err
	}
	const row = "%-18s %8s %3.3s %4v %3.3s %11s %1v %4v %8s %8s %8s %11s %8s %6s %6s %6s %6s %6s %11s %s"
	s.say(row, "Name", "State", "Par", "Proc", "QOS", "WCLimit", "R", "Min", "User", "Group", "Account", "QueuedTime", "Network", "Opsys", "Arch", "Mem", "Disk", "Procs", "Class", "Features")
	s.skip(1)
	for j := range each(jobs) {
		_, reserved := s.reservationOf(j)
		s.say(row, j.name(), j.state(), s.jobPartition(j), j.Processors, j.qos(), limit(j.Walltime), render.If(reserved, 1), j.Processors,
			word(j.Owner), word(j.group()), word(j.Spec.Account), span(j.queued(s.now)), none, none, none, ">=0", ">=0", "NC0", fmt.Sprintf("[%s:1]", j.Queue), brackets(j.features()))
	}
	s.skip(2)
	s.say("Total Jobs: %d  Active Jobs: %d", total(jobs), total(inLists(jobs)[active]))
	return nil
}

func diagnoseBlocked(s *session, where constraints) error {
	jobs, err := s.selectJobs(where, nil)
	jobs = inLists(jobs)[blocked]
	if err = cmp.Or(err, s.addObstacles(jobs)); err != nil {
		return err
	}
	s.say("Diagnosing blocked jobs (policylevel HARD  partition %s)", cmp.Or(s.partition, "ALL"))
	s.skip(1)
	for j := range each(jobs) {
		s.say("job %s %s", j.name(), j.explanation(s.now))
	}
	s.skip(1)
	return nil
}

func diagnoseReservations(s *session, words []string) error {
	all, err := s.fetchReservations(words)
	if err != nil {
		return err
	}
	const row = "%-20s %10s %3.3s %11s %11s  %11s %4v %4v %4v"
	s.say("Diagnosing Reservations")
	s.say(row, "ResID", "Type", "Par", "StartTime", "EndTime", "Duration", "Node", "Task", "Proc")
	s.say(row, "-----", "----", "---", "---------", "-------", "--------", "----", "----", "----")
	begun := 0
	for _, r := range all {
		s.say(row, r.id, r.kind(), s.partitionOf(cmp.Or(r.hosts()...)), between(s.now, r.start), between(s.now, r.end), r.length(), len(r.slots), r.tasks(), r.processors())
		if j := r.job; j != nil {
			s.say("    ACL: JOB==%s=", r.id)
			s.say("    CL:  JOB==%s USER==%s GROUP==%s%s CLASS==%s QOS==%s DURATION==%s PROC==%d", r.id, word(j.Owner), word(j.group()),
				render.If(j.Spec.Account != "", " ACCT=="+word(j.Spec.Account)), j.Queue, j.qos(), r.length(), j.Processors)
		} else {
			describeAdvance(s, r)
			begun += render.If(!r.start.After(s.now), r.processors())
		}
		s.skip(1)
	}
	s.say("Active Reserved Processors: %d", begun)
	return nil
}

// tasks counts a whole host as one.
func (r reservation) tasks() int {
	return render.IfElse(r.advance.GetWholeHosts() != nil, len(r.slots), r.processors())
}

// describeAdvance prints its lines in the order that tools insist on.
func describeAdvance(s *session, r reservation) {
	whole, access := r.advance.WholeHosts, ""
	users := slices.Concat(render.If(whole == nil, []string{r.advance.Owner.GetName()}), r.advance.Users)
	kinds := []string{"USER", "GROUP", "ACCT", "CLASS", "QOS"}
	for i, names := range [][]string{users, whole.GetGroups(), whole.GetAccounts(), whole.GetQueues(), whole.GetQos()} {
		access += render.If(len(names) > 0, " "+kinds[i]+"=="+strings.Join(names, "+:==")+"+")
	}
	if whole.GetStanding() {
		s.say("    Flags: STANDINGRES")
	}
	s.say("    ACL: RES==%s=%s", r.id, access)
	s.say("    CL:  RES==%s", r.id)
	s.say("    Task Resources: PROCS: %d", r.processors()/max(r.tasks(), 1))
	s.say("    Attributes (HostList='%s')", strings.Join(r.hosts(), ","))
}
