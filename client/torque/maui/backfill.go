package maui

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"gridiron/client/jobinfo"
	"gridiron/client/reach"
	"gridiron/client/render"
	"gridiron/client/torque/pbs"
	"gridiron/client/why"
	"gridiron/execd/host/passwd"
	"gridiron/policy/config"
	"gridiron/policy/reslist"
	"gridiron/proto/pb"
)

var showstart = command[struct{}]{name: "showstart", operands: "JOB... | PROCS@DURATION", check: needs[struct{}]("a job"), body: showStarts}

func showStarts(_ *struct{}, s *session, words []string) error {
	for _, word := range words {
		show := showStart
		// An id may have a server after its @, but no server's name is a duration.
		if _, length, _ := strings.Cut(word, "@"); length != "" && strings.Trim(length, "0123456789:") == "" {
			show = showTrialStart
		}
		err := show(s, word)
		if reach.IsOutage(err) {
			return err
		}
		s.fail(err)
	}
	return nil
}

func showStart(s *session, word string) error {
	if err := s.fetchNamed(&pb.StatusRequest{Advice: true}, []string{word}); err != nil {
		return err
	}
	jobs, err := s.find(word)
	if err != nil {
		return err
	}
	// Of an array, the member that is next to start is the one to ask about.
	lists := inLists(jobs)
	j := slices.Concat(lists[eligible], lists[blocked], lists[active])[0].first()
	start, unknown := j.started(), ""
	if j.Wait != nil {
		finding := why.OfWaiting(j.JobStatus, j.Wait, nil)
		start, unknown = render.If(!j.Throttled, finding.ExpectedStart()), strings.Join(append([]string{"it " + j.explanation(s.now)}, finding.Remarks()...), "; ")
	}
	if j.list() == eligible && !j.goesNext() {
		start, unknown = time.Time{}, "other members of its array go first"
	}
	showEstimate(s, "job "+j.name(), j.Processors, j.Walltime, start, unknown)
	return nil
}

func showTrialStart(s *session, word string) error {
	processors, length, _ := strings.Cut(word, "@")
	slots, err := parseCount(processors)
	walltime, spanErr := parseSpan(length)
	if err = cmp.Or(err, spanErr); err != nil {
		return err
	}
	if err := s.fetch(&pb.StatusRequest{Trial: &pb.TrialJob{Slots: slots, Duration: durationpb.New(max(walltime, time.Second))}}); err != nil {
		return err
	}
	showEstimate(s, "job "+word, slots, max(walltime, time.Second), timeOf(s.snapshot.TrialStart), "it depends on a job without a walltime, on a closed node, or on too many other jobs")
	return nil
}

// showEstimate takes a zero start for one that cannot be foreseen, and then prints why not.
func showEstimate(s *session, subject string, processors uint32, walltime time.Duration, start time.Time, unknown string) {
	s.say("%s requires %s for %s", subject, count(int(processors), "proc"), limit(walltime))
	if start.IsZero() {
		s.say("cannot determine start time: %s", unknown)
	} else {
		end := render.If(walltime > 0, start.Add(walltime))
		s.say("Earliest start in      %11s on %s", between(s.now, start), date(start))
		s.say("Earliest completion in %11s%s", between(s.now, end), render.If(walltime > 0, " on "+date(end)))
		if len(s.config.Config.All(pb.Kind_KIND_NODE_POLICY)) == 0 { // an estimate does not say where the job would run
			s.say("Best Partition: %s", config.DefaultName)
		}
	}
	s.skip(1)
}

func parseCount(text string) (uint32, error) {
	number, err := reslist.Count.Amount(text)
	if err != nil || number == 0 {
		return 0, fmt.Errorf("invalid count '%s': write a whole number above 0", text)
	}
	return uint32(number), nil
}

type windowQuery struct {
	trial             pb.TrialJob
	user, group       string
	everyone, byHost  bool
	processors, nodes uint32
	length            time.Duration
}

