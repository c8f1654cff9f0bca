package execd

import (
	"slices"
	"sync"

	"google.golang.org/protobuf/proto"

	"gridiron/execd/procwatch"
	"gridiron/proto/pb"
)

// censusLacks is found once, and told once, for all the daemons of a private cluster.
var censusLacks, toldLacks = sync.OnceValue(procwatch.Limitation), sync.Once{}

func (d *daemon) surveyCensus() {
	toldLacks.Do(func() {
		if err := censusLacks(); err != nil {
			d.Log.Warn("this host cannot see every crash", "reason", err)
		}
	})
}

// takeVitals does not keep news of a crash for the next report of the load. It needs the lock.
func (d *daemon) takeVitals(r *run, vitals *pb.RunHealth) {
	same := slices.EqualFunc(r.vitals.GetCrashes(), vitals.GetCrashes(), func(a, b *pb.Crash) bool { return proto.Equal(a, b) })
	if r.vitals = vitals; !same {
		d.reportHealth()
	}
}
