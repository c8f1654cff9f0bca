package sensor_test

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"gridiron/execd/sensor"
	"gridiron/proto/pb"
)

// bench is a set with one sensor, whose script finds its folder in $DIR.
type bench struct {
	*testing.T
	*sensor.Set
	dir string
}

func newBench(t *testing.T, user, script string) bench {
	dir := t.TempDir()
	log, err := os.Create(dir + "/log")
	if err := errors.Join(err, os.Chmod(dir, 0o755), os.Chmod(filepath.Dir(dir), 0o755)); err != nil {
		t.Fatal(err)
	}
	b := bench{t, &sensor.Set{
		IsHere: func(host string) bool { return host == "n1" }, Arrived: func() {}, Log: slog.New(slog.NewTextHandler(log, nil)),
		Variables: func(*pb.Account) []string { return []string{"PATH=/usr/bin:/bin", "DIR=" + dir} },
	}, dir}
	b.write(script)
	b.Configure([]string{user + dir + "/sensor"}, 50*time.Millisecond)
	t.Cleanup(b.Close)
	return b
}

func (b bench) write(script string) {
	if err := errors.Join(os.WriteFile(b.dir+"/new", []byte(script), 0o755), os.Rename(b.dir+"/new", b.dir+"/sensor")); err != nil {
		b.Fatal(err)
	}
}

func (b bench) values() string { return fmt.Sprint(b.Values()) }

func file(path string) func() string {
	return func() string {
		content, _ := os.ReadFile(path)
		return string(content)
	}
}

// await gives what the last group of the pattern has matched.
func (b bench) await(look func() string, pattern string) string {
	b.Helper()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		if match := regexp.MustCompile(pattern).FindStringSubmatch(look()); match != nil {
			return match[len(match)-1]
		}
	}
	b.Fatalf("got %q, want %s", look(), pattern)
	return ""
}

func answering(lines string) string {
	return `while read -r request && [ "$request" != quit ]; do printf "begin\n` + lines + `\nend\n"; done`
}

func TestUntidyReports(t *testing.T) {
	b := newBench(t, "", "echo hello; "+answering(`n1:gone:1\nstart\r\nn1:when:1:2:3\r\nn2:far:1\nn1:empty:\n\n n1:text:\351 \nglobal:seats:4`))
	b.await(b.values, `^map\[text:\x{FFFD} when:1:2:3\] map\[seats:4\]$`)
}

func TestItIsStartedAgainWhenItChangesOrDies(t *testing.T) {
	b := newBench(t, "", answering("n1:old:1"))
	b.await(b.values, "old:1")
	b.write("sleep 600 & read -r _; printf 'begin\nn1:child:%s\nend\n' $!; echo $! >>$DIR/children")
	b.await(b.values, `^map\[child:\d+\]`)
	first := b.await(file(b.dir+"/children"), `^(\d+)\n\d+\n`)
	b.await(file("/proc/"+first+"/stat"), `^$|\) Z`)
}

func TestTheValuesOfOneThatHangsAreDroppedAndItIsEnded(t *testing.T) {
	b := newBench(t, "", `trap '' TERM PIPE; printf 'begin\nn1:pid:%s\nend\n' $$; exec sleep 600`)
	pid := b.await(b.values, `pid:(\d+)`)
	b.await(b.values, `^map\[\]`)
	b.Close()
	b.await(file("/proc/"+pid+"/stat"), "^$")
}

func TestFloodsAndFailuresAreLoggedOnce(t *testing.T) {
	for script, want := range map[string]string{
		"echo begin; yes n1:a:1":             "bytes for one report",
		"cat /dev/zero":                      "a line of more than",
		"yes grumble >&2 & " + answering(""): "grumble",
		"#!/no/such/shell":                   "not found",
	} {
		b := newBench(t, "", script)
		b.await(file(b.dir+"/log"), want)
		b.Close()
		if len(file(b.dir+"/log")()) > 2000 {
			t.Errorf("%s: the log has %s", script, file(b.dir+"/log")())
		}
	}
}

func TestItRunsAsTheUserThatIsNamed(t *testing.T) {
	if os.Getuid() != 0 {
		t.Skip("needs root, to become another user")
	}
	b := newBench(t, "nobody@", answering("n1:user:$(id -un)"))
	b.await(b.values, "user:nobody")
}
