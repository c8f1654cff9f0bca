package shepherd

import (
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"gridiron/execd/spawn"
	"gridiron/proto/pb"
	"gridiron/proto/streams"
)

// console is a process's standard streams, as three pipes or as one terminal.
type console struct {
	// child is the process's ends, and childFDs their distinct descriptors. input and outputs are the shepherd's ends.
	child    [3]spawn.Stream
	childFDs []int
	input    *os.File
	outputs  map[streams.Kind]*os.File
	terminal bool
}

func openConsole(terminal *pb.Terminal, owner *spawn.User) (*console, error) {
	c := &console{outputs: map[streams.Kind]*os.File{}, terminal: terminal != nil}
	var err error
	if c.terminal {
		err = c.openTerminal(terminal)
	} else {
		err = c.openPipes()
	}
	// The owner gets the process's ends, so that a script can open /dev/stdout or its terminal again.
	for _, fd := range c.childFDs {
		err = errors.Join(err, unix.Fchown(fd, int(owner.UID), -1))
	}
	if err != nil {
		c.closeChildEnds()
		c.close()
	}
	return c, err
}

func (c *console) openPipes() error {
	for kind := range streams.Error + 1 {
		own, child, err := openPipe(kind == streams.Input)
		if err != nil {
			return err
		}
		c.child[kind].FD, c.childFDs = child, append(c.childFDs, child)
		if kind == streams.Input {
			c.input = own
		} else {
			c.outputs[kind] = own
		}
	}
	return nil
}

// openPipe gives the shepherd's end, which takes deadlines, and the process's, which blocks.
func openPipe(input bool) (own *os.File, child int, err error) {
	var fds [2]int
	if err := unix.Pipe2(fds[:], unix.O_CLOEXEC); err != nil {
		return nil, 0, err
	}
	if input {
		fds[0], fds[1] = fds[1], fds[0]
	}
	if err := unix.SetNonblock(fds[0], true); err != nil {
		return nil, 0, errors.Join(err, unix.Close(fds[0]), unix.Close(fds[1]))
	}
	return os.NewFile(uintptr(fds[0]), "pipe"), fds[1], nil
}

func (c *console) openTerminal(terminal *pb.Terminal) error {
	master, err := unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	c.input = os.NewFile(uintptr(master), "terminal")
	c.outputs[streams.Output] = c.input
	if err := unix.IoctlSetPointerInt(master, unix.TIOCSPTLCK, 0); err != nil {
		return err
	}
	number, err := unix.IoctlGetUint32(master, unix.TIOCGPTN) // TIOCGPTPEER would need Linux 4.13
	if err != nil {
		return err
	}
	slave, err := unix.Open(fmt.Sprint("/dev/pts/", number), unix.O_RDWR|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	c.childFDs, c.child = []int{slave}, [3]spawn.Stream{{FD: slave}, {FD: slave}, {FD: slave}}
	c.resize(streams.Size{Rows: uint16(terminal.Rows), Columns: uint16(terminal.Columns)})
	return nil
}

// withFD calls use with the file's descriptor, unless the file is closed.
func withFD(file *os.File, use func(fd int)) {
	if raw, err := file.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { use(int(fd)) })
	}
}

func (c *console) resize(size streams.Size) {
	if c.terminal {
		withFD(c.input, func(fd int) {
			_ = unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: size.Rows, Col: size.Columns})
		})
	}
}

func (c *console) closeChildEnds() {
	for _, fd := range c.childFDs {
		_ = unix.Close(fd)
	}
}

func (c *console) close() {
	_ = c.input.Close()
	for _, output := range c.outputs {
		_ = output.Close()
	}
}

// connect copies both ways, and closes copied when nothing holds the output any more. Call drain once the
// process has exited: it passes on what the process wrote, without waiting for children that share its output.
func (c *console) connect(end *streams.End, process *child) (copied chan struct{}, drain func()) {
	go c.feed(end, process)
	var copying sync.WaitGroup
	for kind, output := range c.outputs {
		copying.Go(func() {
			if _, err := io.Copy(end.Writer(kind), output); errors.Is(err, os.ErrDeadlineExceeded) {
				copyBuffered(end.Writer(kind), output, make([]byte, streams.MaxData))
			} else if err != nil {
				_, _ = io.Copy(io.Discard, output) // a process that saves its work after a hangup must not block on its output
			}
		})
	}
	copied = make(chan struct{})
	go func() {
		copying.Wait()
		close(copied)
	}()
	return copied, func() {
		for _, output := range c.outputs {
			_ = output.SetReadDeadline(time.Now())
		}
		<-copied
		_ = c.input.Close()
		if c.terminal {
			return
		}
		// Daemons that the process left behind must not die of a broken pipe.
		for _, output := range c.outputs {
			_ = output.SetReadDeadline(time.Time{})
			go func() {
				_, _ = io.Copy(io.Discard, output)
				_ = output.Close()
			}()
		}
	}
}

// feed passes the command's input and signals to the process. It drops what the process no longer reads, or the command would block.
func (c *console) feed(end *streams.End, process *child) {
	const endOfFileKey = "\x04"
	for frame, err := end.Receive(); err == nil; frame, err = end.Receive() {
		switch {
		case frame.Kind == streams.Signal:
			for _, signal := range frame.Data {
				process.signal(unix.Signal(signal))
			}
		case len(frame.Data) > 0:
			_, _ = c.input.Write(frame.Data)
		case c.terminal:
			_, _ = c.input.WriteString(endOfFileKey)
		default:
			_ = c.input.Close()
		}
	}
}

// largestPipe is the most that a user can make a pipe hold.
const largestPipe = 1 << 20

// copyBuffered copies what can be read at once, up to the most that a pipe can have held.
func copyBuffered(to io.Writer, from *os.File, buffer []byte) {
	for copied, n := 0, 1; n > 0 && copied < largestPipe; copied += n {
		n = 0
		withFD(from, func(fd int) { n, _ = unix.Read(fd, buffer) })
		if n > 0 {
			_, _ = to.Write(buffer[:n])
		}
	}
}
