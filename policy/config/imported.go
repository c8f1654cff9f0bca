package config

import (
	"fmt"
	"slices"
	"strings"

	"gridiron/policy/pattern"
	"gridiron/policy/resource"
	"gridiron/proto/pb"
)

// importedKey is that of a mark which no command shows, so that qconf and qmgr give the dump back as it was.
var importedKey = Key{pb.Kind_KIND_IMPORTED, Global}

// MarkImported keeps a new cluster's defaults from changing an imported site unseen. It gives what to tell the administrator.
func (c Objects) MarkImported() (notes []string) {
	const how = "add %s to params with `qconf -msconf`"
	c[importedKey] = Template(importedKey)
	var charged bool
	_ = boolean(&charged).set(nil, c.SchedulerParam(ChargeMemory)) // false if it is not there
	if charged {
		notes = append(notes, "the memory that jobs ask for is charged to their hosts; to overcommit memory, take "+ChargeMemory+" out of params with `qconf -msconf`")
	} else {
		notes = append(notes, fmt.Sprintf("memory is charged only where the site's complex_values say so; to keep jobs within every host's memory, "+how, ChargeMemory+"=true"))
	}
	if c.SchedulerParam(GPUResource) != "" {
		return notes
	}
	guess, name := "", GPU
	switch candidates := c.gpuCandidates(); {
	case len(candidates) == 1:
		guess, name = candidates[0]+" seems to stand for them: ", candidates[0]
	case len(candidates) > 1:
		guess, name = "one of "+strings.Join(candidates, ", ")+" may stand for them: ", "NAME"
	}
	return append(notes, fmt.Sprintf("GPUs are hidden from no job; %sto give each job only its own, "+how, guess, GPUResource+"="+name))
}

var soundsLikeGPU = pattern.LazyRegexp(`(?i)gpu|cuda|nvidia|tesla|rocm`)

// gpuCandidates lists the consumables and the nodes' properties by which a site may be asking for GPUs.
func (c Objects) gpuCandidates() (names []string) {
	for _, object := range c.All(pb.Kind_KIND_RESOURCE) {
		of := Find(object, "type").GetValue()
		if Find(object, "consumable").GetValue() != "NO" && (of == mapType || of == typeNames[resource.Int] || of == typeNames[resource.Double]) {
			names = append(names, object.Name)
		}
	}
	for _, node := range c.All(pb.Kind_KIND_NODE) {
		names = append(names, Items(Find(node, Properties).GetValue())...)
	}
	return slices.DeleteFunc(distinct(names, nil), func(name string) bool { return !soundsLikeGPU().MatchString(name) })
}
