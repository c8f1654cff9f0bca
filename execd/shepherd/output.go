package shepherd

// A stream that is to be delivered reaches its file in the spool through a pipe. Only so can the shepherd
// know that a write has failed, and hold a job back before it takes the room that other jobs need.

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

	"gridiron/execd/spawn"
	"gridiron/execd/spool"
	"gridiron/policy/resource"
	"gridiron/proto/pb"
)

const (
	// A run leaves a quarter as much room in the spool as its output takes. So the
	// largest is stopped first, and there is then still room for every smaller one.
	sizePerRoomLeft = 4
	// A stream keeps this much in memory while the spool has no room, so most jobs never notice.
	maxTail = 1 << 20
	// The run with the largest stream has filled the spool, if it has taken a quarter of the room that it found.
	// It is ended after fillerTimeout without room. Any other waits for roomTimeout, in which the
	// filler's output is delivered, and then goes on without its output until there is room.
	fillerShare                = 4
	fillerTimeout, roomTimeout = 2 * time.Second, 15 * time.Second
	roomPoll                   = 50 * time.Millisecond

	copySize = 128 << 10
)

var copyBuffers = sync.Pool{New: func() any { return new([copySize]byte) }}

// output is a run's streams in the spool.
type output struct {
	pipes   []*outputPipe
	copying sync.WaitGroup
	// size is that of them all.
	size atomic.Uint64
}

// outputPipe is one of them. Until it is closed, only the goroutine that copies it uses the fields from file on.
type outputPipe struct {
	run  *run
	item *pb.Item
	near *os.File
	far  int

	file      *spool.Stream
	roomFound uint64
	// tail follows what is in the file, and waits for room.
	tail []byte
	// limit is the job's on the size of a file, or nil.
	limit *pb.Limit
	// lost counts the bytes that were dropped, and gap those since the last that was written. cause is why the first was.
	lost, gap uint64
	cause     error
	// ended is the verdict, once the run has been ended for this stream.
	ended   *pb.Verdict
	midLine bool
}

// openOutput makes a stream's file, and starts to copy to it.
func (r *run) openOutput(item *pb.Item) error {
	owner := r.plan.Account().User
	file, err := spool.MakeStream(string(item.Local), owner)
	if err != nil {
		return err
	}
	near, far, err := openPipe(false)
	if err != nil {
		return errors.Join(err, file.Close())
	}
	// Where some program has made the pipe non-blocking, a large one spares the others most failures.
	_, _ = unix.FcntlInt(uintptr(far), unix.F_SETPIPE_SZ, largestPipe)
	p := &outputPipe{
		run: r, item: item, near: near, far: far, file: file, roomFound: file.FreeSpace(),
		limit: cmp.Or(r.limit(pb.Limit_KIND_FILE_SIZE, false), r.limit(pb.Limit_KIND_FILE_SIZE, true)),
	}
	r.output.pipes = append(r.output.pipes, p)
	r.output.copying.Go(func() {
		buffer := copyBuffers.Get().(*[copySize]byte)
		defer copyBuffers.Put(buffer)
		// The wrapper hides the file's WriteTo, which would not use the buffer.
		if _, err := io.CopyBuffer(p, struct{ io.Reader }{near}, buffer[:]); errors.Is(err, os.ErrDeadlineExceeded) {
			copyBuffered(p, near, buffer[:])
		}
	})
	return unix.Fchown(far, int(owner.Uid), -1) // so that a script can open /dev/stdout
}

// redirect puts the pipes in the place of their files.
func (o *output) redirect(process *spawn.Process) {
	for i, stream := range process.Streams {
		for _, p := range o.pipes {
			if stream.Path == string(p.item.Local) {
				process.Streams[i] = spawn.Stream{FD: p.far}
			}
		}
	}
}

// Write never fails, since the job must go on being read. It counts what it has to drop.
func (p *outputPipe) Write(data []byte) (int, error) {
	// A program such as ssh makes its output non-blocking, and with it that of the whole job. The others' writes would then fail.
	_ = unix.SetNonblock(p.far, false)
	rest := data
	if p.gap > 0 && p.ended == nil && p.hasRoom(len(p.tail)+2*copySize) {
		if _, err := p.store([]byte(p.line(fmt.Sprintf("gridiron: %d bytes of output are missing here", p.gap)))); err == nil {
			p.gap = 0
		}
	}
	if p.gap == 0 && p.ended == nil {
		rest = p.storePatiently(data)
	}
	p.lost, p.gap = p.lost+uint64(len(rest)), p.gap+uint64(len(rest))
	return len(data), nil
}

