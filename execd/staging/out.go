package staging

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/execd/host/filetransfer"
	"gridiron/execd/host/passwd"
	"gridiron/proto/pb"
	"gridiron/proto/rpc"
	"gridiron/proto/wire"
)

// lateAfter is how long after its run's end a delivery may replace a file that is newer than that.
const lateAfter = time.Minute

// Failure says why a file did not move.
type Failure struct {
	Reason string
	// Unreachable is set if a daemon could not be reached, and disowned if the server no longer knows of the run.
	Unreachable, disowned bool
	// Unanswered is set, with Away, if the other host waits for its name service.
	Unanswered bool
}

func (f *Failure) Error() string { return f.Reason }

func failureOf(err error, item *pb.Item, known string) *Failure {
	if refusal := wire.RefusalOf(err); refusal != nil {
		return &Failure{Reason: refusal.Message, disowned: refusal.Kind == pb.Problem_KIND_DENIED}
	}
	if passwd.Unavailable(err) {
		return &Failure{Reason: fmt.Sprintf("on host %s, %s", item.Remote.Host, status.Convert(err).Message()), Unreachable: true, Unanswered: true}
	}
	if _, ofCall := status.FromError(err); ofCall || errors.Is(err, context.Canceled) {
		return &Failure{Reason: wire.Text(fmt.Sprintf("host %s cannot be reached: %s", item.Remote.Host, status.Convert(err).Message())), Unreachable: true}
	}
	return &Failure{Reason: filetransfer.Explain(err, known)}
}

// Deliver tries once to send all that has not arrived, and reports whether some host was away.
func (p *Files) Deliver(ctx context.Context, transport Transport) (unreachable bool) {
	down, disowned := map[string]*Failure{}, false
	for _, item := range p.manifest.Outgoing {
		if !pending(item) {
			continue
		}
		failure := down[item.Remote.Host]
		if failure == nil {
			failure = p.deliver(ctx, item, transport)
		}
		if failure == nil {
			continue
		}
		if disowned = disowned || failure.disowned; failure.Unreachable {
			down[item.Remote.Host] = failure
		}
		if failure.Reason != item.Remote.Problem {
			p.update(func() { item.Remote.Problem = failure.Reason })
		}
	}
	if len(down) == 0 && disowned != (p.manifest.Disowned != nil) {
		p.update(func() {
			if p.manifest.Disowned = nil; disowned {
				p.manifest.Disowned = timestamppb.Now()
			}
		})
	}
	p.cleanUp()
	return len(down) > 0
}

func (p *Files) deliver(ctx context.Context, item *pb.Item, transport Transport) *Failure {
	var source *filetransfer.Source
	list := func() (err error) { source, err = filetransfer.List(string(item.Local)); return err }
	// The spool is no path of the owner's, and a job must not lose its output by changing the file's mode.
	as := func(work func() error) error { return work() }
	if staged(item) {
		as = p.asOwner
	}
	if err := as(list); err != nil {
		failure := failureOf(err, item, "")
		if lost, ok := errors.AsType[*fs.PathError](err); ok && lost.Path == string(item.Local) && errors.Is(err, fs.ErrNotExist) {
			p.update(func() { item.Remote.Missing, item.Remote.Problem = true, failure.Reason })
		}
		return failure
	}
	tail := slices.Clip(item.Tail)
	if top := source.Entries[0]; !staged(item) {
		if text := truncation(item, top.Stamp); text != "" {
			tail = fmt.Appendf(tail, "\ngridiron: this output was damaged in the spool: %s\n", text)
		}
		// By its time, a repeat can tell this run's file from a later one's.
		top.Mode, top.Stamp.Modified = 0o666, p.manifest.Ended
	}
	transport.Progress()
	if err := transport.Call(ctx, p.run, item.Remote.Host, func(other rpc.FileTransferClient) error {
		return p.put(ctx, other, item, source, transport, func(send func(*pb.Piece) error) error {
			if err := as(func() error { return source.Send(send) }); err != nil || len(tail) == 0 {
				return err
			}
			return send(&pb.Piece{Data: tail})
		})
	}); err != nil {
		return failureOf(err, item, "")
	}
	if staged(item) && !item.Shared {
		_ = p.asOwner(func() error { source.Remove(); return nil })
	}
	return nil
}

