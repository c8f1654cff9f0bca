package storage

import (
	"bufio"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"strings"

	"google.golang.org/protobuf/encoding/protodelim"

	"gridiron/proto/pb"
	"gridiron/server/ledger"
)

const recordsEachPart = 1000

// Parts are the pieces of a copy of a Storage. An error is the last thing yielded.
type Parts = iter.Seq2[*pb.CopyPart, error]

// Copy sends all that is stored at one moment, but for the accounting records up to after. The server goes on meanwhile.
func (s *Storage) Copy(after uint64, send func(*pb.CopyPart) error) error {
	// The store is first written to a temporary file, so that a slow reader holds up no commit.
	spill, err := os.CreateTemp(s.Dir, ".copy")
	if err != nil {
		return err
	}
	defer spill.Close()
	if err := os.Remove(spill.Name()); err != nil {
		return err
	}
	position, err := s.Store.Dump(func(part *pb.CopyPart) error {
		_, err := protodelim.MarshalTo(spill, part)
		return err
	})
	if err != nil {
		return fmt.Errorf("cannot copy the store: %w", err)
	}
	if err := send(&pb.CopyPart{Accounting: &pb.CopyAccounting{PrivateJobs: s.Ledger.Private(), LastLost: s.Ledger.Lost()}}); err != nil {
		return err
	}
	if err := s.copyRecords(after, position.LastSequence, send); err != nil {
		return err
	}
	if _, err := spill.Seek(0, io.SeekStart); err != nil {
		return err
	}
	from := bufio.NewReader(spill)
	for part, err := readPart(from); !errors.Is(err, io.EOF); part, err = readPart(from) {
		if err == nil {
			err = send(part)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// copyRecords may stop before last. That loses nothing, since the store still has the records that the ledger lacks.
func (s *Storage) copyRecords(after, last uint64, send func(*pb.CopyPart) error) error {
	part := &pb.CopyPart{}
	for record, err := range s.Ledger.Query(&pb.AccountingRequest{After: after, Unstarted: true, Events: true}) {
		if err != nil {
			return err
		} else if record.Sequence > last {
			break
		}
		part.Records = append(part.Records, record)
		if len(part.Records) == recordsEachPart {
			if err := send(part); err != nil {
				return err
			}
			part = &pb.CopyPart{}
		}
	}
	return send(part)
}

// Take replaces what is stored with a copy that is further on. If that fails, at most the ledger has gained records.
func (s *Storage) Take(ctx context.Context, parts Parts) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	var lost uint64
	if err := s.Store.Replace(func(yield func(*pb.CopyPart, error) bool) {
		for part, err := range parts {
			if err == nil {
				lost = max(lost, part.Accounting.GetLastLost())
				err = s.takeAccounting(ctx, part, lost)
			}
			if (err != nil || part.Bucket != "") && !yield(part, err) {
				return
			}
		}
	}); err != nil {
		return err
	}
	// The last records may have expired while the copy was made.
	stored, err := storedIn(s.Store)
	if err == nil && s.Ledger.Last() < stored.Dropped() {
		err = s.Ledger.SetLost(stored.Dropped())
	}
	return errors.Join(err, s.catchUp())
}

func (s *Storage) takeAccounting(ctx context.Context, part *pb.CopyPart, lost uint64) error {
	if part.Accounting != nil {
		s.Ledger.SetPrivate(part.Accounting.PrivateJobs)
	}
	s.Ledger.Append(part.Records)
	// Before the store is replaced, the ledger must have made durable every record that the new store has dropped.
	if err := s.Ledger.Drain(ctx, part.Bucket != ""); err != nil || part.Bucket == "" {
		return err
	}
	return s.Ledger.SetLost(lost)
}

func readPart(from protodelim.Reader) (*pb.CopyPart, error) {
	part := new(pb.CopyPart)
	return part, protodelim.UnmarshalOptions{MaxSize: 1 << 30}.UnmarshalFrom(from, part)
}

// withStored keeps the store open during a repair of the accounting, which keeps a server from starting in the folder.
func withStored(dir string, use func(ledger.Stored) error) error {
	st, stored, err := openStore(dir)
	if err != nil {
		return err
	}
	return errors.Join(use(stored), st.Close())
}

// RebuildAccounting replaces the accounting's index with one made from what is left in the folder. No Storage may be open.
func RebuildAccounting(dir string) (rebuilt ledger.Rebuilt, err error) {
	err = withStored(dir, func(stored ledger.Stored) (err error) {
		rebuilt, err = ledger.Rebuild(dir, stored)
		return err
	})
	return rebuilt, err
}

// TakeAccounting replaces the accounting's index with one made from another server's copy. No Storage may be open.
// It takes only the records that the store has dropped, whose lines the text file has already had.
func TakeAccounting(dir string, parts Parts) error {
	return withStored(dir, func(stored ledger.Stored) error {
		return ledger.ReplaceIndex(dir, func(draft *ledger.Draft) (uint64, error) { return fillDraft(draft, parts, stored.Dropped()) })
	})
}

func fillDraft(draft *ledger.Draft, parts Parts, dropped uint64) (lost uint64, _ error) {
	var offered uint64
	for part, err := range parts {
		if err != nil {
			return 0, err
		} else if part.Bucket != "" {
			break
		}
		lost = max(lost, part.Accounting.GetLastLost())
		for _, record := range part.Records {
			offered = record.Sequence
			if offered > dropped {
				continue
			}
			if err := draft.Add(record); err != nil {
				return 0, err
			}
		}
	}
	if max(lost, offered) < dropped {
		return 0, fmt.Errorf("its accounting has come only as far as record %d", max(lost, offered))
	}
	if draft.Last() < dropped {
		return dropped, nil // the missing records have expired on that server
	}
	return min(lost, dropped), nil
}

// A backup is this line and then, under gzip, the parts of a copy, each after its length.
const (
	backupTitle  = "Gridiron backup, format "
	backupHeader = backupTitle + "1\n"
)

// WriteBackup writes the end of the file only if every part has come, so a backup that is cut short is never read as whole.
func WriteBackup(to io.Writer, parts Parts) error {
	if _, err := io.WriteString(to, backupHeader); err != nil {
		return err
	}
	packed, _ := gzip.NewWriterLevel(to, gzip.BestSpeed)
	for part, err := range parts {
		if err == nil {
			_, err = protodelim.MarshalTo(packed, part)
		}
		if err != nil {
			return err
		}
	}
	return packed.Close()
}

// ReadBackup returns the header and the parts that follow it.
func ReadBackup(file io.Reader) (*pb.CopyHeader, Parts, error) {
	from := bufio.NewReader(file)
	switch line, _ := from.ReadSlice('\n'); {
	case !strings.HasPrefix(string(line), backupTitle):
		return nil, nil, errors.New("that is not a file from `gridiron backup`")
	case string(line) != backupHeader:
		return nil, nil, fmt.Errorf("the backup has format %.20q, which this release does not read", strings.TrimSpace(string(line[len(backupTitle):])))
	}
	damaged := func(err error) error { return fmt.Errorf("the backup is damaged or cut short: %w", err) }
	packed, err := gzip.NewReader(from)
	if err != nil {
		return nil, nil, damaged(err)
	}
	from = bufio.NewReader(packed)
	first, err := readPart(from)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, nil, damaged(err)
	} else if first.Header == nil {
		return nil, nil, damaged(errors.New("it has no header"))
	}
	return first.Header, func(yield func(*pb.CopyPart, error) bool) {
		part, err := readPart(from)
		for err == nil && yield(part, nil) {
			part, err = readPart(from)
		}
		if err != nil && !errors.Is(err, io.EOF) {
			yield(nil, damaged(err))
		}
	}, nil
}
