package quorum

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"

	"gridiron/proto/pb"
	"gridiron/proto/rpc"
	"gridiron/proto/trust"
	"gridiron/server/authority"
	"gridiron/server/boltfile"
	"gridiron/server/storage"
	"gridiron/server/store"
)

var quiet = slog.New(slog.DiscardHandler)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("never: ", what)
		}
	}
}

// server is a Quorum with real files, behind a loopback port. It answers its peers as the real server does.
type server struct {
	rpc.UnimplementedPeersServer
	rpc.UnimplementedNodesServer
	*Quorum
	host     string
	disk     *storage.Storage
	listener net.Listener
	stop     func()
}

func newServer(t *testing.T, host string) *server {
	s := &server{host: host, disk: must(storage.Open(t.TempDir(), quiet)), listener: must(net.Listen("tcp", "127.0.0.1:0")), stop: func() {}}
	t.Cleanup(func() {
		s.stop()
		s.listener.Close()
		s.disk.Close()
	})
	return s
}

func (s *server) address() string { return s.listener.Addr().String() }

func (s *server) start(t *testing.T, ca *authority.Authority) {
	identity := trust.NewIdentity(ca.Authorities, must(ca.ForServer(s.host)))
	config := Config{Address: s.address(), Storage: s.disk, Identity: identity, CheckedIn: func(*pb.CheckInResponse) error { return nil }, Log: quiet}
	s.Quorum = must(Open(t.Context(), must(Find(s.disk.Dir)), config))
	port := grpc.NewServer(grpc.Creds(identity.Serving()))
	rpc.RegisterPeersServer(port, s)
	rpc.RegisterNodesServer(port, s)
	go func() { _ = port.Serve(s.listener) }()
	s.stop = func() {
		s.stop = func() {}
		s.Close()
		port.Stop()
	}
}

func (s *server) Seek(ctx context.Context, _ *pb.SeekRequest) (*pb.SeekResponse, error) {
	for !s.node.leads() && sleep(ctx, 10*time.Millisecond) { //nolint:revive // the condition does the waiting
	}
	return &pb.SeekResponse{}, ctx.Err()
}

func (s *server) CheckIn(ctx context.Context, request *pb.CheckInRequest) (*pb.CheckInResponse, error) {
	votes, err := s.Quorum.CheckIn(ctx, must(trust.Identify(ctx)).Host, request)
	return &pb.CheckInResponse{Votes: votes}, err
}

func (s *server) Copy(request *pb.CopyRequest, stream rpc.Peers_CopyServer) error {
	return s.disk.Copy(request.Sequence, stream.Send)
}

func (s *server) Tunnel(stream rpc.Peers_TunnelServer) error { return s.Serve(stream) }

func (s *server) lastCommit() uint64 { return must(s.disk.Store.Position()).Commit }

// newCluster starts a server that has made one commit alone, and lets others join it.
func newCluster(t *testing.T, hosts ...string) (servers []*server) {
	ca := must(authority.Open(filepath.Join(t.TempDir(), storage.AuthorityFile)))
	for i, host := range hosts {
		s := newServer(t, host)
		servers = append(servers, s)
		if i == 0 {
			must(0, s.disk.Commit(&pb.Commit{Number: 1}))
			must(0, Bootstrap(s.disk, host, s.address()))
		} else {
			must(0, PrepareNewcomer(s.disk, host, []string{servers[0].address()}))
		}
		s.start(t, ca)
		servers[0].Lead()
		eventually(t, host+" has a vote", func() bool { return !s.node.member.newcomer() })
	}
	return servers
}

// commit tries until a term lasts long enough, since a busy machine may bring on an election.
func commit(t *testing.T, servers []*server, number uint64) {
	t.Helper()
	eventually(t, "a commit succeeds", func() bool {
		for _, s := range servers {
			if s.node.leads() {
				err := s.Commit(s.node.epoch.Load(), &pb.Commit{Number: number})
				return err == nil || errors.Is(err, store.ErrAlreadyStored)
			}
		}
		return false
	})
}

