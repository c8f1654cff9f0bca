package execd

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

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
	// shepherdPatience is how long a shepherd may take over a list or a snapshot. It is less than the server waits for a list.
	shepherdPatience = 8 * time.Second
	// arrivalPatience covers a run that the server has started, and that is still on its way here.
	arrivalPatience = time.Second
)

// debuggers holds a token for each that runs, for whichever job. Each may take hundreds of megabytes.
var debuggers = make(chan struct{}, min(max(runtime.NumCPU(), 4), 16))

// inspector serves the server, which has checked who asks.
type inspector struct {
	rpc.UnsafeInspectorServer
	*daemon
}

// staged is an active run that has its scratch folder.
type staged struct {
	active
	scratch string
}

func (d inspector) admit(ctx context.Context, number id.Run) (*staged, error) {
	if who, err := trust.Identify(ctx); err != nil || !who.Server {
		return nil, wire.Refuse(pb.Problem_KIND_DENIED, "denied: only the server looks into jobs, or copies files to them")
	}
	for deadline := time.Now().Add(arrivalPatience); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		var found staged
		d.mu.Lock()
		if r := d.runs.Runs[number]; r != nil && r.shepherd != nil {
			found.active = active{r.Grant, uint64(number), r.shepherd.socket}
		}
		d.mu.Unlock()
		if notes, _ := spool.Of(string(d.node.Spool), number).Notes(); found.Grant != nil && notes.GetScratch() != nil {
			found.scratch = string(notes.Scratch)
			return &found, nil
		}
	}
	return nil, wire.Refuse(pb.Problem_KIND_NOT_FOUND, "the job has not begun there, or has ended")
}

func (d inspector) Examine(ctx context.Context, request *pb.ExamineRequest) (*pb.Inspection, error) {
	a, err := d.admit(ctx, id.Run(request.Run))
	if err != nil {
		return nil, err
	}
	found := &pb.Inspection{}
	if err = a.ask(&pb.Question{Run: a.run}, found); err == nil && request.Stacks {
		err = a.addStacks(ctx, found.Processes, request)
	}
	if err != nil {
		found.Problem = wire.Text(err.Error())
	}
	return found, nil
}

// ask puts one question to the run's shepherd.
func (a *active) ask(question *pb.Question, answer proto.Message) error {
	// Without a stream, a shepherd that knows of no questions would take this for its daemon's own connection.
	conn, err := dialShepherd(a.socket, &pb.Opening{Stream: &pb.Target{}, Question: question})
	if err == nil {
		defer conn.Close()
		err = errors.Join(conn.SetDeadline(time.Now().Add(shepherdPatience)), conn.Receive(answer))
	}
	if err != nil {
		return fmt.Errorf("the job's shepherd does not answer: %w", err)
	}
	return nil
}

// addStacks gives each process that is asked for its stacks, or a problem.
func (a *active) addStacks(ctx context.Context, processes []*pb.Process, request *pb.ExamineRequest) error {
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

func (a *active) stacksOf(ctx context.Context, owner *pb.Account, pid uint32, threads bool) ([]*pb.Stack, error) {
	var snapshot pb.Snapshot
	if err := a.ask(&pb.Question{Run: a.run, Pid: pid, Threads: threads}, &snapshot); err != nil {
		return nil, err
	} else if snapshot.Problem != "" {
		return nil, errors.New(snapshot.Problem)
	}
	return stack.OfSnapshot(ctx, owner, &snapshot)
}
