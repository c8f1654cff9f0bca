package query_test

import (
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/proto/pb"
	"gridiron/server/core"
	"gridiron/server/query"
	"gridiron/server/summary"
)

func TestAHostThatTakesNoJobsSaysWhyAndSinceWhen(t *testing.T) {
	c := newCluster(t)
	survey := query.Survey(func(turn func(*core.Core)) error { turn(c.Core); return nil })
	since, until := c.State.Now().Add(-time.Hour).UTC(), c.State.Now().Add(time.Hour).UTC()
	window := &pb.Closure{Note: "new disk", By: "root@head", Since: timestamppb.New(since), Until: timestamppb.New(until)}
	for want, state := range map[summary.Condition]*pb.HostState{
		{Health: summary.Up}: {Windows: []*pb.Closure{{Since: window.Until}}},
		{Health: summary.Closed, Why: "closed for maintenance by root@head: new disk", Since: since, Until: until}: {Windows: []*pb.Closure{window}},
		{Health: summary.Off, Why: "it was idle, and is started when a job needs it", Since: since}:                {Power: pb.Power_POWER_OFF, PowerSince: window.Since},
		{Health: summary.Starting, Why: "a job needs it"}:                                                          {Power: pb.Power_POWER_STARTING},
		{Health: summary.Down, Why: "it did not come up when it was started"}:                                      {Power: pb.Power_POWER_FAILED, PowerProblem: "/a/path"},
	} {
		state.Host = "node1"
		c.State.Cluster.SetHostState(state)
		if host, _, err := survey.Host("node1"); err != nil || host.Condition != want {
			t.Errorf("got %+v and %v, want %+v", host.Condition, err, want)
		}
	}
}
