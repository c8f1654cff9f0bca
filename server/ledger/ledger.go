// Package ledger keeps the endings: in an indexed file that answers
// queries, and in the classic text file that other tools read.
//
// Endings are durable in the server's store before they come here, so they are
// copied at leisure. One round of copying commits a batch to the index, together
// with a mark that says where in the text file its lines will go, and then
// writes the lines. After a crash or a failed write, the bytes at the mark show
// how far that got.
package ledger

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"gridiron/policy/accounting"
	"gridiron/proto/pb"
	"gridiron/server/boltfile"
)

// The ledger's files in a state folder.
const (
	IndexFile = "accounting.db"
	TextFile  = "accounting"
)

const (
	// The pause between rounds leaves the disk to the server's own commits.
	pause             = 250 * time.Millisecond
	pauseAfterFailure = 2 * time.Second
	maxBatch          = 10_000
)

// Ledger is safe for concurrent use.
type Ledger struct {
	index  *index
	text   textFile
	access *accessKeeper
	log    *slog.Logger

	mutex sync.Mutex
	// The index holds the endings up to this one, and the tail all later ones.
	indexed uint64
	tail    []*pb.AccountingRecord
	lost    atomic.Uint64

	// round is held during each.
	round sync.Mutex
	// textEnd is the text file's last record, while the index has not come as far.
	textEnd   *accounting.Record
	textAhead bool
	// sharedSince is when another program was found to have the text file open for writing.
	sharedSince time.Time
	// The text file holds the endings up to this one.
	written atomic.Uint64
	// As last committed.
	mark    mark
	private bool
	// failure is that of the last round, if it failed.
	failure atomic.Pointer[error]
	// expiry is nil unless older endings are to go.
	expiry atomic.Pointer[time.Time]

	wake, stop chan struct{}
	running    sync.WaitGroup
}

// Open opens or creates the two files in dir, and takes the endings that a crash has kept from them.
// It refuses an index that lacks any which the store has dropped.
func Open(dir string, stored Stored, log *slog.Logger) (*Ledger, error) {
	l, err := open(dir, log)
	if err != nil {
		return nil, err
	}
	if err := l.reconcile(stored); err != nil {
		return nil, errors.Join(err, l.index.close())
	}
	if stored.Private != nil {
		l.SetPrivate(*stored.Private)
	}
	l.running.Go(l.run)
	l.running.Go(func() {
		if err := l.index.verify(l.stop); err != nil {
			log.Error(unreadable(err).Error())
		}
	})
	return l, nil
}

func open(dir string, log *slog.Logger) (*Ledger, error) {
	index, err := openIndex(filepath.Join(dir, IndexFile))
	if err != nil {
		return nil, err
	}
	indexed, kept, err := index.position()
	if err != nil {
		return nil, errors.Join(err, index.close())
	}
	text := textFile(filepath.Join(dir, TextFile))
	l := &Ledger{
		index: index, text: text, access: &accessKeeper{text: text, access: kept.access}, log: log,
		indexed: indexed, mark: kept.mark, private: kept.access.Private, wake: make(chan struct{}, 1), stop: make(chan struct{}),
	}
	l.lost.Store(kept.lost)
	l.written.Store(l.mark.After)
	return l, nil
}

// Append takes endings that are durable elsewhere, in ascending sequence, and
// skips those that it already has. It does not wait for the disk, and Query
// sees them at once. Nobody may change them afterwards.
func (l *Ledger) Append(endings []*pb.AccountingRecord) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.tail = append(l.tail, after(endings, last(l.tail, l.indexed))...)
	if len(l.tail) > 0 {
		l.rouse()
	}
}

