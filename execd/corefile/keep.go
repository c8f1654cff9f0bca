package corefile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// maxSuffixes is how many suffixes are tried on a name that is taken.
const maxSuffixes = 100

func (c *Core) Close() { _ = c.file.Close() }

// Keep gives a lasting path to the core, and overwrites nothing. A core in the scratch folder is saved under name in the
// first of folders that takes it. Any other core stays, and gets name as a second link if the next core would replace it.
// The original is left for a script that expects it.
func (c *Core) Keep(ctx context.Context, name string, folders []string) (string, error) {
	if !c.inScratch {
		if c.shared {
			if path, err := createUnique(filepath.Join(filepath.Dir(c.file.Name()), name), c.link); err == nil {
				return path, nil
			}
		}
		return c.file.Name(), nil
	}
	var first error
	for _, folder := range folders {
		path, err := createUnique(filepath.Join(folder, name), c.link)
		if err != nil {
			path, err = createUnique(filepath.Join(folder, name), func(path string) error { return c.copy(ctx, path) })
		}
		if err == nil {
			return path, nil
		}
		first = cmp.Or(first, err)
	}
	return "", fmt.Errorf("the core could not be saved from the scratch folder: %w", first)
}

// createUnique adds a number to the path if it is taken.
func createUnique(wanted string, create func(path string) error) (string, error) {
	path := wanted
	for n := 2; ; n++ {
		if err := create(path); !errors.Is(err, fs.ErrExist) || n > maxSuffixes {
			return path, err
		}
		path = fmt.Sprint(wanted, ".", n)
	}
}

// link goes by the open file, since its name may be another core's by now.
func (c *Core) link(path string) error {
	return unix.Linkat(unix.AT_FDCWD, fmt.Sprint("/proc/self/fd/", c.file.Fd()), unix.AT_FDCWD, path, unix.AT_SYMLINK_FOLLOW)
}

func (c *Core) copy(ctx context.Context, path string) error {
	to, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if err := errors.Join(copySparse(ctx, to, c.file), to.Close()); err != nil {
		_ = os.Remove(path)
		return err
	}
	return nil
}

// copySparse keeps the holes, which are most of a core.
func copySparse(ctx context.Context, to, from *os.File) error {
	const piece = 16 << 20
	for at := int64(0); ctx.Err() == nil; {
		start, err := from.Seek(at, unix.SEEK_DATA)
		if errors.Is(err, unix.ENXIO) {
			length, err := from.Seek(0, io.SeekEnd)
			return errors.Join(err, to.Truncate(length))
		} else if err != nil {
			return err
		}
		if at, err = from.Seek(start, unix.SEEK_HOLE); err != nil {
			return err
		}
		at = min(at, start+piece)
		if _, err := io.Copy(io.NewOffsetWriter(to, start), io.NewSectionReader(from, start, at-start)); err != nil {
			return err
		}
	}
	return errors.New("copying it took too long")
}
