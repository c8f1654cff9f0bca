package explain

import (
	"math"
	"slices"

	"google.golang.org/protobuf/proto"

	"gridiron/proto/pb"
)

// Raised gives the settings to try next, such as h_vmem=8G, for runs that the same limit has ended. It gives nil if no limit did.
// How much more a run would have needed is not known, so the limit is doubled, and again while that leaves little room for what one had used.
func Raised(records ...*pb.AccountingRecord) (settings []string) {
	const room = 1.25
	var worst *pb.AccountingRecord
	factor := 0.0
	for _, record := range records {
		passed := Passed(record)
		if passed == nil || passed.Limit.Value == 0 {
			continue
		}
		needed := room * float64(passed.Used) / float64(passed.Limit.Value)
		if passed.Limit.Kind == pb.Limit_KIND_RUN_TIME {
			needed = 0 // what goes beyond a time limit is only the time that it took to end the run
		}
		if its := math.Exp2(math.Ceil(math.Log2(max(needed, 2)))); its > factor {
			worst, factor = record, its
		}
	}
	if worst == nil {
		return nil
	}
	passed := Passed(worst).Limit
	raised := []*pb.Limit{passed}
	// The job's other limits of the kind must not stop it at the next try, as an h_rt just above an s_rt would.
	if at := slices.IndexFunc(worst.Limits, func(limit *pb.Limit) bool { return limit.Name == passed.Name }); at >= 0 {
		for _, limit := range worst.Limits {
			if limit.Kind == passed.Kind && limit.Name != passed.Name && limit.Queue == "" && float64(limit.Value) <= factor*float64(worst.Limits[at].Value) {
				raised = append(raised, limit)
			}
		}
	}
	for _, limit := range raised {
		limit = proto.CloneOf(limit)
		limit.Value, limit.Stated = limit.Value*uint64(factor), limit.Stated*uint64(factor)
		settings = append(settings, Setting(limit))
	}
	return settings
}
