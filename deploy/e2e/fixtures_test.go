package e2e

import (
	"context"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"

	"gridiron/client"
	"gridiron/execd/host/certfile"
	"gridiron/execd/host/hostfs"
	"gridiron/execd/host/passwd"
	"gridiron/execd/host/relay"
	"gridiron/proto/grpcserver"
	"gridiron/proto/pb"
	"gridiron/proto/rpc"
	"gridiron/proto/trust"
	"gridiron/server/authority"
)

// Each set deploy/fixtures/store-*.tar.gz is what an earlier release left on disk. The script make beside them tells how.
// Nothing here may depend on the date, or on what the server forgets after a week.

func TestFilesOfEarlierReleases(t *testing.T) {
	sets, err := filepath.Glob("../fixtures/store-*.tar.gz")
	if len(sets) == 0 {
		t.Fatal("there are no fixtures", err)
	}
	checks := map[string]func(upgraded){"server": upgraded.checkServerAndNode, "backup": upgraded.checkBackup, "follower": upgraded.checkFollower}
	for _, set := range sets {
		for part, check := range checks {
			t.Run(strings.TrimSuffix(filepath.Base(set), ".tar.gz")+"/"+part, func(t *testing.T) { check(upgradeFrom(t, set)) })
		}
	}
}

// upgraded is a cluster of this release on a copy of a set.
type upgraded struct{ watched }

// newIdle gives a cluster with no daemon yet.
func newIdle(t *testing.T) watched {
	t.Parallel()
	c, err := emptyCluster()
	t.Cleanup(func() {
		if err := c.halt(t.Log); err != nil {
			t.Error(err)
		}
	})
	w := watched{c, t}
	w.must(err)
	return w
}

func upgradeFrom(t *testing.T, set string) upgraded {
	u := upgraded{newIdle(t)}
	u.run(`tar -xzf "$1" --no-same-owner -C "$2"; echo "$3:6460" >"$2/node1/server-address"`, set, u.dir, u.address)
	u.redate("node1/host.pem")
	return u
}

func (u upgraded) path(name string) string { return filepath.Join(u.dir, name) }

// redate signs a file's certificates again, for today. All else in it stays as it was written.
func (u upgraded) redate(name string) {
	signer, parent, signerErr := certfile.Load(u.path("server/authority.pem"))
	own, _, err := certfile.Load(u.path(name))
	u.must(errors.Join(err, signerErr))
	spell := func(der []byte) string {
		return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
	}
	content := u.read(u.path(name))
	for _, old := range own.Certificate {
		certificate, err := x509.ParseCertificate(old)
		u.must(err)
		certificate.NotBefore, certificate.NotAfter = time.Now().AddDate(0, 0, -1), time.Now().AddDate(1, 0, 0)
		fresh, err := x509.CreateCertificate(rand.Reader, certificate, parent[0], certificate.PublicKey, signer.PrivateKey)
		u.must(err)
		content = strings.Replace(content, spell(old), spell(fresh), 1)
	}
	u.must(os.WriteFile(u.path(name), []byte(content), 0o600))
}

// dialAsServer calls the cluster's server with the certificate of another.
func (w watched) dialAsServer(host string, options ...grpc.DialOption) *grpc.ClientConn {
	ca, err := authority.Open(filepath.Join(w.dir, "server", "authority.pem"))
	w.must(err)
	certificate, err := ca.ForServer(host)
	w.must(err)
	conn, err := rpc.Dial(w.address+":6460", trust.NewIdentity(ca.Authorities, certificate).CallingServer(), options...)
	w.must(err)
	w.t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// serve starts the server, and a socket on which whoever runs the test is the set's manager, root on head.
func (u upgraded) serve() {
	u.redate("server/authority.pem")
	u.must(u.start("server"))
	conn := u.dialAsServer("head", grpc.WithStreamInterceptor(
		func(ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string, open grpc.Streamer, options ...grpc.CallOption) (grpc.ClientStream, error) {
			ctx, err := trust.OnBehalfOf(ctx, &pb.User{Name: "root"})
			if err != nil {
				return nil, err
			}
			return open(ctx, desc, conn, method, options...)
		}))
	socket, err := hostfs.ListenLocal(u.path("manager.sock"))
	u.must(err)
	proxy := grpcserver.NewLimiter("the proxy", slog.Default()).LocalServer(trust.PeerCredentials(passwd.Caller), grpc.UnknownServiceHandler(func(_ any, command grpc.ServerStream) error { return relay.Forward(command, conn) }))
	go func() { _ = proxy.Serve(u.t.Context(), socket) }()
}

// says runs a script as the manager, in the cluster's folder, and gives all that it prints.
func (u upgraded) says(script string) string {
	command := exec.CommandContext(u.t.Context(), "sh", "-c", script)
	command.Dir, command.Env = u.dir, append(u.variables(), "GRIDIRON_SOCKET="+u.path("manager.sock"))
	output, _ := command.CombinedOutput() // a failure shows in the words
	return string(output)
}

func (u upgraded) expect(script string, patterns ...string) {
	u.t.Helper()
	output := u.says(script)
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?m)" + pattern).MatchString(output) {
			u.t.Errorf("%s: nothing matches %s in:\n%s", script, pattern, output)
		}
	}
}

func (u upgraded) waitFor(condition string) {
	u.t.Helper()
	u.run(`cd "$1"; until `+condition+`; do sleep 0.05; done`, u.dir)
}

