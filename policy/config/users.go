package config

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"gridiron/policy/pattern"
	"gridiron/proto/pb"
)

// The user sets that have a meaning of their own.
const (
	// DefaultDepartment holds the users of no other department.
	DefaultDepartment = "defaultdepartment"
	// ReservationUsers may make advance reservations, and DeadlineUsers may give their jobs deadlines.
	ReservationUsers = "arusers"
	DeadlineUsers    = "deadlineusers"
)

// Entitlement is what the ticket policies give a user, a project or a department.
type Entitlement struct{ FunctionalShares, OverrideTickets float64 }

// attributes gives fshare and oticket for their holder: a user, a project or a department.
func (e *Entitlement) attributes(holder string) (fshare, oticket Attribute) {
	return Attribute{"fshare", "0", shares(&e.FunctionalShares), "The " + holder + "'s shares in the functional policy."},
		Attribute{"oticket", "0", shares(&e.OverrideTickets), "The " + holder + "'s override tickets."}
}

// UserSet is an access list, a department, or both.
type UserSet struct {
	// Entries are user names and @groups.
	Entries    []string
	Department bool
	Entitlement
}

// Has reports whether the set holds the user, by name or through a group.
func (s *UserSet) Has(user *pb.User) bool {
	return slices.ContainsFunc(s.Entries, func(entry string) bool {
		group, isGroup := strings.CutPrefix(entry, "@")
		return entry == user.GetName() || isGroup && slices.Contains(user.GetGroups(), group)
	})
}

// Entries is the attribute in which a user set names its users.
const Entries = "entries"

func userSetAttributes(s *UserSet) []Attribute {
	fshare, oticket := s.attributes("department")
	return []Attribute{
		{"type", "ACL", flags([]string{"ACL", "DEPT"}, new(bool), &s.Department), "With DEPT, the list is also its users' department."},
		fshare, oticket,
		{Entries, None, names(&s.Entries), "Users, and Unix groups as @GROUP."},
	}
}

// Project groups jobs, across users.
type Project struct {
	Access Access
	Entitlement
}

func projectAttributes(p *Project) []Attribute {
	fshare, oticket := p.attributes("project")
	return []Attribute{
		oticket, fshare,
		{"acl", None, userSets(&p.Access.Allowed), "If set, only the users in these access lists may use the project."},
		{"xacl", None, userSets(&p.Access.Denied), "The users in these access lists may not use the project."},
	}
}

type User struct {
	DefaultProject string
	Entitlement
}

const deleteTime = "delete_time"

func userAttributes(u *User) []Attribute {
	fshare, oticket := u.attributes("user")
	return []Attribute{
		oticket, fshare,
		{deleteTime, "0", integer[int](nil, 0, 1<<53), "When the user object expires, in seconds since 1970; 0 for never."},
		{"default_project", None, word(&u.DefaultProject).referringTo(pb.Kind_KIND_PROJECT), "The project of the user's jobs that name none."},
	}
}

// Access is qconf's lists of who may use a queue, host, environment or project. An empty Allowed or Projects allows all.
type Access struct {
	Allowed, Denied          []*UserSet
	Projects, DeniedProjects []string
}

const (
	helpAllowed        = "If set, only the users in these access lists may run jobs here."
	helpDenied         = "The users in these access lists may not run jobs here."
	helpProjects       = "If set, only the jobs of these projects may run here."
	helpDeniedProjects = "The jobs of these projects may not run here."
)

// AllowsUser applies the user lists.
func (a *Access) AllowsUser(user *pb.User) bool {
	has := func(set *UserSet) bool { return set.Has(user) }
	return !slices.ContainsFunc(a.Denied, has) && (len(a.Allowed) == 0 || slices.ContainsFunc(a.Allowed, has))
}

// AllowsProject applies the project lists. A job without a project has the empty name.
func (a *Access) AllowsProject(name string) bool {
	return !slices.Contains(a.DeniedProjects, name) && (len(a.Projects) == 0 || slices.Contains(a.Projects, name))
}

// AccessList is one of qmgr's acl_ lists. An entry is NAME or NAME@HOST, with * for any host. A leading - denies access.
type AccessList struct {
	Enforced bool
	Entries  []string
}

// Allows reports whether any of the names passes, coming from a host. An empty host matches every entry.
func (l *AccessList) Allows(host string, names ...string) bool {
	same := func(entry, name string) bool { return entry == name || entry == "*" }
	return l.allows(func(entry string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return pattern.UserMatches(entry, name, host, same) })
	})
}

func (l *AccessList) enforceIfSet(*compiler, string) error {
	l.Enforced = len(l.Entries) > 0
	return nil
}

// AllowsHost is Allows for a list of hosts.
func (l *AccessList) AllowsHost(host string) bool {
	return l.allows(func(entry string) bool { return pattern.HostMatches(entry, host) })
}

func (l *AccessList) allows(matches func(entry string) bool) bool {
	if !l.Enforced {
		return true
	}
	allowed := false
	for _, entry := range l.Entries {
		if rest, denied := strings.CutPrefix(entry, "-"); matches(strings.TrimPrefix(rest, "+")) {
			if denied {
				return false
			}
			allowed = true
		}
	}
	return allowed
}

// AutoUser makes the user object that enforce_user auto gives to a job's owner,
// or renews the object's delete_time once half of its lifetime has passed.
func AutoUser(c Objects, name string, now time.Time) []*pb.Change {
	setting := func(name string) string {
		global := Key{pb.Kind_KIND_SETTINGS, Global}
		return cmp.Or(Find(c[global], name), Find(builtins()[global], name)).Value
	}
	key := Key{pb.Kind_KIND_USER, name}
	if setting("enforce_user") != "auto" || key.CheckName() != nil {
		return nil
	}
	lifetime, _ := parseSpan(setting("auto_user_delete_time")) // the table has checked it
	expiry := "0"
	if lifetime > 0 {
		expiry = strconv.FormatInt(now.Add(lifetime).Unix(), 10)
	}
	if c[key] == nil {
		return []*pb.Change{{New: Template(key, deleteTime, expiry, "oticket", setting("auto_user_oticket"),
			"fshare", setting("auto_user_fshare"), "default_project", setting("auto_user_default_project"))}}
	}
	if !Expires(c[key]) || lifetime > 0 && deleteTimeOf(c[key]).Sub(now) > lifetime/2 {
		return nil
	}
	renewed := proto.CloneOf(c[key])
	Find(renewed, deleteTime).Value = expiry
	return []*pb.Change{{Old: c[key], New: renewed}}
}

// ExpiredUsers removes the users whose delete_time has passed, unless they are busy or in the share tree.
func ExpiredUsers(c Objects, now time.Time, busy func(name string) bool) (changes []*pb.Change) {
	inTree := map[string]bool{}
	for _, line := range TreeLines(c[Tree]) {
		inTree[line.Name()] = true
	}
	for _, user := range c.All(pb.Kind_KIND_USER) {
		if Expires(user) && !deleteTimeOf(user).After(now) && !inTree[user.Name] && !busy(user.Name) {
			changes = append(changes, &pb.Change{Old: user})
		}
	}
	return changes
}

// Expires reports whether a user has a delete_time, as the users that AutoUser makes do.
func Expires(user *pb.Object) bool { return deleteTimeOf(user).Unix() > 0 }

func deleteTimeOf(user *pb.Object) time.Time {
	seconds, _ := strconv.ParseInt(Find(user, deleteTime).GetValue(), 10, 64)
	return time.Unix(seconds, 0)
}
