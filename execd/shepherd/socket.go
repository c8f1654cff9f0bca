package shepherd

import (
	"errors"
	"log"
	"net"
	"os"
	"time"
)

// socket is where daemons find a shepherd.
type socket struct {
	net.Listener
	path string
	// file is what lay at the path when it began to listen.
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

// restore listens afresh if the file has been removed or replaced. If its folder is gone too, a daemon makes that again.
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
