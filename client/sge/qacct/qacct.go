// Package qacct lists and sums up the accounting records of finished jobs.
package qacct

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"time"

	"gridiron/client/cli"
	"gridiron/client/jsonview"
	"gridiron/client/sge"
	"gridiron/client/sge/flags"
	"gridiron/policy/options"
	"gridiron/proto/pb"
)

// Qacct runs the command and gives its exit status.
func Qacct(args []string) int { return run(args, os.Stdout, os.Stderr) }

func run(args []string, stdout, stderr io.Writer) int {
	q := newQuery(time.Now())
	out := bufio.NewWriter(stdout)
	err := q.command().Parse(args)
	switch {
	case errors.Is(err, flags.ErrHelp):
		_, err = out.WriteString(q.command().Usage())
	case err == nil:
		err = q.answer(context.Background(), out)
	}
	if flushed := out.Flush(); err == nil {
		err = flushed
	}
	if err != nil {
		cli.Say(stderr, "error: %s", sge.ErrorText(err))
		return 1
	}
	return 0
}

func (q *query) answer(ctx context.Context, out io.Writer) error {
	if err := q.complete(); err != nil {
		return err
	}
	source := &source{query: q}
	entries, sums := source.entries(ctx), newTotals(q.columns())
	if q.listing && q.json {
		err := jsonview.WriteRecords(out, func(yield func(*pb.AccountingRecord, error) bool) {
			entries(func(e entry, err error) bool { return yield(e.ending, err) })
		})
		return cmp.Or(err, source.damage(), q.missing(source.found))
	}
	for e, err := range entries {
		if err != nil {
			return err
		}
		if q.listing {
			writeRecord(out, e.record, e.ending.Array)
		}
		sums.add(e.record)
	}
	var err error
	if q.json {
		err = jsonview.Write(out, sums.view())
	} else if q.job == "" {
		sums.write(out)
	}
	return cmp.Or(err, source.damage(), q.missing(source.found))
}

// missing is the complaint about a job that was named and has no record. Tools poll until it goes away.
func (q *query) missing(found bool) error {
	kind, label := "name", strconv.Quote(q.job)
	if isNumber(q.job) {
		kind, label = "id", q.job
	}
	switch {
	case found || q.job == "":
		return nil
	case len(q.request.Tasks) > 0:
		return fmt.Errorf("Job-array tasks %s.%s not found", label, options.FormatArray(q.request.Tasks)) //nolint:staticcheck // as tools know it
	}
	return fmt.Errorf("job %s %s not found", kind, q.job)
}
