package requisition

import (
	"slices"

	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

// List is resources with tidy values, each once. Its entries are never modified.
type List []*pb.Resource

// Of gives all that holds for a job: what it asked for, then what was filled in.
func Of(r *pb.QueueRequest) List { return slices.Concat(r.GetResources(), r.GetDefaults()) }

// Value gives a resource's value, or "".
func (l List) Value(name string) string {
	for _, entry := range l {
		if entry.Name == name {
			return entry.Value
		}
	}
	return ""
}

// Amount gives that of a known resource, or 0.
func (l List) Amount(name string) uint64 {
	amount, _ := Lookup(name).Form.Amount(l.Value(name))
	return amount
}

// With gives a copy in which a resource has the value, in its old place if it had one.
func (l List) With(name, value string) List {
	entry := &pb.Resource{Name: name, Value: value}
	if i := slices.IndexFunc(l, func(other *pb.Resource) bool { return other.Name == name }); i >= 0 {
		return slices.Concat(l[:i], List{entry}, l[i+1:])
	}
	return append(slices.Clip(l), entry)
}

// Shapes are the ways to ask for hosts. A job has one.
var Shapes = []string{Nodes, "select", "procs"}

// shapes are the ways to ask for processors. Any of them stands in for a default of another.
var shapes = append(slices.Clip(Shapes), "ncpus")

func (l List) shaped() bool {
	return slices.ContainsFunc(shapes, func(name string) bool { return l.Value(name) != "" })
}

// Lacking gives the defaults that apply to the list. Earlier ones come first.
func (l List) Lacking(defaults ...List) (added List) {
	for _, some := range defaults {
		sofar := slices.Concat(l, added)
		for _, entry := range some {
			if sofar.Value(entry.Name) == "" && !sofar.covers(entry.Name) {
				added = append(added, entry)
			}
		}
	}
	return added
}

// covers reports whether the list says in another way what a default would.
func (l List) covers(name string) bool {
	if slices.Contains(shapes, name) {
		return l.shaped()
	}
	// Both bound the same thing here, so a default for the one would undercut a request for the other.
	return Lookup(name) != nil && Lookup(name).Limit == pb.Limit_KIND_MEMORY && l.asksForMemory()
}

func (l List) asksForMemory() bool {
	_, selected, _ := parseSelection(l.Value("select"))
	return selected > 0 || slices.ContainsFunc(l, func(entry *pb.Resource) bool {
		known := Lookup(entry.Name)
		return known != nil && known.Limit == pb.Limit_KIND_MEMORY
	})
}

// HeldTo gives a queue's maximum as the limit of a job that would otherwise slip past it: one
// with no walltime, one that asks for 0, which is no limit, or for memory under another name.
func (l List) HeldTo(most List) List {
	for _, bound := range most {
		name := bound.Name
		if Lookup(name).Limit == pb.Limit_KIND_UNSPECIFIED || l.Amount(name) > 0 {
			continue
		}
		if name == Walltime || l.Value(name) != "" || name == Memory && l.outgrows(Bound(bound)) {
			l = l.With(name, bound.Value)
		}
	}
	return l
}

// outgrows reports whether the list asks for memory, and yet lets the job use more than that in all.
func (l List) outgrows(total uint64) bool {
	demand, err := l.Demand()
	return err == nil && l.asksForMemory() && !slices.ContainsFunc(demand.Limits, func(limit *pb.Limit) bool {
		return limit.Kind == pb.Limit_KIND_MEMORY && (!limit.PerSlot && limit.Value <= total || limit.Value <= total/demand.Amounts[Procct])
	})
}

// Amounts are the resources of a job that a queue can bound, in seconds, bytes or counts.
type Amounts map[string]uint64

// Within refuses amounts that lie outside a queue's bounds. What the job does not state passes.
func (a Amounts) Within(least, most List) error {
	for _, side := range [...]struct {
		bounds List
		rule   pb.Problem_Rule
		words  string
		passes func(amount, bound uint64) bool
	}{
		{most, pb.Problem_RULE_ABOVE_MAXIMUM, "at most", func(amount, bound uint64) bool { return amount <= bound }},
		{least, pb.Problem_RULE_BELOW_MINIMUM, "at least", func(amount, bound uint64) bool { return amount >= bound }},
	} {
		for _, entry := range side.bounds {
			name := entry.Name
			if name == Nodes {
				name = Nodect
			}
			if amount, stated := a[name]; stated && !side.passes(amount, Bound(entry)) {
				return wire.Refuse(pb.Problem_KIND_LIMIT, "%s must be %s %s", entry.Name, side.words, entry.Value).Under(side.rule, entry.Name)
			}
		}
	}
	return nil
}

// Bound reads a tidy entry of a queue's bounds. For nodes, that is their number.
func Bound(entry *pb.Resource) uint64 {
	if entry.Name == Nodes {
		chunks, _ := parseNodes(entry.Value)
		hosts, _ := count(&pb.Parallelism{Chunks: chunks})
		return hosts
	}
	amount, _ := Lookup(entry.Name).Form.Amount(entry.Value)
	return amount
}
