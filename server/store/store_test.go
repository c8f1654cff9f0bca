package store_test

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	bolt "go.etcd.io/bbolt"
	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/proto/pb"
	"gridiron/server/boltfile"
	"gridiron/server/state"
	"gridiron/server/store"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// committer writes commits as the engine does.
type committer struct {
	*store.Store
	path   string
	memory *state.State
	number uint64
}

func newCommitter(t *testing.T) *committer {
	d := &committer{path: filepath.Join(t.TempDir(), "server.db")}
	d.Store = must(store.Open(d.path))
	d.memory = d.load()
	t.Cleanup(func() { d.Close() })
	return d
}

func (d *committer) load() *state.State {
	loaded, _, err := d.Load()
	return must(loaded, err)
}

func (d *committer) commit(commit *pb.Commit, checkpoint bool, accounted uint64) {
	for _, record := range commit.Records {
		record.Time = timestamppb.Now()
		commit.Accounting = append(commit.Accounting, must(d.memory.Apply(record)).Accounting...)
	}
	if checkpoint {
		commit.Checkpoint = d.memory.Checkpoint()
	}
	d.number++
	commit.Number = d.number
	must(0, d.Commit(commit, accounted))
}

func submission(job uint64, script []byte) *pb.Commit {
	digest := sha256.Sum256(script)
	return &pb.Commit{Blobs: []*pb.StoreEntry{{Key: digest[:], Value: script}}, Records: []*pb.Record{{Decision: &pb.Record_Submitted{Submitted: &pb.Submitted{
		Job: job, RequestId: fmt.Append(nil, job), Owner: &pb.User{Name: "alice"}, Script: digest[:], Definition: &pb.JobDefinition{Spec: &pb.JobSpec{}},
	}}}}}
}

func deletion(job uint64) *pb.Commit {
	return &pb.Commit{Records: []*pb.Record{{Decision: &pb.Record_TasksDeleted{TasksDeleted: &pb.TasksDeleted{
		Job: job, Tasks: []*pb.Range{{First: 1, Last: 1, Step: 1}}, Verdict: &pb.Verdict{Cause: pb.Cause_CAUSE_DELETED},
	}}}}}
}

