package sched

import (
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"gridiron/proto/pb"
)

// notScheduled are the fields of a spec that have no say in whether, when or where its job starts.
// Any other field belongs in extract, in the smallest part that covers what it decides.
var notScheduled = []protoreflect.Name{
	"name", "command", "files", "category", "context", "mail", "notify", "exit_status_steers", "origin", "resolved_origin",
	"nice", "failed_start_ends", "limit_remark", "first_queue", "clock_starts_with_command", "hooks_get_arguments", "graceful_kill", "run_follows_changes",
	"clock_stops_in_suspension",
	// The server keeps a job out of the backlog until these are met.
	"dependencies", "dependants", "awaited",
	// Only a job class reads these.
	"omissions", "default_name",
}

// specWith has one field set.
func specWith(field protoreflect.FieldDescriptor) *pb.JobSpec {
	spec := (&pb.JobSpec{}).ProtoReflect()
	switch {
	case field.IsList():
		list := spec.Mutable(field).List()
		list.Append(list.NewElement())
	case field.Message() != nil:
		spec.Mutable(field)
	default:
		spec.Set(field, protoreflect.ValueOf(map[protoreflect.Kind]any{
			protoreflect.BoolKind: true, protoreflect.StringKind: "x", protoreflect.BytesKind: []byte("x"), protoreflect.EnumKind: protoreflect.EnumNumber(1),
			protoreflect.Int32Kind: int32(1), protoreflect.Uint32Kind: uint32(1), protoreflect.Int64Kind: int64(1), protoreflect.Uint64Kind: uint64(1),
			protoreflect.DoubleKind: 1.0,
		}[field.Kind()]))
	}
	return spec.Interface().(*pb.JobSpec)
}

func TestEveryFieldOfASpecIsClassified(t *testing.T) {
	fields := (&pb.JobSpec{}).ProtoReflect().Descriptor().Fields()
	for i := range fields.Len() {
		field := fields.Get(i)
		spec := specWith(field)
		if kept := proto.Equal(SchedSpec(spec), spec); kept == slices.Contains(notScheduled, field.Name()) {
			t.Errorf("the field %s must be either in extract or in notScheduled", field.Name())
		}
		// Jobs that differ only outside the shape share a search. Whatever is left out of it must be named here.
		outside := proto.Size(SchedSpec(spec)) > 0 && proto.Size(shapeOf(spec)) == 0
		if outside != slices.Contains([]protoreflect.Name{"task_concurrency", "not_before", "listed_after_end"}, field.Name()) {
			t.Errorf("the field %s is outside the shape: %v", field.Name(), outside)
		}
	}
	for _, name := range notScheduled {
		if fields.ByName(name) == nil {
			t.Errorf("a spec has no field %s", name)
		}
	}
}
