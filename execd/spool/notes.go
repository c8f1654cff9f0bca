package spool

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"google.golang.org/protobuf/proto"

	"gridiron/execd/host/hostfs"
	"gridiron/policy/id"
	"gridiron/proto/pb"
)

// SaveResult records how the run ended, once its scratch folder is gone. The manifest may be nil.
func (f Folder) SaveResult(result *pb.Result, manifest *pb.Manifest) error {
	return appendNotes(f.Path(notesFile), endOf(result, manifest)...)
}

// endOf gives the notes on the end of a run. The result comes last, so that notes which have a result are whole.
func endOf(result *pb.Result, manifest *pb.Manifest) []*pb.Spooled {
	return []*pb.Spooled{{Format: format, Manifest: manifest}, {Result: result}}
}

// appendNotes adds to a file of notes. Encoded messages that follow each other read as one.
func appendNotes(path string, parts ...*pb.Spooled) error {
	var encoded []byte
	for _, part := range parts {
		next, err := part.MarshalVT()
		if err != nil {
			return err
		}
		encoded = append(encoded, next...)
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND|syscall.O_NONBLOCK, 0o600) // without O_NONBLOCK, Go would set and clear it
	if err != nil {
		return err
	}
	_, err = file.Write(encoded)
	return errors.Join(err, file.Close())
}

// Notes gives what a shepherd has left. If the file was cut short, the result is left out.
func (f Folder) Notes() (*pb.Spooled, error) {
	notes := new(pb.Spooled)
	encoded, err := os.ReadFile(f.Path(notesFile))
	if err != nil || len(encoded) == 0 {
		return notes, nil //nolint:nilerr // the shepherd did not get so far
	}
	if proto.Unmarshal(encoded, notes) != nil {
		notes.Result, notes.Manifest = nil, nil
	}
	if notes.Result != nil && Of(filepath.Dir(string(f)), id.Run(notes.Result.Run)) != f {
		notes = &pb.Spooled{Format: notes.Format} // a power cut has brought back what the folder held before
	}
	if notes.Format > format {
		return nil, newerFormatError{f.Path(notesFile), notes.Format}
	}
	return notes, nil
}

type newerFormatError struct {
	path   string
	format uint32
}

func (l newerFormatError) Error() string {
	return fmt.Sprintf("%s has format %d, and this release reads format %d", l.path, l.format, format)
}

// CheckFormats refuses a spool that a later release has written to. Its runs would be taken for lost.
func CheckFormats(spool string) error {
	runs, err := List(spool)
	for _, run := range runs {
		_, notesErr := Of(spool, run).Notes()
		_, manifestErr := Of(spool, run).Manifest()
		if later, found := errors.AsType[newerFormatError](errors.Join(notesErr, manifestErr)); found {
			return later
		}
	}
	return err
}

// Results is a folder, on another file system than the spool, with a second copy of how each run ended.
// Without that copy, a spool that is full or damaged would make a finished task look lost, or never begun, and so run again.
// The empty Results keeps nothing.
type Results string

func (r Results) path(run id.Run) string { return string(Of(string(r), run)) }

// Save is like Folder.SaveResult.
func (r Results) Save(result *pb.Result, manifest *pb.Manifest) error {
	if r == "" {
		return nil
	}
	return appendNotes(r.path(id.Run(result.Run)), endOf(result, manifest)...)
}

// Load gives the copy of a run's result, or nil unless that is whole.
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

// Runs gives the runs that have a copy.
func (r Results) Runs() []id.Run {
	runs, _ := List(string(r)) // on failure the spool alone counts
	return runs
}

func (r Results) Remove(run id.Run) {
	if r != "" {
		_ = os.Remove(r.path(run)) // a run that had no shepherd has no copy
	}
}

const manifestFile = "manifest"

// SaveManifest replaces the manifest atomically. If durable, it outlasts a power cut, and so do the names of the run's other files.
func (f Folder) SaveManifest(manifest *pb.Manifest, durable bool) error {
	manifest.Format = format
	encoded, err := proto.Marshal(manifest)
	if err != nil {
		return err
	}
	path := f.Path(manifestFile)
	if durable {
		return cmp.Or(hostfs.ReplaceFile(path, encoded), hostfs.Sync(f.Path("..")))
	}
	if err := os.WriteFile(path+".new", encoded, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

// SyncNotes makes the result outlast a power cut.
func (f Folder) SyncNotes() error { return hostfs.Sync(f.Path(notesFile)) }

// ExtendManifest opens the manifest for appending. An encoded Manifest that is added reads as part of it.
func (f Folder) ExtendManifest() (*os.File, error) {
	return os.OpenFile(f.Path(manifestFile), os.O_WRONLY|os.O_APPEND, 0)
}

// Manifest reads the manifest. It gives nil for a run that has no files to move.
func (f Folder) Manifest() (*pb.Manifest, error) {
	encoded, err := os.ReadFile(f.Path(manifestFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	manifest := new(pb.Manifest)
	// Only an addition can have been cut short, and what came before it holds.
	switch err := proto.Unmarshal(encoded, manifest); {
	case manifest.Format > format:
		return nil, newerFormatError{f.Path(manifestFile), manifest.Format}
	case manifest.Owner == nil:
		return nil, errors.Join(fmt.Errorf("%s is damaged", f.Path(manifestFile)), err)
	}
	return manifest, nil
}
