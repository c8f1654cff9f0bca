package config

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"gridiron/policy/pattern"
	"gridiron/proto/pb"
)

// HostAccess says which jobs may run on hosts while these are reserved.
type HostAccess struct {
	// Lists has names by kind of credential. A job needs none that has ! before it, and one of the others if there are any.
	Lists [credentialKinds][]string
	// TimeLimit lets in any job that would be in the reservation for no longer.
	TimeLimit time.Duration
	// ByName lets in only jobs that ask for the reservation.
	ByName bool
}

// HostAccessOf gives that of a reservation of whole hosts.
func HostAccessOf(r *pb.Reservation) HostAccess {
	whole := r.WholeHosts
	return HostAccess{Lists: [credentialKinds][]string{OfUser: r.Users, OfGroup: whole.Groups, OfAccount: whole.Accounts, OfQOS: whole.Qos, OfClass: whole.Queues}}
}

// Admits takes how long the job would be in the reservation.
func (a *HostAccess) Admits(job Credentials, overlap time.Duration) bool {
	listed := overlap <= a.TimeLimit || a.onlyBars()
	for credential := range job.All {
		for _, entry := range a.Lists[credential.Kind] {
			name, barred := strings.CutPrefix(entry, "!")
			if barred && name == credential.Name {
				return false
			}
			listed = listed || name == credential.Name
		}
	}
	return listed
}

// onlyBars reports whether the access is for all but some.
func (a *HostAccess) onlyBars() (bars bool) {
	for _, list := range a.Lists {
		for _, entry := range list {
			if !strings.HasPrefix(entry, "!") {
				return false
			}
			bars = true
		}
	}
	return bars && a.TimeLimit == 0
}

// Period is how often a standing reservation comes round.
type Period uint8

// A Permanent reservation never ends.
const (
	Daily Period = iota
	Weekly
	Permanent
)

// StandingReservation sets the same hosts aside every day, every week, or for good.
type StandingReservation struct {
	Name  string
	Hosts []string
	HostAccess
	Period Period

	// start and end count from midnight, in a Weekly reservation from that before Sunday.
	start, end time.Duration
	days       [7]bool
	// These pick the hosts.
	hostList, features []string
	partition          string
	tasks, perTask     int
}

const day = 24 * time.Hour

// EndOfTime is the end of a Permanent reservation, and the latest that any other may have. Its nanoseconds fit an int64.
var EndOfTime = time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC)

// Next gives the first span that ends after a time. It goes by the clock of that time's zone.
func (s *StandingReservation) Next(after time.Time) (start, end time.Time) {
	if s.Period == Permanent {
		return time.Unix(0, 0), EndOfTime
	}
	year, month, today := after.Date()
	for date := today - 14; ; date++ {
		at := func(offset time.Duration) time.Time {
			return time.Date(year, month, date, 0, 0, int(offset.Seconds()), 0, after.Location())
		}
		if s.days[at(day/2).Weekday()] && at(s.end).After(after) {
			return at(s.start), at(s.end)
		}
	}
}

func standingAttributes(s *StandingReservation) []Attribute {
	// A sign after a name says whether jobs prefer these hosts. It does not change who may use them.
	access := func(kind CredentialKind) Syntax {
		return names(nil).eachItem(func(_ *compiler, item string) error {
			if strings.HasSuffix(item, "*") {
				return unsupportedf("the required entry %s", item)
			}
			s.Lists[kind] = append(s.Lists[kind], strings.TrimRight(item, "+-="))
			return nil
		})
	}
	days := names(nil).itemsAmong(func(i int) {
		for weekday := range s.days {
			s.days[weekday] = s.days[weekday] || weekday == i || i >= len(s.days)
		}
	}, "SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT", "ALL")
	return []Attribute{
		{"PERIOD", "DAY", choice(func(i int) { s.Period = min(Period(i), Permanent) }, "DAY", "WEEK", "INFINITY", "INFINITE"), "How often the reservation comes round."},
		{"DAYS", "ALL", days, "The days on which a daily one begins."},
		{"STARTTIME", "0", scalar(&s.start, parseClock), "When it begins, from midnight. A week begins with Sunday."},
		{"ENDTIME", "0", scalar(&s.end, parseClock), "When it ends. If that is not after its start, it is in the next period."},
		{"HOSTLIST", "ALL", names(&s.hostList).eachItem(checkHostExpression), "Its nodes, by name or by regular expression."},
		{"NODEFEATURES", None, names(&s.features), "Only nodes with all of these properties."},
		{"PARTITION", None, word(&s.partition), "Only nodes of this partition."},
		{"TASKCOUNT", "0", count(&s.tasks), "Only as many nodes as hold so many tasks; 0 for all."},
		{"RESOURCES", "PROCS:-1", scalar(&s.perTask, parseTask), "PROCS:N for the processors of a task, which is otherwise a whole node."},
		{"USERLIST", None, access(OfUser), "The users whose jobs may run there. A name after ! is kept out. If all names have one, everybody else may."},
		{"GROUPLIST", None, access(OfGroup), "Likewise, groups."},
		{"ACCOUNTLIST", None, access(OfAccount), "Likewise, accounts."},
		{"QOSLIST", None, access(OfQOS), "Likewise, qualities of service."},
		{"CLASSLIST", None, access(OfClass), "Likewise, queues."},
		{"TIMELIMIT", "0", scalar(&s.TimeLimit, parseClock), "Any job may run there for so long."},
		{"FLAGS", None, flags([]string{"BYNAME", "SPACEFLEX"}, &s.ByName, new(bool)), "With BYNAME, a job must also ask for the reservation, with advres."},
	}
}

