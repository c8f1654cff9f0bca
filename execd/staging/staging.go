// Package staging moves the files of one run, as its manifest in the spool lists
// them: to this host before the command, and from it afterwards. Each step can be
// repeated after a crash, and nothing is removed before it has arrived.
package staging

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/execd/host/filetransfer"
	"gridiron/execd/host/hostfs"
	"gridiron/execd/host/passwd"
	"gridiron/execd/spool"
	"gridiron/policy/id"
	"gridiron/proto/pb"
	"gridiron/proto/rpc"
)

// Transport connects a parcel with its daemon.
type Transport struct {
	// Call gives use a connection to a host's daemon.
	Call func(ctx context.Context, run id.Run, host string, use func(rpc.FileTransferClient) error) error
	// Progress is called at each sign of progress.
	Progress func()
	// Others gives the parcels of the runs that are still at work on this host.
	Others func() []*Files
}

// Files is for one goroutine, but any may call Outputs and Secure.
type Files struct {
	run    id.Run
	folder spool.Folder

	mu       sync.Mutex
	manifest *pb.Manifest
	synced   bool
}

// Open gives nil for a run that has no files to move.
func Open(spoolDir string, run id.Run) (*Files, error) { return OpenEnded(spoolDir, run, nil) }

// OpenEnded goes by the manifest that came with the run's result, if there is one, until the file in the spool has been
// sealed. That file then adds only what was staged in, so no damage to it can keep anything from being delivered.
func OpenEnded(spoolDir string, run id.Run, final *pb.Manifest) (*Files, error) {
	folder := spool.Of(spoolDir, run)
	manifest, err := folder.Manifest()
	if final != nil && manifest.GetEnded() == nil {
		if manifest == nil {
			_ = folder.Restore() // only a repeat needs it, to note its progress in
		}
		final.Copies, manifest = manifest.GetCopies(), final
	}
	if manifest == nil {
		return nil, err
	}
	// The state folder may have been moved since, and a stream that cannot be found counts as given up.
	for _, item := range manifest.Outgoing {
		if !staged(item) {
			item.Local = []byte(folder.Path(filepath.Base(string(item.Local))))
		}
	}
	return &Files{run: run, folder: folder, manifest: manifest}, nil
}

// save alters the manifest, in memory and in the spool.
func (p *Files) save(durable bool, alter func()) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	alter()
	return p.folder.SaveManifest(p.manifest, durable || p.synced)
}

// update is for a change that can be made again, should a full spool lose it. A full spool must not stop what would empty it.
func (p *Files) update(alter func()) { _ = p.save(false, alter) }

// asOwner waits out an outage of the name service, since some steps, such as matching a pattern, are taken only once.
func (p *Files) asOwner(work func() error) error {
	user, err := filetransfer.LookUp(context.Background(), p.manifest.Owner, p.manifest.Group)
	for passwd.Unavailable(err) {
		user, err = filetransfer.LookUp(context.Background(), p.manifest.Owner, p.manifest.Group)
	}
	if err != nil {
		return err
	}
	return user.Do(work)
}

func (p *Files) address(item *pb.Item) *pb.Address {
	return &pb.Address{Run: uint64(p.run), Path: item.Remote.Path, Group: p.manifest.Group, Umask: p.umaskFor(item)}
}

// umaskFor lets a staged file keep its mode, as under Torque. The job's umask is for its streams.
func (p *Files) umaskFor(item *pb.Item) *uint32 {
	if staged(item) {
		return new(uint32(0))
	}
	return p.manifest.Umask
}

func staged(item *pb.Item) bool { return item.Remote.Kind == pb.Output_KIND_STAGED }

func pending(item *pb.Item) bool { return item.Arrived == nil && !item.Remote.Missing }

// Done reports whether nothing is left to deliver.
func (p *Files) Done() bool {
	return p.manifest.Ended != nil && !slices.ContainsFunc(p.manifest.Outgoing, pending)
}

// KeepsScratch reports whether the run's scratch folder is the parcel's to remove.
func (p *Files) KeepsScratch() bool { return p != nil && len(p.manifest.Scratch) > 0 }

// Scratch is that folder, or "".
func (p *Files) Scratch() string { return string(p.manifest.Scratch) }

// Damage tells of a stream that is yet to be delivered, and no longer holds all that the run wrote. It is "" if there is none.
func (p *Files) Damage() string {
	for _, item := range p.manifest.Outgoing {
		if pending(item) && item.Size > 0 {
			if text := truncation(item, filetransfer.StampAt(string(item.Local))); text != "" {
				return text
			}
		}
	}
	return ""
}

