package config

import (
	"cmp"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"gridiron/proto/pb"
)

// NodeKey is that of the object which has a host's offline and its note.
func NodeKey(host string) Key { return Key{pb.Kind_KIND_NODE, host} }

// WithClosure gives a copy of a host's node object, which may be nil, with another offline and note.
func WithClosure(node *pb.Object, host string, offline bool, note string) *pb.Object {
	edited := withoutClosure(cmp.Or(node, Template(NodeKey(host))))
	if offline {
		Set(edited, Offline, "True")
	}
	if note != "" {
		Set(edited, Note, note)
	}
	return edited
}

// ClosureOf is the reverse of WithClosure.
func ClosureOf(node *pb.Object) (offline bool, note string) {
	return strings.EqualFold(Find(node, Offline).GetValue(), "True"), Find(node, Note).GetValue()
}

func withoutClosure(node *pb.Object) *pb.Object {
	rest := proto.CloneOf(node)
	rest.Settings = slices.DeleteFunc(rest.Settings, func(setting *pb.Setting) bool { return setting.Name == Offline || setting.Name == Note })
	return rest
}

func onlyOpensOrCloses(change *pb.Change) bool {
	return change.Old.GetKind() == pb.Kind_KIND_NODE && change.New != nil && proto.Equal(withoutClosure(change.Old), withoutClosure(change.New))
}

// CheckNote refuses what a node's note could not hold.
func CheckNote(note string) error {
	attribute, _ := Lookup(Attributes(pb.Kind_KIND_NODE), Note)
	return Check(pb.Kind_KIND_NODE, attribute, note)
}

// RemoveHosts gives the changes that take hosts out of every list of hosts, and remove their objects.
func RemoveHosts(c Objects, hosts []string) []*pb.Change {
	draft, gone := c.With(nil), map[string]bool{}
	for _, host := range hosts {
		gone[host] = true
		for _, kind := range []pb.Kind{pb.Kind_KIND_EXEC_HOST, pb.Kind_KIND_SUBMIT_HOST, pb.Kind_KIND_ADMIN_HOST, pb.Kind_KIND_NODE_POLICY} {
			delete(draft, Key{kind, host})
		}
	}
	for _, object := range slices.Concat(c.All(pb.Kind_KIND_HOST_GROUP), c.All(pb.Kind_KIND_QUEUE)) {
		if kept := slices.DeleteFunc(Members(object), func(member string) bool { return gone[member] }); len(kept) < len(Members(object)) {
			draft[KeyOf(object)] = proto.CloneOf(object)
			Find(draft[KeyOf(object)], HostList).Value = JoinItems(kept)
		}
	}
	return c.ChangesTo(draft)
}
