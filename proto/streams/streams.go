// Package streams carries a remote process's streams between its shepherd and a
// command, over connections that may break and be replaced at any moment.
//
// A frame is a kind (1 byte), a length (4 bytes, big-endian) and that much data.
// On every new connection each end first says how many frames it has received,
// and the other goes on from there. Each end keeps what it sent until it hears
// that it was consumed, and keeps no more than a window of frames, so a slow
// reader slows the writer and memory stays bounded.
package streams

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"sync"
)

type Kind byte

// An empty Input frame is the end of the input. Exit is the last frame from the process.
const (
	Input Kind = iota
	Output
	Error
	Exit

	// These control frames are not counted, and are sent even when the window is full.
	resume
	consumed
	resize

	// Signal asks for a signal to the process's group. Like the first four, it arrives exactly once.
	Signal
)

const (
	// MaxData is the most that one frame holds.
	MaxData = 32 << 10
	window  = 64
)

// ErrClosed is what calls on a closed End return.
var ErrClosed = errors.New("the stream is closed")

var errProtocol = errors.New("the other end broke the stream protocol")

type Frame struct {
	Kind Kind
	Data []byte
}

type Size struct{ Rows, Columns uint16 }

// End is one side of a stream: the shepherd's, or the command's.
type End struct {
	onResize func(Size)

	mu      sync.Mutex
	changed *sync.Cond
	closed  bool
	link    *link

	outbox    []Frame // sent or to be sent, and not yet consumed there
	delivered uint64  // frames that have left the outbox
	inbox     []Frame // received, and not yet consumed here
	consumed  uint64  // frames that have left the inbox
	size      Size
}

// link is one connection, and what has been sent over it.
type link struct {
	io.ReadWriteCloser
	resumed  bool
	next     uint64
	consumed uint64
	size     Size
}

// New makes an End. onResize, which must not block, hears of the other end's Resize.
func New(onResize func(Size)) *End {
	e := &End{onResize: onResize}
	e.changed = sync.NewCond(&e.mu)
	return e
}

// when waits until ready gives true, and then calls then. Both are called with the lock held.
func (e *End) when(ready func() bool, then func()) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	for !e.closed && !ready() {
		e.changed.Wait()
	}
	if e.closed {
		return ErrClosed
	}
	then()
	e.changed.Broadcast()
	return nil
}

func (e *End) now(then func()) error { return e.when(func() bool { return true }, then) }

// Send queues a frame, whose data the caller must not change afterwards. It waits while the window is full.
func (e *End) Send(frame Frame) error {
	return e.when(func() bool { return len(e.outbox) < window }, func() { e.outbox = append(e.outbox, frame) })
}

// Flush waits until the other end has consumed all that was sent.
func (e *End) Flush() error {
	return e.when(func() bool { return len(e.outbox) == 0 }, func() {})
}

// Receive waits for the next frame. Frames that have arrived outlast Close.
func (e *End) Receive() (Frame, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for len(e.inbox) == 0 {
		if e.closed {
			return Frame{}, ErrClosed
		}
		e.changed.Wait()
	}
	frame := e.inbox[0]
	e.inbox = e.inbox[1:]
	e.consumed++
	e.changed.Broadcast()
	return frame, nil
}

// Resize tells the other end of the terminal's new size.
func (e *End) Resize(size Size) { _ = e.now(func() { e.size = size }) }

// Close makes every call fail, and closes the connection in use.
func (e *End) Close() {
	_ = e.now(func() {
		e.closed = true
		e.use(nil)
	})
}

func (e *End) use(next *link) {
	if e.link != nil {
		_ = e.link.Close()
	}
	e.link = next
}

// Serve uses conn in place of any earlier connection until it breaks, and closes it.
func (e *End) Serve(conn io.ReadWriteCloser) error {
	defer conn.Close()
	l := &link{ReadWriteCloser: conn}
	var received uint64
	if err := e.now(func() {
		e.use(l)
		received = e.consumed + uint64(len(e.inbox))
	}); err != nil {
		return err
	}
	go e.write(l, received)
	err := e.read(l)
	_ = e.now(func() {
		if e.link == l {
			e.link = nil
		}
	})
	return err
}

func (e *End) write(l *link, received uint64) {
	buffer := appendFrame(nil, countFrame(resume, received))
	for len(buffer) > 0 {
		if _, err := l.Write(buffer); err != nil {
			return // the reader finds out why
		}
		buffer = buffer[:0]
		_ = e.when(func() bool {
			if e.link == l {
				buffer = e.appendPending(buffer, l)
			}
			return e.link != l || len(buffer) > 0
		}, func() {})
	}
}

