package ledger

import (
	"errors"
	"io"
	"os"
)

// This file adds lines durably, to the text file and to the daily log alike.

func appendDurably(file *os.File, data []byte) error {
	if _, err := file.Write(data); err != nil {
		return err
	}
	return file.Sync()
}

// endLine gives a file's last line a newline if it lacks one, and returns the size then. The file must be open at its end.
func endLine(file *os.File, size int64) (int64, error) {
	if size == 0 {
		return 0, nil
	}
	final := make([]byte, 1)
	if _, err := file.ReadAt(final, size-1); err != nil || final[0] == '\n' {
		return size, err
	}
	return size + 1, appendDurably(file, []byte("\n"))
}

// finishAt completes lines that were being written at an offset. It reports false if their writing had not begun.
func finishAt(file *os.File, offset int64, lines []byte) (bool, error) {
	found := make([]byte, len(lines))
	n, err := file.ReadAt(found, offset)
	if err != nil && !errors.Is(err, io.EOF) {
		return false, err
	}
	if n == 0 || !isStartOf(lines, found[:n]) {
		return false, nil
	}
	// All the lines are written again: after a failed fsync, what can be read need not be on the disk.
	if _, err = file.WriteAt(lines, offset); err == nil {
		err = file.Sync()
	}
	return err == nil, err
}

// isStartOf reports whether a write of lines could have left what is found, which is no longer than they are.
// A loss of power may leave zeros where data had not reached the disk.
func isStartOf(lines, found []byte) bool {
	for i, b := range found {
		if b != 0 && b != lines[i] {
			return false
		}
	}
	return true
}
