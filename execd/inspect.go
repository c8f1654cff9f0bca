package execd

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"gridiron/execd/host/filetransfer"
	"gridiron/execd/host/passwd"
	"gridiron/execd/spool"
	"gridiron/execd/stack"
	"gridiron/policy/id"
	"gridiron/proto/pb"
	"gridiron/proto/rpc"
	"gridiron/proto/trust"
	"gridiron/proto/wire"
)

const (
	// questionTimeout is how long a shepherd may take over a list or a snapshot. It is less than the server waits for a list.
	questionTimeout = 8 * time.Second
	// arrivalTimeout is the wait for a run that the server has started, but that is still on its way here.
	arrivalTimeout = time.Second
)

// debuggers holds a token for each debugger that runs, for whichever job. Each may take hundreds of megabytes.
var debuggers = make(chan struct{}, min(max(runtime.NumCPU(), 4), 16))

// inspector looks into runs and copies files to them. It serves only the server, which has checked the user's rights.
type inspector struct {
	rpc.UnsafeInspectorServer
	runs *runRegistry
}

// find checks the caller, and gives a run and its scratch folder once the run has both a shepherd and that folder.
func (i inspector) find(ctx context.Context, number uint64) (a *activeRun, scratch string, _ error) {
	if who, err := trust.Identify(ctx); err != nil || !who.Server {
		return nil, "", wire.Refuse(pb.Problem_KIND_DENIED, "denied: only the server looks into jobs, or copies files to them")
	}
	for deadline := time.Now().Add(arrivalTimeout); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		known := i.runs.with(number, func(r *run) { a = r.active() })
		if notes, _ := spool.Of(string(i.runs.node.Spool), id.Run(number)).Notes(); known && a != nil && notes.GetScratch() != nil {
			return a, string(notes.Scratch), nil
		}
	}
	return nil, "", wire.Refuse(pb.Problem_KIND_NOT_FOUND, "the job has not begun there, or has ended")
}

func (i inspector) Examine(ctx context.Context, request *pb.ExamineRequest) (*pb.Inspection, error) {
	a, _, err := i.find(ctx, request.Run)
	if err != nil {
		return nil, err
	}
	found := &pb.Inspection{}
	err = a.ask(&pb.Question{Run: a.run}, found)
	if err == nil && request.Stacks {
		err = a.addStacks(ctx, found.Processes, request)
	}
	if err != nil {
		found.Problem = wire.Text(err.Error())
	}
	return found, nil
}

// ask puts one question to the run's shepherd.
func (a *activeRun) ask(question *pb.Question, answer proto.Message) error {
	conn, err := dialShepherd(a.socket, &pb.Opening{Question: question})
	if err == nil {
		defer conn.Close()
		err = errors.Join(conn.SetDeadline(time.Now().Add(questionTimeout)), conn.Receive(answer))
	}
	if err != nil {
		return fmt.Errorf("the job's shepherd does not answer: %w", err)
	}
	return nil
}

// addStacks fills in the stacks of the processes that the request means, or why they cannot be read.
func (a *activeRun) addStacks(ctx context.Context, processes []*pb.Process, request *pb.ExamineRequest) error {
	if _, err := stack.FindTool(); err != nil && len(processes) > 0 {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, wire.StacksTimeout)
	defer cancel()
	owner, err := passwd.OwnerOrLast(ctx, a.Owner, a.Spec.Group)
	if err != nil {
		return err
	}
	all := request.Launchers || !slices.ContainsFunc(processes, func(p *pb.Process) bool { return p.Rank != nil })
	var reading sync.WaitGroup
	for _, process := range processes {
		if process.Rank == nil && (!all || process.State == "Z") {
			continue
		}
		select {
		case debuggers <- struct{}{}:
			reading.Go(func() {
				defer func() { <-debuggers }()
				var err error
				if process.Stacks, err = a.stacksOf(ctx, owner, process.Pid, request.Threads); err != nil {
					process.Problem = wire.Text(err.Error())
				}
			})
		case <-ctx.Done():
			process.Problem = "the host ran out of time"
		}
	}
	reading.Wait()
	return nil
}

func (a *activeRun) stacksOf(ctx context.Context, owner *pb.Account, pid uint32, threads bool) ([]*pb.Stack, error) {
	var snapshot pb.Snapshot
	if err := a.ask(&pb.Question{Run: a.run, Pid: pid, Threads: threads}, &snapshot); err != nil {
		return nil, err
	} else if snapshot.Problem != "" {
		return nil, errors.New(snapshot.Problem)
	}
	return stack.OfSnapshot(ctx, owner, &snapshot)
}

// Receive writes a broadcast into a run's scratch folder, as its owner.
func (i inspector) Receive(stream rpc.Inspector_ReceiveServer) error {
	opening, err := stream.Recv()
	if err != nil {
		return err
	}
	a, scratch, err := i.find(stream.Context(), opening.Run)
	if err != nil {
		return err
	}
	user, err := filetransfer.LookUp(stream.Context(), a.Owner, a.Spec.Group)
	if err == nil {
		err = user.Do(func() error { return receive(stream, scratch) })
	}
	if err != nil {
		return wire.Refuse(pb.Problem_KIND_INVALID, "%s", filetransfer.Explain(err, ""))
	}
	return stream.SendAndClose(&pb.BroadcastResponse{Hosts: 1})
}

func receive(stream rpc.Inspector_ReceiveServer, scratch string) error {
	sink := filetransfer.Sink{
		// Several broadcasts may come at once, and each needs its own name for the file that it is writing.
		Run: rand.Uint64(), Exact: true, //nolint:gosec // the folder is private
		Root: func(entry *pb.Entry) string { return filepath.Join(scratch, string(entry.Base)) },
	}
	return sink.Receive(stream.Context(), func() (*pb.Piece, error) {
		request, err := stream.Recv()
		if entry := request.GetPiece().GetEntry(); entry != nil && len(entry.Name) == 0 && !filepath.IsLocal(string(entry.Base)) {
			return nil, fmt.Errorf("%q lies outside the folder", entry.Base)
		}
		return request.GetPiece(), err
	})
}
