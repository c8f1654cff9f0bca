package filetransfer

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"gridiron/proto/pb"
	"gridiron/proto/rpc"
	"gridiron/proto/trust"
	"gridiron/proto/wire"
)

type Service struct {
	rpc.UnsafeFileTransferServer
	// Permit asks the server whether a host may move a run's files, and gives the run's owner.
	Permit func(context.Context, *pb.PermitRequest) (*pb.User, error)
	// Streams gives the files on this host that have a run's output, and whether the run has ended.
	// It fails for a run that is not here. The server, which has no runs, leaves it nil.
	Streams func(run uint64) (outputs []*pb.Output, ended bool, err error)

	// writing holds the runs that have a Put under way, which may outlive its caller.
	writing sync.Map
}

// authorize gives the user for whom the calling daemon may act.
func (s *Service) authorize(ctx context.Context, address *pb.Address) (*User, error) {
	who, err := trust.Identify(ctx)
	if err != nil {
		return nil, err
	}
	owner, err := s.Permit(ctx, &pb.PermitRequest{Run: address.GetRun(), Source: &pb.Contact{Host: who.Host, Fingerprint: who.Fingerprint}})
	if err != nil {
		return nil, err
	}
	user, err := LookUp(ctx, owner, address.GetGroup())
	return user, refusalFor(err, "")
}

// refusalFor turns a file's error into a refusal, and leaves a call's error alone. KIND_INVALID means that the file could not even be opened.
func refusalFor(err error, path string) error {
	if _, fromCall := status.FromError(err); fromCall {
		return err
	}
	kind := pb.Problem_KIND_LIMIT
	if failure, ok := errors.AsType[*fs.PathError](err); ok && failure.Op == "open" {
		kind = pb.Problem_KIND_INVALID
	}
	return wire.Refuse(kind, "%s", Explain(err, path))
}

func (s *Service) Put(stream rpc.FileTransfer_PutServer) error {
	opening, err := stream.Recv()
	if err != nil {
		return err
	}
	address := opening.Address
	user, err := s.authorize(stream.Context(), address)
	if err != nil {
		return err
	}
	if _, busy := s.writing.LoadOrStore(address.Run, true); busy {
		return status.Error(codes.Unavailable, "an earlier try is still writing")
	}
	defer s.writing.Delete(address.Run)

	var path string
	err = user.Do(func() error {
		var there *pb.Stamp
		path, there = Locate(user.absolute(address.Path), string(address.Name), address.Source)
		shared := Same(there, address.Source) || contains(path, address.Witness)
		if given := user.absolute(address.Path); contains(given, address.Witness) {
			path, shared = given, true
		}
		if err := stream.Send(&pb.PutResponse{Path: []byte(path), Stamp: there, Shared: shared}); err != nil || shared {
			return err
		}
		sink := Sink{Run: address.Run, Umask: address.Umask, Durable: true, Root: func(*pb.Entry) string { return path }}
		lastHeartbeat := time.Now()
		if err := sink.Receive(stream.Context(), func() (*pb.Piece, error) {
			if time.Since(lastHeartbeat) > wire.HeartbeatInterval {
				lastHeartbeat, _ = time.Now(), stream.Send(&pb.PutResponse{}) // if this fails, Recv reports the cause
			}
			request, err := stream.Recv()
			return request.GetPiece(), err
		}); err != nil {
			return err
		}
		_, there = Locate(path, "", nil)
		return stream.Send(&pb.PutResponse{Path: []byte(path), Stamp: there, Shared: sink.Shared})
	})
	return refusalFor(err, path)
}

// Get reads the files and folders that a path stands for.
func (s *Service) Get(request *pb.GetRequest, stream rpc.FileTransfer_GetServer) error {
	address := request.Address
	user, err := s.authorize(stream.Context(), address)
	if err != nil {
		return err
	}
	path, pattern := user.absolute(address.Path), ""
	if len(address.Pattern) > 0 {
		pattern = user.absolute(address.Pattern)
	}
	return refusalFor(user.Do(func() error {
		matches, err := Expand(path, pattern)
		for _, match := range matches {
			source, err := List(match)
			if err != nil {
				return err
			}
			source.Entries[0].Base, source.Entries[0].OneOfSeveral = []byte(filepath.Base(match)), len(matches) > 1
			if err := source.Send(stream.Send); err != nil {
				return err
			}
		}
		return err
	}), path)
}

// Read gives the server a job's output.
func (s *Service) Read(request *pb.ReadRequest, stream rpc.FileTransfer_ReadServer) error {
	if who, err := trust.Identify(stream.Context()); err != nil || !who.Server {
		return wire.Denied("only the server reads output")
	}
	return s.ReadLocal(stream.Context(), request, stream.Send)
}

// followPeriod is how often a file is looked at again. Polling is what works over NFS.
const followPeriod = 100 * time.Millisecond

// ReadLocal is Read for a caller in this process.
func (s *Service) ReadLocal(ctx context.Context, request *pb.ReadRequest, send func(*pb.Piece) error) error {
	user, err := lookUp(ctx, &pb.User{Name: request.Owner, Uid: request.GetUid()}, "", request.Uid != nil)
	if err != nil {
		return refusalFor(err, "")
	}
	for offset := request.Offset; ; {
		output, ended, err := s.outputFor(request)
		if err != nil {
			return err
		}
		err = user.sendOutput(output, &offset, send)
		if request.Run != 0 && errors.Is(err, fs.ErrNotExist) {
			// The run may have left this host since it was looked up.
			if _, _, gone := s.outputFor(request); gone != nil {
				return gone
			}
		}
		if err != nil {
			return refusalFor(err, "")
		}
		if ended || !request.Follow {
			return nil
		}
		select {
		case <-time.After(followPeriod):
		case <-ctx.Done():
			return status.FromContextError(ctx.Err()).Err()
		}
	}
}

// sendOutput sends what an output, which may be nil, has from the offset on. It advances the offset.
func (u *User) sendOutput(output *pb.Output, offset *uint64, send func(*pb.Piece) error) error {
	if output == nil || string(output.Path) == os.DevNull {
		return nil
	}
	return u.Do(func() error {
		path, _ := Locate(u.absolute(output.Path), string(output.Name), nil)
		return sendFile(path, *offset, func(piece *pb.Piece) error {
			*offset += uint64(len(piece.Data))
			return send(piece)
		})
	})
}

// outputFor gives nil if there is nothing to read, or not yet.
func (s *Service) outputFor(request *pb.ReadRequest) (output *pb.Output, ended bool, err error) {
	if request.Run == 0 || s.Streams == nil {
		return &pb.Output{Path: request.Path, Name: request.Name}, true, nil
	}
	outputs, ended, err := s.Streams(request.Run)
	return Pick(outputs, request.Kind, request.UnlessMerged), ended, err
}

// Pick finds the file that has a stream, or gives nil. A stream with no file of its own is in the standard output, unless unlessMerged is set.
func Pick(outputs []*pb.Output, kind pb.Output_Kind, unlessMerged bool) (picked *pb.Output) {
	for _, output := range outputs {
		if output.Kind == kind {
			return output
		} else if output.Kind == pb.Output_KIND_STANDARD_OUTPUT && !unlessMerged {
			picked = output
		}
	}
	return picked
}
