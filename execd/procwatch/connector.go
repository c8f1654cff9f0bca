package procwatch

import (
	"encoding/binary"
	"errors"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// From linux/connector.h and linux/cn_proc.h. A message is a netlink header, a struct cn_msg and a struct proc_event.
const (
	procConnector = 1 // CN_IDX_PROC and CN_VAL_PROC
	procListen    = 1
	procEventAck  = 0
	procEventExit = 0x80000000

	atEvent  = unix.SizeofNlMsghdr + 20
	atThread = atEvent + 16 // in an acknowledgement, the error
	atPID    = atThread + 4
	atStatus = atThread + 8
	atParent = atThread + 20

	signalBits = 0x7f
)

// connector hears of every death by a signal on the machine. It is for kernels whose pidfds do not
// keep an exit status, and works only in the machine's own namespaces; before Linux 6.6, only for root.
type connector struct {
	socket int
	// allExits is set while the run has MPI ranks, whose exit statuses matter too.
	allExits bool
}

func openConnector() (*connector, error) {
	socket, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, unix.NETLINK_CONNECTOR)
	if err != nil {
		return nil, os.NewSyscallError("socket", err)
	}
	c := &connector{socket: socket}
	if err := c.subscribe(); err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

func (c *connector) close() { _ = unix.Close(c.socket) }

func (c *connector) subscribe() error {
	if err := c.filter(); err != nil {
		return err
	}
	if err := unix.Bind(c.socket, &unix.SockaddrNetlink{Family: unix.AF_NETLINK, Groups: procConnector}); err != nil {
		return err
	}
	request, err := binary.Append(nil, binary.NativeEndian, struct {
		unix.NlMsghdr
		index, value, _, _ uint32
		length, _          uint16
		operation          uint32
	}{NlMsghdr: unix.NlMsghdr{Len: atEvent + 4, Type: unix.NLMSG_DONE}, index: procConnector, value: procConnector, length: 4, operation: procListen})
	if err == nil {
		err = unix.Sendto(c.socket, request, 0, &unix.SockaddrNetlink{Family: unix.AF_NETLINK})
	}
	if err != nil {
		return err
	}
	// The kernel has answered by now, unless it ignores the request.
	for message := range c.messages {
		if word(message, atEvent) == procEventAck && word(message, atThread) == 0 {
			return nil
		}
	}
	return errors.New("the kernel does not answer, as in a container")
}

// hearAllExits says whether exits with a status are wanted too.
func (c *connector) hearAllExits(wanted bool) {
	if c != nil && c.allExits != wanted {
		c.allExits = wanted
		_ = c.filter() // the old filter stays
	}
}

// filter has the kernel drop all but acknowledgements and the exits that are wanted, so that a busy host wakes nobody.
func (c *connector) filter() error {
	// A filter loads words as the network orders them.
	loaded := func(value uint32) uint32 {
		return binary.BigEndian.Uint32(binary.NativeEndian.AppendUint32(nil, value))
	}
	const load, jump, give = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, unix.BPF_JMP | unix.BPF_K, unix.BPF_RET | unix.BPF_K
	program := []unix.SockFilter{
		{Code: load, K: atEvent},
		{Code: jump | unix.BPF_JEQ, K: procEventAck, Jt: 3},
		{Code: jump | unix.BPF_JEQ, K: loaded(procEventExit), Jf: 3},
		{Code: load, K: atStatus},
		{Code: jump | unix.BPF_JSET, K: loaded(signalBits), Jf: 1},
		{Code: give, K: ^uint32(0)},
		{Code: give},
	}
	if c.allExits {
		program[4].Jf = 0 // the test of the signal then leads to the same end either way
	}
	return unix.SetsockoptSockFprog(c.socket, unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &unix.SockFprog{Len: uint16(len(program)), Filter: &program[0]})
}

func word(message []byte, at int) uint32 { return binary.NativeEndian.Uint32(message[at:]) }

// messages yields the messages from the kernel that are waiting.
func (c *connector) messages(yield func([]byte) bool) {
	for {
		var message [128]byte // a field that an old kernel lacks stays 0
		_, from, err := unix.Recvfrom(c.socket, message[:], 0)
		if errors.Is(err, unix.ENOBUFS) { // the kernel has dropped some messages
			continue
		}
		if sender, ok := from.(*unix.SockaddrNetlink); err != nil || ok && sender.Pid == 0 && !yield(message[:]) {
			return
		}
	}
}

func (c *connector) read() (exits []exit) {
	if c == nil {
		return nil
	}
	for message := range c.messages {
		if word(message, atEvent) == procEventExit && word(message, atThread) == word(message, atPID) {
			exits = append(exits, exit{int(word(message, atPID)), int(word(message, atParent)), syscall.WaitStatus(word(message, atStatus))})
		}
	}
	return exits
}