func truncation(item *pb.Item, found *pb.Stamp) string {
	if found.GetSize() >= item.Size {
		return ""
	}
	return fmt.Sprintf("only %d of %d bytes were left", found.GetSize(), item.Size)
}

// Streams gives the files in the spool that the run wrote its streams to.
func (p *Files) Streams() (outputs []*pb.Output) {
	for _, item := range p.manifest.Outgoing {
		if !staged(item) {
			outputs = append(outputs, &pb.Output{Kind: item.Remote.Kind, Path: item.Local})
		}
	}
	return outputs
}

// Outputs says where the run's files are or are going. Written are those that its streams went to on this host.
func (p *Files) Outputs(written []*pb.Output) []*pb.Output {
	p.mu.Lock()
	defer p.mu.Unlock()
	outputs := slices.DeleteFunc(slices.Clone(written), func(output *pb.Output) bool { return filepath.Dir(string(output.Path)) == string(p.folder) })
	for _, item := range p.manifest.Outgoing {
		output := proto.CloneOf(item.Remote)
		if pending(item) && output.Problem == "" {
			output.Problem = "its transfer has stalled"
		}
		outputs = append(outputs, output)
	}
	slices.SortStableFunc(outputs, func(a, b *pb.Output) int { return int(a.Kind - b.Kind) })
	return outputs
}

// Sync makes what has not been delivered outlast a power cut.
func (p *Files) Sync() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.synced {
		return nil
	}
	if err := p.folder.SaveManifest(p.manifest, true); err != nil {
		return err // the next try saves it, since it may hold the end of a stream
	}
	p.synced = true
	var errs []error
	if err := p.folder.SyncNotes(); !errors.Is(err, os.ErrNotExist) {
		errs = append(errs, err)
	}
	for _, item := range p.manifest.Outgoing {
		if pending(item) && !staged(item) {
			errs = append(errs, hostfs.Sync(string(item.Local)))
		} else if pending(item) {
			// Apart, since the path may be on a file system that is the cause of the stall.
			go p.syncStaged(string(item.Local))
		}
	}
	return errors.Join(errs...)
}

// syncStaged leaves it to the next try to tell of a file that cannot be read.
func (p *Files) syncStaged(path string) {
	_ = p.asOwner(func() error {
		source, err := filetransfer.List(path)
		if err != nil {
			return err
		}
		return source.Sync()
	})
}

// Finalize settles what there is to deliver, once the run has ended.
func (p *Files) Finalize(result *pb.Result, transport Transport) {
	if p.manifest.Ended != nil {
		return
	}
	began := result.Started != nil || result.Ended == nil
	var outgoing []*pb.Item
	for _, item := range p.manifest.Outgoing {
		if staged(item) && began {
			outgoing = append(outgoing, p.expand(item)...)
		} else if info, err := os.Lstat(string(item.Local)); !staged(item) && (began || err == nil && info.Size() > 0) {
			outgoing = append(outgoing, item)
		}
	}
	copies := p.stampCopies(transport)
	p.mu.Lock()
	p.manifest.Outgoing, p.manifest.Copies, p.manifest.Ended = outgoing, copies, result.Ended
	if result.Ended == nil {
		p.manifest.Ended = timestamppb.Now()
	}
	p.mu.Unlock()
}

// expand gives an item for each file that a path to stage out stands for.
func (p *Files) expand(item *pb.Item) (items []*pb.Item) {
	matches := []string{string(item.Local)}
	_ = p.asOwner(func() error { // sending it will tell what is wrong
		found, err := filetransfer.Expand(string(item.Local), string(item.Pattern))
		if err == nil {
			matches = found
		}
		return err
	})
	for _, match := range matches {
		one := proto.CloneOf(item)
		one.Local, one.Pattern, one.Remote.Name = []byte(match), nil, []byte(filepath.Base(match))
		if len(matches) > 1 {
			one.Remote.Path = fmt.Appendf(nil, "%s/%s", filepath.Clean(string(item.Remote.Path)), one.Remote.Name)
			one.Placed = true
		}
		items = append(items, one)
	}
	return items
}

// Age is the time since the run ended.
func (p *Files) Age() time.Duration { return time.Since(p.manifest.Ended.AsTime()) }

// Disowned is for how long the server has refused to know of the run.
func (p *Files) Disowned() time.Duration {
	if p.manifest.Disowned == nil {
		return 0
	}
	return time.Since(p.manifest.Disowned.AsTime())
}

// Abandon gives up on what has not arrived.
func (p *Files) Abandon() {
	p.update(func() {
		for _, item := range p.manifest.Outgoing {
			item.Remote.Missing = item.Arrived == nil
		}
	})
	p.cleanUp()
}
