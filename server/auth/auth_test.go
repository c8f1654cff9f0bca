package auth_test

import (
	"slices"
	"strings"
	"testing"

	"gridiron/policy/config"
	"gridiron/proto/pb"
	"gridiron/proto/trust"
	"gridiron/server/auth"
	"gridiron/server/state"
)

var (
	root  = &pb.User{Name: "root"}
	alice = &pb.User{Name: "alice", Uid: 2001}
	bob   = &pb.User{Name: "bob", Uid: 2002}
	olga  = &pb.User{Name: "olga", Uid: 2003}
)

// privateCluster has the operator olga, the user set team with bob in it, and the enrolled host node1.
func privateCluster(t *testing.T) *state.State {
	objects := config.Objects{}
	objects.Apply(append(config.Initial("head", "root"),
		&pb.Change{New: config.Template(config.Key{Kind: pb.Kind_KIND_OPERATOR, Name: "olga"})},
		&pb.Change{New: config.Template(config.Key{Kind: pb.Kind_KIND_USER_SET, Name: "team"}, "entries", "bob")},
		&pb.Change{New: config.Template(config.Key{Kind: pb.Kind_KIND_SERVER, Name: config.Global}, "query_other_jobs", "False")}))
	rows := []*pb.Row{{Row: &pb.Row_Enrolment{Enrolment: &pb.Enrolment{Host: "node1", Fingerprint: []byte("key")}}}}
	for _, object := range objects {
		rows = append(rows, &pb.Row{Row: &pb.Row_Object{Object: object}})
	}
	s, err := state.Restore(slices.Values(rows), slices.Values(rows[:0]), slices.Values([]*pb.Record{}))
	if err != nil {
		t.Fatal(err)
	}
	s.Head = state.Head{Name: "head", FirstUserUID: 1000}
	return s
}

func TestRightsDependOnTheUserAndTheHost(t *testing.T) {
	s, job := privateCluster(t), state.NewJob(alice, "head")
	for _, test := range []struct {
		user       *pb.User
		host, want string
	}{
		{root, "", "trusted manages operates controls reads sees"},
		{root, "node1", ""},
		{olga, "", "trusted operates controls sees"},
		{olga, "node1", "trusted"},
		{alice, "node1", "trusted controls reads sees"},
		{bob, "", "trusted"},
		{&pb.User{Name: "alice", Uid: 3000}, "node1", "trusted sees"},
		{&pb.User{Name: "alice", Uid: 5}, "node1", ""},
	} {
		caller, err := auth.Authorize(s, trust.Caller{User: test.user, Host: test.host, Fingerprint: []byte("key")})
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for i, has := range []bool{caller.Trusted, caller.Manages() == nil, caller.Operates() == nil, caller.Controls(job), caller.SeesInside(job), caller.Viewer(s).Sees("alice")} {
			if has {
				got = append(got, strings.Fields("trusted manages operates controls reads sees")[i])
			}
		}
		if strings.Join(got, " ") != test.want {
			t.Errorf("%v on %q: %v", test.user, test.host, got)
		}
	}
}

func TestOnlyAHostsPresentKeySpeaksForItsUsers(t *testing.T) {
	s := privateCluster(t)
	for _, who := range []trust.Caller{{User: alice, Host: "node1", Fingerprint: []byte("old")}, {User: alice, Host: "stranger"}} {
		if _, err := auth.Authorize(s, who); err == nil {
			t.Errorf("%v is let in", who)
		}
	}
}

func TestHoldsCrashesAndOwnersAreKeptFromThoseWithoutTheRight(t *testing.T) {
	s, record := privateCluster(t), &pb.AccountingRecord{Owner: "alice", Crashes: []*pb.Crash{{}}}
	for user, want := range map[*pb.User]struct {
		hold           pb.Outcome_Result
		crashes, owner bool
	}{
		root:  {pb.Outcome_RESULT_DONE, true, true},
		olga:  {pb.Outcome_RESULT_NEEDS_MANAGER, false, true},
		alice: {pb.Outcome_RESULT_NEEDS_MANAGER, true, true},
		bob:   {pb.Outcome_RESULT_NEEDS_MANAGER, false, false},
	} {
		caller, _ := auth.Authorize(s, trust.Caller{User: user})
		viewer := caller.Viewer(s)
		hold, crashes, refusal := caller.MayHold(state.EveryHold), viewer.Redact(record).Crashes, viewer.NotOwner(state.NewJob(alice, "head"))
		if hold != want.hold || (crashes != nil) != want.crashes || strings.Contains(refusal.Error(), "alice") != want.owner {
			t.Errorf("%s gets %v, %v and %v", user.Name, hold, crashes, refusal)
		}
	}
}

func TestABarOutranksAReservationsUserList(t *testing.T) {
	cluster := privateCluster(t).Config()
	open, barred := &pb.Reservation{Owner: alice, Users: []string{"@team"}}, &pb.Reservation{Owner: alice, Users: []string{"bob"}, BarredUsers: []string{"@team"}}
	if !auth.MayUse(cluster, open, alice) || !auth.MayUse(cluster, open, bob) || auth.MayUse(cluster, open, olga) || auth.MayUse(cluster, barred, bob) {
		t.Error("the wrong users may use a reservation")
	}
}
