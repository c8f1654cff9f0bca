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
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"gridiron/policy/accounting"
	"gridiron/proto/pb"
	"gridiron/server/boltfile"
)

const (
	// The pause between rounds leaves the disk to the server's own commits.
	pause             = 250 * time.Millisecond
	pauseAfterFailure = 2 * time.Second
	maxBatch          = 10_000
)

// Ledger is safe for concurrent use.
type Ledger struct {
	index *index
	text  textFile
	log   *slog.Logger

	mutex sync.Mutex
	// The index holds the endings up to this one, and the tail all later ones.
	indexed uint64
	tail    []*pb.Ending

	// The text file holds the endings up to this one.
	written atomic.Uint64
	// As last committed.
	mark mark
	// failure is that of the last round, if it failed.
	failure atomic.Pointer[error]
	// expiry is nil unless older endings are to go.
	expiry atomic.Pointer[time.Time]

	wake, stop, stopped chan struct{}
}

// Open opens or creates accounting.db and accounting in dir.
func Open(dir string, log *slog.Logger) (*Ledger, error) {
	l, err := open(dir, log)
	if err == nil {
		go l.run()
	}
	return l, err
}

func open(dir string, log *slog.Logger) (*Ledger, error) {
	index, err := openIndex(filepath.Join(dir, "accounting.db"))
	if err != nil {
		return nil, err
	}
	l := &Ledger{
		index: index, text: textFile(filepath.Join(dir, "accounting")), log: log,
		wake: make(chan struct{}, 1), stop: make(chan struct{}), stopped: make(chan struct{}),
	}
	if l.indexed, l.mark, err = index.position(); err != nil {
		return nil, errors.Join(err, index.close())
	}
	l.written.Store(l.mark.After)
	return l, nil
}

// Append takes endings that are durable elsewhere, in ascending sequence, and
// skips those that it already has. It does not wait for the disk, and Query
// sees them at once. Nobody may change them afterwards.
func (l *Ledger) Append(endings []*pb.Ending) {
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

// Copied is the sequence number up to which both files are durable.
func (l *Ledger) Copied() uint64 { return l.written.Load() }

// Close copies what is left.
func (l *Ledger) Close() error {
	close(l.stop)
	<-l.stopped
	var err error
	for err == nil && !l.settled() {
		err = boltfile.Guard(l.index.db.Path(), l.copy)
	}
	return errors.Join(err, l.index.close())
}

func (l *Ledger) run() {
	defer close(l.stopped)
	for {
		rest := pause
		l.failure.Store(nil)
		if err := boltfile.Guard(l.index.db.Path(), func() error { return cmp.Or(l.copy(), l.expire()) }); err != nil {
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
	indexed, tail := l.snapshot()
	return len(tail) == 0 && l.mark.After == indexed
}

func (l *Ledger) snapshot() (indexed uint64, tail []*pb.Ending) {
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
	file, end, err := l.text.open()
	if err != nil {
		return err
	}
	defer file.Close()
	batch, err := l.commit(end)
	if err != nil {
		return err
	}
	if err := appendDurably(file, appendLines(owed, batch...)); err != nil {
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
func (l *Ledger) commit(next place) ([]*pb.Ending, error) {
	_, tail := l.snapshot()
	batch, mark := tail[:min(len(tail), maxBatch)], mark{After: l.written.Load(), Place: next}
	if err := l.index.add(batch, mark); err != nil {
		return nil, err
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.mark, l.indexed, l.tail = mark, last(batch, l.indexed), slices.Clone(l.tail[len(batch):])
	return batch, nil
}

func appendLines(lines []byte, endings ...*pb.Ending) []byte {
	for _, ending := range endings {
		if len(ending.Unstarted) == 0 {
			lines = accounting.RecordOf(ending).AppendLine(lines)
		}
	}
	return lines
}

func last(endings []*pb.Ending, otherwise uint64) uint64 {
	if len(endings) == 0 {
		return otherwise
	}
	return endings[len(endings)-1].Sequence
}
