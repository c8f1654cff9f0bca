package ledger

import (
	"bufio"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"gridiron/execd/host/hostfs"
	"gridiron/policy/accounting"
	"gridiron/proto/pb"
)

// textFile is the path of the classic file. It is opened afresh for each round,
// since the administrator may rename or truncate it at any time.
type textFile string

// A place is an offset in a file. It keeps its meaning when the file is renamed.
type place struct {
	Inode  uint64
	Offset int64
}

const (
	// logrotate's `create` renames the file and then makes the next, and fails if the server has made one in between.
	createGrace = 100 * time.Millisecond
	// copyTimeout bounds the wait for another program that has the file open for writing.
	copyTimeout = 30 * time.Second
)

// textWriter adds lines to the text file, and keeps out of the way of the programs that rotate it.
type textWriter struct {
	path   textFile
	access accessKeeper
	// sharedSince is when another program was found to have the file open for writing.
	sharedSince time.Time
}

// prepare makes the file ready for a new line, and returns the place where that will go.
func (w *textWriter) prepare() (place, error) {
	if err := w.access.ensure(); err != nil {
		return place{}, err
	}
	file, end, err := w.openAtEnd()
	if err != nil {
		return end, err
	}
	defer file.Close()
	if end.Offset == 0 {
		end.Offset = int64(len(accounting.Header))
		return end, errors.Join(appendDurably(file, []byte(accounting.Header)), hostfs.Sync(filepath.Dir(file.Name())))
	}
	end.Offset, err = endLine(file, end.Offset)
	return end, err
}

// errRotated says that the file has been renamed or truncated during a round.
var errRotated = errors.New("the accounting file has been rotated")

// append writes lines only at the place that was marked for them.
func (w *textWriter) append(at place, lines []byte) error {
	if len(lines) == 0 {
		return nil
	}
	file, end, err := w.openAtEnd()
	if err != nil {
		return err
	}
	defer file.Close()
	if end != at {
		return errRotated
	}
	return appendDurably(file, lines)
}

func (w *textWriter) openAtEnd() (*os.File, place, error) {
	file, err := w.openAlone()
	if errors.Is(err, fs.ErrNotExist) {
		return nil, place{}, errRotated
	} else if err != nil {
		return nil, place{}, err
	}
	info, err := file.Stat()
	if err != nil {
		return nil, place{}, errors.Join(err, file.Close())
	}
	return file, place{inode(info), info.Size()}, nil
}

// openAlone takes a write lease, which holds up any other program's open until the file is closed. Without that, a rotation could begin
// between the look for other writers and the write. A program that keeps the file open for reading leaves no lease to be had.
func (w *textWriter) openAlone() (*os.File, error) {
	for tries := 3; ; tries-- {
		w.awaitOtherWriters()
		file, err := os.OpenFile(string(w.path), os.O_RDWR|os.O_APPEND, 0)
		if err != nil {
			return nil, err
		}
		if _, err := unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_WRLCK); !errors.Is(err, unix.EAGAIN) || tries == 1 || !w.sharedSince.IsZero() {
			return file, nil
		}
		file.Close()
	}
}

// awaitOtherWriters lets logrotate's `copytruncate` finish, which would drop a line that came between its copy and its truncation.
func (w *textWriter) awaitOtherWriters() {
	for w.path.openForWriting() {
		if w.sharedSince.IsZero() {
			w.sharedSince = time.Now()
		} else if time.Since(w.sharedSince) > copyTimeout {
			return
		}
		time.Sleep(10 * time.Millisecond)
	}
	w.sharedSince = time.Time{}
}

// openForWriting asks for a read lease, which the kernel refuses while any program has the file open for writing. Closing the file gives the lease up.
func (t textFile) openForWriting() bool {
	file, err := os.Open(string(t))
	if err != nil {
		return false
	}
	defer file.Close()
	// NFS refuses a lease whenever it has no delegation.
	var system unix.Statfs_t
	if unix.Fstatfs(int(file.Fd()), &system) != nil || system.Type == unix.NFS_SUPER_MAGIC {
		return false
	}
	_, err = unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_RDLCK)
	return errors.Is(err, unix.EAGAIN)
}

// finish completes lines that were being written at a place. It reports false if their writing had not begun.
// It finds the file even if that has since been renamed within its folder.
func (t textFile) finish(start place, lines []byte) (bool, error) {
	path, err := t.find(start.Inode)
	if path == "" {
		return false, err
	}
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil // the file has just been compressed
	} else if err != nil {
		return false, err
	}
	defer file.Close()
	return finishAt(file, start.Offset, lines)
}

func (t textFile) find(wanted uint64) (string, error) {
	folder := filepath.Dir(string(t))
	entries, err := os.ReadDir(folder)
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && inode(info) == wanted {
			return path, nil
		}
	}
	return "", err
}

func inode(info fs.FileInfo) uint64 { return info.Sys().(*syscall.Stat_t).Ino }

// expire rotates the text file once its first line is old. By the next rotation, every line of the file that is then overwritten is old too.
func (w *textWriter) expire(before time.Time) error {
	for line := range readLines(string(w.path), 0) {
		if line.Ended.Unix() >= before.Unix() {
			break
		} else if !line.Ended.IsZero() {
			return w.rotate()
		}
	}
	return nil
}

// rotate creates the next file at once, for the tools that follow a link to it.
func (w *textWriter) rotate() error {
	if err := os.Rename(string(w.path), string(w.path)+".old"); err != nil {
		return err
	}
	_, err := w.prepare()
	return err
}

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
	job, task, submitted, started, ended, minorFaults int64
	owner, name, queue, host, launch                  string
}

func keyOf(r *accounting.Record) recordKey {
	return recordKey{r.Job, r.Task, r.Submitted.Unix(), r.Started.Unix(), r.Ended.Unix(), r.MinorFaults, r.Owner, r.Name, r.Queue, r.Host, r.Launch}
}

// sourceOf returns a test for the record that a line was made from.
func sourceOf(line *accounting.Record) func(*pb.AccountingRecord) bool {
	return func(record *pb.AccountingRecord) bool {
		return accounting.IsUsage(record) && keyOf(accounting.RecordOf(record)) == keyOf(line)
	}
}
