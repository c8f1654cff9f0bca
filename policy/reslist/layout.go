package reslist

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"gridiron/policy/resource"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

// The consumables that a layout can ask for.
const (
	GPU = "gpu"
	// ExclusiveUse is offered by every host. No site can define a resource with a blank in its name.
	ExclusiveUse = "exclusive use"
)

// Exclusive is the entry with which a job has each of its hosts to itself.
func Exclusive(origin pb.Resource_Origin) *pb.Resource {
	return &pb.Resource{Name: ExclusiveUse, Value: "true", Scope: pb.Resource_SCOPE_HOST, Origin: origin}
}

// GPUs gives how many GPUs a chunk asks for on each of its hosts.
func GPUs(chunk *pb.Chunk) uint32 {
	count, _ := strconv.ParseUint(List(chunk.Resources).Value(GPU), 10, 32)
	return uint32(count)
}

// SetGPUs makes a chunk ask for so many GPUs on each of its hosts.
func SetGPUs(chunk *pb.Chunk, count uint32) {
	chunk.Resources = List(chunk.Resources).Without(GPU)
	if count > 0 {
		chunk.Resources = append(chunk.Resources, &pb.Resource{Name: GPU, Value: fmt.Sprint(min(count, MaxCount)), Scope: pb.Resource_SCOPE_CHUNK})
	}
}

// MaxNice is the highest nice value that Linux has.
const MaxNice = 19

// Layout is what the keywords that name no resource come to.
type Layout struct {
	Parallelism *pb.Parallelism
	Nice        uint32
	// Implied are the entries that those keywords bring with them, such as the memory of select's chunks.
	Implied List
	// Amounts has all of the list that a queue can bound.
	Amounts Amounts
	// MayShare is set if a site can let the chunks share hosts.
	MayShare bool
	// QOS, Reservation and MinRunTime are as in pb.JobSpec.
	QOS         string
	Reservation *string
	MinRunTime  time.Duration
	// Warnings tell of what can mean nothing at this site.
	Warnings []string

	site Site
}

// Site is what gives a meaning to the names in a request.
type Site interface {
	// Resource gives nil for a name that is not defined.
	Resource(name string) *resource.Definition
	// GPUName is the site's own word for its GPUs, or "".
	GPUName() string
	HasProperty(name string) bool
	HasPartition(name string) bool
	HasQOS(name string) bool
}

// Layout works a list of keywords out. It fails where two of them contradict each other.
func (l List) Layout(site Site) (*Layout, error) {
	d := &Layout{Parallelism: &pb.Parallelism{}, Amounts: Amounts{}, site: site}
	for _, entry := range l {
		written := Written(entry)
		if keyword := Lookup(written.Name); keyword != nil && keyword.Form <= Count {
			d.Amounts[written.Name], _ = keyword.Form.Amount(written.Value) // Translate has checked it
		}
	}
	for _, step := range []struct {
		keyword string
		apply   func(List) error
	}{
		{Nodes, d.readShape}, {"place", d.readPlace}, {"gpus", d.readGPUs}, {"feature", d.readProperties}, {"naccesspolicy", d.readAccessPolicy}, {"nice", d.readNice},
	} {
		if err := step.apply(l); err != nil {
			return nil, wire.Refuse(pb.Problem_KIND_INVALID, "%v", err).Under(pb.Problem_RULE_BAD_VALUE, step.keyword)
		}
	}
	d.readExtensions(l)
	slots := uint64(FewestSlots(d.Parallelism))
	d.Amounts[Procct], d.Amounts["procs"] = slots, slots
	if hosts := HostCount(d.Parallelism.Chunks); hosts > 0 {
		d.Amounts[Nodect] = hosts
	}
	return d, nil
}

// FewestSlots is the least that a job would start with.
func FewestSlots(p *pb.Parallelism) int {
	if p == nil {
		return 1
	}
	fewest := 0
	for _, chunk := range p.Chunks {
		fewest += int(chunk.Hosts) * int(chunk.SlotsPerHost)
	}
	for i, counts := range p.Slots {
		if i == 0 || int(counts.First) < fewest {
			fewest = int(counts.First)
		}
	}
	return fewest
}

// HostCount is how many hosts some chunks ask for.
func HostCount(chunks []*pb.Chunk) (hosts uint64) {
	for _, chunk := range chunks {
		hosts += uint64(chunk.Hosts)
	}
	return hosts
}

func (d *Layout) readShape(l List) (err error) {
	p := d.Parallelism
	given := slices.DeleteFunc(slices.Clone(Shapes), func(name string) bool { return l.Value(name) == "" })
	processors := uint32(1)
	switch {
	case len(given) > 1:
		return fmt.Errorf("%s cannot be asked for together", strings.Join(given, " and "))
	case l.Value(Nodes) != "":
		p.Chunks, err = parseNodes(l.Value(Nodes))
		d.MayShare = true
	case l.Value("select") != "":
		var memory uint64
		p.Chunks, memory, err = parseSelection(l.Value("select"))
		if memory > 0 && l.Value(Memory) == "" {
			total, _ := Translate(Memory, fmt.Sprint(memory)) // parseSelection has bounded it
			d.Amounts[Memory], d.Implied = memory, List{total}.As(pb.Resource_ORIGIN_DERIVED)
		}
		for _, chunk := range p.Chunks {
			err = cmp.Or(err, resolveChunk(chunk, d.site))
		}
		p.MayShare = true
	case l.Value("procs") != "":
		err = readCount(&processors, l.Value("procs"), 1)
		p.Slots = []*pb.Range{{First: processors, Last: processors, Step: 1}}
	default:
		p.Chunks = []*pb.Chunk{{Hosts: 1, SlotsPerHost: 1}}
	}
	// Beside a single node with no ppn, ncpus is the only word on its processors.
	if ncpus := l.Value("ncpus"); err == nil && ncpus != "" && len(p.Chunks) == 1 && p.Chunks[0].Hosts == 1 && p.Chunks[0].SlotsPerHost == 1 {
		err = readCount(&p.Chunks[0].SlotsPerHost, ncpus, 1)
	}
	return err
}

