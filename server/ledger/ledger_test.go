package ledger

import (
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	bolt "go.etcd.io/bbolt"
	"google.golang.org/protobuf/types/known/timestamppb"
	"pgregory.net/rapid"

	"gridiron/deploy/seeded"
	"gridiron/policy/accounting"
	"gridiron/proto/pb"
	"gridiron/server/boltfile"
)

var quiet = slog.New(slog.DiscardHandler)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// byHand opens a ledger whose rounds the test runs itself.
func byHand(t *testing.T, dir string) *Ledger {
	t.Helper()
	l, err := open(dir, quiet)
	must(t, err)
	t.Cleanup(func() { l.index.db.Close() })
	return l
}

// jobs makes a record for each job, with the same number as its sequence.
func jobs(first, last uint64) (records []*pb.AccountingRecord) {
	for n := first; n <= last; n++ {
		records = append(records, &pb.AccountingRecord{Sequence: n, Job: n, Queue: "all.q"})
	}
	return records
}

func query(t rapid.TB, l *Ledger, request *pb.AccountingRequest) (sequences []uint64) {
	for record, err := range l.Query(request) {
		if err != nil {
			t.Fatal(err)
		}
		sequences = append(sequences, record.Sequence)
	}
	return sequences
}

// wantJobs checks the lines of the text file and of its rotated copies, oldest file first.
func wantJobs(t *testing.T, dir, want string) {
	t.Helper()
	var got []string
	for _, name := range []string{"accounting.0", "accounting"} {
		content, _ := os.ReadFile(filepath.Join(dir, name))
		for line := range strings.Lines(string(content)) {
			record, err := accounting.ParseLine(line)
			must(t, err)
			if record != nil {
				got = append(got, fmt.Sprint(record.Job))
			}
		}
	}
	if strings.Join(got, " ") != want {
		t.Errorf("the text has jobs %v, want %s", got, want)
	}
}

func TestCrashNeitherLosesNorDoubles(t *testing.T) {
	line := int64(len(appendLines(nil, jobs(3, 3)...)))
	for _, survived := range []int64{0, 1, line, line + 7, 2*line - 1, 2 * line} {
		for _, then := range []string{"nothing", "zeros", "renamed"} {
			t.Run(fmt.Sprint(survived, " bytes and ", then), func(t *testing.T) {
				dir := t.TempDir()
				l := byHand(t, dir)
				for _, batch := range [][]*pb.AccountingRecord{jobs(1, 2), jobs(3, 4)} {
					l.Append(batch)
					must(t, l.copy())
				}
				must(t, l.index.db.Close())
				path := string(l.text.path)
				must(t, os.Truncate(path, l.mark.Place.Offset+survived))
				switch then {
				case "zeros":
					must(t, os.Truncate(path, l.mark.Place.Offset+2*line))
				case "renamed":
					must(t, os.Rename(path, path+".0"))
				}

				l, err := Open(dir, Stored{}, quiet)
				must(t, err)
				l.Append(jobs(3, 5))
				must(t, l.Close())
				wantJobs(t, dir, "1 2 3 4 5")
				if got := query(t, byHand(t, dir), &pb.AccountingRequest{}); !slices.Equal(got, []uint64{1, 2, 3, 4, 5}) {
					t.Errorf("the index has %v", got)
				}
			})
		}
	}
}

func TestRotation(t *testing.T) {
	dir := t.TempDir()
	l := byHand(t, dir)
	add := func(job uint64) {
		l.Append(jobs(job, job))
		must(t, l.copy())
	}
	add(1)
	must(t, os.Truncate(string(l.text.path), 0))
	add(2)
	wantJobs(t, dir, "2")
	must(t, os.Rename(string(l.text.path), string(l.text.path)+".0"))
	add(3)
	wantJobs(t, dir, "2 3")
	if content, _ := os.ReadFile(string(l.text.path)); !strings.HasPrefix(string(content), accounting.Header) {
		t.Errorf("no header in %q", content)
	}
}

func TestTextRemovedAfterAStopStaysEmpty(t *testing.T) {
	dir := t.TempDir()
	for range 2 {
		os.Remove(filepath.Join(dir, "accounting"))
		l, err := Open(dir, Stored{}, quiet)
		must(t, err)
		l.Append(jobs(1, 2))
		must(t, l.Close())
	}
	wantJobs(t, dir, "")
}

func TestOldFileWithoutALastNewlineIsContinued(t *testing.T) {
	dir := t.TempDir()
	l := byHand(t, dir)
	must(t, os.WriteFile(string(l.text.path), []byte(strings.TrimSpace(string(appendLines(nil, jobs(900, 900)...)))), 0o644))
	l.Append(append(jobs(1, 1), &pb.AccountingRecord{Sequence: 2, Job: 2, Unstarted: []*pb.Range{{First: 1, Last: 1, Step: 1}}}))
	must(t, l.copy())
	wantJobs(t, dir, "900 1")
}

