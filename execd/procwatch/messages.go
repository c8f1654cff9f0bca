package procwatch

import (
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/proto/pb"
)

// Open MPI makes no process for a program that it cannot find. Only the launcher's message tells of that.

// maxMessageBytes is how much is read of what a launcher has written. One that starts nothing writes little.
const maxMessageBytes = 64 << 10

// Files lets the Watcher read what the run's owner may.
type Files interface {
	// Open opens a regular file.
	Open(path string) (*os.File, error)
	// Outputs lists the files that the run's streams go to on this host.
	Outputs() []string
}

// Mark is where a file ended when a launcher started. What comes before may be about an earlier one.
type Mark struct {
	path   string
	offset int64
}

// markMessages finds the launcher's standard error. If that is a pipe, it most likely leads to the run's own output.
func markMessages(pid int, files Files) []Mark {
	paths, marks := []string{linkOf(pid, "fd/2")}, []Mark{}
	if !filepath.IsAbs(paths[0]) {
		paths = files.Outputs()
	}
	for _, path := range paths {
		if file, err := files.Open(path); err == nil {
			offset, _ := file.Seek(0, io.SeekEnd)
			marks = append(marks, Mark{path, offset})
			file.Close()
		}
	}
	return marks
}

// FailedStart gives the rank that a launcher says it could not start, or nil.
func (d Death) FailedStart(files Files) *pb.Crash {
	for _, mark := range d.Messages {
		file, err := files.Open(mark.path)
		if err != nil {
			continue
		}
		text, _ := io.ReadAll(io.NewSectionReader(file, mark.offset, maxMessageBytes))
		file.Close()
		if crash := parseFailedStart(string(text)); crash != nil {
			crash.Time = timestamppb.New(d.Began)
			return crash
		}
	}
	return nil
}

// readMessages reports a rank that a young launcher says it could not start. Hydra then often waits for good. The caller holds mu.
func (w *Watcher) readMessages(p *process) {
	const young = 30 * time.Second
	if len(p.messages) == 0 || p.dead || time.Since(p.created) > young {
		return
	}
	if crash := (Death{Messages: p.messages, Began: p.created}).FailedStart(w.files); crash != nil {
		p.messages = p.messages[:0]
		w.report(Death{Crash: crash})
	}
}

// parseFailedStart knows the messages of Open MPI 4 and 5, and of Hydra, which does not give the rank.
func parseFailedStart(text string) *pb.Crash {
	if !strings.Contains(text, "execvp error") && !strings.Contains(text, " was unable to ") {
		return nil
	}
	find := func(pattern string) []string { return regexp.MustCompile(pattern).FindStringSubmatch(text) }
	crash := &pb.Crash{Kind: pb.Crash_KIND_NOT_STARTED}
	if hydra := find(`\[proxy:[\d:]+@([\w.-]{1,255})\] \S+ \(\S+\): execvp error on file (.{1,1000}) \(([ -~]{1,200})\)`); hydra != nil {
		crash.Host, crash.Program, crash.Problem = hydra[1], []byte(hydra[2]), hydra[3]
		return crash
	}
	_, text, _ = strings.Cut(text, " was unable to ")
	host, rank := find(`(?m)^ *Node: +([\w.-]{1,255})`), find(`process\s+rank\s+(\d{1,9})\b`)
	if host == nil || rank == nil {
		return nil
	}
	number, _ := strconv.ParseUint(rank[1], 10, 32)
	crash.Host, crash.Rank, crash.Problem = host[1], new(uint32(number)), "the launcher could not find or execute the program"
	if program := find(`(?m)^ *Executable: +(.{1,1000})$`); program != nil {
		crash.Program = []byte(program[1])
	} else if folder := find(`(?m)^ *Working directory: +(.{1,1000})$`); folder != nil {
		crash.Problem = "the launcher could not change to " + strings.ToValidUTF8(folder[1], "\uFFFD")
	}
	return crash
}
