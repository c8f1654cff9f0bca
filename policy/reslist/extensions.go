package reslist

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"gridiron/policy/resource"
	"gridiron/proto/pb"
)

// Torque keeps these requests for Maui or Moab without reading them. So one that can mean nothing draws a warning, and never a refusal.

// The extensions that other packages name.
const (
	AdvRes = "advres"
	Arch   = "arch"
)

// extensionTable is in the order of reading. A read that fails has changed nothing, and its error says why it has no effect.
var extensionTable = []struct {
	name string
	read func(d *Layout, value string, l List) error
	help string
}{
	{"tpn", (*Layout).readTasksPerNode, "Lays the job's processors out with so many on each host."},
	{"ngpus", (*Layout).readJobGPUs, "PBS Pro's GPUs for the whole job, spread evenly over its hosts."},
	{"hostlist", (*Layout).readHostList, "Hosts, joined by +. The job gets all of them or, if it needs fewer, some."},
	{"excludenodes", (*Layout).readExcluded, "Hosts that the job must not get."},
	{"nodeset", (*Layout).readNodeSet, "ONEOF:FEATURE:A:B gives hosts that all have A, or else all B. With ANYOF, each has either."},
	{"nodesetisoptional", func(*Layout, string, List) error { return nil }, "With true, the job takes other hosts rather than wait for a set."},
	{"partition", (*Layout).readPartitions, "The partitions that the job may run in."},
	{"os", (*Layout).readSystem, "Linux, or a property that every host must have."},
	{"opsys", (*Layout).readSystem, "The same."},
	{Arch, (*Layout).readArch, "The hosts' kind of processor, such as x86_64, or a property."},
	{"gres", (*Layout).readGeneric, "NAME[:COUNT], joined by +: the site's own resources."},
	{"software", (*Layout).readGeneric, "The same."},
	{"qos", (*Layout).readQOS, "A quality of service from maui.cfg."},
	{AdvRes, (*Layout).readReservation, "The reservation that the job must run in."},
	{"minwclimit", (*Layout).readMinRunTime, "The least walltime with which the job would rather start than wait."},
	{"jobflags", (*Layout).readFlags, "RESTARTABLE, DEDICATED and ADVRES[:NAME], joined by colons."},
	{"flags", (*Layout).readFlags, "The same."},
}

func extensions() (keywords []Keyword) {
	for _, e := range extensionTable {
		keywords = append(keywords, Keyword{Name: e.name, Form: Extension, Help: e.help})
	}
	return keywords
}

// extension gives "" if the name is that of a site's own resource.
func (l List) extension(name string) string {
	if i := l.index(name); i >= 0 && l[i].Name == "" {
		return l[i].Spelling.GetValue()
	}
	return ""
}

func (d *Layout) readExtensions(l List) {
	for _, e := range extensionTable {
		value := l.extension(e.name)
		if value == "" {
			continue
		}
		earlier := d.Warnings
		if err := e.read(d, value, l); err != nil {
			d.warn(e.name, value, err.Error())
		}
		if l.Defaults().Value(e.name) != "" {
			d.Warnings = earlier // the user can do nothing about a queue's default
		}
	}
	for _, entry := range l.Stated() {
		if keyword := Lookup(entry.Spelling.Name); keyword != nil && keyword.Help == "" && entry.Name == "" {
			d.Warnings = append(d.Warnings, fmt.Sprintf("the resource %s has no effect in Gridiron", keyword.Name))
		}
	}
}

func (d *Layout) warn(name, value, why string) {
	d.Warnings = append(d.Warnings, fmt.Sprintf("%s=%.60s has no effect, since %s", name, value, why))
}

func (d *Layout) require(term string) {
	d.Parallelism.Properties = append(d.Parallelism.Properties, term)
}

