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

// This file reads the text file back, and the older ones beside it.

// rotatedName matches the names that the server, logrotate and Grid Engine's logchecker give.
var rotatedName = regexp.MustCompile(`^` + TextFile + `[._-](old|\d)`)

type rotatedFile struct {
	fs.FileInfo
	path string
}

// rotated lists the older text files, oldest first.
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

// records yields what can be read of a text file, plain or under gzip. Of a plain one it reads only the last bytes, unless that is 0.
func records(path string, lastBytes int64) iter.Seq[*accounting.Record] {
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
			line, err := lines.ReadString('\n')
			if err != nil {
				return
			}
			if record, _ := accounting.ParseLine(line); record != nil && !partial && !yield(record) {
				return
			}
		}
	}
}

// lastRecord is nil if the file has none.
func lastRecord(path string) (last *accounting.Record) {
	for record := range records(path, 1<<20) {
		last = record
	}
	return last
}

// A recordKey tells records apart. It is the same for an ending, its line, and the ending that is rebuilt from that.
type recordKey struct {
	job, task, started, ended int64
	host, launch              string
}

func keyOf(r *accounting.Record) recordKey {
	return recordKey{r.Job, r.Task, r.Started, r.Ended, r.Host, r.Launch}
}

// isLineOf is a test for the ending that a record was made from.
func isLineOf(record *accounting.Record) func(*pb.AccountingRecord) bool {
	return func(ending *pb.AccountingRecord) bool {
		return len(ending.Unstarted) == 0 && keyOf(accounting.RecordOf(ending)) == keyOf(record)
	}
}
