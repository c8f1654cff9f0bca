package config

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"gridiron/proto/pb"
)

// A Mistake is why an object is refused, and where in the object the cause lies.
type Mistake struct {
	error
	Key Key
	Part
}

func (m *Mistake) Unwrap() error { return m.error }

// Part is a place in an object. The zero value is the object as a whole.
type Part struct {
	Attribute string
	// Line counts the lines of a Repeated attribute, from 1.
	Line int
	// item is one of a list's items, or the target of an override.
	item string
}

// partError says which part of an object an error is about, and adds nothing to its text.
type partError struct {
	error
	Part
}

func (e partError) Unwrap() error { return e.error }

// about marks an error with a part. It passes nil on.
func about(part Part, err error) error {
	if err == nil {
		return nil
	}
	return partError{err, part}
}

// attributeError puts an attribute's name before an error.
func attributeError(name string, err error) error {
	return about(Part{Attribute: name}, inContext(name, err))
}

// Split is the reverse of errors.Join, through any nesting.
func Split(err error) (single []error) {
	joined, several := err.(interface{ Unwrap() []error })
	if !several {
		return slices.DeleteFunc([]error{err}, func(err error) bool { return err == nil })
	}
	for _, err := range joined.Unwrap() {
		single = append(single, Split(err)...)
	}
	return single
}

// mistakesOf turns the error of an object, or each of its joined errors, into a Mistake.
func mistakesOf(key Key, joined error) (mistakes []*Mistake) {
	for _, err := range Split(joined) {
		m := &Mistake{error: err, Key: key}
		for marked, found := errors.AsType[partError](err); found; marked, found = errors.AsType[partError](marked.error) {
			m.Part = Part{cmp.Or(m.Attribute, marked.Attribute), cmp.Or(m.Line, marked.Line), cmp.Or(m.item, marked.item)}
		}
		mistakes = append(mistakes, m)
	}
	return mistakes
}

// Review finds all of the mistakes in a whole configuration, where Validate stops at the first. It also gives what is left without them.
//
// The damaged objects are those that could be read only in part, or not at all. A key without a name stands for all of its kind.
// No mistake is reported that only follows from such damage, or from another mistake.
func Review(objects Objects, damaged []Key) (rest Objects, mistakes []*Mistake) {
	r := &review{objects: objects.With(nil), damaged: map[Key]bool{}, dropped: map[Key][]int{}}
	for _, key := range damaged {
		r.damaged[key] = true
	}
	normalised := r.repeat(func() []*Mistake {
		t := begin(nil, r.objects.With(nil))
		found := t.applyAll(Objects{}.ChangesTo(r.objects))
		if found == nil {
			r.objects = t.after
		}
		return found
	})
	if normalised {
		r.repeat(func() []*Mistake {
			_, _, found := compile(r.objects, nil)
			return found
		})
	}
	return r.objects, r.mistakes
}

type review struct {
	objects  Objects
	damaged  map[Key]bool
	mistakes []*Mistake
	// dropped has the numbers of the lines that each object has lost.
	dropped map[Key][]int
}

// repeat leaves out what a check refuses, until it passes. It reports whether it came to that.
func (r *review) repeat(check func() []*Mistake) bool {
	for found := check(); found != nil; found = check() {
		r.mistakes = append(r.mistakes, slices.DeleteFunc(slices.Clone(found), r.follows)...)
		if !slices.ContainsFunc(found, func(m *Mistake) bool { return r.objects[m.Key] != nil }) {
			return false // only built-in objects are refused
		}
		for _, m := range found {
			r.leaveOut(m)
		}
	}
	return true
}

// follows reports whether a mistake is only that something is missing which was damaged, or has been left out.
func (r *review) follows(m *Mistake) bool {
	if dangling, ok := errors.AsType[*danglingError](m); ok {
		return r.damaged[dangling.to] || r.damaged[Key{Kind: dangling.to.Kind}]
	}
	return r.damaged[m.Key] && errors.Is(m, errNoRule)
}

// leaveOut removes the least that takes a mistake away: an item, a line, a setting or the object.
func (r *review) leaveOut(m *Mistake) {
	object := proto.CloneOf(r.objects[m.Key])
	setting := Find(object, m.Attribute)
	switch {
	// A resource's columns, and a tree's nodes, mean something only together.
	case setting == nil || m.Key.Kind == pb.Kind_KIND_RESOURCE || m.Key == Tree:
		delete(r.objects, m.Key)
		r.damaged[m.Key] = true
		return
	case m.Line > 0 && len(Lines(setting.Value)) > 0:
		setting.Value = cmp.Or(strings.Join(slices.Delete(Lines(setting.Value), m.Line-1, m.Line), "\n"), None)
		m.Line, r.damaged[m.Key] = r.dropLine(m.Key, m.Line), true
	case holds(setting, m.item) && !errors.Is(m, errors.ErrUnsupported):
		dropItem(setting, m.item)
	default:
		object.Settings = slices.DeleteFunc(object.Settings, func(s *pb.Setting) bool { return s == setting })
	}
	r.objects[m.Key] = object
}

// dropLine notes that an object loses one of the lines that it has left, and gives the number that the line had at first.
func (r *review) dropLine(key Key, line int) int {
	for _, earlier := range slices.Sorted(slices.Values(r.dropped[key])) {
		if earlier <= line {
			line++
		}
	}
	r.dropped[key] = append(r.dropped[key], line)
	return line
}

func holds(setting *pb.Setting, item string) bool {
	return slices.Contains(Items(setting.Value), item) ||
		slices.ContainsFunc(setting.Overrides, func(o *pb.Override) bool { return o.Target == item || slices.Contains(Items(o.Value), item) })
}

func dropItem(setting *pb.Setting, item string) {
	without := func(list string) string {
		return JoinItems(slices.DeleteFunc(Items(list), func(other string) bool { return other == item }))
	}
	setting.Value = without(setting.Value)
	setting.Overrides = slices.DeleteFunc(setting.Overrides, func(o *pb.Override) bool { return o.Target == item })
	for _, override := range setting.Overrides {
		override.Value = without(override.Value)
	}
}