type reader func(send func(*pb.Piece) error) error

// put makes one call, in which read sends the source.
func (p *Files) put(ctx context.Context, other rpc.FileTransferClient, item *pb.Item, source *filetransfer.Source, transport Transport, read reader) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := other.Put(ctx)
	if err != nil {
		return err
	}
	address, top := p.address(item), source.Entries[0]
	if address.Source, address.Witness = top.Stamp, source.Witness(); !item.Placed {
		address.Name = item.Remote.Name
	}
	_ = stream.Send(&pb.PutRequest{Address: address}) // Recv tells why, if this failed
	answer, err := stream.Recv()
	if err != nil {
		return err
	}
	if answer.Shared {
		p.markArrived(item, answer)
		return nil
	}
	first := item.AppendAt == nil
	if err := p.place(item, top, answer); err != nil {
		return err
	}
	top.AppendAt = item.AppendAt
	answer, err = exchange(stream, transport, read, cancel)
	if err == nil {
		p.markArrived(item, answer)
	} else if first && item.AppendAt != nil && wire.KindOf(err) == pb.Problem_KIND_INVALID {
		p.update(func() { item.AppendAt = nil }) // it could not be opened, so nothing has been added
	}
	return err
}

// exchange sends the pieces while it listens, and gives the last answer.
func exchange(stream rpc.FileTransfer_PutClient, transport Transport, read reader, abort func()) (*pb.PutResponse, error) {
	var listening errgroup.Group
	var last *pb.PutResponse
	listening.Go(func() error {
		for {
			answer, err := stream.Recv()
			if errors.Is(err, io.EOF) {
				return nil
			} else if err != nil {
				return err
			}
			transport.Progress()
			last = answer
		}
	})
	// io.EOF means that the other end has stopped, and says why.
	if err := read(func(piece *pb.Piece) error { return stream.Send(&pb.PutRequest{Piece: piece}) }); err != nil && !errors.Is(err, io.EOF) {
		abort()
		_ = listening.Wait()
		return nil, err
	}
	_ = stream.CloseSend()
	err := listening.Wait()
	return last, err
}

// place decides what becomes of that which lies at the other end, and notes whatever a repeat must do alike.
func (p *Files) place(item *pb.Item, top *pb.Entry, answer *pb.PutResponse) error {
	there, folder := answer.Stamp, fs.FileMode(top.Mode).IsDir()
	late := item.Remote.Problem != "" || p.Age() > lateAfter
	newer := late && there.GetModified().AsTime().After(p.manifest.Ended.AsTime())
	switch {
	case folder && !item.Placed:
		return p.save(true, func() { item.Remote.Path, item.Placed = answer.Path, true })
	case staged(item) && !folder && newer:
		return errors.New("a newer file is there now; move that away")
	case !staged(item) && item.AppendAt == nil && (p.manifest.Restarted || newer || filetransfer.Same(p.sibling(item, there).GetArrived(), there)):
		return p.save(true, func() { item.AppendAt = proto.Uint64(there.GetSize()) })
	}
	return nil
}

// sibling gives the run's other stream, if that has gone to the same file.
func (p *Files) sibling(item *pb.Item, there *pb.Stamp) *pb.Item {
	for _, other := range p.manifest.Outgoing {
		if !staged(item) && !staged(other) && other.Remote.Host == item.Remote.Host && there.GetInode() != 0 && other.Arrived.GetInode() == there.Inode {
			return other
		}
	}
	return nil
}

func (p *Files) markArrived(item *pb.Item, answer *pb.PutResponse) {
	if sibling := p.sibling(item, answer.Stamp); sibling != nil && item.AppendAt != nil {
		answer.Path = sibling.Remote.Path // so that a reader can tell
	}
	p.mu.Lock()
	item.Arrived, item.Shared = cmp.Or(answer.Stamp, &pb.Stamp{}), answer.Shared
	item.Remote.Path, item.Remote.Offset, item.Remote.Problem = answer.Path, item.GetAppendAt(), ""
	worthNoting := staged(item) || p.synced || p.Age() > lateAfter
	p.mu.Unlock()
	// An ordinary job is spared the write: after a crash, its streams arrive again to the same effect.
	if worthNoting {
		p.update(func() {})
	}
}
