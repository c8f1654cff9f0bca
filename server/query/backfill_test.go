package query_test

import (
	"fmt"
	"testing"

	"google.golang.org/protobuf/types/known/durationpb"

	"gridiron/policy/config"
	"gridiron/policy/explain"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
	"gridiron/server/query"
)

func TestATrialJobLearnsWhatItWouldGetAndNothingPrivate(t *testing.T) {
	c := newCluster(t)
	ask := func(user string, trial *pb.TrialJob) (query.Page, error) {
		return query.Status(c.Core, c.as(user), &pb.StatusRequest{Detail: pb.StatusRequest_DETAIL_SUMMARY, Reasons: true, Backfill: true, Trial: trial}, 0)
	}
	if windows := must(ask("bob", &pb.TrialJob{})).Windows; len(windows) != 1 || windows[0].Until != nil || windows[0].Shares[0].Host != "node1" {
		t.Errorf("an idle cluster has the windows %v", windows)
	}
	for range 2 {
		c.submit("alice", &pb.JobSpec{Hard: &pb.ResourceRequest{Resources: []*pb.Resource{{Name: "h_rt", Value: "600"}}}})
	}
	page, now := must(ask("alice", &pb.TrialJob{Slots: 1, Duration: &durationpb.Duration{Seconds: 60}})), c.State.Now().Unix()
	if page.TrialStart.GetSeconds() != now+1200 || len(page.Backfill) != 1 || page.Backfill[0].Start.Seconds != now+600 {
		t.Errorf("the trial starts at %v, after %v", page.TrialStart, page.Backfill)
	}
	if page.Jobs[0].Reason != "" || page.Jobs[1].Reason != string(explain.Resources) {
		t.Errorf("the reasons are %q and %q", page.Jobs[0].Reason, page.Jobs[1].Reason)
	}

	private := config.Template(config.Key{Kind: pb.Kind_KIND_SERVER, Name: config.Global}, "query_other_jobs", "False")
	must(c.Configuration.Change(c.as("root"), &pb.ConfigureRequest{Changes: []*pb.Change{{Old: c.State.Objects[config.KeyOf(private)], New: private}}}))
	if page := must(ask("bob", &pb.TrialJob{})); len(page.Backfill)+len(page.Windows) > 0 {
		t.Errorf("bob sees %v", page)
	}
	for trial, want := range map[*pb.TrialJob]pb.Problem_Kind{
		{User: &pb.User{Name: "alice"}}: pb.Problem_KIND_DENIED,
		{Queue: "nowhere"}:              pb.Problem_KIND_NOT_FOUND,
		{Slots: 2}:                      pb.Problem_KIND_UNSUITABLE,
		{Slots: 1 << 31}:                pb.Problem_KIND_LIMIT,
		{Duration: &durationpb.Duration{Seconds: -1}}: pb.Problem_KIND_INVALID,
	} {
		if _, err := ask("bob", trial); wire.RefusalOf(err) == nil || wire.RefusalOf(err).Kind != want {
			t.Errorf("%v: got %v, want %v", trial, err, want)
		}
	}
}

func TestWindowsFollowPartitionsAndStandingReservations(t *testing.T) {
	c := newCluster(t)
	add := func(kind pb.Kind, name string, settings ...string) {
		must(c.Configuration.Change(c.as("root"), &pb.ConfigureRequest{Changes: []*pb.Change{{New: config.Template(config.Key{Kind: kind, Name: name}, settings...)}}}))
	}
	windows := func(trial *pb.TrialJob) []*pb.BackfillWindow {
		return must(query.Status(c.Core, c.as("bob"), &pb.StatusRequest{Trial: trial}, 0)).Windows
	}
	add(pb.Kind_KIND_NODE_POLICY, "node1", "PARTITION", "old")
	if len(windows(&pb.TrialJob{Partition: "old"})) != 1 || windows(&pb.TrialJob{Partition: "DEFAULT"}) != nil {
		t.Error("the host is not in its partition alone")
	}
	hour := (c.State.Now().Hour() + 2) % 24
	add(pb.Kind_KIND_STANDING_RESERVATION, "daily", "HOSTLIST", "node1", "STARTTIME", fmt.Sprint(hour, ":00:00"), "ENDTIME", fmt.Sprint(hour, ":30:00"), "QOSLIST", "high")
	if got := windows(&pb.TrialJob{}); len(got) != 1 || got[0].Until.AsTime().In(c.State.Now().Location()).Hour() != hour {
		t.Errorf("without access, the windows are %v", got)
	}
	if got := windows(&pb.TrialJob{Qos: "high"}); len(got) != 1 || got[0].Until != nil {
		t.Errorf("with access, the windows are %v", got)
	}
}
