package spool

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"google.golang.org/protobuf/proto"

	"gridiron/proto/pb"
)

const manifestFile = "manifest"

// SaveManifest replaces it all at once. A durable one outlasts a power cut, and so do the names of the run's other files.
func (f Folder) SaveManifest(manifest *pb.Manifest, durable bool) error {
	manifest.Format = format
	encoded, err := proto.Marshal(manifest)
	if err != nil {
		return err
	}
	draft := f.Path(manifestFile + ".new")
	if err := os.WriteFile(draft, encoded, 0o600); err != nil {
		return err
	}
	if err := syncIf(durable, draft); err != nil {
		return err
	}
	if err := os.Rename(draft, f.Path(manifestFile)); err != nil {
		return err
	}
	return syncIf(durable, string(f), f.Path(".."))
}

// SyncNotes makes the result outlast a power cut.
func (f Folder) SyncNotes() error { return syncIf(true, f.Path(notesFile)) }

func syncIf(wanted bool, paths ...string) error {
	for i := 0; wanted && i < len(paths); i++ {
		file, err := os.Open(paths[i])
		if err != nil {
			return err
		}
		if err := errors.Join(file.Sync(), file.Close()); err != nil {
			return err
		}
	}
	return nil
}

// ExtendManifest opens it for encoded messages to be added, which read as part of it.
func (f Folder) ExtendManifest() (*os.File, error) {
	return os.OpenFile(f.Path(manifestFile), os.O_WRONLY|os.O_APPEND, 0)
}

// Manifest gives nil for a run that has no files to move.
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
