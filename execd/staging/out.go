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

// lateAfter is how long after a run's end its delivery may still replace a file that is newer than that end.
const lateAfter = time.Minute

// Failure says why a file did not move.
type Failure struct {
	Reason string
	// Unreachable is set if a daemon could not be reached, and disowned if the server no longer knows of the run.
	Unreachable, disowned bool
	// Unanswered is set, with Unreachable, if the other host waits for its name service.
	Unanswered bool
}

func (f *Failure) Error() string { return f.Reason }

func failureOf(err error, item *pb.Item) *Failure {
	if refusal := wire.RefusalOf(err); refusal != nil {
		return &Failure{Reason: refusal.Message, disowned: refusal.Kind == pb.Problem_KIND_DENIED}
	}
	if passwd.Unavailable(err) {
		return &Failure{Reason: fmt.Sprintf("on host %s, %s", item.Remote.Host, status.Convert(err).Message()), Unreachable: true, Unanswered: true}
	}
	if _, ofCall := status.FromError(err); ofCall || errors.Is(err, context.Canceled) {
		return &Failure{Reason: wire.Text(fmt.Sprintf("host %s cannot be reached: %s", item.Remote.Host, status.Convert(err).Message())), Unreachable: true}
	}
	return &Failure{Reason: filetransfer.Explain(err, "")}
}

// Deliver tries once to send all that has not arrived, and reports whether some host could not be reached.
func (f *Files) Deliver(ctx context.Context, transport Transport) (unreachable bool) {
	down, disowned := map[string]*Failure{}, false
	for _, item := range f.manifest.Outgoing {
		if !pending(item) {
			continue
		}
		failure := down[item.Remote.Host]
		if failure == nil {
			failure = (&upload{files: f, item: item, transport: transport}).run(ctx)
		}
		if failure == nil {
			continue
		}
		disowned = disowned || failure.disowned
		if failure.Unreachable {
			down[item.Remote.Host] = failure
		}
		if failure.Reason != item.Remote.Problem {
			f.update(func() { item.Remote.Problem = failure.Reason })
		}
	}
	if len(down) == 0 && disowned != (f.manifest.Disowned != nil) {
		f.update(func() {
			f.manifest.Disowned = nil
			if disowned {
				f.manifest.Disowned = timestamppb.Now()
			}
		})
	}
	f.cleanUp()
	return len(down) > 0
}

// upload is one try to send one item.
type upload struct {
	files     *Files
	item      *pb.Item
	transport Transport
	source    *filetransfer.Source
	// tail is sent after the source.
	tail []byte
}

func (u *upload) run(ctx context.Context) *Failure {
	f, item := u.files, u.item
	if err := u.read(func() (err error) { u.source, err = filetransfer.List(string(item.Local)); return err }); err != nil {
		failure := failureOf(err, item)
		if lost, ok := errors.AsType[*fs.PathError](err); ok && lost.Path == string(item.Local) && errors.Is(err, fs.ErrNotExist) {
			f.update(func() { item.Remote.Missing, item.Remote.Problem = true, failure.Reason })
		}
		return failure
	}
	u.tail = slices.Clip(item.Tail)
	if top := u.source.Entries[0]; !staged(item) {
		if text := truncation(item, top.Stamp); text != "" {
			u.tail = fmt.Appendf(u.tail, "\ngridiron: this output was damaged in the spool: %s\n", text)
		}
		// By this time, a later try can tell this run's file from a later run's.
		top.Mode, top.Stamp.Modified = 0o666, f.manifest.Ended
	}
	u.transport.Progress()
	if err := u.transport.Call(ctx, f.run, item.Remote.Host, func(other rpc.FileTransferClient) error { return u.put(ctx, other) }); err != nil {
		return failureOf(err, item)
	}
	if staged(item) && !item.Shared {
		_ = f.asOwner(func() error { u.source.Remove(); return nil })
	}
	return nil
}

// read reads a staged file as the owner, but a stream as the daemon. The spool is no
// path of the owner's, and a job must not lose its output by changing the file's mode.
func (u *upload) read(work func() error) error {
	if staged(u.item) {
		return u.files.asOwner(work)
	}
	return work()
}

