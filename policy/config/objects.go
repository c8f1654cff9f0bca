package config

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"gridiron/proto/pb"
)

type Key struct {
	Kind pb.Kind
	Name string
}

func KeyOf(object *pb.Object) Key { return Key{object.GetKind(), object.GetName()} }

func (k Key) String() string {
	if k == Tree {
		return kinds[k.Kind].noun
	}
	return fmt.Sprintf("%s %q", kinds[k.Kind].noun, k.Name)
}

// Objects is the configuration as it was written. Its objects are never mutated.
type Objects map[Key]*pb.Object

// With gives a copy in which the changes are made. It does not check that their old objects match.
func (c Objects) With(changes []*pb.Change) Objects {
	next := make(Objects, len(c)+len(changes))
	maps.Copy(next, c)
	next.Apply(changes)
	return next
}

func (c Objects) Apply(changes []*pb.Change) {
	for _, change := range changes {
		if change.GetOld() != nil {
			delete(c, KeyOf(change.Old))
		}
		if change.GetNew() != nil {
			c[KeyOf(change.New)] = change.New
		}
	}
}

// ChangesTo gives the changes that turn these objects into next: removals first, each part in the order of the keys.
func (c Objects) ChangesTo(next Objects) (changes []*pb.Change) {
	for _, key := range c.sortedKeys() {
		if next[key] == nil {
			changes = append(changes, &pb.Change{Old: c[key]})
		}
	}
	for _, key := range next.sortedKeys() {
		if !proto.Equal(c[key], next[key]) {
			changes = append(changes, &pb.Change{Old: c[key], New: next[key]})
		}
	}
	return changes
}

func (c Objects) sortedKeys() []Key {
	return slices.SortedFunc(maps.Keys(c), func(a, b Key) int { return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name)) })
}

// All gives the objects of a kind, ordered by position and then by name.
func (c Objects) All(kind pb.Kind) []*pb.Object {
	var objects []*pb.Object
	for key, object := range c {
		if key.Kind == kind {
			objects = append(objects, object)
		}
	}
	slices.SortFunc(objects, func(a, b *pb.Object) int {
		return cmp.Or(cmp.Compare(a.Position, b.Position), cmp.Compare(a.Name, b.Name))
	})
	return objects
}

// Find gives an object's setting, or nil.
func Find(object *pb.Object, name string) *pb.Setting {
	for _, setting := range object.GetSettings() {
		if setting.GetName() == name {
			return setting
		}
	}
	return nil
}

// Set changes a setting. The object must not be in any Objects yet.
func Set(object *pb.Object, name, value string) {
	if setting := Find(object, name); setting != nil {
		setting.Value = value
	} else {
		object.Settings = append(object.Settings, &pb.Setting{Name: name, Value: value})
	}
}

// IsGroup tells the name of a host group from that of a host.
func IsGroup(name string) bool { return strings.HasPrefix(name, "@") }

// Members gives the hosts and groups that a queue or a host group lists.
func Members(object *pb.Object) []string { return Items(Find(object, HostList).GetValue()) }

// Expand gives the hosts among names and, through any nesting, in the groups among them, each once.
func (c Objects) Expand(names ...string) []string {
	return slices.DeleteFunc(c.descendants(names), IsGroup)
}

// descendants is Expand with the groups left in.
func (c Objects) descendants(names []string) []string {
	return closure(names, func(name string) []string { return Members(c[Key{pb.Kind_KIND_HOST_GROUP, name}]) })
}

// closure gives the names and all that next leads to from them, depth first and each once.
func closure(names []string, next func(name string) []string) (reached []string) {
	seen := map[string]bool{}
	var visit func(names []string)
	visit = func(names []string) {
		for _, name := range names {
			if !seen[name] {
				seen[name] = true
				reached = append(reached, name)
				visit(next(name))
			}
		}
	}
	visit(names)
	return reached
}

// Shortcuts holds the name of the resource that each shortcut stands for.
type Shortcuts map[string]string

func (c Objects) Shortcuts() Shortcuts {
	names := Shortcuts{}
	for _, object := range c.All(pb.Kind_KIND_RESOURCE) {
		names[Find(object, "shortcut").GetValue()] = object.Name
	}
	return names
}

// Resolve gives the full name for a shortcut, and any other name as it is.
func (s Shortcuts) Resolve(name string) string { return cmp.Or(s[name], name) }
