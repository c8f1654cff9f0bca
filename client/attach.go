package client

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"gridiron/execd/host/x11"
	"gridiron/policy/display"
	"gridiron/proto/pb"
	"gridiron/proto/rpc"
	"gridiron/proto/streams"
)

// Streams are the near ends of a remote process's standard streams.
type Streams = streams.Streams

// Attach joins the streams to an interactive job that has started, or to a new
// launch in a parallel job, from any host, and returns the process's exit status. The streams
// lose nothing while daemons restart. If this program or ctx ends first, the
// process is hung up on.
func (c *Client) Attach(ctx context.Context, target *pb.Target, stdio Streams) (int, error) {
	if target.Launch != nil && target.Launch.Id == 0 {
		target.Launch.Id = rand.Uint64() | 1 //nolint:gosec // the id need only differ from the job's other launches
	}
	target = proto.CloneOf(target)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	end := streams.New(func(streams.Size) {})
	broken := make(chan error, 1)
	go func() {
		// Input is not touched before a process is there to take it.
		broken <- c.keepAttached(ctx, target, end, func() {
			go sendInput(end, stdio.Input)
			go sendEvents(ctx, end, stdio)
			if stdio.Started != nil {
				stdio.Started()
			}
			if to, err := display.Parse(stdio.Display); err == nil {
				go c.forwardDisplay(ctx, &pb.Target{Job: target.Job, Task: target.Task, Run: target.Run, Display: true}, to)
			}
		})
		end.Close()
	}()

	for {
		frame, err := end.Receive()
		switch {
		case err != nil:
			return 0, <-broken
		case frame.Kind == streams.Exit:
			return frame.Status(), nil
		case frame.Kind == streams.Error:
			_, err = stdio.Error.Write(frame.Data)
		default:
			_, err = stdio.Output.Write(frame.Data)
		}
		if err != nil {
			return 0, err
		}
	}
}

// forwardDisplay reports nothing: its stream ends with the session's, whose end has the reason.
func (c *Client) forwardDisplay(ctx context.Context, target *pb.Target, to display.Name) {
	end := streams.New(func(streams.Size) {})
	defer end.Close()
	go x11.Forward(end.Conn(), to)
	_ = c.keepAttached(ctx, target, end, func() {})
}

// keepAttached gives end a new connection after every break, until the cluster refuses one. It calls reached after the first.
func (c *Client) keepAttached(ctx context.Context, target *pb.Target, end *streams.End, reached func()) error {
	var conn *attachment
	connect := func() (err error) {
		conn, err = c.attach(ctx, target)
		return err
	}
	if err := c.persist(ctx, c.timeout, connect); err != nil {
		return err
	}
	reached()
	return c.persist(ctx, forever, func() error {
		if conn == nil {
			if err := connect(); err != nil {
				return err
			}
		}
		err := end.Serve(conn)
		conn = nil
		return status.Error(codes.Unavailable, err.Error())
	})
}

func sendInput(end *streams.End, input io.Reader) {
	if input != nil {
		_, _ = io.Copy(end.Writer(streams.Input), input) // input that cannot be read has ended
	}
	_ = end.Send(streams.Frame{Kind: streams.Input})
}

func sendEvents(ctx context.Context, end *streams.End, stdio Streams) {
	for {
		select {
		case size := <-stdio.Resized:
			end.Resize(size)
		case signal := <-stdio.Signals:
			_ = end.Send(streams.Frame{Kind: streams.Signal, Data: []byte{signal}}) // it fails only once the process has ended
		case <-ctx.Done():
			return
		}
	}
}

// attachment is one Remote.Attach call, as a connection.
type attachment struct {
	stream rpc.Remote_AttachClient
	cancel context.CancelFunc
	unread []byte
}

func (c *Client) attach(ctx context.Context, target *pb.Target) (*attachment, error) {
	ctx, cancel := context.WithCancel(ctx)
	stream, err := rpc.NewRemoteClient(c.conn).Attach(ctx)
	if err == nil {
		_ = stream.Send(&pb.AttachRequest{Target: target}) // Recv tells why, if this failed
		var first *pb.AttachResponse
		if first, err = stream.Recv(); err == nil {
			target.Run = first.Run
		}
	}
	if errors.Is(err, io.EOF) {
		err = status.Error(codes.Unavailable, "the stream ended before it began")
	}
	if err != nil {
		cancel()
		return nil, err
	}
	return &attachment{stream: stream, cancel: cancel}, nil
}

func (a *attachment) Read(buffer []byte) (int, error) {
	for len(a.unread) == 0 {
		response, err := a.stream.Recv()
		if err != nil {
			return 0, err
		}
		a.unread = response.Data
	}
	n := copy(buffer, a.unread)
	a.unread = a.unread[n:]
	return n, nil
}

func (a *attachment) Write(data []byte) (int, error) {
	return len(data), a.stream.Send(&pb.AttachRequest{Data: data})
}

func (a *attachment) Close() error {
	a.cancel()
	return nil
}
