package admin

import (
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"gridiron/client"
	"gridiron/deploy/private/privatetest"
	"gridiron/execd/host/passwd"
	"gridiron/proto/pb"
	"gridiron/server/statedir"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func TestATokenEnrolsAHostUntilItIsRevoked(t *testing.T) {
	privatetest.Run(t, func(cluster *client.Client, _ string) {
		ctx, out, state := t.Context(), new(strings.Builder), t.TempDir()
		token := must(cluster.IssueToken(ctx, &pb.IssueTokenRequest{Reusable: true, Lifetime: durationpb.New(time.Hour)})).Token
		id := string(must(ReadToken(strings.NewReader(token))).ID())
		privatetest.Want(t, out, ListTokens(ctx, cluster, out), id+"  nodes")

		options := JoinOptions{StateDir: state, Host: "Login1", Slots: new(uint16(0))}
		privatetest.Want(t, out, Join(ctx, strings.NewReader(token), out, options), "Login1 has joined", "`gridiron execd --state "+state+"`")
		if slots, unset := must(JoinedSlots(state, 8)), must(JoinedSlots(t.TempDir(), 8)); slots != 0 || unset != 8 {
			t.Errorf("got %d slots with --slots 0, and %d without", slots, unset)
		}

		privatetest.Want(t, out, RevokeToken(ctx, cluster, strings.NewReader(token), out, "-"), "Token "+id+" admits nobody", "revoked or removed: login1")
		privatetest.Want(t, out, Join(ctx, strings.NewReader(token), out, JoinOptions{StateDir: t.TempDir(), Host: "late"}), "error: denied")
		privatetest.Want(t, out, Audit(ctx, cluster, out, &pb.AuditRequest{}), id)
	})
}

func TestARotationWaitsForTheConnectedHosts(t *testing.T) {
	privatetest.Run(t, func(cluster *client.Client, _ string) {
		var before, after strings.Builder
		check(ShowAuthority(t.Context(), cluster, &before))
		err := RotateAuthority(t.Context(), cluster, &after)
		if strings.HasPrefix(after.String(), strings.Split(before.String(), ",")[0]) {
			t.Errorf("the key is the same: %s", &after)
		}
		privatetest.Want(t, &after, err, "Every token is withdrawn")
	})
}

func TestABackupIsRestoredWithItsJobsHeld(t *testing.T) {
	privatetest.Run(t, func(cluster *client.Client, _ string) {
		ctx, out, dir := t.Context(), new(strings.Builder), t.TempDir()
		spec := &pb.JobSpec{Name: []byte("job"), Command: &pb.Command{Kind: pb.Command_KIND_PROGRAM, Path: []byte("/bin/true")}}
		must(cluster.Submit(ctx, &pb.SubmitRequest{Spec: spec, Holds: []pb.Hold{pb.Hold_HOLD_USER}}))
		privatetest.Want(t, out, ListServers(ctx, cluster, out), "head ", " leader ", "If a server fails now")
		privatetest.Want(t, out, Backup(ctx, cluster, dir), "is not a plain file")
		check(Backup(ctx, cluster, dir+"/backup"))
		recovery := statedir.Recovery{Host: "head", StateDir: dir + "/state"}
		privatetest.Want(t, out, Restore(ctx, out, recovery, dir+"/backup"), "waited or ran then: 1.\nThey have a system hold", "\nNow start")
		privatetest.Want(t, out, Repair(ctx, out, statedir.Repair{Host: "head", StateDir: recovery.StateDir}), "Nothing needs repair.")
	})
}

func TestOnlyHealthyVotersCountTowardsTheMajority(t *testing.T) {
	up, down, failing := &pb.ServerStatus{Up: true}, &pb.ServerStatus{}, &pb.ServerStatus{Up: true, Trouble: "disk full"}
	joining := &pb.ServerStatus{Up: true, Role: pb.ServerStatus_ROLE_JOINING}
	for _, c := range []struct {
		servers []*pb.ServerStatus
		want    string
	}{
		{[]*pb.ServerStatus{up, up, up}, "any one of them"},
		{[]*pb.ServerStatus{up, up, up, up, up}, "any 2 of them"},
		{[]*pb.ServerStatus{up, up, up, up, down}, "any one of them"},
		{[]*pb.ServerStatus{up, up, failing}, "nothing starts"},
		{[]*pb.ServerStatus{up, up, joining}, "nothing starts"},
	} {
		if got := faultTolerance(c.servers); !strings.Contains(got, c.want) {
			t.Errorf("%v: got %q", c.servers, got)
		}
	}
}

func TestALoginNeedsAJobOrAnException(t *testing.T) {
	t.Setenv("PATH", os.Getenv("PATH")) // CheckLogin replaces it
	const user = "daemon"
	group := must(passwd.GroupNames(t.Context(), must(passwd.ByName(t.Context(), user)).Gids[0]))[0]
	privatetest.Run(t, func(_ *client.Client, dir string) {
		login := func(name string, allowed ...string) error {
			return CheckLogin(t.Context(), name, allowed, dir+"/node1")
		}
		check(errors.Join(login("root"), login("not-in-passwd", "not-in-passwd"), login(user, "@"+group)))
		refusal := user + " has no job on"
		if os.Getuid() != 0 {
			refusal = "so the login is refused" // the daemon tells only root about other users
		}
		privatetest.Want(t, new(strings.Builder), login(user, "@other"), refusal)
		privatetest.Want(t, new(strings.Builder), login(""), "PAM_USER is not set")
	})
}