func (p *outputPipe) hasRoom(size int) bool {
	return p.file.FreeSpace() >= uint64(size)+p.run.output.size.Load()/sizePerRoomLeft
}

// writeFile gives what it could not write. A run's first few lines may take the last of the room.
func (p *outputPipe) writeFile(data []byte) (rest []byte, err error) {
	if len(data) == 0 {
		return nil, nil
	}
	if p.run.output.size.Load()+uint64(len(data)) > spool.MinFreeSpace && !p.hasRoom(len(data)) {
		return data, syscall.ENOSPC
	}
	n, err := p.file.Write(data)
	p.run.output.size.Add(uint64(n))
	return data[n:], err
}

// store gives what fits neither in the file nor in the tail.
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
	size := p.run.output.size.Load()
	return size > max(p.roomFound/fillerShare, spool.MinFreeSpace) && size >= spool.LargestStream(string(p.run.assignment.Node.Spool))
}

// storePatiently waits for room, and the job with it. It gives what it could not write.
func (p *outputPipe) storePatiently(data []byte) []byte {
	if p.limit != nil && p.size()+uint64(len(data)) > p.limit.Value {
		allowed := p.limit.Value - min(p.limit.Value, p.size())
		_, _ = p.store(data[:allowed]) // it is cut in any case
		p.endRun("its output reached %s, which is its limit (%s) on the size of a file", bytesText(p.limit.Value), p.limit.Name)
		return data[allowed:]
	}
	for began := time.Now(); ; time.Sleep(roomPoll) {
		var err error
		data, err = p.store(data)
		switch {
		case err == nil:
			return nil
		case errors.Is(err, syscall.ENOSPC) && time.Since(began) > fillerTimeout && p.hasFilledSpool():
			p.endRun("its output filled the spool on %s, and was cut at %s", p.run.assignment.Node.Host, bytesText(p.size()))
			return data
		case time.Since(began) > roomTimeout:
			p.cause = cmp.Or(p.cause, errors.Unwrap(err), err)
			return data
		}
	}
}

func (p *outputPipe) endRun(format string, args ...any) {
	p.ended = spoolFailed(format, args...)
	p.run.mu.Lock()
	defer p.run.mu.Unlock()
	p.run.terminate(p.ended)
}

// line makes a text a line of its own in the stream.
func (p *outputPipe) line(text string) string {
	if p.midLine {
		return "\n" + text + "\n"
	}
	return text + "\n"
}

// close gives the verdict on a stream that is not whole.
func (p *outputPipe) close() *pb.Verdict {
	_, _ = p.near.Close(), unix.Close(p.far)
	p.item.Tail, _ = p.writeFile(p.tail) // what does not fit is delivered from memory
	host, err := p.run.assignment.Node.Host, p.file.Close()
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

// closeOutput comes once every process is dead. It does not wait for a stranger to whom one has passed a pipe.
// If any output was lost, the run has failed, and its standard error gets a line that needs no room in the spool.
func (r *run) closeOutput() {
	pipes := r.output.pipes
	for _, p := range pipes {
		_ = p.near.SetReadDeadline(time.Now())
	}
	r.output.copying.Wait()
	var verdict *pb.Verdict
	for _, p := range pipes {
		verdict = cmp.Or(verdict, p.close())
	}
	if verdict != nil {
		last := pipes[len(pipes)-1]
		last.item.Tail = append(last.item.Tail, last.line(fmt.Sprintf("gridiron: job %d: %s", r.plan.Job, verdict.Detail))...)
		r.conclude(verdict)
	}
}

func spoolFailed(format string, args ...any) *pb.Verdict {
	verdict := failed(pb.Step_STEP_UNSPECIFIED, format, args...)
	verdict.Cause = pb.Cause_CAUSE_SPOOL_FAILED
	return verdict
}

func bytesText(size uint64) string { return resource.Memory.Format(float64(size)) }
