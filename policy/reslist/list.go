package reslist

import (
	"cmp"
	"slices"
	"strings"

	"gridiron/proto/pb"
)

// List is a job's resources, or a queue's defaults or bounds. Its entries are never modified.
type List []*pb.Resource

// Of gives a job's hard request.
func Of(spec *pb.JobSpec) List { return spec.GetHard().GetResources() }

// Written gives an entry's name and value as they were written.
func Written(entry *pb.Resource) *pb.Resource { return cmp.Or(entry.Spelling, entry) }

// IsPlain reports whether an entry is a mere name and value.
func IsPlain(entry *pb.Resource) bool {
	return entry.Spelling == nil && entry.Scope == pb.Resource_SCOPE_UNSPECIFIED
}

func (l List) Where(passes func(*pb.Resource) bool) (list List) {
	for _, entry := range l {
		if passes(entry) {
			list = append(list, entry)
		}
	}
	return list
}

// Plain gives the entries that are a mere name and value.
func (l List) Plain() List { return l.Where(IsPlain) }

// NotPlain gives the entries that have a scope or a spelling.
func (l List) NotPlain() List {
	return l.Where(func(entry *pb.Resource) bool { return !IsPlain(entry) })
}

func (l List) keywordsFrom(origin pb.Resource_Origin) List {
	return l.Where(func(entry *pb.Resource) bool { return entry.Spelling != nil && entry.Origin == origin })
}

// Stated gives the keywords that the user wrote.
func (l List) Stated() List { return l.keywordsFrom(pb.Resource_ORIGIN_UNSPECIFIED) }

// Defaults gives the keywords that queues have filled in.
func (l List) Defaults() List { return l.keywordsFrom(pb.Resource_ORIGIN_DEFAULT) }

// Shown gives the stated keywords and the defaults as plain names and values, as they were written.
func (l List) Shown() List {
	shown := slices.Concat(l.Stated(), l.Defaults())
	for i, entry := range shown {
		shown[i] = entry.Spelling
	}
	return shown
}

// As gives a copy whose entries have another origin.
func (l List) As(origin pb.Resource_Origin) List {
	list := make(List, len(l))
	for i, entry := range l {
		list[i] = &pb.Resource{Name: entry.Name, Value: entry.Value, Scope: entry.Scope, Origin: origin, Spelling: entry.Spelling}
	}
	return list
}

func (l List) index(name string) int {
	return slices.IndexFunc(l, func(entry *pb.Resource) bool { return Written(entry).Name == name })
}

// Value gives what was written for a name, or "".
func (l List) Value(name string) string {
	if i := l.index(name); i >= 0 {
		return Written(l[i]).Value
	}
	return ""
}

// Amount gives a keyword's value in seconds, bytes or a count, or 0.
func (l List) Amount(keyword string) uint64 {
	amount, _ := Lookup(keyword).Form.Amount(l.Value(keyword))
	return amount
}

// Set gives a copy in which an entry takes the place of the one that was written with its name, or else comes last.
func (l List) Set(entry *pb.Resource) List {
	if i := l.index(Written(entry).Name); i >= 0 {
		return slices.Concat(l[:i], List{entry}, l[i+1:])
	}
	return append(slices.Clip(l), entry)
}

// With is Set for a plain name and value.
func (l List) With(name, value string) List { return l.Set(&pb.Resource{Name: name, Value: value}) }

// Without gives a copy that lacks what was written with some names.
func (l List) Without(names ...string) List {
	return l.Where(func(entry *pb.Resource) bool { return !slices.Contains(names, Written(entry).Name) })
}

// Equal reports whether two lists ask for the same, in the same words and order.
func (l List) Equal(other List) bool {
	return slices.EqualFunc(l, other, func(a, b *pb.Resource) bool {
		return a.Name == b.Name && a.Value == b.Value && a.Scope == b.Scope &&
			a.Spelling.GetName() == b.Spelling.GetName() && a.Spelling.GetValue() == b.Spelling.GetValue()
	})
}

// String writes the list as it was written, such as nodes=2,walltime=01:00:00.
func (l List) String() string {
	items := make([]string, len(l))
	for i, entry := range l {
		items[i] = Written(entry).Name + "=" + Written(entry).Value
	}
	return strings.Join(items, ",")
}
