package hostfs

import (
	"errors"
	"os"
	"path/filepath"
)

// ReplaceFile writes a file that only its owner may read, all at once and durably.
func ReplaceFile(path string, content []byte) error {
	draft, err := os.CreateTemp(filepath.Dir(path), ".credentials")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.Write(content)
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if err := os.Rename(draft.Name(), path); err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
