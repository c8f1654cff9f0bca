package remote

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"gridiron/client/clienttest"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

func TestRunKeepsWhatWasWrittenBeforeAnError(t *testing.T) {
	clienttest.Serve(t, clienttest.New())
	var stdout strings.Builder
	failure := errors.New("failure")
	err := Run(&stdout, func(call *Call) error {
		snapshot, err := ReadConfig(call.Ctx, call.Cluster, pb.Kind_KIND_EXEC_HOST)
		fmt.Fprint(call.Out, snapshot.Head, snapshot.Config.ExecHosts(), len(snapshot.Config.All(pb.Kind_KIND_QUEUE)))
		return cmp.Or(err, failure)
	})
	if !errors.Is(err, failure) || stdout.String() != "head[n1 n2] 0" {
		t.Errorf("got %q, %v", &stdout, err)
	}
}

func TestRunReportsOutputThatIsLost(t *testing.T) {
	reader, closed := io.Pipe()
	reader.Close()
	err := Run(closed, func(call *Call) error {
		call.Out.WriteString("lost")
		return nil
	})
	if !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %v", err)
	}
}

func TestOnlyConflictsAreRetried(t *testing.T) {
	conflict, denied := wire.Refuse(pb.Problem_KIND_CONFLICT, "conflict"), wire.Refuse(pb.Problem_KIND_DENIED, "denied")
	answers := []error{conflict, conflict, denied, nil}
	err := RetryConflicts(func() error {
		answer := answers[0]
		answers = answers[1:]
		return answer
	})
	if !errors.Is(err, denied) {
		t.Errorf("got %v", err)
	}
}
