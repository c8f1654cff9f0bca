package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"

	"google.golang.org/protobuf/proto"

	"gridiron/proto/pb"
)

// transaction is a configuration in the middle of a set of changes.
type transaction struct {
	before, after Objects
	// touched holds the keys that changed, in order. A key may repeat.
	touched  []Key
	warnings []string

	// hostNames and shortcuts index after, when they are first called.
	hostNames func() HostNames
	shortcuts func() Shortcuts
}

func begin(before, after Objects) *transaction {
	return &transaction{before: before, after: after, hostNames: sync.OnceValue(after.HostNames), shortcuts: sync.OnceValue(after.Shortcuts)}
}

// Validate checks changes against c. It gives them in the form to store, with any changes that follow from them,
// the new Cluster, and warnings about what they newly set. The names of the objects themselves are not resolved.
func Validate(c Objects, changes []*pb.Change) (normalised []*pb.Change, cluster *Cluster, warnings []string, err error) {
	t := begin(c, c.With(changes))
	if mistakes := t.applyAll(changes); mistakes != nil {
		return nil, nil, nil, mistakes[0]
	}
	t.removeCompanions()
	t.forgetRemovedHosts()
	cluster, warnings, mistakes := compile(t.after, c)
	if mistakes != nil {
		if dangling, ok := errors.AsType[*danglingError](mistakes[0]); ok && c[dangling.to] != nil && t.after[dangling.to] == nil {
			return nil, nil, nil, fmt.Errorf("denied: %s is still referenced in %s", dangling.to, dangling.from)
		}
		return nil, nil, nil, mistakes[0]
	}
	for _, key := range distinct(t.touched, nil) {
		if change := (&pb.Change{Old: c[key], New: t.after[key]}); change.Old != nil || change.New != nil {
			normalised = append(normalised, change)
		}
	}
	if len(warnings) > 0 {
		_, known, _ := compile(c, nil) // if c was broken, every warning is new
		warnings = distinct(warnings, known)
	}
	return normalised, cluster, append(t.warnings, warnings...), nil
}

// distinct gives each of the items once, leaving out the excepted ones.
func distinct[T comparable](items, except []T) (kept []T) {
	seen := make(map[T]bool, len(items))
	for _, item := range except {
		seen[item] = true
	}
	for _, item := range items {
		if !seen[item] {
			seen[item] = true
			kept = append(kept, item)
		}
	}
	return kept
}

func (t *transaction) applyAll(changes []*pb.Change) (mistakes []*Mistake) {
	for _, change := range changes {
		mistakes = append(mistakes, mistakesOf(KeyOf(cmp.Or(change.GetNew(), change.GetOld())), t.apply(change))...)
	}
	return mistakes
}

func (t *transaction) apply(change *pb.Change) error {
	if old := change.GetOld(); old != nil {
		key := KeyOf(old)
		t.touched = append(t.touched, key)
		if t.before[key] == nil {
			return fmt.Errorf("%s does not exist", key)
		}
		if t.after[key] == nil && builtins()[key] != nil {
			return fmt.Errorf("denied: %s is built in, and cannot be removed", key)
		}
	}
	key := KeyOf(change.GetNew())
	if change.GetNew() == nil || t.after[key] != change.New { // a later change has replaced it
		return nil
	}
	if err := key.CheckName(); err != nil {
		return err
	}
	if key.IsHostSettings() && t.before[key] == nil {
		if _, err := t.hostNames().Resolve(key.Name); err != nil {
			return err
		}
	}
	t.touched = append(t.touched, key)
	object, err := t.normalise(change.New)
	if err != nil {
		return fmt.Errorf("%s: %w", key, err)
	}
	switch key.Kind {
	case pb.Kind_KIND_QUOTA_SET:
		sets := t.after.All(key.Kind)
		object.Position = cmp.Or(change.New.Position, t.before[key].GetPosition(), sets[len(sets)-1].Position+1)
	case pb.Kind_KIND_ADMISSION:
		object.Position = change.New.Position
	}
	t.after[key] = object
	return nil
}

// companions gives, for a kind of qconf's, the kind that has qmgr's attributes for the same queue or host.
var companions = map[pb.Kind]pb.Kind{pb.Kind_KIND_QUEUE: pb.Kind_KIND_ADMISSION, pb.Kind_KIND_EXEC_HOST: pb.Kind_KIND_NODE}

// removeCompanions removes qmgr's object with qconf's, unless the same changes have set it, as when a queue is made to route.
func (t *transaction) removeCompanions() {
	for _, key := range t.touched {
		if companion := (Key{companions[key.Kind], key.Name}); t.after[key] == nil && t.after[companion] != nil && t.after[companion] == t.before[companion] {
			delete(t.after, companion)
			t.touched = append(t.touched, companion)
		}
	}
}

// forgetRemovedHosts drops the values that were only for a removed host, since they could never apply again.
func (t *transaction) forgetRemovedHosts() {
	removed := map[string]bool{}
	for _, key := range t.touched {
		if key.Kind != pb.Kind_KIND_EXEC_HOST || t.after[key] != nil {
			continue
		}
		removed[key.Name] = true
		if own := (Key{pb.Kind_KIND_SETTINGS, key.Name}); t.after[own] != nil {
			delete(t.after, own)
			t.touched = append(t.touched, own)
			t.warnings = append(t.warnings, own.String()+" goes with its host")
		}
	}
	if len(removed) == 0 {
		return
	}
	for _, queue := range t.after.All(pb.Kind_KIND_QUEUE) {
		key, purged := KeyOf(queue), proto.CloneOf(queue)
		for _, setting := range purged.Settings {
			setting.Overrides = slices.DeleteFunc(setting.Overrides, func(o *pb.Override) bool { return removed[o.Target] })
		}
		if !proto.Equal(queue, purged) {
			t.after[key] = purged
			t.touched = append(t.touched, key)
			t.warnings = append(t.warnings, key.String()+" loses its values for the removed host")
		}
	}
}
