// Package history reads what a site has run, from Grid Engine's accounting files and Torque's daily log.
package history

import (
	"bufio"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"strings"
	"time"

	"gridiron/client/cli"
	"gridiron/policy/accounting"
	"gridiron/policy/accounting/dailylog"
	"gridiron/policy/pattern"
	"gridiron/proto/pb"
)

// History is the runs that have been read so far.
type History struct {
	// Since leaves out the runs that ended earlier. Limit is how many others there may be.
	Since time.Time
	Limit int

	Records []*pb.AccountingRecord
	// Older counts the records that were left out for their age.
	Older   int
	LastJob uint64
	// FromLog is set if any record is from a daily log.
	FromLog bool

	log     dailylog.Reader
	damaged int
}

var dayName = pattern.LazyRegexp(`^\d{8}(\.gz)?$`)

// Read adds the records in a file, or in a folder of daily files. Any file may be under gzip.
// It reports each damaged line, until there are so many that the files must be of another kind.
func (h *History) Read(path string) error {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return h.readFile(path)
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return fmt.Errorf("%s: %s", path, cli.Reason(err))
	}
	days := 0
	for _, entry := range entries {
		if dayName().MatchString(entry.Name()) && !errors.As(err, new(stop)) {
			days, err = days+1, errors.Join(err, h.readFile(filepath.Join(path, entry.Name())))
		}
	}
	if days == 0 && len(entries) > 0 {
		return fmt.Errorf("%s is a folder, but has no file named YYYYMMDD, as Torque's accounting does", path)
	}
	return err
}

// stop is an error after which nothing more is read.
type stop struct{ error }

func (h *History) readFile(path string) error {
	const mostDamaged = 100
	var damaged []error
	isLog := dayName().MatchString(filepath.Base(path))
	err := cli.LineScanner(scanUnpacked).Each(path, func(number int, line string) error {
		isLog = isLog || dailylog.IsLine(line)
		record, err := h.parse(line, isLog)
		switch {
		case err != nil && h.damaged == mostDamaged:
			return stop{fmt.Errorf("%w; after so many damaged lines, the rest is not read", err)}
		case err != nil:
			h.damaged, damaged = h.damaged+1, append(damaged, fmt.Errorf("%s:%d: %w", path, number, err))
			return nil
		case record == nil:
			return nil
		case record.Ended.GetSeconds() < h.Since.Unix():
			h.Older++
		case len(h.Records) == h.Limit:
			return stop{fmt.Errorf("an import takes at most %d accounting records; pick the newer ones with --since DATE, "+
				"or give them to `gridiron import accounting` in parts", h.Limit)}
		default:
			h.Records, h.FromLog = append(h.Records, record), h.FromLog || isLog
		}
		h.LastJob = max(h.LastJob, record.Job)
		return nil
	})
	return errors.Join(append(damaged, err)...)
}

// scanUnpacked goes by a file's content, since it may be a pipe.
func scanUnpacked(name string, file io.Reader, take func(number int, line string) error) error {
	input := bufio.NewReader(file)
	if magic, _ := input.Peek(2); string(magic) != "\x1f\x8b" {
		return cli.ScanLines(name, input, take)
	}
	unpacked, err := gzip.NewReader(input)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return cli.ScanLines(name, unpacked, take)
}

func (h *History) parse(line string, isLog bool) (*pb.AccountingRecord, error) {
	if isLog {
		return h.log.Read(line)
	}
	r, err := accounting.ParseLine(line)
	if r == nil || err != nil {
		return nil, err
	}
	if r.Job < 0 || r.Job > math.MaxUint32 {
		return nil, fmt.Errorf("field 6 is %d, which is not a job number", r.Job)
	}
	// Grid Engine also charges for processes that the job never waited for, and sites bill by that figure.
	if r.CPU-r.UserTime-r.SystemTime > time.Millisecond.Seconds() {
		r.UserTime = r.CPU - r.SystemTime
	}
	// In the server's records, only a job's name, folder and command may hold bytes that are not UTF-8.
	for _, text := range []*string{
		&r.Queue, &r.Host, &r.Group, &r.Owner, &r.Account, &r.Category, &r.Project, &r.Department, &r.ParallelEnvironment, &r.Launch,
		&r.Class, &r.DeletedBy, &r.SubmitHost, &r.BoundCores,
	} {
		*text = strings.ToValidUTF8(*text, "?")
	}
	return r.Proto(), nil
}
