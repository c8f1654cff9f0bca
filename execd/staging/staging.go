// Package staging moves the files of one run, as its manifest in the spool lists
// them: to this host before the command, and from it afterwards. Each step can be
// repeated after a crash, and nothing is removed before it has arrived.
package staging

import (
	"cmp"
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

// Transport is what the daemon provides for moving files.
type Transport struct {
	// Call gives use a connection to a host's daemon.
	Call func(ctx context.Context, run id.Run, host string, use func(rpc.FileTransferClient) error) error
	// Progress is called at each sign of progress.
	Progress func()
	// Others gives the Files of the other runs that are still at work on this host.
	Others func() []*Files
}

// Files are the files of one run that must move. One goroutine uses them, but any may call Outputs and Sync.
type Files struct {
	run    id.Run
	folder spool.Folder

	mu       sync.Mutex
	manifest *pb.Manifest
	synced   bool
}

// Open reads a run's manifest. It gives nil for a run that has no files to move.
func Open(spoolDir string, run id.Run) (*Files, error) { return OpenEnded(spoolDir, run, nil) }

// OpenEnded prefers the manifest that came with the run's result, if any, unless the one in the spool has been finalized.
// From the spool it then takes only the list of staged-in copies, so damage there cannot keep anything from being delivered.
func OpenEnded(spoolDir string, run id.Run, final *pb.Manifest) (*Files, error) {
	folder := spool.Of(spoolDir, run)
	manifest, err := folder.Manifest()
	if final != nil && manifest.GetEnded() == nil {
		if manifest == nil {
			_ = folder.Restore() // the folder is needed only to note progress for a later try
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
func (f *Files) save(durable bool, alter func()) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	alter()
	return f.folder.SaveManifest(f.manifest, durable || f.synced)
}

// update is save for a change that can be made again if it is lost. It ignores a failure, since a full spool must not stop what would empty it.
func (f *Files) update(alter func()) { _ = f.save(false, alter) }

// asOwner does work with the owner's identity. It waits out an outage of the name service, since some steps, such as matching a pattern, are taken only once.
func (f *Files) asOwner(work func() error) error {
	for {
		if user, err := filetransfer.LookUp(context.Background(), f.manifest.Owner, f.manifest.Group); err == nil {
			return user.Do(work)
		} else if !passwd.Unavailable(err) {
			return err
		}
	}
}

func (f *Files) address(item *pb.Item) *pb.Address {
	return &pb.Address{Run: uint64(f.run), Path: item.Remote.Path, Group: f.manifest.Group, Umask: f.umaskFor(item)}
}

// umaskFor lets a staged file keep its mode, as under Torque. The job's umask is for its streams.
func (f *Files) umaskFor(item *pb.Item) *uint32 {
	if staged(item) {
		return new(uint32(0))
	}
	return f.manifest.Umask
}

func staged(item *pb.Item) bool { return item.Remote.Kind == pb.Output_KIND_STAGED }

func pending(item *pb.Item) bool { return item.Arrived == nil && !item.Remote.Missing }

// Done reports whether nothing is left to deliver.
func (f *Files) Done() bool {
	return f.manifest.Ended != nil && !slices.ContainsFunc(f.manifest.Outgoing, pending)
}

// Scratch gives the run's scratch folder if that is left to be removed after staging out, and else "". f may be nil.
func (f *Files) Scratch() string {
	if f == nil {
		return ""
	}
	return string(f.manifest.Scratch)
}

// Damage tells of a stream that is yet to be delivered, and no longer holds all that the run wrote. It is "" if there is none.
func (f *Files) Damage() string {
	for _, item := range f.manifest.Outgoing {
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
func (f *Files) Streams() (outputs []*pb.Output) {
	for _, item := range f.manifest.Outgoing {
		if !staged(item) {
			outputs = append(outputs, &pb.Output{Kind: item.Remote.Kind, Path: item.Local})
		}
	}
	return outputs
}

// Outputs says where the run's files are or are going. Written are those that its streams went to on this host.
func (f *Files) Outputs(written []*pb.Output) []*pb.Output {
	f.mu.Lock()
	defer f.mu.Unlock()
	outputs := slices.DeleteFunc(slices.Clone(written), func(output *pb.Output) bool { return filepath.Dir(string(output.Path)) == string(f.folder) })
	for _, item := range f.manifest.Outgoing {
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
func (f *Files) Sync() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.synced {
		return nil
	}
	if err := f.folder.SaveManifest(f.manifest, true); err != nil {
		return err // the next try saves it, since it may hold the end of a stream
	}
	f.synced = true
	var errs []error
	if err := f.folder.SyncNotes(); !errors.Is(err, os.ErrNotExist) {
		errs = append(errs, err)
	}
	for _, item := range f.manifest.Outgoing {
		if pending(item) && !staged(item) {
			errs = append(errs, hostfs.Sync(string(item.Local)))
		} else if pending(item) {
			// In the background, since the path may be on a file system that is the cause of the stall.
			go f.syncStaged(string(item.Local))
		}
	}
	return errors.Join(errs...)
}

// syncStaged syncs a file to stage out. If it cannot be read, the next try to deliver it says so.
func (f *Files) syncStaged(path string) {
	_ = f.asOwner(func() error {
		source, err := filetransfer.List(path)
		if err != nil {
			return err
		}
		return source.Sync()
	})
}

// Finalize fixes what there is to deliver, once the run has ended.
func (f *Files) Finalize(result *pb.Result, transport Transport) {
	if f.manifest.Ended != nil {
		return
	}
	began := result.Started != nil || result.Ended == nil
	var outgoing []*pb.Item
	for _, item := range f.manifest.Outgoing {
		if staged(item) && began {
			outgoing = append(outgoing, f.expand(item)...)
		} else if info, err := os.Lstat(string(item.Local)); !staged(item) && (began || err == nil && info.Size() > 0) {
			outgoing = append(outgoing, item)
		}
	}
	copies := f.stampCopies(transport)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.manifest.Outgoing, f.manifest.Copies, f.manifest.Ended = outgoing, copies, cmp.Or(result.Ended, timestamppb.Now())
}

// expand gives an item for each file that a path to stage out stands for.
func (f *Files) expand(item *pb.Item) (items []*pb.Item) {
	matches := []string{string(item.Local)}
	_ = f.asOwner(func() error { // the try to send it will tell what is wrong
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
func (f *Files) Age() time.Duration { return time.Since(f.manifest.Ended.AsTime()) }

// Disowned is for how long the server has refused to know of the run.
func (f *Files) Disowned() time.Duration {
	if f.manifest.Disowned == nil {
		return 0
	}
	return time.Since(f.manifest.Disowned.AsTime())
}

// Abandon gives up on what has not arrived.
func (f *Files) Abandon() {
	f.update(func() {
		for _, item := range f.manifest.Outgoing {
			item.Remote.Missing = item.Arrived == nil
		}
	})
	f.cleanUp()
}