func (l *Ledger) rouse() {
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

// Last is the sequence number of the last ending that it has.
func (l *Ledger) Last() uint64 {
	indexed, tail := l.snapshot()
	return last(tail, indexed)
}

// Drain waits until all is durable or, short of that, until what is not takes little memory.
func (l *Ledger) Drain(ctx context.Context, all bool) error {
	for behind := l.Last() - l.Copied(); all && behind > 0 || behind > 10*maxBatch; behind = l.Last() - l.Copied() {
		if failure := l.failure.Load(); failure != nil {
			return *failure
		}
		select {
		case <-time.After(10 * time.Millisecond):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// Lost is the sequence number up to which endings may be missing, or rebuilt from the text file. It is 0 for a ledger that is whole.
func (l *Ledger) Lost() uint64 { return l.lost.Load() }

// SetLost raises Lost, durably. Drain comes first.
func (l *Ledger) SetLost(lost uint64) error {
	l.round.Lock()
	defer l.round.Unlock()
	if lost <= l.Lost() {
		return nil
	}
	l.lost.Store(lost)
	l.written.Store(max(l.written.Load(), lost))
	l.mutex.Lock()
	l.indexed = max(l.indexed, lost)
	l.mutex.Unlock()
	return l.commit(nil, mark{After: l.written.Load()})
}

// Copied is the sequence number up to which both files are durable.
func (l *Ledger) Copied() uint64 { return l.written.Load() }

// Close copies what is left.
func (l *Ledger) Close() error {
	close(l.stop)
	l.running.Wait()
	defer l.access.close()
	var err error
	for err == nil && !l.settled() {
		err = boltfile.Guard(l.index.db.Path(), l.copy)
	}
	return errors.Join(err, l.index.close())
}

func (l *Ledger) run() {
	for {
		rest := pause
		l.failure.Store(nil)
		if err := l.work(); err != nil {
			l.log.Error("cannot write the accounting; will try again", "error", err)
			l.failure.Store(&err)
			rest = pauseAfterFailure
		} else if _, tail := l.snapshot(); len(tail) >= maxBatch {
			rest = 0
		} else if l.settled() && l.expiry.Load() == nil && !until(l.wake, l.stop) {
			return
		}
		if !until(time.After(rest), l.stop) {
			return
		}
	}
}

func (l *Ledger) work() error {
	l.round.Lock()
	defer l.round.Unlock()
	return boltfile.Guard(l.index.db.Path(), func() error { return cmp.Or(l.copy(), l.expire()) })
}

// until waits for an event, and reports whether that came before the stop.
func until[T any](event <-chan T, stop <-chan struct{}) bool {
	select {
	case <-event:
		return true
	case <-stop:
		return false
	}
}

// settled reports whether all is copied and the mark says so. From then on the
// text file may go anywhere, since no recovery will look for it.
func (l *Ledger) settled() bool {
	l.round.Lock()
	defer l.round.Unlock()
	indexed, tail := l.snapshot()
	return len(tail) == 0 && l.mark.After == indexed && l.private == l.Private()
}

func (l *Ledger) snapshot() (indexed uint64, tail []*pb.AccountingRecord) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.indexed, slices.Clip(l.tail)
}

// copy is one round. Trouble with the text file holds up the index too, which
// keeps what is owed to the file small; the server's store has the rest.
func (l *Ledger) copy() error {
	owed, err := l.resume()
	if err != nil {
		return err
	}
	if _, err := os.Stat(string(l.text)); err != nil && l.mark != (mark{}) {
		time.Sleep(createGrace)
	}
	end, err := l.prepareText()
	if err == nil {
		err = l.copyBatch(owed, end)
	}
	if errors.Is(err, errRotated) {
		return nil // the next round writes to the next file
	}
	return err
}

func (l *Ledger) copyBatch(owed []byte, end place) error {
	_, tail := l.snapshot()
	batch, next := tail[:min(len(tail), maxBatch)], mark{After: l.written.Load(), Place: end}
	known := l.alreadyInText(tail)
	if known > 0 {
		next.After = tail[min(known, len(batch))-1].Sequence
	}
	if err := l.commit(batch, next); err != nil {
		return err
	}
	l.written.Store(next.After)
	if known < len(batch) || l.textEnd != nil && slices.ContainsFunc(batch, isLineOf(l.textEnd)) {
		l.textEnd = nil
	}
	if err := l.appendText(end, appendLines(owed, after(batch, next.After)...)); err != nil {
		return err
	}
	l.written.Store(l.indexed)
	return nil
}

// resume finishes the write of an earlier round if that had begun. Otherwise it returns the lines.
func (l *Ledger) resume() (owed []byte, err error) {
	if l.written.Load() == l.indexed {
		return nil, nil
	}
	for ending, err := range l.index.scan(l.written.Load(), l.indexed, false) {
		if err != nil {
			return nil, err
		}
		owed = appendLines(owed, ending)
	}
	if finished, err := l.text.finish(l.mark.Place, owed); !finished {
		return owed, err
	}
	l.written.Store(l.indexed)
	return nil, nil
}

// commit moves a batch from the tail to the index, and marks where the next lines will go.
func (l *Ledger) commit(batch []*pb.AccountingRecord, next mark) error {
	access := l.access.current()
	if err := l.index.add(batch, meta{next, access, l.Lost()}); err != nil {
		return err
	}
	l.private = access.Private
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.mark, l.indexed, l.tail = next, last(batch, l.indexed), slices.Clone(l.tail[len(batch):])
	return nil
}

func appendLines(lines []byte, endings ...*pb.AccountingRecord) []byte {
	for _, ending := range endings {
		if len(ending.Unstarted) == 0 {
			lines = accounting.RecordOf(ending).AppendLine(lines)
		}
	}
	return lines
}

func last(endings []*pb.AccountingRecord, otherwise uint64) uint64 {
	if len(endings) == 0 {
		return otherwise
	}
	return endings[len(endings)-1].Sequence
}