func checkHostExpression(_ *compiler, text string) error {
	if _, err := regexp.Compile(text); err != nil {
		return fmt.Errorf("%q is not a regular expression", text)
	}
	return nil
}

func parseTask(text string) (processors int, err error) {
	name, amount, _ := strings.Cut(strings.Replace(text, "=", ":", 1), ":")
	if !strings.EqualFold(name, "PROCS") || integer(&processors, -1, 1<<20).set(nil, amount) != nil {
		return 0, unsupportedf("a task of %q; write PROCS:N", text)
	}
	return max(processors, 0), nil
}

func (c *compiler) standingReservation(object *pb.Object) error {
	s, err := c.readStanding(object)
	if err != nil {
		return err
	}
	c.pickHosts(s)
	c.cluster.StandingReservations = append(c.cluster.StandingReservations, s)
	return nil
}

// CheckStanding validates a standing reservation apart from the cluster.
func CheckStanding(object *pb.Object) error {
	_, err := new(compiler).readStanding(object)
	return err
}

func (c *compiler) readStanding(object *pb.Object) (*StandingReservation, error) {
	s := &StandingReservation{Name: object.Name}
	if err := c.read(object, standingAttributes(s)); err != nil {
		return nil, err
	}
	period := day
	if s.Period == Weekly {
		period, s.days = 7*day, [7]bool{time.Sunday: true}
	}
	if s.end <= s.start {
		s.end += period
	}
	if s.Period != Permanent && (s.start >= period || s.end > s.start+period || s.days == [7]bool{}) {
		return nil, fmt.Errorf("%s: it must begin within its period, on some day, and last no longer than that period", c.owner)
	}
	return s, nil
}

// pickHosts takes hosts in the order of their names. If only some are needed, those of earlier reservations come last.
func (c *compiler) pickHosts(s *StandingReservation) {
	var free, taken []string
	for _, name := range MatchHosts(s.hostList, slices.Sorted(maps.Keys(c.cluster.Hosts))) {
		switch host := c.cluster.Hosts[name]; {
		case !host.HasProperties(s.features) || s.partition != "" && s.partition != host.Partition:
		case s.tasks > 0 && slices.ContainsFunc(c.cluster.StandingReservations, func(other *StandingReservation) bool { return slices.Contains(other.Hosts, name) }):
			taken = append(taken, name)
		default:
			free = append(free, name)
		}
	}
	tasks := 0
	for _, name := range append(free, taken...) {
		holds := 1
		if s.perTask > 0 {
			holds = c.cluster.Hosts[name].Processors / s.perTask
		}
		if holds > 0 && (s.tasks == 0 || tasks < s.tasks) {
			s.Hosts, tasks = append(s.Hosts, name), tasks+holds
		}
	}
	switch {
	case tasks < max(s.tasks, 1):
		c.warn("%s: its nodes hold only %d tasks", c.owner, tasks)
	case s.tasks > 0 && tasks > s.tasks:
		c.warn("%s: nodes are reserved whole, so it holds %d tasks", c.owner, tasks)
	}
}

// MatchHosts picks hosts by ALL, by name or by regular expression. A host's own name means no other, so node1 is not also node10.
func MatchHosts(expressions, hosts []string) []string {
	picked := map[string]bool{}
	for _, text := range expressions {
		matches := func(host string) bool { return text == "ALL" || pattern.Plain(text) && pattern.HostMatches(text, host) }
		if compiled, err := regexp.Compile("(?i)" + text); err == nil && !slices.ContainsFunc(hosts, matches) {
			matches = compiled.MatchString
		}
		for _, host := range hosts {
			picked[host] = picked[host] || matches(host)
		}
	}
	return slices.DeleteFunc(slices.Clone(hosts), func(host string) bool { return !picked[host] })
}
