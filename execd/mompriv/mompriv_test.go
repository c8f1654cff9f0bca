package mompriv

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"gridiron/proto/pb"
)

func write(t *testing.T, dir, name, text string, mode os.FileMode) {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte(text), mode); err != nil {
		t.Fatal(err)
	}
	if err := os.Chmod(path, mode); err != nil {
		t.Fatal(err)
	}
}

func newMonitor(dir string, downOnError bool) *Monitor {
	m := NewMonitor(slog.New(slog.DiscardHandler), func() []string { return []string{"PATH=/usr/bin:/bin", "DIR=" + dir} }, func() {})
	m.Configure(dir, downOnError)
	return m
}

func TestAConfigIsReadHoweverItWasSaved(t *testing.T) {
	lines := []string{
		"$node_check_script\t/usr/sbin/nhc # LBNL's", "", "$NODE_CHECK_INTERVAL 5, jobend", "$usecp *:/home /home",
		"$prologalarm soon", "$status_update_time 10", "$down_on_error Yes",
	}
	for _, end := range []string{"\n", "\r\n", "\r"} {
		c := parseConfig("config", "\uFEFF"+strings.Join(lines, end))
		got := fmt.Sprintln(c.CheckScript, c.checkInterval, c.checkAtStart, c.checkAtEnd, c.downOnError, c.statusUpdateTime, c.scriptTimeout, c.Ignored)
		want := `/usr/sbin/nhc 5 false true true 10s 5m0s [config:4: $usecp: it has no effect in Gridiron ` +
			`config:5: $prologalarm: "soon" is not a number of seconds from 1 to 131071]` + "\n"
		if got != want {
			t.Errorf("with %q: got %swant %s", end, got, want)
		}
	}
}

func TestNoConfigMakesTimesThatSpin(t *testing.T) {
	line := rapid.StringMatching(`\$(node_check_interval|status_update_time|prologalarm|down_on_error) (-?[0-9]{0,20}|jobstart|,| |.){0,3}`)
	rapid.Check(t, func(t *rapid.T) {
		c := parseConfig("config", strings.Join(rapid.SliceOf(line).Draw(t, "lines"), "\n"))
		if c.statusUpdateTime < time.Second || c.scriptTimeout < time.Second || time.Duration(c.checkInterval)*c.statusUpdateTime < 0 {
			t.Fatalf("got %+v", c)
		}
	})
}

func TestEachHostGetsItsOwnScriptsOnce(t *testing.T) {
	dir := t.TempDir()
	for _, script := range scripts {
		write(t, dir, script.Name, "", 0o755)
	}
	folder, err := newMonitor(dir, true).BeforeJob(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	grant := &pb.Grant{Owner: &pb.User{Name: "alice"}, Spec: &pb.JobSpec{}, Allocation: &pb.Allocation{Shares: []*pb.Share{{Host: "a"}, {Host: "b"}}}}
	grant.Hooks = []*pb.Hook{{Step: pb.Step_STEP_PROLOG, User: "root", Words: []string{dir + "/prologue"}}}
	for host, want := range map[string]string{
		"a": "root@prologue alice@prologue.user alice@epilogue.precancel alice@epilogue.user root@epilogue",
		"b": "root@prologue root@prologue.parallel alice@prologue.user.parallel alice@epilogue.user.parallel root@epilogue.parallel",
	} {
		var got []string
		for _, hook := range folder.AddHooks(grant, host, "root").Hooks {
			got = append(got, hook.User+"@"+filepath.Base(hook.Words[0]))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("host %s runs %v", host, got)
		}
	}
}

func TestAnUnsafePrologueClosesTheNodeAndAnUnsafeEpilogueIsLeftOut(t *testing.T) {
	for _, c := range []struct {
		name, config, fault string
		mode                os.FileMode
		runs                bool
	}{
		{name: "prologue", mode: 0o500, runs: true},
		{name: "prologue", mode: 0o600, fault: "is not an executable file"},
		{name: "prologue", mode: 0o770, fault: "writable by nobody else"},
		{name: "prologue", mode: 0o770, config: "$reduce_prolog_checks true", runs: true},
		{name: "prologue.user", mode: 0o700, fault: "by all users"},
		{name: "epilogue", mode: 0o777},
	} {
		dir := t.TempDir()
		write(t, dir, c.name, "", c.mode)
		write(t, dir, "config", c.config, 0o600)
		m := newMonitor(dir, true)
		folder, err := m.BeforeJob(t.Context())
		if (err != nil) != (c.fault != "") || !strings.Contains(m.Fault(), c.fault) || err == nil && (len(folder.Scripts) == 1) != c.runs {
			t.Errorf("%+v: got %v and %q", c, folder.Scripts, m.Fault())
		}
	}
}

func TestOnlyAnErrorInTheOutputFailsACheck(t *testing.T) {
	for script, want := range map[string]string{
		"echo ERROR no disk; echo more": "ERROR no disk", "printf 'error: x\\r\\n'": "error: x", "echo fine; echo ERROR": "",
		"echo ERROR >&2; exit 1": "", "echo EVENT:hot": "", "echo ERROR; head -c 1000000 /dev/zero": "ERROR",
	} {
		dir := t.TempDir()
		write(t, dir, "check", script, 0o700)
		if got := runCheck(t.Context(), dir+"/check", nil); got.message != want || got.unrun != "" {
			t.Errorf("%s gives %+v", script, got)
		}
	}
	if got := runCheck(t.Context(), t.TempDir()+"/missing", nil); got.message != "" || !strings.Contains(got.unrun, "missing") {
		t.Errorf("a missing check gives %+v", got)
	}
}

func TestWhenTheCheckRunsAndWhatItCloses(t *testing.T) {
	for _, c := range []struct {
		config             string
		serverDown, closed bool
		checks             int
	}{
		{"", true, true, 1},
		{"", false, false, 1},
		{"$down_on_error 1", false, true, 1},
		{"$node_check_interval 0", true, false, 0},
		{"$node_check_interval jobstart", true, true, 2},
		{"$node_check_interval 9,jobstart,jobend", true, true, 4},
	} {
		dir := t.TempDir()
		write(t, dir, "check", `printf x >>"$DIR/count"; echo ERROR`, 0o700)
		write(t, dir, "config", "$node_check_script "+dir+"/check\n"+c.config, 0o600)
		m := newMonitor(dir, c.serverDown)
		for range 2 {
			if _, err := m.BeforeJob(t.Context()); (err != nil) != c.closed {
				t.Errorf("%+v: the start gives %v", c, err)
			}
			m.AfterJob(t.Context())
		}
		if count, _ := os.ReadFile(dir + "/count"); len(count) != c.checks || (m.Fault() != "") != c.closed {
			t.Errorf("%+v: %d checks, and the fault %q", c, len(count), m.Fault())
		}
	}
}