func TestFailedWriteIsRetried(t *testing.T) {
	dir := t.TempDir()
	l := byHand(t, dir)
	must(t, os.Mkdir(string(l.text.path), 0o755))
	l.Append(jobs(1, 2))
	if err := l.copy(); err == nil || l.Copied() != 0 || len(query(t, l, &pb.AccountingRequest{})) != 2 {
		t.Fatalf("error %v, copied %d", err, l.Copied())
	}
	must(t, os.Remove(string(l.text.path)))
	must(t, l.copy())
	wantJobs(t, dir, "1 2")
}

func TestOtherFormatIsRefused(t *testing.T) {
	dir := t.TempDir()
	l := byHand(t, dir)
	must(t, l.index.db.Update(func(tx *bolt.Tx) error { return tx.Bucket([]byte(metaBucket)).Put([]byte(formatKey), []byte("99")) }))
	must(t, l.index.db.Close())
	if _, err := Open(dir, Stored{}, quiet); err == nil || !strings.Contains(err.Error(), `format "99"`) {
		t.Errorf("got %v", err)
	}
}

// To grow its file, bbolt waits for every open transaction.
func TestStalledReaderHoldsNothingUp(t *testing.T) {
	l, err := Open(t.TempDir(), Stored{}, quiet)
	must(t, err)
	copied := func(records []*pb.AccountingRecord) {
		for l.Append(records); l.Copied() < last(records, 0); {
			time.Sleep(time.Millisecond)
		}
	}
	copied(jobs(1, 2*pageSize))
	var seen uint64
	for record, err := range l.Query(&pb.AccountingRequest{}) {
		must(t, err)
		seen++
		if record.Sequence != seen {
			t.Fatalf("got %d, want %d", record.Sequence, seen)
		}
		if seen == 1 {
			copied(jobs(2*pageSize+1, 5000))
		}
	}
	if seen != 2*pageSize {
		t.Errorf("saw %d records", seen)
	}
	must(t, l.Close())
}

func TestQueryAgreesWithAScan(t *testing.T) {
	long := strings.Repeat("n", wordLength)
	names := []string{"a", "ab", "abc", "b", "a\x00", "a(1)", `a\b`, long, long + "1", long + "2"}
	owners := []string{"ann", "anna", "bob"}
	random := rand.New(rand.NewPCG(1, 2))
	var all []*pb.AccountingRecord
	for sequence := uint64(1); sequence < 1500; sequence += 1 + random.Uint64N(3) {
		start := random.Int64N(50)
		all = append(all, &pb.AccountingRecord{
			Sequence: sequence, Job: 1 + random.Uint64N(5), Name: []byte(names[random.IntN(len(names))]), Owner: owners[random.IntN(len(owners))],
			Started: &timestamppb.Timestamp{Seconds: start}, Ended: &timestamppb.Timestamp{Seconds: start + random.Int64N(9)},
		})
		if e, task := all[len(all)-1], random.Uint32N(9); random.IntN(9) == 0 {
			e.Unstarted = []*pb.Range{{First: task, Last: task + 2, Step: 1}}
		} else {
			e.Task = task
		}
	}
	l := byHand(t, t.TempDir())
	l.Append(all[:len(all)-50])
	must(t, l.copy())
	l.Append(all)

	bound := rapid.Map(rapid.Int64Range(-1, 60), func(n int64) *timestamppb.Timestamp { return &timestamppb.Timestamp{Seconds: n} })
	tasks := rapid.Map(rapid.Uint32Range(0, 12), func(n uint32) *pb.Range { return &pb.Range{First: n, Last: n + n%3, Step: 1} })
	seeded.Check(t, func(t *rapid.T) {
		request := &pb.AccountingRequest{
			Tasks: sometimes(t, rapid.SliceOfN(tasks, 1, 3)), Unstarted: rapid.Bool().Draw(t, "unstarted"),
			Job:    sometimes(t, rapid.Uint64Range(1, 6)),
			Name:   []byte(sometimes(t, rapid.SampledFrom(append(names, "a*", "?b", "b|abc", long+"*", "*")))),
			Owners: sometimes(t, rapid.SliceOfN(rapid.SampledFrom(append(owners, "an*", "*b")), 1, 3)),
			Since:  sometimes(t, bound), Until: sometimes(t, bound), ByEnd: rapid.Bool().Draw(t, "by end"),
			After: sometimes(t, rapid.Uint64Range(0, 1600)), Newest: sometimes(t, rapid.SampledFrom([]uint32{1, 60, 400, 2000})),
		}
		var want []uint64
		matches := accounting.Matcher(request)
		for _, record := range all {
			if matches(record) {
				want = append(want, record.Sequence)
			}
		}
		if request.Newest > 0 {
			want = want[max(0, len(want)-int(request.Newest)):]
		}
		if got := query(t, l, request); !slices.Equal(got, want) {
			t.Fatalf("%v:\ngot  %v\nwant %v", request, got, want)
		}
	})
}

func sometimes[T any](t *rapid.T, generator *rapid.Generator[T]) (value T) {
	if rapid.IntRange(0, 2).Draw(t, "given") == 2 {
		value = generator.Draw(t, "value")
	}
	return value
}

