package submission

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

func TestAnyFileNameGivesAValidJobName(t *testing.T) {
	for file, want := range map[string]string{"dir/a b:c.sh": "a_b_c.sh", "a\u009b\x1b": "a__", "é\xe9": "é\xe9"} {
		if got := string(JobName(file)); got != want {
			t.Errorf("%q: got %q, want %q", file, got, want)
		}
	}
}

func TestWhatTheKernelWouldRefuseIsRefusedAtOnce(t *testing.T) {
	half := []byte(strings.Repeat("x", wire.MaxWord/2))
	long := slices.Concat(half, half, []byte("xx"))
	for want, err := range map[string]error{
		"<nil>":            CheckWords(&pb.Command{Kind: pb.Command_KIND_PROGRAM, Arguments: [][]byte{half, half, half}}, nil),
		"the command line": CheckWords(&pb.Command{Kind: pb.Command_KIND_SHELL_LINE, Arguments: [][]byte{half, half, half}}, nil),
		"argument 2":       CheckWords(&pb.Command{Arguments: [][]byte{half, long}}, nil),
		"the variable BIG": CheckWords(&pb.Command{}, []*pb.Variable{{Name: []byte("BIG"), Value: long}}),
	} {
		if !strings.HasPrefix(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
