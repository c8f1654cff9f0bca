package filetransfer

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"

	"gridiron/proto/pb"
)

var errBroken = errors.New("the connection broke")

// receive feeds pieces to a sink, and then the error.
func receive(sink *Sink, path string, pieces []*pb.Piece, end error) error {
	sink.Root = func(*pb.Entry) string { return path }
	return sink.Receive(context.Background(), func() (*pb.Piece, error) {
		if len(pieces) == 0 {
			return nil, end
		}
		piece := pieces[0]
		pieces = pieces[1:]
		return piece, nil
	})
}

func piecesOf(entry *pb.Entry, text string, size int) []*pb.Piece {
	pieces := []*pb.Piece{{Entry: entry}}
	for data := range slices.Chunk([]byte(text), size) {
		pieces = append(pieces, &pb.Piece{Data: data})
	}
	return pieces
}

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func expect(t *testing.T, path, want string) {
	t.Helper()
	if got, err := os.ReadFile(path); err != nil || string(got) != want {
		t.Fatalf("%s holds %q (%v), want %q", path, got, err, want)
	}
}

func TestAnAdditionThatIsCutShortAndRepeatedIsThereOnce(t *testing.T) {
	path := filepath.Join(t.TempDir(), "out")
	const old, text = "before\n", "aabaabaaab\n"
	for size := 1; size <= len(text); size++ {
		pieces := piecesOf(&pb.Entry{Mode: 0o666, AppendAt: proto.Uint64(uint64(len(old)))}, text, size)
		for cut := range len(pieces) + 1 {
			must(t, os.WriteFile(path, []byte(old), 0o644))
			_ = receive(&Sink{}, path, pieces[:cut], errBroken)
			must(t, receive(&Sink{}, path, pieces, io.EOF), receive(&Sink{}, path, pieces, io.EOF))
			expect(t, path, old+text)
		}
	}
}

func TestAnAdditionFollowsWhatSomebodyElseHasAddedMeanwhile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "out")
	must(t, os.WriteFile(path, []byte("run 3\n"), 0o644))
	must(t, receive(&Sink{}, path, piecesOf(&pb.Entry{Mode: 0o666, AppendAt: proto.Uint64(0)}, "run 2\n", 2), io.EOF))
	expect(t, path, "run 3\nrun 2\n")
}

func TestABrokenTransferLeavesTheOldFileAndNothingElse(t *testing.T) {
	dir := t.TempDir()
	must(t, os.WriteFile(dir+"/out", []byte("old"), 0o644))
	if err := receive(&Sink{}, dir+"/out", piecesOf(&pb.Entry{Mode: 0o666}, "new", 1), errBroken); !errors.Is(err, errBroken) {
		t.Fatal(err)
	}
	expect(t, dir+"/out", "old")
	if entries, _ := os.ReadDir(dir); len(entries) != 1 {
		t.Errorf("left %v", entries)
	}
}

func TestLinksOfBothKindsLeadToTheNewContent(t *testing.T) {
	dir := t.TempDir()
	must(t, os.WriteFile(dir+"/a", []byte("old and long"), 0o644), os.Link(dir+"/a", dir+"/b"), os.Symlink("new", dir+"/dangling"))
	for path, other := range map[string]string{"/a": "/b", "/dangling": "/new"} {
		must(t, receive(&Sink{}, dir+path, piecesOf(&pb.Entry{Mode: 0o666}, "text", 9), io.EOF))
		expect(t, dir+other, "text")
	}
}

func TestANameCannotLeaveItsFolder(t *testing.T) {
	dir := t.TempDir()
	pieces := []*pb.Piece{{Entry: &pb.Entry{Mode: uint32(os.ModeDir | 0o755)}}, {Entry: &pb.Entry{Name: []byte("../escaped"), Mode: 0o644}}}
	if err := receive(&Sink{}, dir+"/in", pieces, io.EOF); err == nil || StampAt(dir+"/escaped") != nil {
		t.Errorf("it was written: %v", err)
	}
}

func TestAFolderIsKnownForItsOwnSourceThoughItHasChanged(t *testing.T) {
	dir := t.TempDir()
	must(t, os.WriteFile(dir+"/result", []byte("precious"), 0o644))
	source, err := List(dir)
	var pieces []*pb.Piece
	must(t, err, source.Send(func(piece *pb.Piece) error { pieces = append(pieces, piece); return nil }))
	source.Entries[0].Stamp.Modified.Seconds--
	sink := &Sink{}
	must(t, receive(sink, dir, pieces, io.EOF))
	if !sink.Shared || !contains(dir, source.Witness()) {
		t.Error("it was taken for another")
	}
	expect(t, dir+"/result", "precious")
}

func TestWhatHasChangedSinceItWasListedIsNotRemoved(t *testing.T) {
	dir := t.TempDir()
	must(t, os.WriteFile(dir+"/sent", nil, 0o644), os.WriteFile(dir+"/grown", nil, 0o644))
	source, err := List(dir)
	must(t, err, os.WriteFile(dir+"/grown", []byte("more"), 0o644), os.WriteFile(dir+"/new", nil, 0o644))
	source.Remove()
	if left, _ := filepath.Glob(dir + "/*"); !slices.Equal(left, []string{dir + "/grown", dir + "/new"}) {
		t.Errorf("left %v", left)
	}
}
