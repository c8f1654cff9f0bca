package streams

import "io"

// Conn makes an End a plain connection, for a stream that carries a protocol of its own and no process's streams.
func (e *End) Conn() io.ReadWriteCloser { return &conn{writer: writer{e, Output}} }

type conn struct {
	writer
	unread []byte
}

func (c *conn) Read(buffer []byte) (int, error) {
	for len(c.unread) == 0 {
		frame, err := c.end.Receive()
		if err != nil {
			return 0, io.EOF
		}
		c.unread = frame.Data
	}
	n := copy(buffer, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}

func (c *conn) Close() error {
	c.end.Close()
	return nil
}
