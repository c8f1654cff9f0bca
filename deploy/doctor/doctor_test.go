package doctor

import (
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"gridiron/execd/contain"
	"gridiron/execd/gpu"
	"gridiron/execd/host/hostfs"
)

func TestJudgements(t *testing.T) {
	const year, four = 365 * 24 * time.Hour, "mpirun (Open MPI) 4.1.4\n"
	const mpich = "HYDRA build details:\n    Version:   4.0.2\n    Launchers available:   ssh rsh fork "
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	at := now.Add
	for i, c := range []struct {
		got   Finding
		grade Grade
		says  string
	}{
		{judgeCertificate(at(-time.Hour), at(2*year), now), OK, "renews itself on 2030-12-31"},
		{judgeCertificate(at(-3*year/2), at(year/2), now), Warning, "should have been renewed"},
		{judgeCertificate(at(-3*year), at(-year), now), Failure, "expired on 2029-01-01"},
		{judgeCertificate(at(time.Hour), at(year), now), Failure, "not valid before"},
		{judgeClock(now, at(time.Minute), at(2*time.Minute)), OK, "within"},
		{judgeClock(now, at(time.Minute), now), Warning, "1m0s behind"},
		{judgeClock(now, at(-year), now), Failure, "ahead of"},
		{judgeSpace("/s", &unix.Statfs_t{Bsize: 4096, Blocks: 1 << 30, Bavail: 1 << 20}), OK, "4G free"},
		{judgeSpace("/s", &unix.Statfs_t{Bsize: 4096, Blocks: 1 << 30, Bavail: 1 << 10}), Warning, "only 4M"},
		{judgeSpace("/s", &unix.Statfs_t{Bsize: 4096, Blocks: 1 << 30, Bavail: 1 << 20, Files: 9}), Failure, "full"},
		{judgeSpace("/s", &unix.Statfs_t{Flags: unix.ST_RDONLY}), Failure, "read-only"},
		{judgeGPUs(&gpu.Inventory{GPUs: []gpu.GPU{{Model: "T4"}, {Model: "A100"}, {Model: "T4"}}})[0], OK, "2 T4, 1 A100"},
		{judgeGPUs(&gpu.Inventory{GPUs: []gpu.GPU{{}, {Number: 1, ID: "GPU-b", Fault: "it fell off"}}})[0], Failure, "GPU 1 (GPU-b) is lost"},
		{judgeGPUs(&gpu.Inventory{Problem: "no driver"})[0], Failure, "no driver"},
		{judgeDeviceFilter("", []gpu.GPU{{Devices: []contain.Device{1}}}), OK, "keeps a job from"},
		{judgeDeviceFilter("", []gpu.GPU{{Number: 3}}), Warning, "not in force for GPU 3"},
		{judgeDeviceFilter("no v2", []gpu.GPU{{}}), Warning, "GPUs of others: no v2"},
		{judgeDeviceFilter("no v2", nil), OK, "not in force (no v2)"},
		{judgeLauncher("m", four+"mca:ras:gridengine:version", false), OK, "4.1.4, and spans"},
		{judgeLauncher("m", four, false), OK, "spans"},
		{judgeLauncher("m", four, true), OK, "spans"},
		{judgeLauncher("m", four+"mca:plm:tm:version", true), Warning, "TM library"},
		{judgeLauncher("m", "mpirun (Open MPI) 5.0.1\n", false), OK, "spans"},
		{judgeLauncher("m", mpich+"sge pbs", false), OK, "4.0.2"},
		{judgeLauncher("m", mpich, false), Warning, "stays on one host"},
		{judgeLauncher("m", "", false), Warning, "not a launcher"},
	} {
		if c.got.Grade != c.grade || !strings.Contains(c.got.Detail, c.says) || (c.got.Remedy == "") != (c.grade == OK) {
			t.Errorf("%d: got %+v, want %s with %q", i, c.got, c.grade, c.says)
		}
	}
}

func TestAReportFailsOnlyForAFailure(t *testing.T) {
	findings := []Finding{{"clock", Warning, "3s behind", "run chrony"}, {"spool", Failure, "full", ""}}
	var text, encoded strings.Builder
	if err := Report(&text, findings[:1], false); err != nil || text.String() != "warning  clock        3s behind. To do: run chrony\n" {
		t.Errorf("got %q and %v", &text, err)
	}
	if err := Report(&encoded, findings[1:], true); err == nil || encoded.String() != `{"checks":[{"check":"spool","status":"failure","detail":"full"}]}`+"\n" {
		t.Errorf("got %q and %v", &encoded, err)
	}
}

func TestAHostThatHasNotJoinedIsToldHowAndIsNotCheckedAsANode(t *testing.T) {
	t.Setenv(hostfs.SocketVariable, t.TempDir()+"/none")
	findings := Examine(t.Context(), t.TempDir())
	if first := findings[0]; first.Check != "daemon" || first.Grade != Failure || first.Remedy != joinAgain {
		t.Errorf("the first finding is %+v", first)
	}
	if slices.ContainsFunc(findings, func(f Finding) bool { return f.Check == "limits" || f.Check == "cgroups" }) {
		t.Errorf("got %+v", findings)
	}
}
