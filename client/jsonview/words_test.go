package jsonview

import (
	"strings"
	"testing"

	"google.golang.org/protobuf/reflect/protoreflect"

	"gridiron/proto/pb"
)

type enum interface {
	~int32
	protoreflect.Enum
	String() string
}

// words lists the JSON value of each constant but the first, in the order of their numbers.
func words[E enum]() string {
	var list []string
	for number := 1; number < E(0).Descriptor().Values().Len(); number++ {
		list = append(list, enumWord(E(number)))
	}
	return strings.Join(list, " ")
}

// Scripts read these values, and they are made from the names in the .proto files. Add to a list, and never change a word.
func TestValuesOfEnumsStayTheSame(t *testing.T) {
	for want, got := range map[string]string{
		"exited deleted time_limit cpu_limit memory_limit host_lost rescheduled step_failed hangup dependency_failed spool_failed scratch_limit": words[pb.Cause](),
		"host user limits directory files exec prolog parallel_start parallel_stop epilog starter suspend resume terminate " +
			"stage_in own_prologue own_epilogue launch_prolog launch_epilog checkpoint migrate restart clean node_prologue node_epilogue precancel": words[pb.Step](),
		"run_time cpu_time memory address_space data stack core file_size locked_memory descriptors processes process_cpu_time scratch": words[pb.Limit_Kind](),
		"resource slots queue access unavailable reserved concurrency quota":                                                            words[pb.Obstacle_Kind](),
		"done requeued parked":           words[pb.Disposition](),
		"started succeeded failed ended": words[pb.Dependency_Event](),
		"global host queue":              words[pb.Offer_Level](),
		"load fixed consumable":          words[pb.Offer_Source](),
		"user operator system":           words[pb.Hold](),
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
