package staging

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"gridiron/execd/host/filetransfer"
	"gridiron/proto/pb"
	"gridiron/proto/rpc"
)

// StageIn fetches the files that have not arrived yet. An error is a *Failure.
func (f *Files) StageIn(ctx context.Context, transport Transport) error {
	for _, item := range f.manifest.Incoming {
		if item.Arrived != nil {
			continue
		}
		err := transport.Call(ctx, f.run, item.Remote.Host, func(other rpc.FileTransferClient) error { return f.fetch(ctx, other, item, transport) })
		if err != nil {
			failure := failureOf(err, item)
			failure.Reason = fmt.Sprintf("can't stage in %s:%s: %s", item.Remote.Host, item.Remote.Path, failure.Reason)
			return failure
		}
		f.update(func() { item.Arrived = &pb.Stamp{} })
	}
	return nil
}

func (f *Files) fetch(ctx context.Context, other rpc.FileTransferClient, item *pb.Item, transport Transport) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	address := f.address(item)
	address.Pattern = item.Pattern
	stream, err := other.Get(ctx, &pb.GetRequest{Address: address})
	if err != nil {
		return err
	}
	local := string(item.Local)
	if !item.Placed {
		// Whether the path names a folder is decided once, or a second try would put a folder inside the copy that the first try made.
		var info fs.FileInfo
		_ = f.asOwner(func() (err error) { info, err = os.Stat(local); return err })
		if info != nil && info.IsDir() && !strings.HasSuffix(local, "/") {
			local += "/"
		}
		f.update(func() { item.Local, item.Placed = []byte(local), true })
	}
	journal, err := f.folder.ExtendManifest()
	if err != nil {
		return err
	}
	defer journal.Close()
	shared := copiesOf(transport.Others())
	sink := filetransfer.Sink{
		Run: uint64(f.run), Umask: f.umaskFor(item),
		Root: func(entry *pb.Entry) string {
			if !strings.HasSuffix(local, "/") && !entry.OneOfSeveral {
				return local
			}
			path, _ := filetransfer.Locate(strings.TrimSuffix(local, "/")+"/", string(entry.Base), entry.Stamp)
			return path
		},
		Announce: func(path string, entry *pb.Entry) error {
			// A file that looks just like its source may be that source, on a file system whose inode numbers differ by host. It must not be removed as a copy.
			there := filetransfer.StampAt(path)
			if !shared[path] && there != nil && there.Size == entry.Stamp.GetSize() && proto.Equal(there.Modified, entry.Stamp.GetModified()) {
				return nil
			}
			made := &pb.Copy{Path: []byte(path)}
			f.manifest.Copies = append(f.manifest.Copies, made)
			encoded, err := proto.Marshal(&pb.Manifest{Copies: []*pb.Copy{made}})
			if err == nil {
				_, err = journal.Write(encoded)
			}
			return err
		},
	}
	return f.asOwner(func() error {
		return sink.Receive(ctx, func() (*pb.Piece, error) {
			transport.Progress()
			return stream.Recv()
		})
	})
}

func copiesOf(runs []*Files) map[string]bool {
	paths := map[string]bool{}
	for _, f := range runs {
		for _, made := range f.manifest.Copies {
			paths[string(made.Path)] = true
		}
	}
	return paths
}

// stampCopies lists the staged-in copies to remove, as they are now. A copy that another run has
// staged in too, as the tasks of an array do, is left for the last of them to remove.
func (f *Files) stampCopies(transport Transport) (copies []*pb.Copy) {
	if len(f.manifest.Copies) == 0 {
		return nil
	}
	shared := copiesOf(transport.Others())
	_ = f.asOwner(func() error { // if the owner is gone, the copies stay
		for _, made := range f.manifest.Copies {
			if !shared[string(made.Path)] {
				copies = append(copies, &pb.Copy{Path: made.Path, Stamp: filetransfer.StampAt(string(made.Path))})
			}
		}
		return nil
	})
	return copies
}

// cleanUp removes what staging has left on this host, once nothing waits to be staged out.
func (f *Files) cleanUp() {
	m := f.manifest
	if len(m.Copies) == 0 && m.Scratch == nil || slices.ContainsFunc(m.Outgoing, func(item *pb.Item) bool { return staged(item) && pending(item) }) {
		return
	}
	_ = f.asOwner(func() error {
		for _, made := range slices.Backward(m.Copies) {
			if !slices.ContainsFunc(m.Outgoing, func(item *pb.Item) bool { return item.Shared && contains(string(item.Local), string(made.Path)) }) {
				filetransfer.RemoveUnchanged(string(made.Path), made.Stamp)
			}
		}
		return nil
	})
	if os.RemoveAll(string(m.Scratch)) == nil {
		f.update(func() { m.Copies, m.Scratch = nil, nil })
	}
}

// contains reports whether path is top or lies below it. In doubt, it says yes.
func contains(top, path string) bool {
	top, topErr := filepath.EvalSymlinks(top)
	path, pathErr := filepath.EvalSymlinks(path)
	return errors.Join(topErr, pathErr) != nil || strings.HasPrefix(path+"/", top+"/")
}
