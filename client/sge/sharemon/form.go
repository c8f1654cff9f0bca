package sharemon

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"gridiron/client/cli"
	"gridiron/proto/pb"
)

// field is a column. Its value is a string, a whole number, a float64 or a time.Time.
type field struct {
	name  string
	value func(node *pb.ShareNodeStatus, now time.Time) any
}

func of[T any](get func(*pb.ShareNodeStatus) T) func(*pb.ShareNodeStatus, time.Time) any {
	return func(node *pb.ShareNodeStatus, _ time.Time) any { return get(node) }
}

func present(_ *pb.ShareNodeStatus, now time.Time) any { return now }

// notKept stands for the totals without decay, which only the accounting has.
func notKept(*pb.ShareNodeStatus, time.Time) any { return 0.0 }

var fields = []field{
	{"curr_time", present},
	{"usage_time", present},
	{"node_name", of((*pb.ShareNodeStatus).GetPath)},
	{"user_name", of((*pb.ShareNodeStatus).GetUser)},
	{"project_name", of((*pb.ShareNodeStatus).GetProject)},
	{"shares", of(func(node *pb.ShareNodeStatus) uint64 { return uint64(node.Shares) })},
	{"job_count", of((*pb.ShareNodeStatus).GetRuns)},
	{"level%", of((*pb.ShareNodeStatus).GetLevel)},
	{"total%", of((*pb.ShareNodeStatus).GetTotal)},
	{"long_target_share", of((*pb.ShareNodeStatus).GetLongTarget)},
	{"short_target_share", of((*pb.ShareNodeStatus).GetShortTarget)},
	{"actual_share", of((*pb.ShareNodeStatus).GetActual)},
	{"usage", of((*pb.ShareNodeStatus).GetUsage)},
	{"cpu", of((*pb.ShareNodeStatus).GetCpuSeconds)},
	{"mem", of((*pb.ShareNodeStatus).GetMemoryGigabyteSeconds)},
	{"io", of((*pb.ShareNodeStatus).GetIoGigabytes)},
	{"ltcpu", notKept},
	{"ltmem", notKept},
	{"ltio", notKept},
}

// form says what is printed, and how.
type form struct {
	fields                         []field
	paths                          []string
	onlyLeaves, named, dates       bool
	afterField, afterNode, between string
	beforeText, afterText          string
}

func (f *form) heading() (line string) {
	for _, field := range f.fields {
		line += field.name + f.afterField
	}
	return line + f.afterNode + f.between
}

func (f *form) tree(nodes []*pb.ShareNodeStatus, now time.Time) string {
	var out strings.Builder
	for _, node := range nodes {
		if f.onlyLeaves && !node.Leaf || f.paths != nil && !slices.Contains(f.paths, node.Path) {
			continue
		}
		for _, field := range f.fields {
			if f.named {
				out.WriteString(field.name + "=")
			}
			out.WriteString(f.format(field.value(node, now)) + f.afterField)
		}
		out.WriteString(f.afterNode)
	}
	return out.String()
}

func (f *form) format(value any) string {
	switch value := value.(type) {
	case string:
		return f.beforeText + cli.Printable(value) + f.afterText
	case float64:
		return fmt.Sprintf("%f", value)
	case time.Time:
		if f.dates {
			return f.format(value.Format(time.ANSIC))
		}
		return fmt.Sprint(value.Unix())
	}
	return fmt.Sprint(value)
}
