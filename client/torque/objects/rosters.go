package objects

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"gridiron/execd/host/passwd"
	"gridiron/policy/config"
	"gridiron/policy/pattern"
	"gridiron/proto/pb"
)

// rosters are the server's lists whose members are objects of their own, which qconf changes too.
var rosters = map[string]pb.Kind{"managers": pb.Kind_KIND_MANAGER, "operators": pb.Kind_KIND_OPERATOR, "submit_hosts": pb.Kind_KIND_SUBMIT_HOST}

// member gives the object that an entry stands for.
func (c *Cluster) member(kind pb.Kind, entry string) config.Key {
	if kind == pb.Kind_KIND_SUBMIT_HOST {
		return key(kind, c.Host(entry))
	}
	user, _ := pattern.SplitUser(entry)
	return key(kind, user)
}

// implied members are on a roster whether or not it names them.
func (c *Cluster) implied(member config.Key) bool {
	if member.Kind == pb.Kind_KIND_SUBMIT_HOST {
		return member.Name == c.Head || c.Has(Node, member.Name)
	}
	return member == key(pb.Kind_KIND_MANAGER, "root")
}

// roster gives the entries that still hold, as they were written, and then the other members.
func (c *Cluster) roster(name string, kind pb.Kind) (entries []string) {
	named := map[config.Key]bool{}
	for _, entry := range config.Items(c.value(serverKey, name)) {
		if member := c.member(kind, entry); c.Config[member] != nil {
			entries, named[member] = append(entries, entry), true
		}
	}
	for _, object := range c.Config.All(kind) {
		switch member := config.KeyOf(object); {
		case named[member]:
		case kind != pb.Kind_KIND_SUBMIT_HOST:
			entries = append(entries, member.Name+"@"+c.Head)
		case !c.implied(member):
			entries = append(entries, member.Name)
		}
	}
	return entries
}

// withHost adds the server's host to an entry that only looks like USER@HOST, being a name such as ann@ad.example.com.
func (d *Draft) withHost(kind pb.Kind, entry string) (string, error) {
	_, host := pattern.SplitUser(entry)
	if kind == pb.Kind_KIND_SUBMIT_HOST || strings.Count(entry, "@") != 1 || !pattern.Plain(entry) || d.administers(host) {
		return entry, nil
	}
	if d.Config[key(kind, entry)] != nil {
		return entry + "@" + d.Head, nil
	}
	account, err := passwd.ByName(context.Background(), entry)
	if passwd.Unavailable(err) {
		return "", fmt.Errorf("%s could be a user's whole name, and %w", entry, err)
	}
	if account == nil {
		return entry, nil
	}
	return account.User.Name + "@" + d.Head, nil
}

// rosterAfter gives the entries that an assignment leaves. To remove one that is not written so removes all for its member.
func (d *Draft) rosterAfter(name string, kind pb.Kind, a Assignment) (_ []string, err error) {
	given, stored := config.Items(a.Value), config.Items(d.value(serverKey, name))
	for i, entry := range given {
		if given[i], err = d.withHost(kind, entry); err != nil {
			return nil, err
		}
	}
	entries := slices.DeleteFunc(d.roster(name, kind), func(entry string) bool {
		return d.implied(d.member(kind, entry)) && !slices.Contains(stored, entry)
	})
	switch a.Operator {
	case Add:
		return append(without(entries, given...), given...), nil
	case Remove:
		for _, gone := range given {
			member, written := d.member(kind, gone), slices.Contains(entries, gone)
			entries = slices.DeleteFunc(entries, func(entry string) bool { return entry == gone || !written && d.member(kind, entry) == member })
			if d.implied(member) {
				d.Warnings = append(d.Warnings, fmt.Sprintf("%s stays, whether or not %s names it", member, name))
			}
		}
		return entries, nil
	}
	return given, nil
}

// enrol makes the members of a roster those of its new entries.
func (d *Draft) enrol(kind pb.Kind, before, after []string) error {
	wanted := map[config.Key]bool{}
	for _, entry := range after {
		member := d.member(kind, entry)
		if strings.Contains(member.Name, "*") || strings.HasPrefix(member.Name, "-") {
			return lacks("%s is a pattern; name each one", entry)
		}
		if err := member.CheckName(); err != nil {
			return err
		}
		if wanted[member] = true; d.Config[member] == nil {
			d.apply([]*pb.Change{{New: config.Template(member)}})
		}
		if _, host := pattern.SplitUser(entry); host != "" && !slices.Contains(before, entry) && !d.administers(host) {
			d.Warnings = append(d.Warnings, fmt.Sprintf("%s is %s from the admin hosts, and only from those; `qconf -ah HOST` makes %s one", member.Name, role(kind), host))
		}
	}
	for _, object := range d.Config.All(kind) {
		if member := config.KeyOf(object); !wanted[member] && !d.implied(member) {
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
