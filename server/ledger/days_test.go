package ledger

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/policy/accounting/dailylog"
	"gridiron/proto/pb"
)

// logged makes a record for each job. Job 4 is the first after midnight, and the odd ones are only events.
func logged(first, last uint64) []*pb.AccountingRecord {
	records := jobs(first, last)
	for _, e := range records {
		e.Ended = timestamppb.New(time.Date(2020, 3, 1, 23, 56+int(e.Job), 0, 0, time.UTC))
		e.Disposition, e.LogEntry = pb.Disposition_DISPOSITION_DONE, &pb.LogEntry{Time: e.Ended, Cluster: "head"}
		if e.Job%2 == 1 {
			e.LogEntry.Event = pb.LogEntry_EVENT_QUEUED
		}
	}
	return records
}

func dayFile(dir, day string) string { return filepath.Join(dir, LogFolder, TextFile, day) }

func logLines(records ...*pb.AccountingRecord) (lines []byte) {
	for _, record := range records {
		lines = dailylog.AppendLines(lines, record)
	}
	return lines
}

func wantDay(t *testing.T, dir, day, want string) {
	t.Helper()
	if got, err := os.ReadFile(dayFile(dir, day)); string(got) != want {
		t.Errorf("%s has (%v)\n%swant\n%s", day, err, got, want)
	}
}

func TestACrashLeavesEachLineOfTheDailyLogOnce(t *testing.T) {
	begun, whole := len(logLines(logged(1, 1)...)), len(logLines(logged(1, 3)...))
	for _, survived := range []int{begun, begun + 1, len(logLines(logged(1, 2)...)), whole - 1, whole} {
		for _, then := range []string{"nothing", "zeros", "next day", "no index"} {
			t.Run(fmt.Sprint(survived, " bytes and ", then), func(t *testing.T) {
				dir := t.TempDir()
				l := byHand(t, dir)
				for _, batch := range [][]*pb.AccountingRecord{logged(1, 1), logged(2, 5)} {
					l.Append(batch)
					must(t, l.copy())
				}
				must(t, l.index.db.Close())
				must(t, os.Truncate(string(l.text.path), l.mark.Place.Offset))
				must(t, os.Truncate(dayFile(dir, "20200301"), int64(survived)))
				switch then {
				case "nothing":
					must(t, os.Remove(dayFile(dir, "20200302")))
				case "zeros":
					must(t, os.Truncate(dayFile(dir, "20200301"), int64(whole)))
				case "no index":
					must(t, os.Remove(filepath.Join(dir, IndexFile)))
				}

				l, err := Open(dir, Stored{Last: 6, Records: logged(1, 6)}, quiet)
				must(t, err)
				must(t, l.Close())
				wantDay(t, dir, "20200301", string(logLines(logged(1, 3)...)))
				wantDay(t, dir, "20200302", string(logLines(logged(4, 6)...)))
				wantJobs(t, dir, "2 4 6")
			})
		}
	}
}

func TestTheDailyLogGoesOnInAFileThatTorqueHasBegun(t *testing.T) {
	const torques = "03/01/2020 08:00:00;Q;9.head;queue=batch"
	dir := t.TempDir()
	must(t, os.MkdirAll(dayFile(dir, ""), 0o755))
	must(t, os.WriteFile(dayFile(dir, "20200301"), []byte(torques), 0o644))
	l := byHand(t, dir)
	l.Append(logged(1, 2))
	must(t, l.copy())
	wantDay(t, dir, "20200301", torques+"\n"+string(logLines(logged(1, 2)...)))

	must(t, os.RemoveAll(filepath.Join(dir, LogFolder)))
	l.Append(logged(3, 3))
	must(t, l.copy())
	wantDay(t, dir, "20200301", string(logLines(logged(3, 3)...)))
}

func TestADailyLogThatCannotBeWrittenCatchesUp(t *testing.T) {
	dir := t.TempDir()
	must(t, os.MkdirAll(dayFile(dir, "20200302"), 0o755))
	l := byHand(t, dir)
	l.Append(logged(1, 5))
	for range 2 {
		if err := l.copy(); err == nil || !strings.Contains(err.Error(), "20200302") || l.Copied() != 0 {
			t.Fatalf("copied up to %d, with %v", l.Copied(), err)
		}
	}
	must(t, os.Remove(dayFile(dir, "20200302")))
	must(t, l.copy())
	wantDay(t, dir, "20200301", string(logLines(logged(1, 3)...)))
	wantDay(t, dir, "20200302", string(logLines(logged(4, 5)...)))
	wantJobs(t, dir, "2 4")
}

func TestOnlyACopySeesEvents(t *testing.T) {
	l := byHand(t, t.TempDir())
	l.Append(logged(1, 4))
	must(t, l.copy())
	if got := query(t, l, &pb.AccountingRequest{Unstarted: true}); !slices.Equal(got, []uint64{2, 4}) {
		t.Errorf("a query finds %v", got)
	}
	if got := query(t, l, &pb.AccountingRequest{Events: true, After: 1}); !slices.Equal(got, []uint64{2, 3, 4}) {
		t.Errorf("a copy finds %v", got)
	}
}

func TestOnlyWholeDaysExpire(t *testing.T) {
	dir := t.TempDir()
	l := byHand(t, dir)
	l.Append(logged(1, 4))
	must(t, l.copy())
	must(t, os.WriteFile(dayFile(dir, "20190101.gz"), []byte("kept"), 0o644))
	l.ExpireDays(time.Date(2020, 3, 2, 12, 0, 0, 0, time.Local))
	must(t, l.work())
	wantDay(t, dir, "20200301", "")
	wantDay(t, dir, "20200302", string(logLines(logged(4, 4)...)))
	wantDay(t, dir, "20190101.gz", "kept")
}