// checkCluster looks for what every part of every set has.
func (u upgraded) checkCluster() {
	u.expect(`qconf -su chemists; qconf -sc; qconf -se global; qconf -sq long.q`,
		`^entries +alice$`, `^licence +lic +INT +<= +YES +YES`, `^complex_values +licence=4$`, `^h_rt +48:00:00$`, `^user_lists +chemists$`)
	u.expect(`qselect -qs d`, `\Along.q@node1\n\z`)
	u.expect(`qstat -u '*'`, `^ +3 \S+ held +alice +hqw `, `^ +4 \S+ array +bob +hqw .* 2-10:2$`, `^ +5 \S+ wide +alice +h?qw .* 2 *$`, `^ +6 \S+ unreported +alice +h?r .* all.q@node1 `)
	u.expect(`qstat -s hu -u '*' | awk 'NR > 2 { print $1 }'`, `\A3\n`)
	u.expect(`qstat -j 3,4`, `^hard resource_list: +(licence=2,h_rt=600|h_rt=600,licence=2)$`, `^env_list: .*COLOUR=teal`, `^jid_predecessor_list: +3$`)

	cluster, err := client.DialSocket(u.path("manager.sock"))
	u.must(err)
	defer cluster.Close()
	status, err := cluster.Status(u.t.Context(), &pb.StatusRequest{Detail: pb.StatusRequest_DETAIL_SCRIPT, Jobs: [][]byte{[]byte("3")}})
	u.must(err)
	if len(status.Jobs) != 1 || string(status.Jobs[0].Script) != "#!/bin/sh\n#$ -l licence=2,h_rt=600\necho \"$COLOUR\"\n" {
		u.t.Errorf("job 3 has lost its script: %v", status.Jobs)
	}

	u.expect(`qacct -j 1`, `^jobname +done *$`, `^account +grant7 *$`, `^hostname +node1 *$`, `^exit_status +0 *$`)
	u.expect(`qacct -o bob -b 200001010000 -j failed`, `^jobnumber +2 *$`, `^exit_status +3 *$`)
	u.expect(`gridiron history --user '*'`, `\AJOB .*\n1 +done +alice .* 0 .* completed\n2 +failed +bob .* 3 .* exit_status\n7 +undelivered +bob .* completed\n\z`)
	u.expect(`gridiron report --since 2000-01 --csv | cut -d, -f1-3`, `^alice,1,0$`, `^bob,2,1$`)
	u.waitFor(`grep -qs :failed: server/accounting`)
	u.expect(`grep -v '^#' server/accounting | cut -d: -f4-6,13`, `\Aalice:done:1:0\nbob:failed:2:3\nbob:undelivered:7:0\n\z`)
}

// checkNode has the node come back with its old certificate, and with the result of job 6, which is its run 3.
func (u upgraded) checkNode() {
	u.run(`cp -r "$1/node1/spool/3" "$1/unreported"`, u.dir)
	u.must(u.start("node1"))
	u.waitFor(`[ ! -e node1/spool/3 ]`)

	// As after a power cut, it has the result again.
	u.crash("node1")
	u.crash("server")
	u.must(errors.Join(os.Rename(u.path("unreported"), u.path("node1/spool/3")), u.start("server"), u.start("node1")))
	u.waitFor(`[ ! -e node1/spool/3 ]`)

	u.run(`qsub -sync y -wd / -N today -q all.q -b y true`)
	u.waitFor(`grep -q :today: server/accounting`)
	u.expect(`qacct -j 6 | grep ^exit_status`, `\Aexit_status +7 *\n\z`)
	u.expect(`grep -c :unreported: server/accounting`, `\A1\n`)
	u.expect(`grep -v '^#' server/accounting | cut -d: -f6 | sort | uniq -d`, `\A\z`)

	// Its owner is unknown here, so the output cannot move.
	u.expect(`gridiron why 7`, `head:/home/bob/missing/out`)
	u.expect(`cat node1/spool/4/output`, `\Akept\n\z`)
	u.await(u.address+":6471/metrics", lines("gridiron_execd_undelivered_runs 1")...)
}

func (u upgraded) checkServerAndNode() {
	u.serve()
	u.checkCluster()
	u.expect(`qstat -s hs -u '*'`, `\A\z`)
	u.expect(`qconf -as "$(gridiron servers | awk 'NR == 2 { print $1 }')"`, `submit host`) // a recovery does that by itself
	u.checkNode()
	u.expect(`qdel 3 >/dev/null; qstat -j 4 | grep -c '^jid_predecessor_list:'`, `\A0\n`)
}

func (u upgraded) checkBackup() {
	u.expect(`rm -r server; gridiron restore --state server backup`, `ran then: 4\.$`)
	u.serve()
	u.checkCluster()
	u.expect(`qstat -s hs -u '*'`, `^ +5 \S+ wide `)
	u.expect(`gridiron audit`, `root@head add queue "long.q"`)
	u.checkNode()
}

func (u upgraded) checkFollower() {
	// It takes its place, and waits for the others.
	u.run(`cd "$1"; rm -r server; mv follower server`, u.dir)
	u.must(u.start("server"))
	u.waitFor(`GRIDIRON_PATIENCE=0s qstat 2>&1 | grep -q 'most of them must be up'`)
	if metrics := u.await(u.server()+"/metrics", lines("gridiron_leader 0")...); strings.Contains(metrics, "gridiron_jobs") {
		u.t.Error("a follower tells of jobs")
	}
	u.crash("server")

	u.expect(`gridiron servers alone --exact --state server`, `wait or run: 5\.$`)
	u.serve()
	u.checkCluster()
	u.expect(`qstat -u '*'`, `^ +8 \S+ logged +alice +hqw `)
	u.checkNode()
}
