package ledger

import (
	"bufio"
	"compress/gzip"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"gridiron/policy/accounting"
	"gridiron/proto/pb"
)

// This file reads the text file back, and the rotated ones beside it.

// rotatedName matches the names that the server, logrotate and Grid Engine's logchecker give.
var rotatedName = regexp.MustCompile(`^` + TextFile + `[._-](old|\d)`)

type rotatedFile struct {
	fs.FileInfo
	path string
}

// rotated lists the rotated text files, oldest first.
func (t textFile) rotated() (files []*rotatedFile) {
	folder := filepath.Dir(string(t))
	entries, _ := os.ReadDir(folder) // the next write reports a folder that cannot be read
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() && rotatedName.MatchString(entry.Name()) {
			files = append(files, &rotatedFile{info, filepath.Join(folder, entry.Name())})
		}
	}
	slices.SortStableFunc(files, func(a, b *rotatedFile) int { return a.ModTime().Compare(b.ModTime()) })
	return files
}

func (t textFile) newestRotated() *rotatedFile {
	if files := t.rotated(); len(files) > 0 {
		return files[len(files)-1]
	}
	return nil
}

// readLines yields the lines that can be parsed in a text file, plain or gzipped. Unless lastBytes is 0, it reads only the end of a plain file.
func readLines(path string, lastBytes int64) iter.Seq[*accounting.Record] {
	return func(yield func(*accounting.Record) bool) {
		file, err := os.Open(path)
		if err != nil {
			return
		}
		defer file.Close()
		var content io.Reader = file
		partial := false
		if strings.HasSuffix(path, ".gz") {
			if content, err = gzip.NewReader(file); err != nil {
				return
			}
		} else if lastBytes > 0 {
			_, err = file.Seek(-lastBytes, io.SeekEnd)
			partial = err == nil
		}
		for lines := bufio.NewReader(content); ; partial = false {
			text, err := lines.ReadString('\n')
			if err != nil {
				return
			}
			if line, _ := accounting.ParseLine(text); line != nil && !partial && !yield(line) {
				return
			}
		}
	}
}

// lastLine is nil if the file has none.
func lastLine(path string) (last *accounting.Record) {
	for line := range readLines(path, 1<<20) {
		last = line
	}
	return last
}

// A recordKey tells records apart. It is the same for a record, for its line, and for the record that is rebuilt from that line.
type recordKey struct {
	job, task, started, ended int64
	host, launch              string
}

func keyOf(r *accounting.Record) recordKey {
	return recordKey{r.Job, r.Task, r.Started, r.Ended, r.Host, r.Launch}
}

// sourceOf returns a test for the record that a line was made from.
func sourceOf(line *accounting.Record) func(*pb.AccountingRecord) bool {
	return func(record *pb.AccountingRecord) bool {
		return len(record.Unstarted) == 0 && keyOf(accounting.RecordOf(record)) == keyOf(line)
	}
}