func TestNarrowestOrderIsUsed(t *testing.T) {
	l, records := byHand(t, t.TempDir()), jobs(1, 1000)
	for i, e := range records {
		e.Job, e.Name, e.Owner = e.Job/500+1, fmt.Appendf(nil, "n%d", i), fmt.Sprint("u", i%100)
		e.Started = &timestamppb.Timestamp{Seconds: int64(i)}
		e.Task = uint32(i)
	}
	l.Append(records)
	must(t, l.copy())
	for want, request := range map[int]*pb.AccountingRequest{
		3:  {Job: 1, Tasks: []*pb.Range{{First: 5, Last: 7, Step: 1}}},
		2:  {Job: 2, After: 997},
		11: {Name: []byte("n25*")},
		10: {Job: 1, Owners: []string{"u7"}},
		5:  {Name: []byte("n*"), Since: &timestamppb.Timestamp{Seconds: 995}},
	} {
		if got, narrowed, err := l.index.narrow(request, 1000); len(got) != want || !narrowed || err != nil {
			t.Errorf("%v: %d candidates, %v; want %d", request, len(got), err, want)
		}
	}
}

func TestAFileThatLacksAnOrderIsNamedAndRebuiltWhole(t *testing.T) {
	dir := t.TempDir()
	l := byHand(t, dir)
	l.Append(jobs(1, 3))
	must(t, l.copy())
	must(t, l.index.db.Update(func(tx *bolt.Tx) error { return tx.DeleteBucket([]byte("task")) }))
	must(t, l.index.db.Close())
	if _, err := open(dir, quiet); !errors.Is(err, boltfile.ErrDamaged) {
		t.Fatalf("got %v", err)
	}
	rebuilt, err := Rebuild(dir, Stored{Last: 3})
	must(t, err)
	if got := query(t, byHand(t, dir), &pb.AccountingRequest{Job: 2, Tasks: []*pb.Range{{Step: 1}}}); len(got) != 1 || rebuilt.FromIndex != 3 {
		t.Errorf("got %v, from %+v", got, rebuilt)
	}
}

func TestExpiryEmptiesEveryIndexAndKeepsThePlace(t *testing.T) {
	dir, now := t.TempDir(), time.Now()
	l := byHand(t, dir)
	// round ends jobs on a day, and then lets go of what is over two days older.
	round := func(first, last uint64, day int) []uint64 {
		records, at := jobs(first, last), now.AddDate(0, 0, day)
		for _, record := range records {
			record.Ended = timestamppb.New(at)
		}
		l.Append(records)
		l.Expire(at.AddDate(0, 0, -2))
		must(t, l.copy())
		must(t, l.expire())
		_, missing := os.Stat(filepath.Join(dir, "accounting"))
		must(t, missing)
		return query(t, l, &pb.AccountingRequest{})
	}
	if got := fmt.Sprint(round(1, 2, 0), round(3, 3, 1), round(4, 4, 3), round(5, 5, 4), round(6, 5, 99)); got != "[1 2] [1 2 3] [3 4] [4 5] [5]" {
		t.Errorf("got %s", got)
	}
	must(t, l.index.view(func(tx *bolt.Tx) error {
		for _, order := range orders {
			if keys := tx.Bucket([]byte(order.bucket)).Stats().KeyN; keys != 1 {
				t.Errorf("the order by %s has %d keys", order.bucket, keys)
			}
		}
		return nil
	}))
	must(t, os.Rename(filepath.Join(dir, "accounting.old"), filepath.Join(dir, "accounting.0")))
	wantJobs(t, dir, "5")
}

func TestACrashAfterFreshLinesHaveExpiredDoublesNone(t *testing.T) {
	dir := t.TempDir()
	l, imported := byHand(t, dir), jobs(1, 3)
	for _, record := range imported {
		record.Ended = timestamppb.New(time.Now().AddDate(-1, 0, 0))
	}
	l.Append(imported)
	l.Expire(time.Now())
	must(t, l.copy())
	must(t, l.expire())
	must(t, l.index.db.Close())

	must(t, byHand(t, dir).copy())
	_ = os.Rename(filepath.Join(dir, "accounting.old"), filepath.Join(dir, "accounting.0")) // if it has come to that
	wantJobs(t, dir, "1 2 3")
}

func TestAnIndexThatIsEmptiedWhileOpenIsNamedAndHangsNothing(t *testing.T) {
	dir := t.TempDir()
	l := byHand(t, dir)
	l.Append(jobs(1, 3))
	must(t, l.work())
	must(t, os.Truncate(filepath.Join(dir, IndexFile), 0))
	l.Append(jobs(4, 4))
	for range 2 {
		failures := []error{l.work()}
		for _, err := range l.Query(&pb.AccountingRequest{Job: 1}) {
			failures = append(failures, err)
		}
		if said := fmt.Sprint(failures); strings.Count(said, IndexFile+" is damaged") != 2 {
			t.Fatalf("a round and a query gave %s", said)
		}
	}
}