// appendPending encodes some of what has not been sent over l yet.
func (e *End) appendPending(buffer []byte, l *link) []byte {
	if l.consumed != e.consumed {
		l.consumed = e.consumed
		buffer = appendFrame(buffer, countFrame(consumed, e.consumed))
	}
	if l.size != e.size {
		l.size = e.size
		buffer = appendFrame(buffer, countFrame(resize, uint64(e.size.Rows)<<16|uint64(e.size.Columns)))
	}
	for l.resumed && l.next-e.delivered < uint64(len(e.outbox)) && len(buffer) < 4*MaxData {
		buffer = appendFrame(buffer, e.outbox[l.next-e.delivered])
		l.next++
	}
	return buffer
}

func (e *End) read(l *link) error {
	reader := bufio.NewReader(l)
	for {
		frame, err := readFrame(reader)
		if err != nil {
			return err
		}
		if closed := e.now(func() { err = e.accept(l, frame) }); closed != nil {
			return closed
		}
		if err != nil {
			return err
		}
	}
}

func (e *End) accept(l *link, frame Frame) error {
	if e.link != l {
		return ErrClosed
	}
	if (frame.Kind < resume || frame.Kind == Signal) && len(e.inbox) < window {
		e.inbox = append(e.inbox, frame)
		return nil
	}
	if len(frame.Data) != 8 {
		return errProtocol
	}
	count := binary.BigEndian.Uint64(frame.Data)
	switch {
	case frame.Kind == resize:
		e.onResize(Size{uint16(count >> 16), uint16(count)})
	case frame.Kind == resume && !l.resumed && count-e.delivered <= uint64(len(e.outbox)):
		l.resumed, l.next = true, count
	case frame.Kind == consumed && l.resumed && e.delivered <= count && count <= l.next:
		e.outbox, e.delivered = e.outbox[count-e.delivered:], count
	default:
		return errProtocol
	}
	return nil
}

// Streams are the command's ends of a remote process's standard streams.
type Streams struct {
	// Input is nil for none.
	Input         io.Reader
	Output, Error io.Writer
	// Resized, if not nil, brings each new size of the terminal.
	Resized <-chan Size
	// Display is where the windows go of a session that forwards X11, as in $DISPLAY.
	Display string
	// Signals, if not nil, brings signals for the process's group.
	Signals <-chan uint8
	// Started, if not nil, is called once the process's host has taken the request.
	Started func()
}

func appendFrame(buffer []byte, frame Frame) []byte {
	buffer = binary.BigEndian.AppendUint32(append(buffer, byte(frame.Kind)), uint32(len(frame.Data)))
	return append(buffer, frame.Data...)
}

func readFrame(reader io.Reader) (Frame, error) {
	var header [5]byte
	if _, err := io.ReadFull(reader, header[:]); err != nil {
		return Frame{}, err
	}
	length := binary.BigEndian.Uint32(header[1:])
	if length > MaxData {
		return Frame{}, errProtocol
	}
	frame := Frame{Kind(header[0]), make([]byte, length)}
	_, err := io.ReadFull(reader, frame.Data)
	return frame, err
}

func countFrame(kind Kind, count uint64) Frame {
	return Frame{kind, binary.BigEndian.AppendUint64(nil, count)}
}

// ExitFrame tells a process's exit status, which is 128 + N after signal N.
func ExitFrame(status uint8) Frame { return Frame{Exit, []byte{status}} }

// KilledFrame stands in for ExitFrame where the command wants to tell a signal from an exit code. Its status is 256 + N.
func KilledFrame(signal uint8) Frame { return Frame{Exit, []byte{1, signal}} }

func (f Frame) Status() int {
	switch len(f.Data) {
	case 1:
		return int(f.Data[0])
	case 2:
		return int(binary.BigEndian.Uint16(f.Data))
	}
	return 255
}

// Writer sends what is written to it as frames of one kind.
func (e *End) Writer(kind Kind) io.Writer { return writer{e, kind} }

type writer struct {
	end  *End
	kind Kind
}

func (w writer) Write(data []byte) (int, error) {
	for sent := 0; sent < len(data); sent += MaxData {
		if err := w.end.Send(Frame{w.kind, bytes.Clone(data[sent:min(len(data), sent+MaxData)])}); err != nil {
			return sent, err
		}
	}
	return len(data), nil
}
