package spawn_test

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"gridiron/execd/hostinfo"
	"gridiron/execd/spawn"
)

var nobody = &spawn.User{UID: 65534, GIDs: []uint32{65534, 4242}}

// shell describes a script that runs in a new folder that anybody may use, and writes to the file "out" there.
func shell(t *testing.T, script string) spawn.Process {
	dir := t.TempDir()
	if err := errors.Join(os.Chmod(dir, 0o777), os.Chmod(filepath.Dir(dir), 0o755)); err != nil {
		t.Fatal(err)
	}
	return spawn.Process{
		Programs: []string{"/no/such/sh", "/bin/sh"}, Arguments: []string{"sh", "-c", script}, Variables: []string{"PATH=/usr/bin:/bin"},
		Directory: dir, Streams: [3]spawn.Stream{{Path: os.DevNull}, {Path: "out"}, {FD: 1}},
	}
}

func run(t *testing.T, p spawn.Process) (output string, failure spawn.Failure) {
	t.Helper()
	child, err := spawn.Fork(p)
	if err != nil {
		t.Fatal(err)
	}
	if found, ok := errors.AsType[*spawn.Failure](child.Started()); ok {
		failure = *found
	}
	if _, err := unix.Wait4(child.PID, nil, 0, nil); err != nil {
		t.Fatal(err)
	}
	content, _ := os.ReadFile(filepath.Join(p.Directory, "out"))
	return strings.Join(strings.Fields(string(content)), " "), failure
}

func needRoot(t *testing.T) {
	if os.Getuid() != 0 {
		t.Skip("needs root, to become another user")
	}
}

func TestNothingOfTheParentsStateReachesTheProgram(t *testing.T) {
	signal.Ignore(syscall.SIGHUP)
	defer signal.Reset(syscall.SIGHUP)
	defer syscall.Umask(syscall.Umask(0o077))
	p := shell(t, `umask; ulimit -Sn; ulimit -Hn; exec grep -E '^Sig(Blk|Ign)' /proc/self/status`)
	p.Limits = []spawn.Limit{{Resource: unix.RLIMIT_NOFILE, Rlimit: unix.Rlimit{Cur: 50, Max: 60}}}
	if got, _ := run(t, p); got != "0022 50 60 SigBlk: 0000000000000000 SigIgn: 0000000000000000" {
		t.Errorf("got %q", got)
	}
}

func TestFailuresNameTheirStage(t *testing.T) {
	for want, spoil := range map[spawn.Failure]func(*spawn.Process){
		{Stage: spawn.EnterDirectory, Errno: syscall.ENOENT}: func(p *spawn.Process) { p.Directory += "/missing" },
		{Stage: spawn.OpenInput, Errno: syscall.ENOENT}:      func(p *spawn.Process) { p.Streams[0].Path = "missing" },
		{Stage: spawn.OpenError, Errno: syscall.EISDIR}:      func(p *spawn.Process) { p.Streams[2].Path = "." },
		{Stage: spawn.Execute, Errno: syscall.EACCES}:        func(p *spawn.Process) { p.Programs = []string{"./out", "./missing"} },
	} {
		p := shell(t, "true")
		spoil(&p)
		if _, got := run(t, p); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}

func TestForkReturnsWhileTheChildWaitsForItsFile(t *testing.T) {
	p := shell(t, "cat")
	p.Streams[0].Path = filepath.Join(p.Directory, "fifo")
	if err := unix.Mkfifo(p.Streams[0].Path, 0o600); err != nil {
		t.Fatal(err)
	}
	child, err := spawn.Fork(p)
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(os.WriteFile(p.Streams[0].Path, nil, 0), child.Started()); err != nil {
		t.Error(err)
	}
	_, _ = unix.Wait4(child.PID, nil, 0, nil)
}

func TestTheProgramHasAllOfItsUsersGroupsAndNoWayBack(t *testing.T) {
	needRoot(t)
	p := shell(t, `grep -E '^(Uid|Groups|CapPrm)' /proc/self/status`)
	p.Owner = nobody
	if got, _ := run(t, p); got != "Uid: 65534 65534 65534 65534 Groups: 4242 65534 CapPrm: 0000000000000000" {
		t.Errorf("got %q", got)
	}
}

func TestTheProgramKeepsToItsProcessors(t *testing.T) {
	topology, err := hostinfo.OwnTopology()
	own := slices.Concat(topology.Cores()...)
	if err != nil {
		t.Fatal(err)
	}
	p := shell(t, "grep Cpus_allowed_list /proc/self/status")
	p.Processors = own[len(own)-1:]
	if got, _ := run(t, p); got != fmt.Sprint("Cpus_allowed_list: ", p.Processors[0]) {
		t.Errorf("got %q", got)
	}
}

func TestAProgramOfAnotherAccountIsNotGivenTheOwnersPipeOrDevice(t *testing.T) {
	needRoot(t)
	for _, output := range []string{"fifo", "/dev/full"} {
		p := shell(t, "echo lost && echo done >out")
		p.Owner, p.RunAs, p.Streams[1].Path = nobody, &spawn.User{GIDs: []uint32{0}}, output
		fifo := filepath.Join(p.Directory, "fifo")
		if err := errors.Join(unix.Mkfifo(fifo, 0), os.Chmod(fifo, 0o666)); err != nil {
			t.Fatal(err)
		}
		if got, failure := run(t, p); got != "done" {
			t.Errorf("%s: got %q, %+v", output, got, failure)
		}
	}
}

func TestFilesAreOpenedAsTheOwnerEvenForAProgramThatRunsAsRoot(t *testing.T) {
	needRoot(t)
	p := shell(t, "id -u; stat -c %u out")
	p.Owner, p.RunAs = nobody, &spawn.User{GIDs: []uint32{0}}
	if got, _ := run(t, p); got != "0 65534" {
		t.Errorf("got %q", got)
	}
	if err := os.Chown(filepath.Join(p.Directory, "out"), 0, 0); err != nil {
		t.Fatal(err)
	}
	if _, got := run(t, p); got != (spawn.Failure{Stage: spawn.OpenOutput, Errno: syscall.EACCES}) {
		t.Errorf("opening root's file gave %+v", got)
	}
}

// Plain files stand in for those of cgroup v1.
func TestAProcessJoinsEachHierarchyButOneThatIsNotForRoot(t *testing.T) {
	for user, want := range map[*spawn.User]string{nobody: "0 0", {GIDs: []uint32{0}}: "0"} {
		p := shell(t, "cat freezer; echo; cat devices")
		freezer, freezerErr := os.Create(filepath.Join(p.Directory, "freezer"))
		devices, err := os.Create(filepath.Join(p.Directory, "devices"))
		if err := errors.Join(freezerErr, err, freezer.Chmod(0o644), devices.Chmod(0o644)); err != nil {
			t.Fatal(err)
		}
		p.Owner, p.OwnMemory, p.Cgroup = user, user == nobody, &spawn.Cgroup{Tasks: []*os.File{freezer, devices}, NotForRoot: devices}
		if got, failure := run(t, p); got != want || p.Cgroup.Close() != nil {
			t.Errorf("user %d wrote %q (%+v), want %q", user.UID, got, failure, want)
		}
	}
}
