package status

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"gridiron/client/torque"
	"gridiron/client/torque/pbs"
	"gridiron/policy/reslist"
	"gridiron/policy/resource"
	"gridiron/proto/pb"
)

// selection is what qselect's command line asks for. An entry must pass every test.
type selection struct {
	tests       []func(entry) bool
	owners      owners
	destination string
	// states is empty for all.
	states string
	// name is that of a job, or of one member.
	name string
	// wholeArrays tests and lists an array in place of its members.
	wholeArrays bool
}

func (s *selection) require(test func(entry) bool) { s.tests = append(s.tests, test) }

var qselect = pbs.Command[selection]{Name: "qselect", Check: takesNoOperand, Options: pbs.Options[selection]{
	{Letter: 'a', Argument: "[OP]TIME", Help: "By the time before which it may not start. OP is .eq. .ne. .lt. .le. .gt. or .ge.", Set: func(s *selection, text string) error {
		holds, text := cutOperator(text)
		at, err := pbs.ParseTime(text, time.Now())
		s.require(func(e entry) bool {
			return e.Spec.NotBefore != nil && holds(cmp.Compare(e.Spec.NotBefore.Seconds, at.Unix()))
		})
		return err
	}},
	pbs.Text('A', "ACCOUNT", "By account.", func(s *selection, text string) { s.require(func(e entry) bool { return e.Spec.Account == text }) }),
	pbs.Text('c', "[OP]INTERVAL", "By Checkpoint, which is u for every job.", func(s *selection, text string) {
		holds, text := cutOperator(text)
		s.require(func(entry) bool { return holds(strings.Compare("u", text)) })
	}),
	pbs.Flag('e', "No jobs in routing queues.", func(s *selection) { s.require(func(e entry) bool { return !e.unrouted() }) }),
	{Letter: 'h', Argument: "HOLDS", Help: "With exactly these holds, of u, o and s; or n for none.", Set: func(s *selection, text string) error {
		_, err := pbs.ParseHolds(text)
		s.require(func(e entry) bool { return strings.Trim(text, e.holds()) == "" && strings.Trim(e.holds(), text) == "" })
		return err
	}},
	{Letter: 'l', Argument: "NAME.OP.VALUE,...", Help: "By resources. NAME=VALUE is NAME.eq.VALUE.", Set: (*selection).byResources},
	pbs.Text('N', "NAME", "By name. That of an array picks all of its members.", func(s *selection, text string) { s.name = text }),
	{Letter: 'p', Argument: "[OP]PRIORITY", Help: "By priority.", Set: func(s *selection, text string) error {
		holds, number := cutOperator(text)
		priority, err := strconv.Atoi(number)
		if err != nil {
			return fmt.Errorf("illegal -p value %q: write a number, such as .gt.0", text)
		}
		s.require(func(e entry) bool { return holds(cmp.Compare(int(e.priority()), priority)) })
		return nil
	}},
	pbs.Text('q', "QUEUE[@SERVER]", "By queue.", func(s *selection, text string) { s.destination = text }),
	{Letter: 'r', Argument: "y|n", Help: "By whether it is rerunnable.", Set: func(s *selection, text string) error {
		if text != "y" && text != "n" {
			return fmt.Errorf("illegal -r value %q: write y or n", text)
		}
		s.require(func(e entry) bool { return e.Spec.GetRerunnable() == (text == "y") })
		return nil
	}},
	{Letter: 's', Argument: "STATES", Help: "In any of the states Q H W R S E C T.", Set: func(s *selection, text string) error {
		s.states = text
		if text == "" || strings.Trim(text, "QHWRSECT") != "" {
			return fmt.Errorf("illegal -s value %q: write any of Q, H, W, R, S, E, C and T", text)
		}
		return nil
	}},
	{Letter: 'u', Argument: "USER[@HOST],...", Help: "By owner.", Set: func(s *selection, text string) error { return s.owners.add(text) }},
}}

