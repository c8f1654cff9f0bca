package shepherd

// A stream that is to be delivered reaches its file in the spool through a pipe. Only so can the shepherd
// know that a write has failed, and hold a job back before it takes the space that other jobs need.

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"gridiron/execd/plan"
	"gridiron/execd/spawn"
	"gridiron/execd/spool"
	"gridiron/policy/resource"
	"gridiron/proto/pb"
)

const (
	// A run must leave free a quarter as much space as its output takes. So the
	// largest writer is stopped first, and there is then still space for every smaller one.
	sizePerFreeByte = 4
	// maxTail is how much a stream keeps in memory while the spool is full, so that most jobs never notice.
	maxTail = 1 << 20
	// The run with the largest stream has filled the spool, if it has taken a quarter of the space that it found.
	// It is ended after fillerTimeout without space. Any other run waits for spaceTimeout, in which the
	// filler's output is delivered, and then goes on without its output until there is space.
	fillerShare                 = 4
	fillerTimeout, spaceTimeout = 2 * time.Second, 15 * time.Second
	spacePoll                   = 50 * time.Millisecond

	copySize = 128 << 10
)

var copyBuffers = sync.Pool{New: func() any { return new([copySize]byte) }}

// spooledOutput copies a run's streams to their files in the spool.
type spooledOutput struct {
	plan *plan.Plan
	// abort ends the run.
	abort   func(*pb.Verdict)
	pipes   []*outputPipe
	copying sync.WaitGroup
	// size is the sum of the files' sizes.
	size atomic.Uint64
}

// outputPipe is one stream. Until it is closed, only the goroutine that copies it uses the fields from file on.
type outputPipe struct {
	output *spooledOutput
	item   *pb.Item
	reader *os.File
	writer int

	file        *spool.Stream
	freeAtStart uint64
	// tail follows what is in the file, and waits for space.
	tail []byte
	// limit is the job's limit on the size of a file, or nil.
	limit *pb.Limit
	// lost counts the bytes that were dropped, and gap those since the last that was written. cause is why the first was dropped.
	lost, gap uint64
	cause     error
	// ended is the verdict, once the run has been ended because of this stream.
	ended   *pb.Verdict
	midLine bool
}

// open makes the file of each stream in a manifest, and starts to copy to it.
func (o *spooledOutput) open(manifest *pb.Manifest) (err error) {
	for _, item := range manifest.Outgoing {
		if item.Remote.Kind != pb.Output_KIND_STAGED && err == nil {
			err = o.openStream(item)
		}
	}
	return err
}

func (o *spooledOutput) openStream(item *pb.Item) error {
	owner := o.plan.Account().User
	file, err := spool.MakeStream(string(item.Local), owner)
	if err != nil {
		return err
	}
	reader, writer, err := openPipe(false)
	if err != nil {
		return errors.Join(err, file.Close())
	}
	// Where some program has made the pipe non-blocking, a large one spares the others most failures.
	_, _ = unix.FcntlInt(uintptr(writer), unix.F_SETPIPE_SZ, largestPipe)
	p := &outputPipe{
		output: o, item: item, reader: reader, writer: writer, file: file, freeAtStart: file.FreeSpace(),
		limit: cmp.Or(o.plan.Limit(pb.Limit_KIND_FILE_SIZE, false), o.plan.Limit(pb.Limit_KIND_FILE_SIZE, true)),
	}
	o.pipes = append(o.pipes, p)
	o.copying.Go(func() {
		buffer := copyBuffers.Get().(*[copySize]byte)
		defer copyBuffers.Put(buffer)
		// The wrapper hides the file's WriteTo, which would not use the buffer.
		if _, err := io.CopyBuffer(p, struct{ io.Reader }{reader}, buffer[:]); errors.Is(err, os.ErrDeadlineExceeded) {
			copyBuffered(p, reader, buffer[:])
		}
	})
	return unix.Fchown(writer, int(owner.Uid), -1) // so that a script can open /dev/stdout
}

// redirect puts the pipes in the place of their files.
func (o *spooledOutput) redirect(process *spawn.Process) {
	for i, stream := range process.Streams {
		for _, p := range o.pipes {
			if stream.Path == string(p.item.Local) {
				process.Streams[i] = spawn.Stream{FD: p.writer}
			}
		}
	}
}

// Write never fails, since the pipe must go on being read. It counts what it has to drop.
func (p *outputPipe) Write(data []byte) (int, error) {
	// A program such as ssh makes its output non-blocking, and with it that of the whole job. The others' writes would then fail.
	_ = unix.SetNonblock(p.writer, false)
	rest := data
	if p.gap > 0 && p.ended == nil && p.hasSpace(len(p.tail)+2*copySize) {
		if _, err := p.store([]byte(p.line(fmt.Sprintf("gridiron: %d bytes of output are missing here", p.gap)))); err == nil {
			p.gap = 0
		}
	}
	if p.gap == 0 && p.ended == nil {
		rest = p.storeOrWait(data)
	}
	p.lost, p.gap = p.lost+uint64(len(rest)), p.gap+uint64(len(rest))
	return len(data), nil
}

