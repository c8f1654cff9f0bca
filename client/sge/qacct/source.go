package qacct

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"

	"gridiron/client"
	"gridiron/client/cli"
	"gridiron/policy/accounting"
	"gridiron/proto/pb"
)

// errEnough ends the reading of a file whose reader wants no more.
var errEnough = errors.New("enough")

// An entry is one run in both of its forms, of which either may be the original.
type entry struct {
	ending *pb.AccountingRecord
	record *accounting.Record
}

// A source finds the entries that a query picks, in the cluster or in a file.
type source struct {
	*query
	found bool
	// One bad line does not hide the years of records around it.
	badLines     int
	firstBadLine error
}

func (s *source) entries(ctx context.Context) iter.Seq2[entry, error] {
	return func(yield func(entry, error) bool) {
		if err := s.visit(ctx, func(e entry) bool { return yield(e, nil) }); err != nil {
			yield(entry{}, err)
		}
	}
}

func (s *source) visit(ctx context.Context, take func(entry) bool) error {
	cluster, err := client.Dial()
	if err != nil {
		return err
	}
	defer cluster.Close()
	inPlace, err := placeTest(ctx, cluster, s.place)
	if err != nil {
		return err
	}
	offer := func(e entry) (more bool) {
		if s.mastersOnly && e.ending.Launch != "" || s.reservation != nil && int64(*s.reservation) != e.record.AdvanceReservation || !inPlace(e.ending) {
			return true
		}
		s.found = true
		return take(e)
	}
	if s.file != "" {
		return s.visitFile(offer)
	}
	for ending, err := range cluster.Accounting(ctx, s.request) {
		if err != nil || !offer(entry{ending, accounting.RecordOf(ending)}) {
			return err
		}
	}
	return nil
}

// placeTest asks the cluster, if it has to, which queue instances are meant.
func placeTest(ctx context.Context, cluster *client.Client, place *pb.Place) (func(*pb.AccountingRecord) bool, error) {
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

func (s *source) visitFile(offer func(entry) bool) error {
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
	err := cli.ScanLines(s.file, input, func(number int, line string) error {
		record, err := accounting.ParseLine(line)
		if err != nil {
			s.badLines++
			s.firstBadLine = cmp.Or(s.firstBadLine, fmt.Errorf("%s:%d: %w", s.file, number, err))
		} else if record != nil {
			if ending := record.Proto(); matches(ending) && !offer(entry{ending, record}) {
				return errEnough
			}
		}
		return nil
	})
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}

// damage tells of the lines that were passed over.
func (s *source) damage() error {
	if s.badLines > 1 {
		return fmt.Errorf("%w (the first of %d lines that were left out)", s.firstBadLine, s.badLines)
	}
	return s.firstBadLine
}
