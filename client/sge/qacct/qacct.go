// Package qacct lists and sums up the accounting records of finished jobs.
package qacct

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"time"

	"gridiron/client/cli"
	"gridiron/client/jobinfo"
	"gridiron/client/jsonview"
	"gridiron/client/remote"
	"gridiron/client/render"
	"gridiron/client/sge"
	"gridiron/client/sge/flags"
	"gridiron/client/sge/layout"
	"gridiron/policy/accounting"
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
		fmt.Fprint(stderr, q.command().Hint(err))
		return 1
	}
	return 0
}

func (q *query) print(call *remote.Call) error {
	if err := q.complete(); err != nil {
		return err
	}
	source := &source{query: q}
	if q.listing && q.json {
		err := jsonview.WriteRecords(call.Out, func(write func(*pb.AccountingRecord) error) error {
			return source.each(call, func(e entry) error { return write(e.message) })
		})
		return cmp.Or(err, source.badLinesError(), q.notFoundError(source.found))
	}
	sums, chosen := totals{q.columns(), map[key]*record{}}, layout.Chosen()
	err := source.each(call, func(e entry) error {
		if q.listing {
			writeRecord(call.Out, chosen, e)
			writeGPUs(call.Out, e.message.Usage)
		}
		sums.add(e.record)
		return nil
	})
	if err == nil && q.json {
		err = jsonview.Write(call.Out, sums.view())
	} else if err == nil && q.job == "" {
		sums.write(call.Out)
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

// An entry is one accounting record, both as the server's message and as a line of the classic file.
// Either may be the original, from which the other was made.
type entry struct {
	message *pb.AccountingRecord
	record  *accounting.Record
}

// A source finds the entries that a query picks, in the cluster or in a file.
type source struct {
	*query
	found bool
	// Bad lines are counted and skipped, so that one does not hide the years of records around it.
	badLines     int
	firstBadLine error
}

// each calls take for every entry that the query picks, until take returns an error.
func (s *source) each(call *remote.Call, take func(entry) error) error {
	inPlace, err := placeFilter(call, s.place)
	if err != nil {
		return err
	}
	offer := func(e entry) error {
		if s.mastersOnly && e.message.Launch != "" || s.reservation != nil && int64(*s.reservation) != e.record.AdvanceReservation || !inPlace(e.message) {
			return nil
		}
		s.found = true
		return take(e)
	}
	if s.file != "" {
		return s.eachInFile(offer)
	}
	for message, err := range call.Cluster.Accounting(call.Ctx, s.request) {
		if err == nil {
			err = offer(entry{message, accounting.RecordOf(message)})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// placeFilter returns a test for whether a record is from a queue instance that matches place.
// It calls the cluster only if place restricts anything.
func placeFilter(call *remote.Call, place *pb.Place) (func(*pb.AccountingRecord) bool, error) {
	if len(place.Queues)+len(place.Resources) == 0 {
		return func(*pb.AccountingRecord) bool { return true }, nil
	}
	status, err := call.Cluster.Status(call.Ctx, &pb.StatusRequest{Place: place, Queues: true})
	meant := render.Set(render.Map(status.GetQueues(), jobinfo.Instance))
	return func(e *pb.AccountingRecord) bool { return meant[jobinfo.Instance(e)] }, err
}

func (s *source) eachInFile(offer func(entry) error) error {
	var input io.Reader = os.Stdin
	if s.file != "-" {
		file, err := os.Open(s.file)
		if err != nil {
			return fmt.Errorf("%s: %s", s.file, cli.Reason(err))
		}
		defer file.Close()
		input = file
	}
	matches := accounting.Matcher(s.request)
	return cli.ScanLines(s.file, input, func(number int, line string) error {
		record, err := accounting.ParseLine(line)
		if err != nil {
			s.badLines++
			s.firstBadLine = cmp.Or(s.firstBadLine, fmt.Errorf("%s:%d: %w", s.file, number, err))
		} else if record != nil {
			if message := record.Proto(); matches(message) {
				return offer(entry{message, record})
			}
		}
		return nil
	})
}

// badLinesError reports the lines that were skipped.
func (s *source) badLinesError() error {
	if s.badLines > 1 {
		return fmt.Errorf("%w (the first of %d lines that were left out)", s.firstBadLine, s.badLines)
	}
	return s.firstBadLine
}
