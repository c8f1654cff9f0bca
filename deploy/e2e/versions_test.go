package e2e

import (
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"gridiron/execd/host/certfile"
	"gridiron/execd/host/hostfs"
	"gridiron/execd/host/passwd"
	"gridiron/proto/grpcserver"
	"gridiron/proto/pb"
	"gridiron/proto/rpc"
	"gridiron/proto/trust"
	"gridiron/proto/wire"
)

func TestAPeerOfAnotherProtocolIsToldSo(t *testing.T) {
	const later = wire.Protocol + 1
	w := newWatched(t)
	refused := func(daemon string, err error) {
		t.Helper()
		want := fmt.Sprintf("denied: the %s speaks protocol %d, and the server (release %s) protocol %d; upgrade the older of the two", daemon, later, wire.Version, wire.Protocol)
		if refusal := wire.RefusalOf(err); refusal == nil || refusal.Message != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}

	certificate, authority, err := certfile.Load(filepath.Join(w.dir, "node1", "host.pem"))
	w.must(err)
	node, err := rpc.Dial(w.address+":6460", trust.NewIdentity(authority, certificate).CallingServer())
	w.must(err)
	defer node.Close()
	link, err := rpc.NewNodesClient(node).Link(t.Context())
	w.must(err)
	w.must(link.Send(&pb.Reports{Reports: []*pb.Report{{Report: &pb.Report_Hello{Hello: &pb.Hello{Protocol: later}}}}}))
	_, err = link.Recv()
	refused("exec daemon", err)

	w.run(`gridiron token --server >"$1/token"`, w.dir)
	token, err := trust.ParseToken(w.read(filepath.Join(w.dir, "token")))
	w.must(err)
	newcomer, err := rpc.Dial(token.Addresses[0], trust.Joining(token))
	w.must(err)
	defer newcomer.Close()
	_, err = rpc.NewPeersClient(newcomer).Enlist(t.Context(), &pb.EnlistRequest{Secret: token.Secret, Host: "server2", Protocol: later, RequestId: []byte("first")})
	refused("new server", err)

	_, err = rpc.NewPeersClient(w.dialAsServer("server2")).CheckIn(t.Context(), &pb.CheckInRequest{Protocol: later, Newcomer: true})
	refused("server server2", err)

	// Nothing has come of it: the node has its link, and the token is not spent.
	w.run(`qsub -sync y -wd / -l h=node1 -b y true; gridiron join --state "$1/server2" --name server2 <"$1/token"`, w.dir)
}

// wantRefusal runs gridiron, which must fail with some words.
func wantRefusal(t *testing.T, words string, variables []string, arguments ...string) {
	t.Helper()
	command := exec.Command("timeout", append([]string{fmt.Sprint(patience.Seconds()), filepath.Join(prefix, "bin", "gridiron")}, arguments...)...)
	command.Env = variables
	if output, _ := command.CombinedOutput(); command.ProcessState.ExitCode() != 1 || !strings.Contains(string(output), words) {
		t.Errorf("%v: %v, without %q:\n%s", arguments, command.ProcessState, words, output)
	}
}

func TestACommandSaysThatTheServerIsTooOldForIt(t *testing.T) {
	w := newIdle(t)
	socket, err := hostfs.ListenLocal(filepath.Join(w.dir, "server", "server.sock"))
	w.must(err)
	empty := grpcserver.NewLimiter("the stand-in", slog.Default()).LocalServer(trust.PeerCredentials(passwd.Caller))
	go func() { _ = empty.Serve(t.Context(), socket) }()
	for _, command := range []string{"servers", "audit"} { // one answer, and a stream
		wantRefusal(t, "is of an older release than this program ("+wire.Version+")", w.variables(), command)
	}
}

// The store and the accounting have such tests of their own.
func TestAFileOfALaterFormatIsRefusedByNameAndLeftAlone(t *testing.T) {
	encode := func(message proto.Message) string {
		encoded, err := proto.Marshal(message)
		if err != nil {
			t.Fatal(err)
		}
		return string(encoded)
	}
	const credentials = "Gridiron credentials, format 99\n"
	for _, file := range []struct{ name, content, command, words string }{
		{"server/authority.pem", credentials, "server", "server/authority.pem is not in a format that this release reads"},
		{"server/raft/member.json", `{"Format":99,"Host":{}}`, "server", "raft/member.json has format 99"},
		{"node1/host.pem", credentials, "execd", "node1/host.pem is not in a format that this release reads"},
		{"node1/spool/9/notes", encode(&pb.Spooled{Format: 99}), "execd", "spool/9/notes has format 99"},
		{"node1/spool/9/manifest", encode(&pb.Manifest{Format: 99}), "execd", "spool/9/manifest has format 99"},
		{"backup", "Gridiron backup, format 99\n", "restore", `the backup has format "99"`},
	} {
		t.Run(file.name, func(t *testing.T) {
			h := upgradeFrom(t, "../fixtures/store-2.tar.gz")
			path := h.path(file.name)
			h.must(os.MkdirAll(filepath.Dir(path), 0o700))
			h.must(os.WriteFile(path, []byte(file.content), 0o600))
			state := h.path(strings.Split(file.name, "/")[0])
			arguments := []string{"--state", state, "--run", state, "--listen", h.address + ":6460", "--http", "off"}
			if file.command == "restore" {
				arguments = []string{"--state", h.path("restored"), path}
			}
			wantRefusal(t, file.words, h.variables(), append([]string{file.command}, arguments...)...)
			if h.read(path) != file.content {
				t.Error("the file has changed")
			}
		})
	}
}
