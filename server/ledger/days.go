package ledger

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"time"

	"gridiron/execd/host/hostfs"
	"gridiron/policy/accounting/dailylog"
	"gridiron/proto/pb"
)

// maxWrite is about the most that goes to a day's file at once. One record of an array may have thousands of lines.
const maxWrite = 4 << 20

// A dayMark says that the daily log has the records up to After, and where their lines end.
type dayMark struct {
	After uint64
	// Day is the name of the file.
	Day    [len(dailylog.NameLayout)]byte
	Offset int64
}

// dayWriter adds lines to the daily log. It makes no folder until it has a line.
type dayWriter struct {
	folder string
	mark   dayMark
}

// write takes records in ascending sequence. Whatever part of their lines is in the files already is not written twice.
func (w *dayWriter) write(records iter.Seq2[*pb.AccountingRecord, error]) error {
	var lines []byte
	next := w.mark
	for record, err := range records {
		if err != nil {
			return err
		} else if record.LogEntry == nil || record.Sequence <= w.mark.After {
			continue
		}
		day := next.Day
		copy(day[:], dailylog.Time(record.LogEntry).Format(dailylog.NameLayout))
		if day != next.Day || len(lines) > maxWrite {
			if err := w.flush(next, lines); err != nil {
				return err
			}
			lines = nil
		}
		lines, next.After, next.Day = dailylog.AppendLines(lines, record), record.Sequence, day
	}
	return w.flush(next, lines)
}

// flush writes the lines that bring the log from its mark to the next.
func (w *dayWriter) flush(next dayMark, lines []byte) error {
	if len(lines) == 0 {
		return nil
	}
	file, err := w.open(string(next.Day[:]))
	if err != nil {
		return err
	}
	defer file.Close()
	var from int64
	if next.Day == w.mark.Day {
		from = w.mark.Offset
	}
	if next.Offset, err = writeOnce(file, from, lines); err == nil {
		w.mark = next
	}
	return err
}

func (w *dayWriter) open(day string) (*os.File, error) {
	path := filepath.Join(w.folder, day)
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if !errors.Is(err, fs.ErrNotExist) {
		return file, err
	}
	// The outer folder keeps users out, as Torque's server_priv does.
	outer := filepath.Dir(w.folder)
	if err := errors.Join(os.MkdirAll(outer, 0o700), os.MkdirAll(w.folder, 0o755)); err != nil {
		return nil, err
	}
	if file, err = os.OpenFile(path, os.O_RDWR|os.O_CREATE, publicMode); err != nil {
		return nil, err
	}
	if err := errors.Join(hostfs.Sync(w.folder), hostfs.Sync(outer), hostfs.Sync(filepath.Dir(outer))); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// writeOnce adds lines to a file, and returns the offset of their end. If their writing has begun at any line from an offset on, it finishes that.
// Usually the file ends at the offset. It goes on after a crash, or if the index has been replaced, or if Torque has begun the day.
func writeOnce(file *os.File, from int64, lines []byte) (end int64, err error) {
	info, err := file.Stat()
	if err != nil {
		return 0, err
	}
	first := lines[:bytes.IndexByte(lines, '\n')+1]
	rest := bufio.NewReader(io.NewSectionReader(file, from, max(0, info.Size()-from)))
	for at := from; at < info.Size(); {
		line, err := rest.ReadBytes('\n')
		if err != nil && !errors.Is(err, io.EOF) || len(line) == 0 {
			return 0, err
		}
		if isStartOf(first, line[:min(len(line), len(first))]) {
			if finished, err := finishAt(file, at, lines); finished || err != nil {
				return at + int64(len(lines)), err
			}
		}
		at += int64(len(line))
	}
	if end, err = file.Seek(0, io.SeekEnd); err == nil {
		end, err = endLine(file, end)
	}
	if err != nil {
		return 0, err
	}
	return end + int64(len(lines)), appendDurably(file, lines)
}

// expire deletes the files of the days before a time.
func (w *dayWriter) expire(before time.Time) (err error) {
	entries, _ := os.ReadDir(w.folder) // the next write reports a folder that cannot be read
	for _, entry := range entries {
		if day, unread := time.ParseInLocation(dailylog.NameLayout, entry.Name(), time.Local); unread == nil && !day.AddDate(0, 0, 1).After(before) {
			err = errors.Join(err, os.Remove(filepath.Join(w.folder, entry.Name())))
		}
	}
	return err
}
