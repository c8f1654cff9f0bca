package store_test

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"

	bolt "go.etcd.io/bbolt"
	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/proto/pb"
	"gridiron/server/state"
	"gridiron/server/store"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestAScriptStaysUntilTheCheckpointAfterItsJobAndAnEndingUntilItIsAccounted(t *testing.T) {
	s := must(store.Open(filepath.Join(t.TempDir(), "server.db")))
	defer s.Close()
	memory, _, err := s.Load()
	if err != nil {
		t.Fatal(err)
	}
	// step commits a record, and gives the jobs, scripts and endings that a restart would find.
	script := state.Digest{1}
	step := func(batch store.Batch, record *pb.Record, checkpoint bool) (found [3]int) {
		record.Time = timestamppb.Now()
		batch.Records, batch.Endings = []*pb.Record{record}, must(memory.Apply(record)).Endings
		if checkpoint {
			batch.Checkpoint = memory.Checkpoint()
		}
		committed := s.Commit(batch)
		loaded, endings, err := s.Load()
		if err := errors.Join(committed, err); err != nil {
			t.Fatal(err)
		}
		content, _ := s.Blob(script[:])
		return [...]int{loaded.Jobs.Len(), len(content), len(endings)}
	}
	submitted := &pb.Record{Decision: &pb.Record_Submitted{Submitted: &pb.Submitted{
		Job: 1, Owner: &pb.User{Name: "alice"}, Script: script[:], Terms: &pb.Terms{Spec: &pb.JobSpec{}},
	}}}
	withdrawn := &pb.Record{Decision: &pb.Record_Withdrawn{Withdrawn: &pb.Withdrawn{
		Job: 1, Tasks: []*pb.Range{{First: 1, Last: 1, Step: 1}}, Verdict: &pb.Verdict{Cause: pb.Cause_CAUSE_DELETED},
	}}}
	anything := &pb.Record{Decision: &pb.Record_UsageCleared{}}
	got := [...][3]int{
		step(store.Batch{Blobs: map[state.Digest][]byte{script: []byte("x")}}, submitted, true),
		step(store.Batch{}, withdrawn, false),
		step(store.Batch{}, anything, true),
		step(store.Batch{Accounted: 1}, anything, false),
	}
	if want := [...][3]int{{1, 1, 0}, {0, 1, 1}, {0, 0, 1}, {0, 0, 0}}; got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAStoreThatCannotBeReadWholeIsRefused(t *testing.T) {
	for want, damage := range map[string][3]string{`format "2"`: {"meta", "format", "2"}, "is damaged": {"log", "entry", "\xff"}} {
		path := filepath.Join(t.TempDir(), "server.db")
		err := must(store.Open(path)).Close()
		db := must(bolt.Open(path, 0o600, nil))
		if err := errors.Join(err, db.Update(func(tx *bolt.Tx) error {
			return tx.Bucket([]byte(damage[0])).Put([]byte(damage[1]), []byte(damage[2]))
		}), db.Close()); err != nil {
			t.Fatal(err)
		}
		s, err := store.Open(path)
		if err == nil {
			_, _, err = s.Load()
			err = errors.Join(err, s.Close())
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q in it", err, want)
		}
	}
}
