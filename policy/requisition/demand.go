package requisition

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

// Demand is what a list comes to.
type Demand struct {
	Parallelism *pb.Parallelism
	Limits      []*pb.Limit
	Nice        uint32
	// Wishes are what a queue instance must offer: the run time, the memory for each slot, and the site's own resources.
	Wishes  []*pb.Resource
	Amounts Amounts
}

// Demand works the list out. It fails where two entries contradict each other.
func (l List) Demand() (*Demand, error) {
	d := &Demand{Parallelism: &pb.Parallelism{}, Amounts: Amounts{}}
	for _, entry := range l {
		if known := Lookup(entry.Name); known == nil {
			d.Wishes = append(d.Wishes, entry)
		} else if known.Form <= Count {
			d.Amounts[entry.Name], _ = known.Form.Amount(entry.Value) // it is tidy
		}
	}
	for _, step := range []struct {
		resource string
		apply    func(List) error
	}{
		{Nodes, d.shape}, {"place", d.place}, {"gpus", d.equip}, {"feature", d.narrow}, {"naccesspolicy", d.isolate}, {"nice", d.setNice},
	} {
		if err := step.apply(l); err != nil {
			return nil, wire.Refuse(pb.Problem_KIND_INVALID, "%v", err).Under(pb.Problem_RULE_BAD_VALUE, step.resource)
		}
	}
	hosts, slots := count(d.Parallelism)
	if d.Amounts[Procct], d.Amounts["procs"] = slots, slots; hosts > 0 {
		d.Amounts[Nodect] = hosts
	}
	d.limit(slots)
	return d, nil
}

func count(p *pb.Parallelism) (hosts, slots uint64) {
	for _, chunk := range p.Chunks {
		hosts, slots = hosts+uint64(chunk.Hosts), slots+uint64(chunk.Hosts)*uint64(chunk.SlotsPerHost)
	}
	for _, counts := range p.Slots {
		slots += uint64(counts.First)
	}
	return hosts, slots
}

func (d *Demand) shape(l List) (err error) {
	p := d.Parallelism
	given := slices.DeleteFunc(slices.Clone(Shapes), func(name string) bool { return l.Value(name) == "" })
	processors := uint32(1)
	switch {
	case len(given) > 1:
		return fmt.Errorf("%s cannot be asked for together", strings.Join(given, " and "))
	case l.Value(Nodes) != "":
		p.Chunks, err = parseNodes(l.Value(Nodes))
	case l.Value("select") != "":
		var memory uint64
		if p.Chunks, memory, err = parseSelection(l.Value("select")); memory > 0 && l.Value(Memory) == "" {
			d.Amounts[Memory] = memory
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

func (d *Demand) place(l List) error {
	p := d.Parallelism
	for word := range strings.FieldsFuncSeq(l.Value("place"), func(r rune) bool { return r == ':' }) {
		switch word {
		case "free", "shared":
		case "scatter", "vscatter":
			p.MayShare = false
		case "excl", "exclhost":
			p.Exclusive = true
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
		add(&one.GpusPerHost, chunk.Hosts, chunk.GpusPerHost)
		one.Properties = append(one.Properties, chunk.Properties...)
	}
	return one
}

func (d *Demand) equip(List) error {
	chunks, each, total := d.Parallelism.Chunks, min(d.Amounts["gpus"], MaxCount), uint64(0)
	if each > 0 && chunks == nil {
		return errors.New("gpus are counted for each node, so they need nodes and not procs")
	}
	for _, chunk := range chunks {
		if chunk.GpusPerHost == 0 {
			chunk.GpusPerHost = uint32(each)
		}
		total += uint64(chunk.Hosts) * uint64(chunk.GpusPerHost)
	}
	d.Amounts["gpus"] = total
	return nil
}

func (d *Demand) narrow(l List) (err error) {
	p := d.Parallelism
	p.Properties = strings.FieldsFunc(l.Value("feature")+":"+l.Value(NeedNodes), func(r rune) bool { return r == ':' })
	words := slices.Clone(p.Properties)
	if host := l.Value("host"); host != "" {
		if words = append(words, host); p.Chunks == nil {
			return errors.New("host names the first of nodes, and cannot go with procs")
		}
		first := &pb.Chunk{
			Hosts: 1, SlotsPerHost: p.Chunks[0].SlotsPerHost, GpusPerHost: p.Chunks[0].GpusPerHost, RanksPerHost: p.Chunks[0].RanksPerHost,
			Threads: p.Chunks[0].Threads, Properties: append(slices.Clone(p.Chunks[0].Properties), host),
		}
		p.Chunks[0].Hosts--
		p.Chunks = slices.DeleteFunc(append([]*pb.Chunk{first}, p.Chunks...), func(chunk *pb.Chunk) bool { return chunk.Hosts == 0 })
	}
	for _, word := range words {
		err = errors.Join(err, CheckProperty(word))
	}
	return err
}

func (d *Demand) isolate(l List) error {
	switch policy := strings.ToLower(l.Value("naccesspolicy")); policy {
	case "", "shared":
	case "singlejob", "singletask", "singleuser":
		d.Parallelism.Exclusive = true
	default:
		return fmt.Errorf("naccesspolicy=%s: write shared or singlejob", policy)
	}
	return nil
}

func (d *Demand) setNice(List) error {
	if d.Nice = uint32(d.Amounts["nice"]); d.Nice > 19 {
		return errors.New("nice is from 0 to 19")
	}
	return nil
}

// limit takes an amount of 0, at which no job could run, as none.
func (d *Demand) limit(slots uint64) {
	perSlot := uint64(0)
	for _, known := range Resources {
		amount := d.Amounts[known.Name]
		if known.Limit == pb.Limit_KIND_UNSPECIFIED || amount == 0 {
			continue
		}
		d.Limits = append(d.Limits, &pb.Limit{Kind: known.Limit, Name: known.Name, Hard: true, Value: amount, PerSlot: known.PerSlot})
		if !known.PerSlot {
			amount = (amount + slots - 1) / slots
		}
		if known.Limit == pb.Limit_KIND_MEMORY && (perSlot == 0 || amount < perSlot) {
			perSlot = amount
		}
	}
	if seconds := d.Amounts[Walltime]; seconds > 0 {
		d.Wishes = append(d.Wishes, &pb.Resource{Name: "h_rt", Value: fmt.Sprint(seconds)})
	}
	if perSlot > 0 {
		d.Wishes = append(d.Wishes, &pb.Resource{Name: "h_vmem", Value: fmt.Sprint(perSlot)})
	}
}
