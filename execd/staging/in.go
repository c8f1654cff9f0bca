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
func (p *Files) StageIn(ctx context.Context, transport Transport) error {
	for _, item := range p.manifest.Incoming {
		if item.Arrived != nil {
			continue
		}
		err := transport.Call(ctx, p.run, item.Remote.Host, func(other rpc.FileTransferClient) error { return p.fetch(ctx, other, item, transport) })
		if err != nil {
			failure := failureOf(err, item, "")
			failure.Reason = fmt.Sprintf("can't stage in %s:%s: %s", item.Remote.Host, item.Remote.Path, failure.Reason)
			return failure
		}
		p.update(func() { item.Arrived = &pb.Stamp{} })
	}
	return nil
}

func (p *Files) fetch(ctx context.Context, other rpc.FileTransferClient, item *pb.Item, transport Transport) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	address := p.address(item)
	address.Pattern = item.Pattern
	stream, err := other.Get(ctx, &pb.GetRequest{Address: address})
	if err != nil {
		return err
	}
	local := string(item.Local)
	if !item.Placed {
		// Whether it names a folder is settled once, or a second try would put a folder inside the first one's.
		var info fs.FileInfo
		_ = p.asOwner(func() (err error) { info, err = os.Stat(local); return err })
		if info != nil && info.IsDir() && !strings.HasSuffix(local, "/") {
			local += "/"
		}
		p.update(func() { item.Local, item.Placed = []byte(local), true })
	}
	journal, err := p.folder.ExtendManifest()
	if err != nil {
		return err
	}
	defer journal.Close()
	shared := copiesOf(transport.Others())
	sink := filetransfer.Sink{
		Run: uint64(p.run), Umask: p.umaskFor(item),
		Root: func(entry *pb.Entry) string {
			if !strings.HasSuffix(local, "/") && !entry.OneOfSeveral {
				return local
			}
			path, _ := filetransfer.Locate(strings.TrimSuffix(local, "/")+"/", string(entry.Base), entry.Stamp)
			return path
		},
		Announce: func(path string, entry *pb.Entry) error {
			// One that looks just like its source may be that source, on a file system that numbers files anew on each host.
			there := filetransfer.StampAt(path)
			if !shared[path] && there != nil && there.Size == entry.Stamp.GetSize() && proto.Equal(there.Modified, entry.Stamp.GetModified()) {
				return nil
			}
			return p.noteCopy(journal, path)
		},
	}
	return p.asOwner(func() error {
		return sink.Receive(ctx, func() (*pb.Piece, error) {
			transport.Progress()
			return stream.Recv()
		})
	})
}

func (p *Files) noteCopy(journal *os.File, path string) error {
	addition := &pb.Manifest{Copies: []*pb.Copy{{Path: []byte(path)}}}
	p.manifest.Copies = append(p.manifest.Copies, addition.Copies...)
	encoded, err := proto.Marshal(addition)
	if err == nil {
		_, err = journal.Write(encoded)
	}
	return err
}

func copiesOf(runs []*Files) map[string]bool {
	paths := map[string]bool{}
	for _, p := range runs {
		for _, made := range p.manifest.Copies {
			paths[string(made.Path)] = true
		}
	}
	return paths
}

// stampCopies leaves those that another run has staged in too, as the tasks of an array do, for the last to end.
func (p *Files) stampCopies(transport Transport) (copies []*pb.Copy) {
	if len(p.manifest.Copies) == 0 {
		return nil
	}
	shared := copiesOf(transport.Others())
	_ = p.asOwner(func() error { // if the owner is gone, the copies stay
		for _, made := range p.manifest.Copies {
			if !shared[string(made.Path)] {
				copies = append(copies, &pb.Copy{Path: made.Path, Stamp: filetransfer.StampAt(string(made.Path))})
			}
		}
		return nil
	})
	return copies
}

// cleanUp removes what staging has left on this host, once nothing waits to be staged out.
func (p *Files) cleanUp() {
	m := p.manifest
	if len(m.Copies) == 0 && m.Scratch == nil || slices.ContainsFunc(m.Outgoing, func(item *pb.Item) bool { return staged(item) && pending(item) }) {
		return
	}
	_ = p.asOwner(func() error {
		for _, made := range slices.Backward(m.Copies) {
			if !slices.ContainsFunc(m.Outgoing, func(item *pb.Item) bool { return item.Shared && contains(string(item.Local), string(made.Path)) }) {
				filetransfer.RemoveUnchanged(string(made.Path), made.Stamp)
			}
		}
		return nil
	})
	if os.RemoveAll(string(m.Scratch)) == nil {
		p.update(func() { m.Copies, m.Scratch = nil, nil })
	}
}

// contains reports whether path is top or lies below it. In doubt, it does.
func contains(top, path string) bool {
	top, topErr := filepath.EvalSymlinks(top)
	path, pathErr := filepath.EvalSymlinks(path)
	return errors.Join(topErr, pathErr) != nil || strings.HasPrefix(path+"/", top+"/")
}
