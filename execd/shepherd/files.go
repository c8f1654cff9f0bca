package shepherd

import (
	"os"
	"slices"
	"sync/atomic"

	"gridiron/proto/pb"
)

// The shepherd only lays out what is to be moved. The daemon, which has the connections, moves it.

var stageInEvent = &pb.Event{Event: &pb.Event_StageIn{StageIn: true}}

// files is how far that has come.
type files struct {
	// news is what a new daemon must be told.
	news   atomic.Pointer[pb.Event]
	staged chan *pb.Verdict
	// manifest is nil if there is nothing to move.
	manifest *pb.Manifest
}

// prepareFiles makes the streams' files in the spool, and waits until the files to stage in are here.
func (r *run) prepareFiles() *pb.Verdict {
	r.mu.Lock()
	r.plan.Scratch = r.scratch
	manifest := r.plan.Manifest()
	r.mu.Unlock()
	if manifest == nil {
		return nil
	}
	var err error
	for _, item := range manifest.Outgoing {
		if item.Remote.Kind != pb.Output_KIND_STAGED && err == nil {
			err = r.openOutput(item)
		}
	}
	if err == nil {
		err = r.plan.Spool.SaveManifest(manifest, false)
	}
	if err != nil {
		return failed(pb.Step_STEP_HOST, "can't write the spool: %v", err)
	}
	r.files.manifest = manifest
	if manifest.Incoming == nil {
		return nil
	}
	r.announce(stageInEvent)
	defer r.files.news.Store(nil)
	select {
	case verdict := <-r.files.staged:
		if verdict.Cause == pb.Cause_CAUSE_UNSPECIFIED {
			return nil
		}
		return verdict
	case <-r.work.Done():
		return &pb.Verdict{Detail: errStopped.Error()}
	}
}

// announce tells the daemon, and any that follows it.
func (r *run) announce(event *pb.Event) {
	r.files.news.Store(event)
	r.emit(event)
}

func (r *run) takeStaged(verdict *pb.Verdict) {
	select {
	case r.files.staged <- verdict:
	default:
	}
}

// announceStreams notes where the command writes, now that it has found out which paths are folders.
func (r *run) announceStreams() {
	readable := func(output *pb.Output) bool { return string(output.Path) != os.DevNull }
	if outputs := r.streams(); slices.ContainsFunc(outputs, readable) {
		r.announce(&pb.Event{Event: &pb.Event_Streams{Streams: &pb.Streams{Outputs: outputs}}})
	}
}

func (r *run) streams() []*pb.Output {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.plan.Streams()
}

// scratchToRemove is empty if files to stage out may lie in it.
func (r *run) scratchToRemove() string {
	if len(r.files.manifest.GetScratch()) > 0 {
		return ""
	}
	return r.scratch
}
