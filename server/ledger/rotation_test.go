package ledger

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"gridiron/policy/accounting"
	"gridiron/proto/pb"
	"gridiron/server/boltfile"
)

func shell(t *testing.T, dir, script string) string {
	t.Helper()
	command := exec.Command("sh", "-ec", script)
	command.Dir = dir
	output, err := command.CombinedOutput()
	if err != nil {
		t.Errorf("%s: %v\n%s", script, err, output)
	}
	return string(output)
}

// ownership is a file's mode, owner and group.
func ownership(t *testing.T, path string) string {
	t.Helper()
	info, err := os.Stat(path)
	must(t, err)
	stat := info.Sys().(*syscall.Stat_t)
	return fmt.Sprintf("%o %d:%d", info.Mode().Perm(), stat.Uid, stat.Gid)
}

func TestRotationUnderLoadKeepsEveryLineAndTheMode(t *testing.T) {
	const logrotate = `printf '%%s\n' "$PWD/accounting {" 'rotate 99' missingok %s '}' >rule; logrotate -f -s state rule`
	for name, rotate := range map[string]string{
		"create":                fmt.Sprintf(logrotate, "create"),
		"nocreate":              fmt.Sprintf(logrotate, "nocreate"),
		"copytruncate":          fmt.Sprintf(logrotate, "copytruncate"),
		"create compress":       fmt.Sprintf(logrotate, "create compress"),
		"nocreate compress":     fmt.Sprintf(logrotate, "nocreate compress"),
		"copytruncate compress": fmt.Sprintf(logrotate, "copytruncate compress"),
		"logchecker":            `[ ! -e accounting ] || mv accounting "accounting.$(date +%s%N)"`,
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := exec.LookPath("logrotate"); err != nil && strings.Contains(rotate, "logrotate") {
				t.Skip("this needs logrotate")
			}
			t.Parallel()
			dir, ended := t.TempDir(), uint64(0)
			path := filepath.Join(dir, TextFile)
			shell(t, dir, `chmod 755 .; touch accounting; chmod 640 accounting; [ "$(id -u)" != 0 ] || chown 12:34 accounting`)
			want := ownership(t, path)
			// Rounds follow each other with no pause, so that they meet every step of a rotation.
			for range 2 {
				l, rotated := byHand(t, dir), make(chan struct{})
				must(t, l.copy())
				go func() { defer close(rotated); shell(t, dir, "for n in 1 2 3; do "+rotate+"; sleep 0.05; done") }()
				for until(time.After(time.Millisecond), rotated) {
					ended++
					l.Append(jobs(ended, ended))
					must(t, l.copy())
				}
				must(t, l.Close())
				shell(t, dir, rotate)
			}
			must(t, byHand(t, dir).copy())

			content := shell(t, dir, `gzip -cdf accounting accounting.[0-9]*`)
			var got []int64
			for record := range TextLines(dir) {
				got = append(got, record.Job)
			}
			slices.Sort(got)
			if lines := len(got); lines != int(ended) || len(slices.Compact(got)) != lines || strings.Contains(content, "\x00") {
				t.Errorf("%d jobs have ended, and the files have %d lines, or some twice, or a hole", ended, lines)
			}
			if got := ownership(t, path); got != want {
				t.Errorf("the file has %s, want %s", got, want)
			}
		})
	}
}

func TestALineWaitsForACopyAndTruncation(t *testing.T) {
	dir := t.TempDir()
	l := byHand(t, dir)
	l.Append(jobs(1, 1))
	must(t, l.copy())
	rotator, err := os.OpenFile(string(l.text.path), os.O_RDWR, 0)
	must(t, err)
	shell(t, dir, "cp accounting accounting.0")
	time.AfterFunc(100*time.Millisecond, func() { _, _ = rotator.Truncate(0), rotator.Close() })
	l.Append(jobs(2, 2))
	must(t, l.Close())
	wantJobs(t, dir, "1 2")
}

