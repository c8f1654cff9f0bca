// Package ledger keeps the accounting records: in an indexed file that answers
// queries, and as lines that other tools read, in Grid Engine's text file and Torque's daily log.
//
// Records are durable in the server's store before they come here, so they are
// copied in the background. One round of copying commits a batch to the index,
// together with marks that say where its lines will go, and then writes the
// lines. After a crash or a failed write, the bytes at the marks show how far
// that round got. The daily log is written first, so it has whatever the text file has.
package ledger

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"log/slog"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"gridiron/execd/host/hostfs"
	"gridiron/policy/accounting"
	"gridiron/policy/upgrade"
	"gridiron/proto/pb"
	"gridiron/server/boltfile"
)

// The ledger's files in a state folder.
const (
	IndexFile = "accounting.db"
	TextFile  = "accounting"
	// LogFolder has the daily log, in a folder named as TextFile is.
	LogFolder = "server_priv"
)

const (
	// The pause between rounds leaves the disk to the server's own commits.
	pause             = 250 * time.Millisecond
	pauseAfterFailure = 2 * time.Second
	maxBatch          = 10_000
)

// Ledger is safe for concurrent use.
type Ledger struct {
	// TextAhead says that the text file had later records than the index and the store, when the ledger was opened. Those two are then older copies.
	TextAhead bool

	history
	text *textWriter
	log  *slog.Logger

	// round is held during a round of copying and any other write to the index, and guards the plain fields below.
	round sync.Mutex
	// textEnd is the text file's last line, while the index has not come as far.
	textEnd *accounting.Record
	days    dayWriter
	// mark and private are as last committed to the index.
	mark    mark
	private bool
	// The text file and the daily log hold the records up to this one.
	written atomic.Uint64
	// failure is the error of the last round, if it failed.
	failure atomic.Pointer[error]
	// expiry is nil unless the records from before a time are to be deleted.
	expiry atomic.Pointer[time.Time]
	// dayExpiry is the same for the files of the daily log.
	dayExpiry atomic.Pointer[time.Time]

	wake, segmentsDue, stop chan struct{}
	running                 sync.WaitGroup
}

// Open opens or creates the files in dir, and takes from the store the records that a crash has kept from them.
// It refuses an index that lacks records which the store has dropped.
func Open(dir string, stored Stored, log *slog.Logger) (*Ledger, error) {
	l, err := open(dir, log)
	if err != nil {
		return nil, err
	}
	if err := l.reconcile(stored); err != nil {
		return nil, errors.Join(err, l.index.db.Close())
	}
	if stored.Private != nil {
		l.SetPrivate(*stored.Private)
	}
	l.running.Go(l.run)
	l.running.Go(l.keepSegments)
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
	if err := cmp.Or(err, index.view(checkOrders)); err != nil {
		return nil, errors.Join(err, index.db.Close())
	}
	path := textFile(filepath.Join(dir, TextFile))
	l := &Ledger{
		history: history{index: index, indexed: indexed}, text: &textWriter{path: path, access: accessKeeper{text: path, access: kept.access}},
		days: dayWriter{filepath.Join(dir, LogFolder, TextFile), kept.day},
		log:  log, mark: kept.mark, private: kept.access.Private, wake: make(chan struct{}, 1), stop: make(chan struct{}),
		segmentsDue: make(chan struct{}, 1),
	}
	l.lost.Store(kept.lost)
	l.written.Store(l.mark.After)
	return l, nil
}

