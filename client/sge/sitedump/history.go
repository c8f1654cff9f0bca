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

// accountingFiles are where a site's records may be. One that has moved to Open Cluster Scheduler has both.
var accountingFiles = []string{accountingFile, accountingFile + ".jsonl"}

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
	var err error
	if path := filepath.Join(d.dir, lastJobFile); !absent(path) {
		err = cli.EachLine(path, h.takeLastJob)
	}
	for _, name := range accountingFiles {
		if path := filepath.Join(d.dir, name); !absent(path) {
			err = errors.Join(err, h.Read(path, since, limit))
		}
	}
	return h, err
}

// Read adds the records in one accounting file. It reports each damaged line, until there are so many that the file must be of another kind.
func (h *History) Read(path string, since time.Time, limit int) error {
	const mostDamaged = 100
	var damaged []error
	err := cli.LineScanner(cli.ScanLines).Each(path, func(number int, line string) error {
		r, err := accounting.ParseLine(line)
		if r != nil && (r.Job < 0 || r.Job > math.MaxUint32) {
			err = fmt.Errorf("field 6 is %d, which is not a job number", r.Job)
		}
		switch {
		case err != nil && len(damaged) == mostDamaged:
			return fmt.Errorf("%w; after so many damaged lines, the rest is not read", err)
		case err != nil:
			damaged = append(damaged, fmt.Errorf("%s:%d: %w", path, number, err))
			return nil
		case r == nil:
			return nil
		case r.Ended.Unix() < since.Unix():
			h.Older++
		case len(h.Records) == limit:
			return fmt.Errorf("an import takes at most %d accounting records; pick the newer ones with --since DATE, "+
				"or split the file and give each part to `gridiron import accounting`", limit)
		default:
			h.Records = append(h.Records, imported(r))
		}
		h.LastJob = max(h.LastJob, uint64(r.Job))
		return nil
	})
	return errors.Join(append(damaged, err)...)
}

func (h *History) takeLastJob(line string) error {
	number, err := strconv.ParseUint(line, 10, 32)
	if err != nil {
		return fmt.Errorf("%.40q is not a job number", line)
	}
	h.LastJob = max(h.LastJob, number)
	return nil
}

func imported(r *accounting.Record) *pb.AccountingRecord {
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
	return r.Proto()
}
