package sitedump

import (
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"gridiron/client/cli"
	"gridiron/policy/accounting"
	"gridiron/proto/pb"
)

// History is what a site has run.
type History struct {
	Records []*pb.AccountingRecord
	// Older counts the records that were left out for their age.
	Older   int
	LastJob uint64
}

// History reads the records of the runs that ended at since or later, of which
// there may be at most limit. A dump need not have any.
func (d *Dump) History(since time.Time, limit int) (*History, error) {
	h := &History{}
	if path := filepath.Join(d.dir, lastJobFile); !absent(path) {
		if err := cli.EachLine(path, h.takeLastJob); err != nil {
			return nil, err
		}
	}
	path := filepath.Join(d.dir, accountingFile)
	if absent(path) {
		return h, nil
	}
	// The records are counted first, to refuse a file that is too long before it fills the memory.
	count := 0
	err := cli.EachLine(path, func(line string) error {
		if isRecent(line, since) {
			count++
		}
		if count > limit {
			return fmt.Errorf("an import takes at most %d accounting records; pick the newer ones with --since DATE", limit)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return h, cli.EachLine(path, func(line string) error { return h.takeRecord(line, since) })
}

// isRecent reports whether a line is of a run that ended at since or later. To be quick, it parses only the end time.
func isRecent(line string, since time.Time) bool {
	const fieldsBeforeEnd = 10
	if line[0] == '#' {
		return false
	}
	for range fieldsBeforeEnd {
		_, line, _ = strings.Cut(line, ":")
	}
	word, _, _ := strings.Cut(line, ":")
	ended, _ := strconv.ParseFloat(word, 64) // the whole line is checked later
	return int64(ended) >= since.Unix()
}

func (h *History) takeLastJob(line string) error {
	number, err := strconv.ParseUint(line, 10, 32)
	if err != nil {
		return fmt.Errorf("%.40q is not a job number", line)
	}
	h.LastJob = max(h.LastJob, number)
	return nil
}

func (h *History) takeRecord(line string, since time.Time) error {
	r, err := accounting.ParseLine(line)
	if r == nil {
		return err
	}
	if r.Job < 0 || r.Job > math.MaxUint32 {
		return errors.New("field 6 is not a job number")
	}
	h.LastJob = max(h.LastJob, uint64(r.Job))
	if !isRecent(line, since) {
		h.Older++
		return nil
	}
	// Grid Engine also charges for processes that the job never waited for, and sites bill by that figure.
	if r.CPU-r.UserTime-r.SystemTime > time.Millisecond.Seconds() {
		r.UserTime = r.CPU - r.SystemTime
	}
	// In the server's records, only the job's name may hold bytes that are not UTF-8.
	for _, text := range []*string{&r.Queue, &r.Host, &r.Group, &r.Owner, &r.Account, &r.Category, &r.Project, &r.Department, &r.ParallelEnvironment, &r.Launch} {
		*text = strings.ToValidUTF8(*text, "?")
	}
	h.Records = append(h.Records, r.Proto())
	return nil
}
