package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"google.golang.org/protobuf/proto"

	"gridiron/policy/resource"
	"gridiron/proto/pb"
)

var typeNames = []string{
	resource.Int: "INT", resource.Double: "DOUBLE", resource.Time: "TIME", resource.Memory: "MEMORY", resource.Bool: "BOOL",
	resource.String: "STRING", resource.CaselessString: "CSTRING", resource.RestrictedString: "RESTRING", resource.Host: "HOST",
}

// mapType is the type of a resource map, whose amounts are those of an INT.
const mapType = "RSMAP"

func resourceAttributes(d *resource.Definition) []Attribute {
	// The type is read before the default, but after this table is made.
	parseDefault := func(text string) (resource.Value, error) { return d.Type.Parse(text) }
	setType := func(index int) { d.Type, d.HasIDs = resource.Type(index%len(typeNames)), index == len(typeNames) }
	return []Attribute{
		{"shortcut", None, word(&d.Shortcut), "A short name for the resource."},
		{"type", "INT", choice(setType, append(typeNames, mapType)...), "How values are written and compared."},
		{"relop", "==", enum(&d.Relation, "==", "!=", "<=", "<", ">=", ">", "EXCL"), "The comparison that must be true, with the job's request on the left and the offered value on the right."},
		{"requestable", "YES", enum(&d.Requestable, "YES", "NO", "FORCED").abbreviated(), "Whether jobs may, or must, ask for the resource."},
		{"consumable", "NO", enum(&d.Consumption, "NO", "YES", "JOB", "HOST").abbreviated(), "Whether running jobs use the resource up: for each slot (YES), once (JOB), or once on each host (HOST)."},
		{"default", "0", optional(&d.Default, scalar(&d.Default, parseDefault)), "How much of a consumable a job uses if it does not ask for any."},
		{"urgency", "0", number(&d.Urgency), "The urgency that a job gains by asking for the resource."},
		{"aapre", "NO", columnFlag().ifGiven(), "Whether a preempted job gives the resource back. It is only kept: such a job is requeued, and gives all back."},
		{"affinity", "0.000000", number(nil).ignored().ifGiven(), "How much jobs that ask for the resource attract or repel each other."},
		{"do_report", "YES", columnFlag().ifGiven(), "Whether hosts report the value. It is only kept: they report all that they know."},
		{"is_static", "NO", columnFlag().ifGiven(), "Whether the reported value never changes. It is only kept."},
	}
}

// columnFlag takes one of Univa's further columns. They differ among its own built-ins, so neither value draws a warning.
func columnFlag() Syntax { return choice(func(int) {}, "YES", "NO", "TRUE", "FALSE", "1", "0") }

// limit is a pair of resources, s_NAME and h_NAME.
type limit struct {
	name string
	of   resource.Type
	help string
}

// A queue has attributes for queueLimits, but not for extraLimits, which Grid Engine lacks.
var (
	queueLimits = []limit{
		{"rt", resource.Time, "run time"},
		{"cpu", resource.Time, "processor time, for each slot"},
		{"fsize", resource.Memory, "the size of a file"},
		{"data", resource.Memory, "the data segment"},
		{"stack", resource.Memory, "the stack"},
		{"core", resource.Memory, "the size of a core file"},
		{"rss", resource.Memory, "resident memory"},
		{"vmem", resource.Memory, "memory, for each slot"},
	}
	extraLimits = []limit{{name: "descriptors", of: resource.Int}, {name: "memorylocked", of: resource.Memory}, {name: "maxproc", of: resource.Int}}
)

func limitNames(limits ...limit) (names []string) {
	for _, limit := range limits {
		names = append(names, "s_"+limit.name, "h_"+limit.name)
	}
	return names
}

// ExtraLimits names the built-in resources that Grid Engine does not have.
func ExtraLimits() []string { return limitNames(extraLimits...) }

