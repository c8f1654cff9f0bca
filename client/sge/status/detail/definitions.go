package detail

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"gridiron/policy/config"
	"gridiron/policy/resource"
	"gridiron/proto/pb"
)

// Definitions are the cluster's resources, which give requests their types.
type Definitions config.Objects

// valueType is a type of resource. Its place in valueTypes, from 1, is its number in XML.
type valueType struct {
	name string
	resource.Type
}

var valueTypes = []valueType{
	{"INT", resource.Int}, {"STRING", resource.String}, {"TIME", resource.Time}, {"MEMORY", resource.Memory},
	{"BOOL", resource.Bool}, {"CSTRING", resource.CaselessString}, {"HOST", resource.Host},
	{"DOUBLE", resource.Double}, {"RESTRING", resource.RestrictedString},
}

// attribute looks up an attribute of a requested resource. It is empty if the resource has been removed.
func (d Definitions) attribute(r *pb.Resource, name string) string {
	return config.Find(d[config.Key{Kind: pb.Kind_KIND_RESOURCE, Name: r.Name}], name).GetValue()
}

// typed gives an index into valueTypes, or -1, and the amount asked for. What is not a number counts as 0.
func (d Definitions) typed(r *pb.Resource) (kind int, amount float64) {
	name := d.attribute(r, "type")
	kind = slices.IndexFunc(valueTypes, func(t valueType) bool { return t.name == name })
	if kind >= 0 {
		value, _ := valueTypes[kind].Parse(r.Value)
		amount = min(value.Number, math.MaxFloat64)
	}
	return kind, amount
}

// urgency is what a hard request adds to the urgency of its job.
func (d Definitions) urgency(r *pb.Resource, slots uint32) string {
	urgency, _ := strconv.ParseFloat(d.attribute(r, "urgency"), 64)
	if kind, amount := d.typed(r); kind >= 0 && valueTypes[kind].Numeric() {
		urgency = urgency * amount * float64(slots)
	}
	return fmt.Sprintf("%f", urgency)
}
