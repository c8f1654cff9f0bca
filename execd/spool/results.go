package spool

import (
	"os"

	"google.golang.org/protobuf/proto"

	"gridiron/policy/id"
	"gridiron/proto/pb"
)

// Results is a folder, on another file system than the spool, with a second copy of how each run ended.
// Without one, a spool that is full or damaged would make a finished task look lost, or never begun, and so run again.
// The empty Results keeps nothing.
type Results string

func (r Results) path(run id.Run) string { return string(Of(string(r), run)) }

// Save takes what Folder.SaveResult does.
func (r Results) Save(result *pb.Result, manifest *pb.Manifest) error {
	if r == "" {
		return nil
	}
	return appendNotes(r.path(id.Run(result.Run)), endOf(result, manifest)...)
}

// Load gives nil unless the copy is whole.
func (r Results) Load(run id.Run) *pb.Spooled {
	if r == "" {
		return nil
	}
	notes := new(pb.Spooled)
	encoded, _ := os.ReadFile(r.path(run))
	if proto.Unmarshal(encoded, notes) != nil || notes.Result.GetRun() != uint64(run) {
		return nil
	}
	return notes
}

// Runs gives those that have a copy.
func (r Results) Runs() []id.Run {
	runs, _ := List(string(r)) // then the spool alone counts
	return runs
}

// Remove forgets a run.
func (r Results) Remove(run id.Run) {
	if r != "" {
		_ = os.Remove(r.path(run)) // a run that had no shepherd has no copy
	}
}
