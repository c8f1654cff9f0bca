package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"gridiron/proto/pb"
)

// transaction is a configuration in the middle of a set of changes.
type transaction struct {
	before, after Objects
	// touched holds the keys that changed, in order. A key may repeat.
	touched  []Key
	warnings []string

	// These are filled when first needed.
	hostNames HostNames
	shortcuts Shortcuts
}

// Validate checks changes against c. It gives them in the form to store, with any
// that follow from them, and the new Site, and warnings about what they newly set.
// The names of the objects themselves are taken as they are.
func Validate(c Objects, changes []*pb.Change) (normalised []*pb.Change, s *Cluster, warnings []string, err error) {
	r := &transaction{before: c, after: c.With(changes)}
	for _, change := range changes {
		if err := r.apply(change); err != nil {
			return nil, nil, nil, err
		}
	}
	r.removeCompanions()
	r.forgetRemovedHosts()
	s, warnings, err = compile(r.after, c)
	if dangling, ok := errors.AsType[*danglingError](err); ok && c[dangling.to] != nil && r.after[dangling.to] == nil {
		err = fmt.Errorf("denied: %s is still referenced in %s", dangling.to, dangling.from)
	}
	if err != nil {
		return nil, nil, nil, err
	}
	for _, key := range distinct(r.touched, nil) {
		if change := (&pb.Change{Old: c[key], New: r.after[key]}); change.Old != nil || change.New != nil {
			normalised = append(normalised, change)
		}
	}
	if len(warnings) > 0 {
		_, known, _ := compile(c, nil) // if c was broken, every warning is new
		warnings = distinct(warnings, known)
	}
	return normalised, s, append(r.warnings, warnings...), nil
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

func (r *transaction) apply(change *pb.Change) error {
	if old := change.GetOld(); old != nil {
		key := KeyOf(old)
		r.touched = append(r.touched, key)
		if r.before[key] == nil {
			return fmt.Errorf("%s does not exist", key)
		}
		if r.after[key] == nil && builtins()[key] != nil {
			return fmt.Errorf("denied: %s is built in, and cannot be removed", key)
		}
	}
	key := KeyOf(change.GetNew())
	if change.GetNew() == nil || r.after[key] != change.New { // a later change has replaced it
		return nil
	}
	if err := key.CheckName(); err != nil {
		return err
	}
	if key.IsHostSettings() && r.before[key] == nil {
		if _, err := r.resolve(key.Name); err != nil {
			return err
		}
	}
	r.touched = append(r.touched, key)
	object, err := r.normalise(change.New)
	if err != nil {
		return fmt.Errorf("%s: %w", key, err)
	}
	if key.Kind == pb.Kind_KIND_QUOTA_SET {
		sets := r.after.All(key.Kind)
		object.Position = cmp.Or(change.New.Position, r.before[key].GetPosition(), sets[len(sets)-1].Position+1)
	}
	if key.Kind == pb.Kind_KIND_ADMISSION {
		object.Position = change.New.Position
	}
	r.after[key] = object
	return nil
}

// companions are the objects that have no meaning without another of the same name.
var companions = map[pb.Kind]pb.Kind{pb.Kind_KIND_QUEUE: pb.Kind_KIND_ADMISSION, pb.Kind_KIND_EXEC_HOST: pb.Kind_KIND_NODE}

// removeCompanions leaves those that the same changes have set, as when a queue is made to route.
func (r *transaction) removeCompanions() {
	for _, key := range r.touched {
		if companion := (Key{companions[key.Kind], key.Name}); r.after[key] == nil && r.after[companion] != nil && r.after[companion] == r.before[companion] {
			delete(r.after, companion)
			r.touched = append(r.touched, companion)
		}
	}
}

// forgetRemovedHosts drops the values that were only for a host that goes: they could never hold again.
func (r *transaction) forgetRemovedHosts() {
	removed := map[string]bool{}
	for _, key := range r.touched {
		if key.Kind != pb.Kind_KIND_EXEC_HOST || r.after[key] != nil {
			continue
		}
		removed[key.Name] = true
		if own := (Key{pb.Kind_KIND_SETTINGS, key.Name}); r.after[own] != nil {
			delete(r.after, own)
			r.touched = append(r.touched, own)
			r.warnings = append(r.warnings, own.String()+" goes with its host")
		}
	}
	if len(removed) == 0 {
		return
	}
	for _, queue := range r.after.All(pb.Kind_KIND_QUEUE) {
		key, purged := KeyOf(queue), proto.CloneOf(queue)
		for _, setting := range purged.Settings {
			setting.Overrides = slices.DeleteFunc(setting.Overrides, func(o *pb.Override) bool { return removed[o.Target] })
		}
		if !proto.Equal(queue, purged) {
			r.after[key] = purged
			r.touched = append(r.touched, key)
			r.warnings = append(r.warnings, key.String()+" loses its values for the removed host")
		}
	}
}