func (p *outputPipe) hasSpace(size int) bool {
	return p.file.FreeSpace() >= uint64(size)+p.output.size.Load()/sizePerFreeByte
}

// writeFile writes to the file, and gives what it could not write. A run's first few lines may take the last of the space.
func (p *outputPipe) writeFile(data []byte) (rest []byte, err error) {
	if len(data) == 0 {
		return nil, nil
	}
	if p.output.size.Load()+uint64(len(data)) > spool.MinFreeSpace && !p.hasSpace(len(data)) {
		return data, syscall.ENOSPC
	}
	n, err := p.file.Write(data)
	p.output.size.Add(uint64(n))
	return data[n:], err
}

// store puts data in the file or else in the tail, and gives what fits in neither.
func (p *outputPipe) store(data []byte) (rest []byte, err error) {
	rest = data
	p.tail, err = p.writeFile(p.tail)
	if err == nil {
		rest, err = p.writeFile(data)
	}
	if err != nil && len(p.tail)+len(rest) <= maxTail {
		p.tail, rest, err = append(p.tail, rest...), nil, nil
	}
	if stored := len(data) - len(rest); stored > 0 {
		p.midLine = data[stored-1] != '\n'
	}
	return rest, err
}

// size is how much of the stream has been stored.
func (p *outputPipe) size() uint64 { return p.file.Size + uint64(len(p.tail)) }

func (p *outputPipe) hasFilledSpool() bool {
	size := p.output.size.Load()
	return size > max(p.freeAtStart/fillerShare, spool.MinFreeSpace) && size >= spool.LargestStream(string(p.output.plan.Node.Spool))
}

// storeOrWait stores data, and holds the job up while the spool is full. It gives what it could not write.
func (p *outputPipe) storeOrWait(data []byte) []byte {
	if p.limit != nil && p.size()+uint64(len(data)) > p.limit.Value {
		allowed := p.limit.Value - min(p.limit.Value, p.size())
		_, _ = p.store(data[:allowed]) // the stream is cut in any case
		p.endRun("its output reached %s, which is its limit (%s) on the size of a file", bytesText(p.limit.Value), p.limit.Name)
		return data[allowed:]
	}
	for began := time.Now(); ; time.Sleep(spacePoll) {
		var err error
		data, err = p.store(data)
		switch {
		case err == nil:
			return nil
		case errors.Is(err, syscall.ENOSPC) && time.Since(began) > fillerTimeout && p.hasFilledSpool():
			p.endRun("its output filled the spool on %s, and was cut at %s", p.output.plan.Node.Host, bytesText(p.size()))
			return data
		case time.Since(began) > spaceTimeout:
			p.cause = cmp.Or(p.cause, errors.Unwrap(err), err)
			return data
		}
	}
}

func (p *outputPipe) endRun(format string, args ...any) {
	p.ended = spoolFailed(format, args...)
	p.output.abort(p.ended)
}

// line makes a text a line of its own in the stream.
func (p *outputPipe) line(text string) string {
	if p.midLine {
		return "\n" + text + "\n"
	}
	return text + "\n"
}

// close closes the stream, and gives a verdict if it is not whole.
func (p *outputPipe) close() *pb.Verdict {
	_, _ = p.reader.Close(), unix.Close(p.writer)
	p.item.Tail, _ = p.writeFile(p.tail) // what does not fit is delivered from memory
	host, err := p.output.plan.Node.Host, p.file.Close()
	p.item.Size = p.file.Size
	switch {
	case p.ended != nil:
		return p.ended
	case p.lost > 0:
		return spoolFailed("%d bytes of its output were lost, since the spool on %s could not take them: %v", p.lost, host, p.cause)
	case err != nil:
		return spoolFailed("its output may not be whole, since the spool on %s failed: %v", host, err)
	}
	return nil
}

// close comes once every process is dead. It does not wait for an outside process that was passed a pipe.
// If any output was lost, it gives a verdict, and adds a line to the standard error that needs no space in the spool.
func (o *spooledOutput) close() (verdict *pb.Verdict) {
	for _, p := range o.pipes {
		_ = p.reader.SetReadDeadline(time.Now())
	}
	o.copying.Wait()
	for _, p := range o.pipes {
		verdict = cmp.Or(verdict, p.close())
	}
	if verdict != nil {
		last := o.pipes[len(o.pipes)-1]
		last.item.Tail = append(last.item.Tail, last.line(fmt.Sprintf("gridiron: job %d: %s", o.plan.Job, verdict.Detail))...)
	}
	return verdict
}

func spoolFailed(format string, args ...any) *pb.Verdict {
	verdict := failed(pb.Step_STEP_UNSPECIFIED, format, args...)
	verdict.Cause = pb.Cause_CAUSE_SPOOL_FAILED
	return verdict
}

func bytesText(size uint64) string { return resource.Memory.Format(float64(size)) }
