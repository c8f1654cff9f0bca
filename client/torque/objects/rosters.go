package objects

import (
	"fmt"
	"slices"
	"strings"

	"gridiron/policy/site"
	"gridiron/proto/pb"
)

// rosters are the server's lists whose members are objects of their own, which qconf changes too.
var rosters = map[string]pb.Kind{"managers": pb.Kind_KIND_MANAGER, "operators": pb.Kind_KIND_OPERATOR, "submit_hosts": pb.Kind_KIND_SUBMIT_HOST}

// member gives the object that an entry stands for.
func (c *Cluster) member(kind pb.Kind, entry string) site.Key {
	if kind == pb.Kind_KIND_SUBMIT_HOST {
		return key(kind, c.Host(entry))
	}
	user, _, _ := strings.Cut(entry, "@")
	return key(kind, user)
}

// implied members are on a roster whether or not it names them.
func (c *Cluster) implied(member site.Key) bool {
	if member.Kind == pb.Kind_KIND_SUBMIT_HOST {
		return member.Name == c.Head || c.Has(Node, member.Name)
	}
	return member == key(pb.Kind_KIND_MANAGER, "root")
}

// roster gives the entries that still hold, as they were written, and then the other members.
func (c *Cluster) roster(name string, kind pb.Kind) (entries []string) {
	named := map[site.Key]bool{}
	for _, entry := range site.Items(c.value(serverKey, name)) {
		if member := c.member(kind, entry); c.Config[member] != nil {
			entries, named[member] = append(entries, entry), true
		}
	}
	for _, object := range c.Config.All(kind) {
		switch member := site.KeyOf(object); {
		case named[member]:
		case kind != pb.Kind_KIND_SUBMIT_HOST:
			entries = append(entries, member.Name+"@"+c.Head)
		case !c.implied(member):
			entries = append(entries, member.Name)
		}
	}
	return entries
}

// rosterAfter gives the entries that an assignment leaves. To remove one that is not written so removes all for its member.
func (d *Draft) rosterAfter(name string, kind pb.Kind, a Assignment) []string {
	given, stored := site.Items(a.Value), site.Items(d.value(serverKey, name))
	entries := slices.DeleteFunc(d.roster(name, kind), func(entry string) bool {
		return d.implied(d.member(kind, entry)) && !slices.Contains(stored, entry)
	})
	switch a.Operator {
	case Add:
		return append(without(entries, given...), given...)
	case Remove:
		for _, gone := range given {
			member, written := d.member(kind, gone), slices.Contains(entries, gone)
			entries = slices.DeleteFunc(entries, func(entry string) bool { return entry == gone || !written && d.member(kind, entry) == member })
			if d.implied(member) {
				d.Warnings = append(d.Warnings, fmt.Sprintf("%s stays, whether or not %s names it", member, name))
			}
		}
		return entries
	}
	return given
}

// enrol makes the members of a roster those of its new entries.
func (d *Draft) enrol(kind pb.Kind, before, after []string) error {
	wanted := map[site.Key]bool{}
	for _, entry := range after {
		member := d.member(kind, entry)
		if strings.Contains(member.Name, "*") || strings.HasPrefix(member.Name, "-") {
			return lacks("%s is a pattern; name each one", entry)
		}
		if err := member.CheckName(); err != nil {
			return err
		}
		if wanted[member] = true; d.Config[member] == nil {
			d.apply([]*pb.Change{{New: site.Template(member)}})
		}
		if _, host, bound := strings.Cut(entry, "@"); bound && !slices.Contains(before, entry) && !d.administers(host) {
			d.Warnings = append(d.Warnings, fmt.Sprintf("%s is %s from the admin hosts, and only from those; `qconf -ah HOST` makes %s one", member.Name, role(kind), host))
		}
	}
	for _, object := range d.Config.All(kind) {
		if member := site.KeyOf(object); !wanted[member] && !d.implied(member) {
			delete(d.Config, member)
		}
	}
	return nil
}

func (c *Cluster) administers(host string) bool {
	return c.IsServer(host) || c.Config[key(pb.Kind_KIND_ADMIN_HOST, c.Host(host))] != nil
}

func role(kind pb.Kind) string {
	if kind == pb.Kind_KIND_MANAGER {
		return "a manager"
	}
	return "an operator"
}
