package client

import (
	"context"
	"sync"

	"google.golang.org/grpc"
)

// lazyConn is set up at the first call, which a process that only submits never makes.
type lazyConn struct {
	dial func() (*grpc.ClientConn, error)

	mu   sync.Mutex
	conn *grpc.ClientConn
}

func (l *lazyConn) get() (conn *grpc.ClientConn, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.conn == nil {
		l.conn, err = l.dial()
	}
	return l.conn, err
}

func (l *lazyConn) Invoke(ctx context.Context, method string, request, response any, options ...grpc.CallOption) error {
	conn, err := l.get()
	if err != nil {
		return err
	}
	return conn.Invoke(ctx, method, request, response, options...)
}

func (l *lazyConn) NewStream(ctx context.Context, stream *grpc.StreamDesc, method string, options ...grpc.CallOption) (grpc.ClientStream, error) {
	conn, err := l.get()
	if err != nil {
		return nil, err
	}
	return conn.NewStream(ctx, stream, method, options...)
}

func (l *lazyConn) close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.conn == nil {
		l.dial = func() (*grpc.ClientConn, error) { return nil, errClosed }
		return nil
	}
	return l.conn.Close()
}
