package objects

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"gridiron/client/render"
	"gridiron/execd/host/passwd"
	"gridiron/policy/config"
	"gridiron/policy/pattern"
	"gridiron/proto/pb"
)

// memberKinds names the server's attributes whose items are objects of their own, which qconf changes too.
var memberKinds = map[string]pb.Kind{"managers": pb.Kind_KIND_MANAGER, "operators": pb.Kind_KIND_OPERATOR, "submit_hosts": pb.Kind_KIND_SUBMIT_HOST}

// memberList is one of those attributes. The objects say who is a member.
// The attribute only remembers how each entry was written, such as alice@head.
type memberList struct {
	cluster *Cluster
	name    string
	kind    pb.Kind
	written []string
}

// memberList returns nil for any other attribute.
func (c *Cluster) memberList(name string) *memberList {
	kind, isList := memberKinds[name]
	if !isList {
		return nil
	}
	return &memberList{c, name, kind, config.Items(c.value(serverKey, name))}
}

// member returns the object that an entry stands for.
func (l *memberList) member(entry string) config.Key {
	if l.kind == pb.Kind_KIND_SUBMIT_HOST {
		return key(l.kind, l.cluster.Host(entry))
	}
	user, _ := pattern.SplitUser(entry)
	return key(l.kind, user)
}

// implied reports whether an object is a member even if the list does not name it.
func (l *memberList) implied(member config.Key) bool {
	if l.kind == pb.Kind_KIND_SUBMIT_HOST {
		return member.Name == l.cluster.Head || l.cluster.Has(Node, member.Name)
	}
	return member == key(pb.Kind_KIND_MANAGER, "root")
}

// entries returns the written entries whose members still exist, and then the other members.
func (l *memberList) entries() (entries []string) {
	named := map[config.Key]bool{}
	for _, entry := range l.written {
		if member := l.member(entry); l.cluster.Config[member] != nil {
			entries, named[member] = append(entries, entry), true
		}
	}
	for _, object := range l.cluster.Config.All(l.kind) {
		switch member := config.KeyOf(object); {
		case named[member]:
		case l.kind != pb.Kind_KIND_SUBMIT_HOST:
			entries = append(entries, member.Name+"@"+l.cluster.Head)
		case !l.implied(member):
			entries = append(entries, member.Name)
		}
	}
	return entries
}

// qualify adds the server's host to an entry that looks like USER@HOST but is a whole user name, such as ann@ad.example.com.
func (l *memberList) qualify(entry string) (string, error) {
	_, host := pattern.SplitUser(entry)
	if l.kind == pb.Kind_KIND_SUBMIT_HOST || strings.Count(entry, "@") != 1 || !pattern.Plain(entry) || l.cluster.isAdminHost(host) {
		return entry, nil
	}
	if l.cluster.Config[key(l.kind, entry)] != nil {
		return entry + "@" + l.cluster.Head, nil
	}
	account, err := passwd.ByName(context.Background(), entry)
	if passwd.Unavailable(err) {
		return "", fmt.Errorf("%s could be a user's whole name, and %w", entry, err)
	}
	if account == nil {
		return entry, nil
	}
	return account.User.Name + "@" + l.cluster.Head, nil
}

// after returns the entries that an assignment leaves.
// If an entry to remove is not in the list as it is spelt, then every entry for the same member is removed.
func (l *memberList) after(d *Draft, a Assignment) (_ []string, err error) {
	given := config.Items(a.Value)
	for i, entry := range given {
		if given[i], err = l.qualify(entry); err != nil {
			return nil, err
		}
	}
	entries := slices.DeleteFunc(l.entries(), func(entry string) bool { return l.implied(l.member(entry)) && !slices.Contains(l.written, entry) })
	switch a.Operator {
	case Add:
		return append(without(entries, given...), given...), nil
	case Remove:
		for _, gone := range given {
			member, written := l.member(gone), slices.Contains(entries, gone)
			entries = slices.DeleteFunc(entries, func(entry string) bool { return entry == gone || !written && l.member(entry) == member })
			if l.implied(member) {
				d.warnf("%s stays, whether or not %s names it", member, l.name)
			}
		}
		return entries, nil
	}
	return given, nil
}

// store adds and removes objects, so that the members are those of the new entries.
func (l *memberList) store(d *Draft, entries []string) error {
	before, wanted := l.entries(), map[config.Key]bool{}
	for _, entry := range entries {
		member := l.member(entry)
		if strings.Contains(member.Name, "*") || strings.HasPrefix(member.Name, "-") {
			return unsupportedf("%s is a pattern; name each one", entry)
		}
		if err := member.CheckName(); err != nil {
			return err
		}
		wanted[member] = true
		if d.Config[member] == nil {
			d.apply([]*pb.Change{{New: config.Template(member)}})
		}
		if _, host := pattern.SplitUser(entry); host != "" && !slices.Contains(before, entry) && !d.isAdminHost(host) {
			role := render.IfElse(l.kind == pb.Kind_KIND_MANAGER, "a manager", "an operator")
			d.warnf("%s is %s from the admin hosts, and only from those; `qconf -ah HOST` makes %s one", member.Name, role, host)
		}
	}
	for _, object := range d.Config.All(l.kind) {
		if member := config.KeyOf(object); !wanted[member] && !l.implied(member) {
			delete(d.Config, member)
		}
	}
	return nil
}

func (c *Cluster) isAdminHost(host string) bool {
	return c.IsServer(host) || c.Config[key(pb.Kind_KIND_ADMIN_HOST, c.Host(host))] != nil
}
