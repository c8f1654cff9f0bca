package storage

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"

	"google.golang.org/protobuf/encoding/protodelim"

	"gridiron/proto/pb"
)

const endingsEachPart = 1000

// Parts are a copy of a vault. An error is the last thing yielded.
type Parts = iter.Seq2[*pb.CopyPart, error]

// Copy sends the vault as it is at one moment, less the endings up to after. The server goes on meanwhile.
func (v *Storage) Copy(after uint64, send func(*pb.CopyPart) error) error {
	// The store goes by way of a file, so that a slow reader holds up no commit.
	spill, err := os.CreateTemp(v.Dir, ".copy")
	if err != nil {
		return err
	}
	defer spill.Close()
	if err := os.Remove(spill.Name()); err != nil {
		return err
	}
	position, err := v.Store.Dump(func(part *pb.CopyPart) error { return writePart(spill, part) })
	if err != nil {
		return fmt.Errorf("cannot copy the store: %w", err)
	}
	if err := send(&pb.CopyPart{Accounting: &pb.CopyAccounting{PrivateJobs: v.Ledger.Private(), LastLost: v.Ledger.Lost()}}); err != nil {
		return err
	}
	if err := v.copyEndings(after, position.LastSequence, send); err != nil {
		return err
	}
	if _, err := spill.Seek(0, io.SeekStart); err != nil {
		return err
	}
	for part, err := range readParts(bufio.NewReader(spill)) {
		if err == nil {
			err = send(part)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// copyEndings may stop short of the last. The store still has those that the ledger lacks.
func (v *Storage) copyEndings(after, last uint64, send func(*pb.CopyPart) error) error {
	part := &pb.CopyPart{}
	for ending, err := range v.Ledger.Query(&pb.AccountingRequest{After: after, Unstarted: true}) {
		if err != nil {
			return err
		} else if ending.Sequence > last {
			break
		}
		if part.Records = append(part.Records, ending); len(part.Records) == endingsEachPart {
			if err := send(part); err != nil {
				return err
			}
			part = &pb.CopyPart{}
		}
	}
	return send(part)
}

// Take brings the vault up to a copy that is further on. If that fails, it has at most gained endings.
func (v *Storage) Take(ctx context.Context, parts Parts) error {
	v.writing.Lock()
	defer v.writing.Unlock()
	var lost uint64
	if err := v.Store.Replace(func(yield func(*pb.CopyPart, error) bool) {
		for part, err := range parts {
			if err == nil {
				lost = max(lost, part.Accounting.GetLastLost())
				err = v.takeAccounting(ctx, part, lost)
			}
			if (err != nil || part.Bucket != "") && !yield(part, err) {
				return
			}
		}
	}); err != nil {
		return err
	}
	// The last endings may have expired while the copy was made.
	stored, err := storedIn(v.Store)
	if err == nil && v.Ledger.Last() < stored.Dropped() {
		err = v.Ledger.SetLost(stored.Dropped())
	}
	return errors.Join(err, v.account())
}

func (v *Storage) takeAccounting(ctx context.Context, part *pb.CopyPart, lost uint64) error {
	if part.Accounting != nil {
		v.Ledger.SetPrivate(part.Accounting.PrivateJobs)
	}
	v.Ledger.Append(part.Records)
	// Before the store comes, the ledger has every ending safe that the store does not.
	if err := v.Ledger.Drain(ctx, part.Bucket != ""); err != nil || part.Bucket == "" {
		return err
	}
	return v.Ledger.SetLost(lost)
}

func writePart(to io.Writer, part *pb.CopyPart) error {
	_, err := protodelim.MarshalTo(to, part)
	return err
}

func readParts(from protodelim.Reader) Parts {
	return func(yield func(*pb.CopyPart, error) bool) {
		for {
			part := new(pb.CopyPart)
			err := protodelim.UnmarshalOptions{MaxSize: 1 << 30}.UnmarshalFrom(from, part)
			if errors.Is(err, io.EOF) || !yield(part, err) || err != nil {
				return
			}
		}
	}
}