func (d *Layout) readPlace(l List) error {
	p := d.Parallelism
	for word := range strings.FieldsFuncSeq(l.Value("place"), func(r rune) bool { return r == ':' }) {
		switch word {
		case "free", "shared":
		case "scatter", "vscatter":
			p.MayShare, d.MayShare = false, false
		case "excl", "exclhost":
			d.Implied = d.Implied.Set(Exclusive(pb.Resource_ORIGIN_DERIVED))
		case "pack":
			if !p.MayShare {
				return errors.New("place=pack needs select")
			}
			p.Chunks = []*pb.Chunk{packed(p.Chunks)}
		default:
			return fmt.Errorf("place=%s: write free, scatter or pack, and excl", word)
		}
	}
	return nil
}

func packed(chunks []*pb.Chunk) *pb.Chunk {
	one := &pb.Chunk{Hosts: 1, Threads: chunks[0].Threads}
	add := func(sum *uint32, hosts, each uint32) {
		*sum = uint32(min(uint64(*sum)+uint64(hosts)*uint64(each), MaxCount))
	}
	for _, chunk := range chunks {
		add(&one.SlotsPerHost, chunk.Hosts, chunk.SlotsPerHost)
		add(&one.RanksPerHost, chunk.Hosts, chunk.RanksPerHost)
		for _, entry := range List(chunk.Resources).NotPlain() {
			each, _ := strconv.ParseFloat(entry.Value, 64) // it was written as a number
			addDemand(one, entry.Name, each*float64(chunk.Hosts))
		}
		one.Resources = append(one.Resources, List(chunk.Resources).Plain()...)
		one.Properties = append(one.Properties, chunk.Properties...)
	}
	return one
}

func (d *Layout) readGPUs(List) error {
	chunks, each, total := d.Parallelism.Chunks, min(d.Amounts["gpus"], MaxCount), uint64(0)
	if each > 0 && chunks == nil {
		return errors.New("gpus are counted for each node, so they need nodes and not procs")
	}
	for _, chunk := range chunks {
		SetGPUs(chunk, cmp.Or(GPUs(chunk), uint32(each)))
		total += uint64(chunk.Hosts) * uint64(GPUs(chunk))
	}
	d.Amounts["gpus"] = total
	return nil
}

// ImplyGPUs gives a GPU to the chunks that ask for none, but for a property which stands for one.
func (d *Layout) ImplyGPUs(property string) {
	for _, chunk := range d.Parallelism.Chunks {
		if slices.Contains(chunk.Properties, property) || slices.Contains(d.Parallelism.Properties, property) {
			d.giveGPUs(chunk, 1)
		}
	}
}

// giveGPUs leaves a chunk that has a number of its own as it is.
func (d *Layout) giveGPUs(chunk *pb.Chunk, count uint32) {
	if GPUs(chunk) == 0 {
		SetGPUs(chunk, count)
		d.Amounts["gpus"] += uint64(chunk.Hosts) * uint64(count)
	}
}

func (d *Layout) readProperties(l List) (err error) {
	p := d.Parallelism
	p.Properties = split(l.Value("feature")+":"+l.Value(NeedNodes), ":&")
	for _, term := range p.Properties {
		err = errors.Join(err, checkTerm(term))
	}
	switch host := l.Value("host"); {
	case host == "":
		return err
	case p.Chunks == nil:
		return errors.New("host names the first of nodes, and cannot go with procs")
	default:
		d.pin([]string{host})
		return errors.Join(err, CheckProperty(host))
	}
}

func split(text, separators string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(separators, r) })
}

// pin names the job's first hosts. There must be no more names than hosts.
func (d *Layout) pin(hosts []string) {
	var named []*pb.Chunk
	rest := d.Parallelism.Chunks
	for _, host := range hosts {
		one := proto.CloneOf(rest[0])
		one.Hosts, one.Properties = 1, append(one.Properties, host)
		named = append(named, one)
		rest[0].Hosts--
		if rest[0].Hosts == 0 {
			rest = rest[1:]
		}
	}
	d.Parallelism.Chunks = slices.Concat(named, rest)
}

func (d *Layout) readAccessPolicy(l List) error {
	switch policy := strings.ToLower(l.Value("naccesspolicy")); policy {
	case "", "shared":
	case "singleuser":
		d.Parallelism.SingleUser = true
	case "singlejob", "singletask", "dedicated":
		d.Implied = d.Implied.Set(Exclusive(pb.Resource_ORIGIN_DERIVED))
	default:
		d.warn("naccesspolicy", policy, "it is not shared, singleuser or singlejob")
	}
	return nil
}

func (d *Layout) readNice(List) error {
	d.Nice = uint32(d.Amounts["nice"])
	if d.Nice > MaxNice {
		return fmt.Errorf("nice is from 0 to %d", MaxNice)
	}
	return nil
}
