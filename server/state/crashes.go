package state

import (
	"cmp"
	"slices"

	"gridiron/proto/pb"
)

// maxCrashes is how many of a run's crashes are kept.
const maxCrashes = 8

// AddCrashes merges what two hosts saw. Faults come before other signals, which are often a launcher's answer to one.
func AddCrashes(a, b []*pb.Crash) []*pb.Crash {
	all := slices.Concat(a, b)
	rank := func(crash *pb.Crash) int {
		if crash.Fault {
			return 0
		}
		return 1
	}
	slices.SortStableFunc(all, func(x, y *pb.Crash) int {
		return cmp.Or(cmp.Compare(rank(x), rank(y)), x.Time.AsTime().Compare(y.Time.AsTime()))
	})
	return all[:min(len(all), maxCrashes)]
}