var showbf = command[windowQuery]{name: "showbf", partitionLetter: 'p', check: (*windowQuery).check, body: (*windowQuery).show, options: pbs.Options[windowQuery]{
	{Letter: 'r', Argument: "PROCS", Help: "Only windows with so many processors.", Set: func(q *windowQuery, text string) (err error) {
		q.processors, err = parseCount(text)
		return err
	}},
	{Letter: 'n', Argument: "COUNT", Help: "Only windows with so many nodes.", Set: func(q *windowQuery, text string) (err error) {
		q.nodes, err = parseCount(text)
		return err
	}},
	{Letter: 'd', Argument: "DURATION", Help: "Only windows that last so long.", Set: func(q *windowQuery, text string) (err error) {
		q.length, err = parseSpan(text)
		return err
	}},
	pbs.Text('f', "FEATURE[:FEATURE]...", "Only nodes with these properties.", func(q *windowQuery, text string) { q.trial.Properties = splitList(text) }),
	pbs.Text('u', "USER", "Ask as this user.", func(q *windowQuery, name string) { q.user = name }),
	pbs.Text('g', "GROUP", "Ask as a member of this group alone.", func(q *windowQuery, name string) { q.group = name }),
	pbs.Text('a', "ACCOUNT", "Ask for a job of this account.", func(q *windowQuery, name string) { q.trial.Account = name }),
	pbs.Text('c', "QUEUE", "Ask for a job in this queue.", func(q *windowQuery, name string) { q.trial.Queue = name }),
	pbs.Text('q', "QOS", "Ask for a job with this quality of service.", func(q *windowQuery, name string) { q.trial.Qos = name }),
	pbs.Flag('A', "Ask for what is open to everybody.", func(q *windowQuery) { q.everyone = true }),
	pbs.Flag('S', "List by node.", func(q *windowQuery) { q.byHost = true }),
}}

func (q *windowQuery) check(operands []string) error {
	if q.everyone && q.user+q.group != "" {
		return errors.New("-A does not go with -u or -g")
	}
	return atMost[windowQuery](0)(q, operands)
}

// asker gives the user whose limits and access apply, and notes in the trial job if that is not simply the caller.
func (q *windowQuery) asker(s *session) (*pb.User, error) {
	user := s.config.Caller.User
	if q.everyone {
		user = &pb.User{Name: "[ALL]", Group: "[ALL]"}
	} else if q.user != "" && q.user != user.Name {
		account, err := passwd.ByName(s.Ctx, q.user)
		if err == nil {
			user, err = passwd.Caller(s.Ctx, account.User.Uid)
		}
		if err != nil {
			return nil, fmt.Errorf("cannot locate user '%s': %w", q.user, err)
		}
	}
	if q.group != "" {
		user = &pb.User{Name: user.Name, Uid: user.Uid, Group: q.group, Groups: []string{q.group}}
	}
	q.trial.User = render.If(user != s.config.Caller.User, user)
	return user, nil
}

func (q *windowQuery) show(s *session, _ []string) error {
	user, err := q.asker(s)
	if err != nil {
		return err
	}
	q.trial.Partition = s.partition
	nodes, err := s.fetchWithNodes(&pb.StatusRequest{Trial: &q.trial})
	if err != nil {
		return err
	}
	windows := render.Filter(s.snapshot.Windows, func(w *pb.BackfillWindow) bool {
		return slotsIn(w.Shares) >= int(q.processors) && len(slotsByHost(w.Shares)) >= int(q.nodes) && compareTimes(timeOf(w.Until), s.now.Add(q.length)) >= 0
	})
	if q.byHost {
		showWindowsByHost(s, windows, nodes)
		return nil
	}
	s.say("backfill window (user: '%s' group: '%s' partition: %s) %s", user.Name, user.Group, cmp.Or(s.partition, "ALL"), date(s.now))
	s.skip(1)
	for _, w := range windows {
		length := render.IfElse(w.Until == nil, "with no timelimit", fmt.Sprintf("for %13s", between(s.now, timeOf(w.Until))))
		s.say("%3d %s available %s", slotsIn(w.Shares), plural(slotsIn(w.Shares), "proc"), length)
	}
	if len(windows) == 0 {
		s.say("no procs available")
	}
	s.skip(3)
	return nil
}

// showWindowsByHost gives a node a row for each number of its processors, with the longest time for which that many are free.
func showWindowsByHost(s *session, windows []*pb.BackfillWindow, nodes []node) {
	const row = "%20s %5v %6v %7v %7v %16s"
	s.say(row, "HostName", "Procs", "Memory", "Disk", "Swap", "Time Available")
	s.say(row, "----------", "-----", "------", "-------", "-------", "--------------")
	s.skip(1)
	slots := render.Map(windows, func(w *pb.BackfillWindow) map[string]int { return slotsByHost(w.Shares) })
	for _, n := range nodes {
		longer := 0
		for i, w := range slices.Backward(windows) {
			if free := slots[i][n.Name]; free > longer {
				s.say(row, n.Name, free, n.megabytes("mem_free"), 1, n.megabytes("virtual_free"), between(s.now, timeOf(w.Until)))
				longer = free
			}
		}
	}
	s.skip(1)
}

func slotsIn(shares []*pb.Share) int { return int(jobinfo.Slots(&pb.Allocation{Shares: shares})) }

func slotsByHost(shares []*pb.Share) map[string]int {
	slots := map[string]int{}
	for _, share := range shares {
		slots[share.Host] += int(share.Slots)
	}
	return slots
}

func hostsIn(shares []*pb.Share) []string { return slices.Sorted(maps.Keys(slotsByHost(shares))) }
