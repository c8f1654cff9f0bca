package filetransfer

import (
	"os"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"gridiron/execd/host/passwd"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

func self(t *testing.T) *pb.User {
	account, err := passwd.ByUID(t.Context(), uint32(os.Getuid()))
	must(t, err)
	return account.User
}

func TestFollowingReadsEachByteOnceUntilTheRunEnds(t *testing.T) {
	path := t.TempDir() + "/out"
	lines := []string{"skipped one\n", "two\n", "three\n"}
	written := 0
	service := &Service{Streams: func(uint64) ([]*pb.Output, bool, error) {
		written++
		must(t, os.WriteFile(path, []byte(strings.Join(lines[:written], "")), 0o644))
		return []*pb.Output{{Kind: pb.Output_KIND_STANDARD_OUTPUT, Path: []byte(path)}}, written == len(lines), nil
	}}
	request := &pb.ReadRequest{Run: 1, Kind: pb.Output_KIND_STANDARD_ERROR, Owner: self(t).Name, Offset: uint64(len("skipped ")), Follow: true}
	var got []byte
	must(t, service.ReadLocal(t.Context(), request, func(piece *pb.Piece) error { got = append(got, piece.Data...); return nil }))
	if string(got) != "one\ntwo\nthree\n" {
		t.Errorf("got %q", got)
	}
}

func TestWhatCannotBeReadIsRefusedWithTheReason(t *testing.T) {
	dir, owner := t.TempDir(), self(t)
	for want, request := range map[string]*pb.ReadRequest{
		dir + "/gone: No such file or directory": {Path: []byte(dir + "/gone")},
		"it is not a file that can be read back": {Path: []byte(dir)},
		"where the job was submitted":            {Path: []byte(os.DevNull), Uid: proto.Uint32(owner.Uid + 1)},
	} {
		request.Owner = owner.Name
		if err := new(Service).ReadLocal(t.Context(), request, nil); wire.RefusalOf(err) == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
