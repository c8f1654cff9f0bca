package qacct

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"

	"gridiron/client"
	"gridiron/client/cli"
	"gridiron/policy/accounting"
	"gridiron/proto/pb"
)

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
func (s *source) each(ctx context.Context, cluster *client.Client, take func(entry) error) error {
	inPlace, err := placeFilter(ctx, cluster, s.place)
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
	for message, err := range cluster.Accounting(ctx, s.request) {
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
func placeFilter(ctx context.Context, cluster *client.Client, place *pb.Place) (func(*pb.AccountingRecord) bool, error) {
	if len(place.Queues)+len(place.Resources) == 0 {
		return func(*pb.AccountingRecord) bool { return true }, nil
	}
	status, err := cluster.Status(ctx, &pb.StatusRequest{Place: place, Queues: true})
	type instance struct{ queue, host string }
	meant := map[instance]bool{}
	for _, q := range status.GetQueues() {
		meant[instance{q.Queue, q.Host}] = true
	}
	return func(e *pb.AccountingRecord) bool { return meant[instance{e.Queue, e.Host}] }, err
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