// put makes one call to the other host.
func (u *upload) put(ctx context.Context, other rpc.FileTransferClient) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := other.Put(ctx)
	if err != nil {
		return err
	}
	item, top := u.item, u.source.Entries[0]
	address := u.files.address(item)
	address.Source, address.Witness = top.Stamp, u.source.Witness()
	if !item.Placed {
		address.Name = item.Remote.Name
	}
	_ = stream.Send(&pb.PutRequest{Address: address}) // Recv tells why, if this failed
	answer, err := stream.Recv()
	if err != nil {
		return err
	}
	if answer.Shared {
		u.markArrived(answer)
		return nil
	}
	first := item.AppendAt == nil
	if err := u.place(top, answer); err != nil {
		return err
	}
	top.AppendAt = item.AppendAt
	answer, err = u.send(stream, cancel)
	if err == nil {
		u.markArrived(answer)
	} else if first && item.AppendAt != nil && wire.KindOf(err) == pb.Problem_KIND_INVALID {
		u.files.update(func() { item.AppendAt = nil }) // the file could not be opened, so nothing has been added
	}
	return err
}

// send sends the pieces while it listens for answers, and gives the last answer.
func (u *upload) send(stream rpc.FileTransfer_PutClient, abort func()) (*pb.PutResponse, error) {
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
			u.transport.Progress()
			last = answer
		}
	})
	send := func(piece *pb.Piece) error { return stream.Send(&pb.PutRequest{Piece: piece}) }
	err := u.read(func() error { return u.source.Send(send) })
	if err == nil && len(u.tail) > 0 {
		err = send(&pb.Piece{Data: u.tail})
	}
	if err != nil && !errors.Is(err, io.EOF) { // io.EOF means that the other end has stopped, and Recv says why
		abort()
		_ = listening.Wait()
		return nil, err
	}
	_ = stream.CloseSend()
	err = listening.Wait()
	return last, err
}

// place decides whether to replace, append to or leave alone what lies at the other end, and saves whatever a later try must do alike.
func (u *upload) place(top *pb.Entry, answer *pb.PutResponse) error {
	f, item := u.files, u.item
	there, folder := answer.Stamp, fs.FileMode(top.Mode).IsDir()
	late := item.Remote.Problem != "" || f.Age() > lateAfter
	newer := late && there.GetModified().AsTime().After(f.manifest.Ended.AsTime())
	switch {
	case folder && !item.Placed:
		return f.save(true, func() { item.Remote.Path, item.Placed = answer.Path, true })
	case staged(item) && !folder && newer:
		return errors.New("a newer file is there now; move that away")
	case !staged(item) && item.AppendAt == nil && (f.manifest.Restarted || newer || filetransfer.Same(u.sibling(there).GetArrived(), there)):
		return f.save(true, func() { item.AppendAt = proto.Uint64(there.GetSize()) })
	}
	return nil
}

// sibling gives the run's other stream, if that has gone to the same file.
func (u *upload) sibling(there *pb.Stamp) *pb.Item {
	for _, other := range u.files.manifest.Outgoing {
		if !staged(u.item) && !staged(other) && other.Remote.Host == u.item.Remote.Host && there.GetInode() != 0 && other.Arrived.GetInode() == there.Inode {
			return other
		}
	}
	return nil
}

func (u *upload) markArrived(answer *pb.PutResponse) {
	f, item := u.files, u.item
	if sibling := u.sibling(answer.Stamp); sibling != nil && item.AppendAt != nil {
		answer.Path = sibling.Remote.Path // so that a reader can tell that the two are one file
	}
	f.mu.Lock()
	item.Arrived, item.Shared = cmp.Or(answer.Stamp, &pb.Stamp{}), answer.Shared
	item.Remote.Path, item.Remote.Offset, item.Remote.Problem = answer.Path, item.GetAppendAt(), ""
	worthNoting := staged(item) || f.synced || f.Age() > lateAfter
	f.mu.Unlock()
	// An ordinary job is spared the write: after a crash, its streams arrive again to the same effect.
	if worthNoting {
		f.update(func() {})
	}
}