// Append takes records that are durable elsewhere, in ascending sequence, and
// skips those that it already has. It does not wait for the disk, and Query
// sees the records at once. Nobody may change them afterwards.
func (l *Ledger) Append(records []*pb.AccountingRecord) {
	for _, record := range records {
		upgrade.AccountingRecord(record)
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.tail = append(l.tail, after(records, last(l.tail, l.indexed))...)
	if len(l.tail) > 0 {
		l.wakeUp()
	}
}

func (l *Ledger) wakeUp() {
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

// Drain waits until all records are durable or, unless all is set, until those that are not take little memory.
func (l *Ledger) Drain(ctx context.Context, all bool) error {
	for behind := l.Last() - l.Copied(); all && behind > 0 || behind > 10*maxBatch; behind = l.Last() - l.Copied() {
		if failure := l.failure.Load(); failure != nil {
			return *failure
		}
		if !until(time.After(10*time.Millisecond), ctx.Done()) {
			return ctx.Err()
		}
	}
	return nil
}

// SetLost raises Lost, durably. Call Drain first.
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

// Copied is the sequence number up to which all files are durable.
func (l *Ledger) Copied() uint64 { return l.written.Load() }

// Close copies the records that are left, and closes the files.
func (l *Ledger) Close() error {
	close(l.stop)
	l.running.Wait()
	defer l.text.access.close()
	var err error
	for err == nil && !l.settled() {
		err = boltfile.Guard(l.index.db.Path(), l.copy)
	}
	return errors.Join(err, l.index.db.Close())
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
	return boltfile.Guard(l.index.db.Path(), func() error { return cmp.Or(l.copy(), l.expire(), l.expireDays()) })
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

// settled reports whether all records are copied and the mark says so. From then on the
// text file may be moved anywhere, since no recovery will look for it.
func (l *Ledger) settled() bool {
	l.round.Lock()
	defer l.round.Unlock()
	indexed, tail := l.snapshot()
	return len(tail) == 0 && l.mark.After == indexed && l.private == l.Private()
}

// copy is one round. A failure to write the text file holds up the index too. That keeps
// the lines that are owed to the text file few, and the server's store has the rest.
func (l *Ledger) copy() error {
	owed, err := l.resume()
	if err != nil {
		return err
	}
	if !hostfs.Exists(string(l.text.path)) && l.mark != (mark{}) {
		time.Sleep(createGrace)
	}
	end, err := l.text.prepare()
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
	known := countUpTo(l.textEnd, tail)
	if known > 0 {
		next.After = tail[min(known, len(batch))-1].Sequence
	}
	if err := l.commit(batch, next); err != nil {
		return err
	}
	l.written.Store(next.After)
	if err := l.days.write(each(after(batch, next.After), false)); err != nil {
		return err
	}
	if known < len(batch) || l.textEnd != nil && slices.ContainsFunc(batch, sourceOf(l.textEnd)) {
		l.textEnd = nil
	}
	if err := l.text.append(end, appendLines(owed, after(batch, next.After)...)); err != nil {
		return err
	}
	l.written.Store(l.indexed)
	return nil
}

// resume finishes the write of an earlier round, if that had begun. Otherwise it returns the lines that the round owes.
func (l *Ledger) resume() (owed []byte, err error) {
	if l.written.Load() == l.indexed {
		return nil, nil
	}
	unwritten := func() iter.Seq2[*pb.AccountingRecord, error] { return l.index.scan(l.written.Load(), l.indexed, false) }
	if err := l.days.write(unwritten()); err != nil {
		return nil, err
	}
	for record, err := range unwritten() {
		if err != nil {
			return nil, err
		}
		owed = appendLines(owed, record)
	}
	if finished, err := l.text.path.finish(l.mark.Place, owed); !finished {
		return owed, err
	}
	l.written.Store(l.indexed)
	return nil, nil
}

// commit moves a batch from the tail to the index, and marks where the next lines will go.
func (l *Ledger) commit(batch []*pb.AccountingRecord, next mark) error {
	access := l.text.access.current()
	if err := l.index.add(batch, meta{next, l.days.mark, access, l.Lost()}); err != nil {
		return err
	}
	l.private = access.Private
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.mark, l.indexed, l.tail = next, last(batch, l.indexed), slices.Clone(l.tail[len(batch):])
	l.remember(batch)
	return nil
}

// appendLines gives the lines of the text file.
func appendLines(lines []byte, records ...*pb.AccountingRecord) []byte {
	const usualLine = 320
	lines = slices.Grow(lines, usualLine*len(records))
	for _, record := range records {
		if accounting.IsUsage(record) {
			lines = accounting.RecordOf(record).AppendLine(lines)
		}
	}
	return lines
}

func last(records []*pb.AccountingRecord, otherwise uint64) uint64 {
	if len(records) == 0 {
		return otherwise
	}
	return records[len(records)-1].Sequence
}

// Expire has the records from before a time deleted, in the background.
func (l *Ledger) Expire(before time.Time) {
	l.expiry.Store(&before)
	l.wakeUp()
}

// expire follows a round of copying. It does nothing until the text file has all the records of the index.
func (l *Ledger) expire() error {
	before := l.expiry.Load()
	if before == nil || l.written.Load() != l.indexed {
		return nil
	}
	more, err := l.index.expire(*before, l.mark.After)
	if err == nil && !more {
		l.expiry.CompareAndSwap(before, nil)
		err = l.text.expire(*before)
	}
	return err
}

// ExpireDays has the daily log's files from before a time deleted, in the background.
func (l *Ledger) ExpireDays(before time.Time) {
	l.dayExpiry.Store(&before)
	l.wakeUp()
}

func (l *Ledger) expireDays() error {
	if before := l.dayExpiry.Swap(nil); before != nil {
		return l.days.expire(*before)
	}
	return nil
}