// operators lists, for each operator, the results of a comparison that satisfy it.
var operators = map[string][]int{".eq.": {0}, ".ne.": {-1, 1}, ".lt.": {-1}, ".le.": {-1, 0}, ".gt.": {1}, ".ge.": {0, 1}}

// cutOperator splits the operator off the text. Without one, it assumes .eq.
func cutOperator(text string) (holds func(order int) bool, rest string) {
	wanted, rest := operators[".eq."], text
	if n := len(".eq."); len(text) >= n && operators[text[:n]] != nil {
		wanted, rest = operators[text[:n]], text[n:]
	}
	return func(order int) bool { return slices.Contains(wanted, order) }, rest
}

func (s *selection) byResources(list string) error {
	for item := range strings.SplitSeq(list, ",") {
		end := max(strings.IndexAny(item, ".="), 0)
		name, rest := item[:end], item[end:]
		holds, value := cutOperator(strings.TrimPrefix(rest, "="))
		if name == "" || value == "" || value == rest {
			return fmt.Errorf("illegal -l value %q: write NAME.OP.VALUE, such as walltime.gt.30:00", item)
		}
		compare, err := comparison(name, value)
		if err != nil {
			return &pbs.Error{Code: pbs.BadValue, Detail: " for Resource_List." + name + " MSG=" + err.Error()}
		}
		s.require(func(e entry) bool {
			own := e.resources().Value(name)
			return own != "" && holds(compare(own))
		})
	}
	return nil
}

// comparison returns a function that compares a job's value of a resource with the given one.
// Amounts compare by their size, nodes by their number, and all else as text.
func comparison(name, given string) (func(own string) int, error) {
	known := reslist.Lookup(name)
	_, notNumber := strconv.ParseFloat(given, 64)
	switch {
	case known != nil && (known.Form <= reslist.Count || name == reslist.Nodes && notNumber == nil):
		tidy, err := known.Tidy(given)
		amount := func(value string) uint64 { return reslist.Bound(&pb.Resource{Name: name, Value: value}) }
		return func(own string) int { return cmp.Compare(amount(own), amount(tidy)) }, err
	case known == nil:
		return func(own string) int {
			a, errA := resource.Memory.Parse(own)
			b, errB := resource.Memory.Parse(given)
			if errA != nil || errB != nil {
				return strings.Compare(own, given)
			}
			return cmp.Compare(a.Number, b.Number)
		}, nil
	}
	return func(own string) int { return strings.Compare(own, given) }, nil
}

// Qselect prints the ids of the jobs, and members of arrays, that meet every condition.
func Qselect(args []string) int {
	var s selection
	return torque.Run(qselect, &s, args, s.print)
}

func takesNoOperand(_ *selection, words []string) error {
	if len(words) > 0 {
		return errors.New("it takes only options, and not " + words[0])
	}
	return nil
}

func (s *selection) print(call *torque.Call, _ []string) error {
	return s.each(&session{Call: call}, &pb.StatusRequest{Detail: pb.StatusRequest_DETAIL_SPEC, WithoutRelatedJobs: true}, func(e entry) { fmt.Fprintln(call.Out, e.id) })
}

// each fetches the jobs, and visits those that are selected.
func (s *selection) each(sess *session, request *pb.StatusRequest, visit func(entry)) error {
	request.Users = s.owners.names()
	if err := sess.fetch(request); err != nil {
		return err
	}
	queue, err := sess.destination(s.destination)
	if err != nil {
		return err
	}
	passes := func(e entry) bool {
		return e.isIn(queue, s.states) && !slices.ContainsFunc(s.tests, func(test func(entry) bool) bool { return !test(e) })
	}
	for _, job := range sess.snapshot.Jobs {
		e := entryOf(job, sess.snapshot.Head)
		named := s.name == "" || s.name == e.name()
		switch {
		case !s.owners.has(e) || !named && !strings.HasPrefix(s.name, e.name()+"-"):
		case !s.wholeArrays:
			sess.members(e, complete.in(s.states), passes, func(member entry) {
				if named || s.name == member.name() {
					visit(member)
				}
			})
		case named && passes(e):
			visit(e)
		}
	}
	return nil
}