func TestAScriptStaysUntilTheCheckpointAfterItsJobAndARecordUntilItIsAccounted(t *testing.T) {
	d, digest := newCommitter(t), sha256.Sum256([]byte("x"))
	// step gives the jobs, scripts and accounting records that a restart would find.
	step := func(commit *pb.Commit, checkpoint bool, accounted uint64) [3]int {
		d.commit(commit, checkpoint, accounted)
		must(0, d.Close())
		d.Store = must(store.Open(d.path))
		content, _ := d.Blob(digest[:])
		return [...]int{d.load().Jobs.Len(), len(content), len(must(d.Unaccounted()))}
	}
	got := [...][3]int{step(submission(1, []byte("x")), true, 0), step(deletion(1), false, 0), step(&pb.Commit{}, true, 0), step(&pb.Commit{}, false, 1)}
	if want := [...][3]int{{1, 1, 0}, {0, 1, 1}, {0, 0, 1}, {0, 0, 0}}; got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestOnlyTheNextCommitIsTaken(t *testing.T) {
	d := newCommitter(t)
	d.commit(&pb.Commit{}, false, 0)
	for number, want := range map[uint64]error{1: store.ErrAlreadyStored, 3: store.ErrGap} {
		if err := d.Commit(&pb.Commit{Number: number}, 0); !errors.Is(err, want) {
			t.Errorf("commit %d: got %v, want %v", number, err, want)
		}
	}
}

func TestAFormatThatCannotBeReadIsRefusedByName(t *testing.T) {
	for format, words := range map[string]string{"99": `has format "99"`, "x": `has format "x"`, "1": "has format 1, which is older than the first release; run the server"} {
		d := newCommitter(t)
		must(0, d.Close())
		db := must(bolt.Open(d.path, 0o600, nil))
		must(0, errors.Join(db.Update(func(tx *bolt.Tx) error { return tx.Bucket([]byte("meta")).Put([]byte("format"), []byte(format)) }), db.Close()))
		if _, err := store.Open(d.path); err == nil || !strings.Contains(err.Error(), words) || errors.Is(err, boltfile.ErrDamaged) {
			t.Errorf("format %s: got %v", format, err)
		}
	}
}

func entries(s *store.Store) (all string) {
	must(s.Dump(func(part *pb.CopyPart) error {
		for _, entry := range part.Entries {
			if part.Bucket != "meta" {
				all += part.Bucket + string(entry.Key) + string(entry.Value)
			}
		}
		return nil
	}))
	return all
}

func TestADamagedStoreIsNamedOrIsWhole(t *testing.T) {
	const page = 4096
	d, random := newCommitter(t), rand.New(rand.NewPCG(1, 2))
	for job := uint64(1); job <= 80; job++ {
		d.commit(submission(job, bytes.Repeat(fmt.Append(nil, job), 100)), job == 60, 0)
	}
	d.commit(deletion(7), false, 0)
	want := entries(d.Store)
	must(0, d.Close())
	sound, named := must(os.ReadFile(d.path)), 0
	sound = sound[:(len(bytes.TrimRight(sound, "\x00"))/page+1)*page]

	for try := range 400 {
		// The first two pages are left alone: damage there cannot be told from a commit that a power cut has torn.
		damaged, at := bytes.Clone(sound), page*(2+random.IntN(len(sound)/page-2))
		switch try % 5 {
		case 0:
			damaged[at+random.IntN(page)] ^= 1 << random.IntN(8)
		case 1:
			damaged[at+random.IntN(64)] ^= 1 << random.IntN(8)
		case 2:
			clear(damaged[at : at+page])
		case 3:
			copy(damaged[at:at+page], sound[page*random.IntN(len(sound)/page):])
		case 4:
			damaged = damaged[:at]
		}
		path := filepath.Join(filepath.Dir(d.path), fmt.Sprint(try))
		must(0, os.WriteFile(path, damaged, 0o600))
		s, err := store.Open(path)
		if err == nil {
			if entries(s) != want {
				t.Errorf("try %d: it opened, with other entries", try)
			}
			s.Close()
		} else {
			named++
			if !errors.Is(err, boltfile.ErrDamaged) && !strings.Contains(err.Error(), "has format") || !strings.Contains(err.Error(), path) {
				t.Errorf("try %d: %v", try, err)
			}
		}
		os.Remove(path)
	}
	if named < 100 {
		t.Errorf("only %d kinds of damage hit anything", named)
	}
}

func TestAStoreThatIsMostlyEmptyShrinksWhenItIsOpened(t *testing.T) {
	d := newCommitter(t)
	d.commit(submission(1, make([]byte, 24<<20)), false, 0)
	d.commit(submission(2, []byte("stays")), false, 0)
	d.commit(deletion(1), true, 0)
	want := entries(d.Store)
	must(0, d.Close())
	d.Store = must(store.Open(d.path))
	if size := must(os.Stat(d.path)).Size(); size > 1<<20 || entries(d.Store) != want {
		t.Errorf("it has %d bytes, or other entries", size)
	}
}

func TestOldAuditEntriesGoOnlyWhenACommitSaysSo(t *testing.T) {
	d, now := newCommitter(t), time.Now()
	old := &pb.Commit{}
	for age := range 2500 {
		old.Audit = append(old.Audit, &pb.AuditEntry{Time: timestamppb.New(now.Add(time.Duration(age-2500) * time.Hour))})
	}
	var counts []int
	for _, commit := range []*pb.Commit{old, {}, {KeepSince: timestamppb.New(now.Add(-2000 * time.Hour))}} {
		d.commit(commit, false, 0)
		counts = append(counts, 0)
		for _, err := range d.AuditLog(time.Time{}) {
			counts[len(counts)-1] += must(1, err)
		}
	}
	if fmt.Sprint(counts) != "[2500 2500 2000]" {
		t.Errorf("got %v", counts)
	}
}

func TestARecordOfALaterReleaseIsNotCalledDamage(t *testing.T) {
	d := newCommitter(t)
	must(0, d.Commit(&pb.Commit{Number: 1, Records: []*pb.Record{{}}}, 0))
	if _, _, err := d.Load(); errors.Is(err, boltfile.ErrDamaged) || !strings.Contains(fmt.Sprint(err), "later release") {
		t.Errorf("got %v", err)
	}
}
