package shm

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// inHost runs the test again in a mount namespace that stands for a host: it has an empty Folder, and shares its mounts with no other.
// It reports whether the caller is that second run.
func inHost(t *testing.T) bool {
	const inner = "SHM_TEST_HOST"
	if os.Getenv(inner) != "" {
		must(t, unix.Mount("host", Folder, "tmpfs", unix.MS_NODEV, "size=8m,mode=1777"), unix.Mount("", "/", "", unix.MS_SHARED|unix.MS_REC, ""))
		return true
	}
	if err := NewNamespaces().Unable(); err != nil {
		t.Skip("needs root:", err)
	}
	again := exec.Command("/proc/self/exe", "-test.run=^"+t.Name()+"$")
	again.Env, again.SysProcAttr = append(os.Environ(), inner+"=1"), &syscall.SysProcAttr{Unshareflags: unix.CLONE_NEWNS}
	if output, err := again.CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, output)
	}
	return false
}

// openView also gives a path to the host's folder that leads under the cover.
func openView(t *testing.T) (view *View, host string) {
	t.Setenv(variable, "1")
	view, err := OpenView()
	must(t, err)
	return view, pathOf(view.host)
}

func write(t *testing.T, path string) { must(t, os.WriteFile(path, []byte("data"), 0o600)) }

func expectEntries(t *testing.T, folder, want string) {
	t.Helper()
	entries, err := os.ReadDir(folder)
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	if got := strings.Join(names, " "); got != want || err != nil {
		t.Errorf("%s has %q, want %q (%v)", folder, got, want, err)
	}
}

func TestARunSeesTheHostsFilesAndLeavesNoneOfItsOwn(t *testing.T) {
	if !inHost(t) {
		return
	}
	view, host := openView(t)
	write(t, host+"/file")
	must(t, os.Mkdir(host+"/folder", 0o700), os.Symlink("/etc", host+"/link"), view.Cover(""))
	write(t, Folder+"/own")
	write(t, Folder+"/folder/shared")
	content, err := os.ReadFile(Folder + "/file")
	target, linkErr := os.Readlink(Folder + "/link")
	var system unix.Statfs_t
	must(t, err, linkErr, unix.Statfs(Folder, &system))
	if string(content) != "data" || target != "/etc" || system.Blocks*uint64(system.Bsize) != 8<<20 || system.Flags&unix.ST_NODEV == 0 {
		t.Errorf("the file has %q, the link leads to %q, and the file system is %+v", content, target, system)
	}
	must(t, os.Remove(host+"/file"))
	view.Tidy()
	expectEntries(t, Folder, "file folder link own")

	must(t, unix.Mount("hook", Folder, "tmpfs", 0, ""))
	view.Clear()
	expectEntries(t, Folder, "folder link")
	must(t, view.Cover(""))
	expectEntries(t, Folder, "folder link")
	expectEntries(t, host+"/folder", "shared")
}

func TestACoverIsKeptUntilEitherSideChanges(t *testing.T) {
	if !inHost(t) {
		return
	}
	view, host := openView(t)
	must(t, view.Cover(""))
	first := view.cover
	view.Clear()
	view.Tidy()
	must(t, view.Cover(""))
	if view.cover != first {
		t.Error("a run that left nothing had its cover replaced")
	}
	view.Clear()
	write(t, host+"/new")
	must(t, view.Cover(""))
	expectEntries(t, Folder, "new")
	view.Clear()
	must(t, os.Remove(host+"/new"))
	view.Tidy()
	expectEntries(t, Folder, "")
}

func TestAUsersFilesCannotCrowdOutRootsAFolderOrTheOneThatIsNeeded(t *testing.T) {
	if !inHost(t) {
		return
	}
	view, host := openView(t)
	for i := range maxShown + 10 {
		write(t, fmt.Sprint(host, "/", i))
		must(t, os.Chown(fmt.Sprint(host, "/", i), 1, 1))
	}
	must(t, os.Mkdir(host+"/db", 0o700), os.Chown(host+"/db", 1, 1))
	must(t, os.Mkdir(host+"/roots", 0o700), os.Mkdir(host+"/scratch", 0o700), os.Chown(host+"/scratch", 1, 1), view.Cover(Folder+"/scratch/7.1.q"))
	shown, _ := filepath.Glob(Folder + "/*")
	if len(shown) != maxShown || !slices.Contains(shown, Folder+"/roots") || !slices.Contains(shown, Folder+"/db") || !slices.Contains(shown, Folder+"/scratch") {
		t.Error("it shows", shown)
	}
}

func TestEachChangeOfTheMountsOrTheSettingBeginsAnEpoch(t *testing.T) {
	if !inHost(t) {
		return
	}
	n := NewNamespaces("/")
	first := n.Epoch()
	if !first.own || n.Epoch() != first {
		t.Error("with no change, the epochs are", first, n.Epoch())
	}
	must(t, unix.Mount("", Folder, "", unix.MS_REMOUNT|unix.MS_BIND|unix.MS_NOEXEC, ""))
	if second := n.Epoch(); !second.own || second == first {
		t.Error("after new options, the epoch is", second)
	}
	n.TurnOff(true)
	if n.Epoch().own || NewNamespaces(Folder).Epoch().own {
		t.Error("a daemon has namespaces although they are off, or it lives in the folder")
	}
}

func TestAnAutomounterThatWouldNotReachJobsRulesNamespacesOut(t *testing.T) {
	shared := map[string]string{"shared": "1"}
	folder := &procfs.MountInfo{MountPoint: Folder}
	for name, c := range map[string]struct {
		mounts              []*procfs.MountInfo
		propagates, allowed bool
	}{
		"systemd":        {[]*procfs.MountInfo{{MountPoint: "/", OptionalFields: shared}, folder, {MountPoint: "/home", FSType: "autofs", OptionalFields: shared}}, true, true},
		"private":        {[]*procfs.MountInfo{{MountPoint: "/"}, folder}, false, true},
		"private autofs": {[]*procfs.MountInfo{{MountPoint: "/"}, folder, {MountPoint: "/home", FSType: "autofs"}}, false, false},
		"a plain folder": {[]*procfs.MountInfo{{MountPoint: "/", OptionalFields: shared}}, true, false},
	} {
		if propagates, obstacle := survey(c.mounts); propagates != c.propagates || (obstacle == nil) != c.allowed {
			t.Errorf("%s: got %v and %v", name, propagates, obstacle)
		}
	}
}