func TestNewcomersFetchACopyAndTwoOfThreeGoOn(t *testing.T) {
	t.Parallel()
	servers := newCluster(t, "head", "head2", "head3")
	commit(t, servers, 2)
	servers[0].stop()
	commit(t, servers[1:], 3)
	eventually(t, "both have all commits", func() bool { return servers[1].lastCommit() == 3 && servers[2].lastCommit() == 3 })
}

func TestACommitFromStaleMemoryIsRefused(t *testing.T) {
	t.Parallel()
	s := newCluster(t, "head")[0]
	if err := s.Commit(s.Lead(), &pb.Commit{Number: 1}); !errors.Is(err, store.ErrAlreadyStored) {
		t.Errorf("got %v", err)
	}
}

func TestTheLeaderKeepsOutWhoeverWouldHarmTheMajority(t *testing.T) {
	t.Parallel()
	s := newCluster(t, "head")[0]
	checkIn := func(host string, newcomer bool) error {
		_, err := s.Quorum.CheckIn(t.Context(), host, &pb.CheckInRequest{Address: s.address(), Newcomer: newcomer})
		return err
	}
	for words, err := range map[string]error{
		"has been removed from the cluster": checkIn("head2", false),
		"is the name of the leading server": checkIn("head", true),
		"which is no majority":              s.MayRemove("head"),
		"no server is named":                s.MayRemove("head2"),
	} {
		if err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("got %v, want %q", err, words)
		}
	}
}

// rolledBack makes a stopped server whose log has a commit that its store lacks.
func rolledBack(t *testing.T) (*storage.Storage, *Member) {
	servers := newCluster(t, "head")
	commit(t, servers, 2)
	servers[0].stop()
	disk := newServer(t, "head").disk
	must(0, disk.Commit(&pb.Commit{Number: 1}))
	must(0, os.CopyFS(filepath.Join(disk.Dir, folder), os.DirFS(filepath.Join(servers[0].disk.Dir, folder))))
	return disk, must(Find(disk.Dir))
}

func TestGoingAloneKeepsWhatOnlyTheLogHasAndCannotBeLeftHalfDone(t *testing.T) {
	t.Parallel()
	disk, member := rolledBack(t)
	must(0, Check(disk, member))
	must(0, Salvage(disk, member))
	if err := Check(disk, member); err == nil || !strings.Contains(err.Error(), "did not finish") {
		t.Errorf("halfway, the check gives %v", err)
	}
	must(0, Leave(disk))
	if member, commit := must(Find(disk.Dir)), must(disk.Store.Position()).Commit; member != nil || commit != 2 || Check(disk, nil) != nil {
		t.Errorf("afterwards the member is %v, and the store has %d commits", member, commit)
	}
}

func TestALostPartOfTheRaftFolderIsNamed(t *testing.T) {
	t.Parallel()
	s := newCluster(t, "head")[0]
	commit(t, []*server{s}, 2)
	s.stop()
	for _, name := range []string{"", memberFile, logFile, snapshotFolder} {
		path, away := filepath.Join(s.disk.Dir, folder, name), filepath.Join(s.disk.Dir, "away")
		must(0, os.Rename(path, away))
		member, err := Find(s.disk.Dir)
		if err == nil {
			err = Check(s.disk, member)
		}
		if damage, _ := errors.AsType[boltfile.Damage](err); damage.Path != path {
			t.Errorf("without %s: %v", path, err)
		}
		must(0, errors.Join(os.RemoveAll(path), os.Rename(away, path)))
	}
}

func TestADiskHangsOnceAWriteIsOverdueForItsSize(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := &diskHealth{log: quiet}
		for size, want := range map[int]bool{0: true, 10 * slowestDisk: false} {
			_ = disk.time(size, func() error {
				time.Sleep(writeTimeout + time.Second)
				if hung := disk.problem() != ""; hung != want {
					t.Errorf("a write of %d bytes hangs: %t", size, hung)
				}
				return nil
			})
		}
		if problem := disk.problem(); problem != "" {
			t.Errorf("with no write under way: %s", problem)
		}
	})
}