// readTasksPerNode keeps the number of processors. The last host gets what is left over.
func (d *Layout) readTasksPerNode(value string, _ List) error {
	p, each := d.Parallelism, uint32(0)
	if err := readCount(&each, strings.TrimSuffix(value, "+"), 1); err != nil {
		return err
	}
	total := FewestSlots(p)
	if len(p.Chunks) > 1 || p.MayShare || total > MaxCount {
		return errors.New("the job lays its processors out itself")
	}
	like := new(pb.Chunk)
	if p.Chunks != nil {
		like = p.Chunks[0]
	}
	p.Chunks, p.Slots, d.MayShare, d.Amounts["gpus"] = nil, nil, false, 0
	for _, part := range [...]struct{ hosts, slots uint32 }{{uint32(total) / each, each}, {1, uint32(total) % each}} {
		if part.hosts > 0 && part.slots > 0 {
			chunk := proto.CloneOf(like)
			chunk.Hosts, chunk.SlotsPerHost = part.hosts, part.slots
			p.Chunks = append(p.Chunks, chunk)
			d.Amounts["gpus"] += uint64(chunk.Hosts) * uint64(GPUs(chunk))
		}
	}
	return nil
}

// readJobGPUs rounds up, so that the job has no fewer than it asks for.
func (d *Layout) readJobGPUs(value string, _ List) error {
	total, hosts := uint32(0), HostCount(d.Parallelism.Chunks)
	if err := readCount(&total, value, 0); err != nil {
		return err
	} else if hosts == 0 {
		return errors.New("GPUs need nodes or ncpus, and not procs")
	}
	for _, chunk := range d.Parallelism.Chunks {
		d.giveGPUs(chunk, uint32((uint64(total)+hosts-1)/hosts))
	}
	return nil
}

// hostNames leaves out the counts that a list such as a:ppn=2+b:4 has.
func hostNames(value string) (names []string, err error) {
	for _, word := range split(strings.TrimRight(value, "^*"), "+:") {
		if !strings.Contains(word, "=") && !digits().MatchString(word) {
			names, err = append(names, word), cmp.Or(err, CheckProperty(word))
		}
	}
	if names == nil {
		return nil, errors.New("it names no host")
	}
	return slices.Compact(names), err
}

func (d *Layout) readHostList(value string, _ List) error {
	hosts, err := hostNames(value)
	switch {
	case err != nil:
	case uint64(len(hosts)) < HostCount(d.Parallelism.Chunks) && !strings.HasSuffix(value, "^"):
		d.pin(hosts)
	default:
		d.require(strings.Join(hosts, "|"))
	}
	return err
}

func (d *Layout) readExcluded(value string, _ List) error {
	hosts, err := hostNames(value)
	if err != nil {
		return err
	}
	for _, host := range hosts {
		d.require("!" + host)
	}
	return nil
}

// NodeSets gives the sets of pb.Parallelism for a policy: ONEOF, FIRSTOF or ANYOF.
func NodeSets(policy string, properties []string, optional bool) []string {
	if policy == "ANYOF" {
		properties = []string{strings.Join(properties, "|")}
	}
	if optional {
		return append(properties, "")
	}
	return properties
}

func (d *Layout) readNodeSet(value string, l List) error {
	words := split(value, ":+")
	if len(words) < 3 || !slices.Contains([]string{"ONEOF", "FIRSTOF", "ANYOF"}, strings.ToUpper(words[0])) || !strings.EqualFold(words[1], "FEATURE") {
		return errors.New("it is not ONEOF:FEATURE or ANYOF:FEATURE with a list of properties")
	}
	known := distinctWhere(words[2:], d.site.HasProperty)
	if known == nil {
		return errors.New("no node has any of these properties")
	}
	d.Parallelism.NodeSets = NodeSets(strings.ToUpper(words[0]), known, strings.EqualFold(l.extension("nodesetisoptional"), "true"))
	return nil
}

func distinctWhere(words []string, keep func(string) bool) (kept []string) {
	for _, word := range words {
		if keep(word) && !slices.Contains(kept, word) {
			kept = append(kept, word)
		}
	}
	return kept
}

// readPartitions takes a property for a partition at a site that has none of that name.
func (d *Layout) readPartitions(value string, _ List) error {
	names := split(value, ":+|")
	switch partitions, properties := distinctWhere(names, d.site.HasPartition), distinctWhere(names, d.site.HasProperty); {
	case partitions != nil:
		d.Parallelism.Partitions = partitions
	case properties != nil:
		d.require(strings.Join(properties, "|"))
	case !strings.EqualFold(value, "ALL") && value != "DEFAULT":
		return errors.New("there is no such partition")
	}
	return nil
}