// The built-in resources apart from the limits: name, shortcut, type, relop, requestable.
const builtinTable = `arch a STRING == YES
calendar c STRING == YES
cpu cpu DOUBLE >= YES
display_win_gui dwg BOOL == YES
hostname h HOST == YES
load_avg la DOUBLE >= NO
load_long ll DOUBLE >= NO
load_medium lm DOUBLE >= NO
load_short ls DOUBLE >= NO
m_core core INT <= YES
m_socket socket INT <= YES
m_thread thread INT <= YES
m_topology topo STRING == YES
m_topology_inuse utopo STRING == YES
mem_free mf MEMORY <= YES
mem_total mt MEMORY <= YES
mem_used mu MEMORY >= YES
min_cpu_interval mci TIME <= NO
np_load_avg nla DOUBLE >= NO
np_load_long nll DOUBLE >= NO
np_load_medium nlm DOUBLE >= NO
np_load_short nls DOUBLE >= NO
num_proc p INT == YES
qname q STRING == YES
rerun re BOOL == NO
seq_no seq INT == NO
slots s INT <= YES
swap_free sf MEMORY <= YES
swap_rate sr MEMORY >= YES
swap_rsvd srsv MEMORY >= YES
swap_total st MEMORY <= YES
swap_used su MEMORY >= YES
tmpdir tmp STRING == NO
virtual_free vf MEMORY <= YES
virtual_total vt MEMORY <= YES
virtual_used vu MEMORY >= YES`

// The resources of Univa's that the scheduler gives a meaning.
const (
	MemFree         = "m_mem_free"
	ExpectedRunTime = "d_rt"
)

// suppliedTable has Univa's built-in resources: name, shortcut, type, relop, consumable. A site may have its own use for any of the names.
const suppliedTable = `d_rt d_rt TIME <= NO
m_cache_l1 mcache1 MEMORY <= NO
m_cache_l2 mcache2 MEMORY <= NO
m_cache_l3 mcache3 MEMORY <= NO
m_mem_free mfree MEMORY <= YES
m_mem_total mtotal MEMORY <= NO
m_mem_used mused MEMORY >= NO
m_numa_nodes m_numa_nodes INT <= NO
m_topology_numa unuma RESTRING == NO`

// supplied gives the resources of suppliedTable.
var supplied = sync.OnceValue(func() (resources []*pb.Object) {
	for line := range strings.Lines(suppliedTable) {
		row := strings.Fields(line)
		zero := cmp.Or(map[string]string{"TIME": "0:0:0", "RESTRING": None}[row[2]], "0")
		resources = append(resources, Template(Key{pb.Kind_KIND_RESOURCE, row[0]}, "shortcut", row[1], "type", row[2], "relop", row[3], "consumable", row[4], "default", zero))
	}
	return resources
})

// IsSupplied reports whether a resource is one of Univa's, which jobs may ask for even where it is not stored.
func IsSupplied(key Key) bool {
	return slices.ContainsFunc(supplied(), func(object *pb.Object) bool { return KeyOf(object) == key })
}

// IsSuppliedRow reports whether a row of qconf -sc is one of Univa's resources, just as Gridiron supplies it.
func IsSuppliedRow(words []string) bool {
	return slices.ContainsFunc(supplied(), func(object *pb.Object) bool {
		return len(words) > len(object.Settings) && words[0] == object.Name &&
			slices.EqualFunc(object.Settings, words[1:1+len(object.Settings)], func(s *pb.Setting, word string) bool { return s.Value == word })
	})
}

// Supply adds those of the resources whose names are free. One whose shortcut is taken does without.
func (c Objects) Supply(resources []*pb.Object) {
	taken := map[string]bool{}
	for key, object := range c {
		if key.Kind == pb.Kind_KIND_RESOURCE {
			taken[key.Name], taken[Find(object, "shortcut").GetValue()] = true, true
		}
	}
	for _, object := range resources {
		if taken[object.Name] {
			continue
		}
		if taken[Find(object, "shortcut").GetValue()] {
			object = proto.CloneOf(object)
			Set(object, "shortcut", object.Name)
		}
		c[KeyOf(object)] = object
	}
}

