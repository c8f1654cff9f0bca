package spool_test

import (
	"errors"
	"os"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"gridiron/execd/spool"
	"gridiron/proto/pb"
)

func runFolder(t *testing.T) (root string, folder spool.Folder) {
	root = t.TempDir()
	folder = spool.Of(root, 5)
	if err := folder.Restore(); err != nil {
		t.Fatal(err)
	}
	return root, folder
}

func TestNotesThatAreCutAnywhereGiveNoResult(t *testing.T) {
	_, folder := runFolder(t)
	result, manifest := &pb.Result{Run: 5, Verdict: &pb.Verdict{ExitStatus: 3}}, &pb.Manifest{Owner: self, Group: "users"}
	copies := spool.Results(t.TempDir())
	if err := errors.Join(folder.SaveResult(result, manifest), copies.Save(result, manifest)); err != nil {
		t.Fatal(err)
	}
	if notes, err := folder.Notes(); err != nil || !proto.Equal(notes.Result, result) || !proto.Equal(notes, copies.Load(5)) {
		t.Fatal("whole, they read", notes, copies.Load(5), err)
	}
	whole, _ := os.ReadFile(folder.Path("notes"))
	for size := range int64(len(whole)) {
		err := errors.Join(os.WriteFile(folder.Path("notes"), whole[:size], 0o600), os.WriteFile(string(copies)+"/5", whole[:size], 0o600))
		if notes, readErr := folder.Notes(); errors.Join(err, readErr) != nil || notes.Result != nil || copies.Load(5) != nil {
			t.Errorf("cut at %d, they read %v and %v (%v, %v)", size, notes, copies.Load(5), err, readErr)
		}
	}
}

func TestAScratchFolderThatIsTakenIsMadeBesideItAndNoted(t *testing.T) {
	_, folder := runFolder(t)
	taken := t.TempDir()
	made, err := folder.MakeScratch(taken, self, "/cgroup")
	if notes, _ := folder.Notes(); err != nil || !strings.HasPrefix(made, taken+".") || string(notes.Scratch) != made || string(notes.Cgroup) != "/cgroup" {
		t.Errorf("it made %s and noted %v (%v)", made, notes, err)
	}
}

func TestASpoolOfALaterReleaseIsRefused(t *testing.T) {
	root, folder := runFolder(t)
	if err := errors.Join(folder.SaveManifest(&pb.Manifest{Owner: self}, true), spool.CheckFormats(root)); err != nil {
		t.Fatal(err)
	}
	later, err := proto.Marshal(&pb.Manifest{Format: 99})
	if err := errors.Join(err, os.WriteFile(folder.Path("manifest"), later, 0o600)); err != nil {
		t.Fatal(err)
	}
	if err := spool.CheckFormats(root); err == nil || !strings.Contains(err.Error(), "has format 99") {
		t.Error("got", err)
	}
}

func TestAStreamWhoseFolderIsRemovedComesBackWhole(t *testing.T) {
	root, folder := runFolder(t)
	stream, err := spool.MakeStream(folder.Path(spool.OutputFile), self)
	if err != nil {
		t.Fatal(err)
	}
	_, before := stream.Write([]byte("before "))
	removed := folder.Remove()
	_, after := stream.Write([]byte("after"))
	err = errors.Join(before, removed, after, stream.Close())
	if got, _ := os.ReadFile(folder.Path(spool.OutputFile)); err != nil || string(got) != "before after" || spool.LargestStream(root) != 12 {
		t.Errorf("it holds %q (%v)", got, err)
	}
}
