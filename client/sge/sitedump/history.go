package sitedump

import (
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"time"

	"gridiron/client/cli"
	"gridiron/client/history"
)

// accountingFiles are where a site's records may be. One that has moved to Open Cluster Scheduler has both.
var accountingFiles = []string{accountingFile, accountingFile + ".jsonl"}

// History reads the records of the runs that ended at since or later, of which
// there may be at most limit. A dump need not have any.
func (d *Dump) History(since time.Time, limit int) (h *history.History, err error) {
	h = &history.History{Since: since, Limit: limit}
	if path := filepath.Join(d.dir, lastJobFile); !absent(path) {
		err = cli.EachLine(path, func(line string) error {
			number, err := strconv.ParseUint(line, 10, 32)
			if err != nil {
				return fmt.Errorf("%.40q is not a job number", line)
			}
			h.LastJob = max(h.LastJob, number)
			return nil
		})
	}
	for _, name := range accountingFiles {
		if path := filepath.Join(d.dir, name); !absent(path) {
			err = errors.Join(err, h.Read(path))
		}
	}
	return h, err
}