// builtins are the objects that every cluster has. They stand in for any that are not stored.
var builtins = sync.OnceValue(func() Objects {
	objects := Objects{}
	add := func(key Key, pairs ...string) { objects[key] = Template(key, pairs...) }
	addResource := func(name, shortcut, of, relop, requestable string) {
		zero := cmp.Or(map[string]string{"TIME": "0:0:0", "STRING": None, "HOST": None}[of], "0")
		pairs := []string{"shortcut", shortcut, "type", of, "relop", relop, "requestable", requestable, "default", zero}
		if name == Slots {
			pairs = append(pairs, "consumable", "YES", "default", "1", "urgency", "1000")
		}
		add(Key{pb.Kind_KIND_RESOURCE, name}, pairs...)
	}
	for line := range strings.Lines(builtinTable) {
		row := strings.Fields(line)
		addResource(row[0], row[1], row[2], row[3], row[4])
	}
	for _, limit := range slices.Concat(queueLimits, extraLimits) {
		for _, name := range limitNames(limit) {
			addResource(name, name, typeNames[limit.of], "<=", "YES")
		}
	}
	add(Key{pb.Kind_KIND_EXEC_HOST, Global})
	add(Key{pb.Kind_KIND_SETTINGS, Global})
	add(Key{pb.Kind_KIND_SCHEDULER, Global})
	add(Key{pb.Kind_KIND_SERVER, Global})
	return objects
})

func (c *compiler) resource(object *pb.Object) error {
	definition := &resource.Definition{Name: object.Name}
	if err := c.read(object, resourceAttributes(definition)); err != nil {
		return err
	}
	definition.Shortcut = cmp.Or(definition.Shortcut, definition.Name)
	if err := checkDefinition(definition); err != nil {
		return fmt.Errorf("%s %w", KeyOf(object), err)
	}
	for _, name := range []string{definition.Name, definition.Shortcut} {
		if err := (Key{object.Kind, name}).CheckName(); err != nil {
			return err
		}
		if other := c.cluster.Resources[name]; other != nil && other != definition {
			return fmt.Errorf("a name or shortcut %q already exists: %q and %q cannot both have it", name, other.Name, definition.Name)
		}
		c.cluster.Resources[name] = definition
	}
	if definition.Consumption == resource.NotConsumed && (definition.Default.Number != 0 || !definition.Type.Numeric() && definition.Default.Text != "") {
		c.warn("%s: the default %s has no effect, since it is not a consumable", KeyOf(object), definition.Default.Text)
	}
	return nil
}

func checkDefinition(d *resource.Definition) error {
	// The two types of plain string differ in name only.
	plain := func(name string) string { return strings.TrimPrefix(name, "RE") }
	builtinType := Find(builtins()[Key{pb.Kind_KIND_RESOURCE, d.Name}], "type").GetValue()
	consumed := d.Consumption != resource.NotConsumed
	switch {
	case builtinType != "" && plain(builtinType) != plain(typeNames[d.Type]):
		return fmt.Errorf("is built in, and its type must stay %s", builtinType)
	case d.Name == Slots && d.Consumption != resource.PerSlot:
		return errors.New("must stay a consumable")
	case d.HasIDs && builtinType != "":
		return fmt.Errorf("is built in, and its type must stay %s", builtinType)
	case d.HasIDs && !consumed:
		return fmt.Errorf("of type %s must be a consumable", mapType)
	case consumed && !d.Type.Numeric():
		return fmt.Errorf("of type %s cannot be a consumable", typeNames[d.Type])
	case d.Relation == resource.Exclusive && (!consumed || d.Type != resource.Bool):
		return errors.New("must be a consumable of type BOOL to have the relop EXCL")
	case consumed && d.Relation != resource.AtMost && d.Relation != resource.Exclusive:
		return errors.New("is a consumable, so its relop must be <= or EXCL")
	case !d.Type.Numeric() && d.Relation != resource.Equal && d.Relation != resource.NotEqual:
		return errors.New("is not a number, so its relop must be == or !=")
	case d.Default.Number < 0:
		return errors.New("cannot have a negative default")
	}
	return nil
}