func (d *Layout) readSystem(value string, _ List) error {
	switch {
	case d.site.HasProperty(value):
		d.require(value)
	case !strings.EqualFold(value, "linux"):
		return errors.New("no node has that property")
	}
	return nil
}

var architectures = map[string]string{"x86_64": "lx-amd64", "amd64": "lx-amd64", "aarch64": "lx-arm64", "arm64": "lx-arm64"}

func (d *Layout) readArch(value string, l List) error {
	if arch := architectures[strings.ToLower(value)]; arch != "" && !d.site.HasProperty(value) && d.site.Resource(Arch) != nil {
		d.imply(Arch, arch)
		return nil
	}
	return d.readSystem(value, l)
}

// imply asks for one of the site's own resources.
func (d *Layout) imply(name, value string) {
	d.Implied = append(d.Implied, List{SiteResource(name, value)}.As(pb.Resource_ORIGIN_DERIVED)...)
}

// readGeneric reads names, each of which a count may follow. It warns of each that means nothing.
func (d *Layout) readGeneric(value string, l List) error {
	words := split(value, ":+%@=")
	for i, name := range words {
		count := uint32(1)
		if i+1 < len(words) {
			_ = readCount(&count, words[i+1], 0) // if it is the next name, the count stays 1
		}
		switch of := d.site.Resource(name); {
		case digits().MatchString(name), count == 0:
		case (name == d.site.GPUName() || of != nil && of.IsGPU) && d.Parallelism.Chunks != nil:
			for _, chunk := range d.Parallelism.Chunks {
				d.giveGPUs(chunk, count)
			}
		case of != nil && of.Requestable != resource.Unrequestable && (of.Type.Numeric() || of.Type == resource.Bool) && of.Name != "slots":
			if of.Type == resource.Bool {
				count = 1
			}
			if l.Value(of.Name) == "" && d.Implied.Value(of.Name) == "" {
				d.imply(of.Name, fmt.Sprint(count))
			}
		case d.site.HasProperty(name):
			d.require(name)
		default:
			d.Warnings = append(d.Warnings, fmt.Sprintf("the generic resource %.60s has no effect until the cluster defines it", name))
		}
	}
	return nil
}

func (d *Layout) readQOS(value string, _ List) error {
	if !d.site.HasQOS(value) {
		return errors.New("there is no such quality of service")
	}
	d.QOS = value
	return nil
}

func (d *Layout) readReservation(value string, _ List) error {
	d.Reservation = &value
	return nil
}

func (d *Layout) readMinRunTime(value string, _ List) error {
	seconds, err := Time.Amount(value)
	if err != nil {
		return errors.New("it is not a time")
	}
	d.MinRunTime = time.Duration(min(seconds, math.MaxInt32)) * time.Second
	return nil
}

const restartable = "RESTARTABLE"

// flagNames tell the flag after ADVRES from the name of a reservation.
var flagNames = []string{restartable, "DEDICATED", "PREEMPTEE", "PREEMPTOR", "NOQUEUE", "SUSPENDABLE", "BESTEFFORT", "NOBF"}

func (d *Layout) readFlags(value string, _ List) error {
	flags := split(value, ":+")
	for i := 0; i < len(flags); i++ {
		switch strings.ToUpper(flags[i]) {
		case restartable:
		case "DEDICATED":
			d.Implied = d.Implied.Set(Exclusive(pb.Resource_ORIGIN_DERIVED))
		case "ADVRES":
			d.Reservation = cmp.Or(d.Reservation, new(string))
			if i+1 < len(flags) && !slices.Contains(flagNames, strings.ToUpper(flags[i+1])) {
				i++
				d.Reservation = &flags[i]
			}
		default:
			d.Warnings = append(d.Warnings, fmt.Sprintf("the job flag %.60s has no effect in Gridiron", flags[i]))
		}
	}
	return nil
}

// Restartable reports whether the job's flags let it run again from its beginning.
func (l List) Restartable() bool {
	return slices.Contains(split(strings.ToUpper(l.extension("jobflags")+":"+l.extension("flags")), ":+"), restartable)
}
