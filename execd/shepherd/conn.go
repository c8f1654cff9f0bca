package shepherd

import (
	"bufio"
	"encoding/binary"
	"errors"
	"gridiron/proto/pb"
	"io"
	"log"
	"net"
	"os"
	"time"

	"google.golang.org/protobuf/encoding/protodelim"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
)

// Conn is a connection between a daemon and a shepherd.
type Conn struct {
	net.Conn
	reader *bufio.Reader
}

func NewConn(conn net.Conn) *Conn { return &Conn{conn, bufio.NewReader(conn)} }

// Read gives the bytes that follow the last message.
func (c *Conn) Read(buffer []byte) (int, error) { return c.reader.Read(buffer) }

// Send writes a message in one system call.
func (c *Conn) Send(message proto.Message) (err error) {
	var frame []byte
	if generated, is := message.(generatedEncoder); is {
		size := generated.SizeVT()
		frame = append(lengthPrefix(size), make([]byte, size)...)
		_, err = generated.MarshalToSizedBufferVT(frame)
	} else {
		frame, err = proto.MarshalOptions{}.MarshalAppend(lengthPrefix(proto.Size(message)), message)
	}
	if err == nil {
		_, err = c.Write(frame)
	}
	return err
}

// generatedEncoder is a message that needs no reflection. It is encoded backwards, from the buffer's end.
type generatedEncoder interface {
	SizeVT() int
	MarshalToSizedBufferVT([]byte) (int, error)
}

// lengthPrefix begins a frame, and has room for the rest.
func lengthPrefix(size int) []byte {
	return protowire.AppendVarint(make([]byte, 0, binary.MaxVarintLen64+size), uint64(size))
}

// Receive checks a message's text, as the server will. A report that the server refused would break the host's link.
func (c *Conn) Receive(message proto.Message) error {
	return protodelim.UnmarshalOptions{MaxSize: -1}.UnmarshalFrom(c.reader, message)
}

// receiveInstruction is Receive with generated code, which checks no text. Instructions are the largest messages, and every run has one.
func (c *Conn) receiveInstruction(instruction *pb.Instruction) error {
	size, err := binary.ReadUvarint(c.reader)
	if err != nil {
		return err
	}
	encoded := make([]byte, size)
	if _, err := io.ReadFull(c.reader, encoded); err != nil {
		return err
	}
	return instruction.UnmarshalVT(encoded)
}

// socket is where daemons find a shepherd.
type socket struct {
	net.Listener
	path string
	// file is what lay at the path when the shepherd began to listen.
	file  os.FileInfo
	serve func(*Conn)
}

// Listen makes a socket whose file stays when it is closed.
func Listen(path string) (*net.UnixListener, error) {
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path})
	if err == nil {
		listener.SetUnlinkOnClose(false)
	}
	return listener, err
}

// accept serves a listener in the background, until that is closed.
func (s *socket) accept(listener net.Listener) {
	s.Listener, s.path = listener, listener.Addr().String()
	s.file, _ = os.Lstat(s.path)
	go func() {
		for {
			conn, err := listener.Accept()
			if errors.Is(err, net.ErrClosed) {
				return
			} else if err != nil {
				log.Print(err)
				time.Sleep(time.Second)
				continue
			}
			go s.serve(NewConn(conn))
		}
	}()
}

// restore listens afresh if the socket's file has been removed or replaced. If its folder is gone too, a daemon makes that again.
func (s *socket) restore() {
	if there, _ := os.Lstat(s.path); os.SameFile(s.file, there) {
		return
	}
	_ = os.Remove(s.path)
	if listener, err := Listen(s.path); err == nil {
		_ = s.Close()
		s.accept(listener)
	}
}
