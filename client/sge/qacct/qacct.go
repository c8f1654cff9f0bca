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

	"gridiron/client"
	"gridiron/client/cli"
	"gridiron/client/jsonview"
	"gridiron/client/remote"
	"gridiron/client/sge"
	"gridiron/client/sge/flags"
	"gridiron/policy/options"
	"gridiron/proto/pb"
)

// Qacct runs the command and gives its exit status.
func Qacct(args []string) int { return run(args, os.Stdout, os.Stderr) }

func run(args []string, stdout, stderr io.Writer) int {
	q := newQuery(time.Now())
	err := q.command().Parse(args)
	if errors.Is(err, flags.ErrHelp) {
		_, err = io.WriteString(stdout, q.command().Usage())
	} else if err == nil {
		err = remote.Run(stdout, q.print)
	}
	if err != nil {
		cli.Say(stderr, "error: %s", sge.ErrorText(err))
		return 1
	}
	return 0
}

func (q *query) print(ctx context.Context, cluster *client.Client, out *bufio.Writer) error {
	if err := q.complete(); err != nil {
		return err
	}
	source := &source{query: q}
	if q.listing && q.json {
		err := jsonview.WriteRecords(out, func(write func(*pb.AccountingRecord) error) error {
			return source.each(ctx, cluster, func(e entry) error { return write(e.message) })
		})
		return cmp.Or(err, source.badLinesError(), q.notFoundError(source.found))
	}
	sums := newTotals(q.columns())
	err := source.each(ctx, cluster, func(e entry) error {
		if q.listing {
			writeRecord(out, e.record, e.message.Array)
		}
		sums.add(e.record)
		return nil
	})
	if err == nil && q.json {
		err = jsonview.Write(out, sums.view())
	} else if err == nil && q.job == "" {
		sums.write(out)
	}
	return cmp.Or(err, source.badLinesError(), q.notFoundError(source.found))
}

// notFoundError is the error for a job that was named and has no record. Tools poll until it goes away.
func (q *query) notFoundError(found bool) error {
	kind, label := "name", strconv.Quote(q.job)
	if isNumber(q.job) {
		kind, label = "id", q.job
	}
	switch {
	case found || q.job == "":
		return nil
	case len(q.request.Tasks) > 0:
		return fmt.Errorf("Job-array tasks %s.%s not found", label, options.FormatArray(q.request.Tasks)) //nolint:staticcheck // tools match the capital letter
	}
	return fmt.Errorf("job %s %s not found", kind, q.job)
}