func TestCompressionAfterACrashDoublesNoLine(t *testing.T) {
	dir := t.TempDir()
	l := byHand(t, dir)
	l.Append(jobs(1, 2))
	must(t, errors.Join(l.copy(), l.index.db.Close()))
	shell(t, dir, "mv accounting accounting.0; gzip accounting.0; touch -d tomorrow accounting.1")
	l, err := Open(dir, Stored{Last: 3, Records: jobs(1, 3)}, quiet)
	must(t, err)
	must(t, l.Close())
	shell(t, dir, "gunzip accounting.0.gz")
	wantJobs(t, dir, "1 2 3")
}

func TestPrivacyChangesOnlyTheServersOwnMode(t *testing.T) {
	for steps, want := range map[string]fs.FileMode{
		"":                                      0o644,
		"private":                               0o600,
		"private,restart,rm accounting":         0o600,
		"rm accounting,private":                 0o600,
		"private,restart,public":                0o644,
		"chmod 640 accounting,private":          0o640,
		"chmod 600 accounting,private,public":   0o600,
		"private,chmod 640 accounting,public":   0o640,
		"private,chmod 644 accounting,restart":  0o644,
		"chmod 660 accounting,rm accounting":    0o660,
		"chmod 640 accounting,expire":           0o640,
		"chmod 640 accounting,: >accounting":    0o640,
		"chmod 640 accounting,restart,rm acc*g": 0o640,
	} {
		t.Run(steps, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			l := byHand(t, dir)
			must(t, l.copy())
			for step := range strings.SplitSeq(steps, ",") {
				switch step {
				case "private", "public":
					l.SetPrivate(step == "private")
				case "expire":
					must(t, l.text.rotate())
				case "restart":
					private := l.Private()
					must(t, l.Close())
					l = byHand(t, dir)
					l.SetPrivate(private)
					must(t, l.copy())
				default:
					shell(t, dir, step)
				}
			}
			l.Append(jobs(1, 1))
			must(t, l.copy())
			if got := ownership(t, string(l.text.path)); !strings.HasPrefix(got, fmt.Sprintf("%o ", want)) {
				t.Errorf("got %s, want %o", got, want)
			}
		})
	}
}

func TestPrivacyClosesRotatedFilesToo(t *testing.T) {
	dir := t.TempDir()
	shell(t, dir, "touch accounting.old accounting.1.gz accounting-20270101; chmod 644 accounting*")
	byHand(t, dir).SetPrivate(true)
	if got := shell(t, dir, "stat -c %a accounting[.-][!d]*"); got != "600\n600\n600\n" {
		t.Errorf("got %q", got)
	}
}

func TestAChangedRecordIsNamedAndRebuiltFromTheText(t *testing.T) {
	dir, records := t.TempDir(), jobs(1, 3)
	records[1].Owner = "marjorie"
	l := byHand(t, dir)
	l.Append(records)
	must(t, l.Close())
	path := filepath.Join(dir, IndexFile)
	content, err := os.ReadFile(path)
	must(t, errors.Join(err, os.WriteFile(path, bytes.ReplaceAll(content, []byte("marjorie"), []byte("margaret")), 0o600)))

	l = byHand(t, dir)
	_, err = l.sequenceOf(&accounting.Record{Job: 2})
	if !errors.Is(err, boltfile.ErrDamaged) || !errors.Is(l.Check(), boltfile.ErrDamaged) {
		t.Fatalf("got %v", err)
	}
	must(t, l.Close())
	rebuilt, err := Rebuild(dir, Stored{Last: 3})
	must(t, err)
	if got := query(t, byHand(t, dir), &pb.AccountingRequest{Owners: []string{"marjorie"}}); len(got) != 1 || rebuilt != (Rebuilt{2, 1}) {
		t.Errorf("got %v, from %v", got, rebuilt)
	}
}
