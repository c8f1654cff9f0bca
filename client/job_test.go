package client_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"gridiron/client"
	"gridiron/policy/id"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

// insideVariable is set for the copy of this program that runs in a private cluster.
const insideVariable = "GRIDIRON_TEST_CLUSTER"

// TestMain runs the tests and the examples under `gridiron up`, in an empty folder.
func TestMain(m *testing.M) {
	if os.Getenv(insideVariable) != "" {
		os.Exit(m.Run())
	}
	if err := runInCluster(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runInCluster() error {
	dir, err := os.MkdirTemp("", "gridiron-examples")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if output, err := exec.Command("make", "-C", "..", "install", "PREFIX="+dir, "BUILD="+dir+"/build").CombinedOutput(); err != nil {
		return fmt.Errorf("make install: %w\n%s", err, output)
	}
	self, err := os.Executable()
	up := exec.Command(filepath.Join(dir, "bin/gridiron"), append([]string{"up", "--nodes", "2", "--slots", "2", "--", self}, os.Args[1:]...)...)
	up.Dir, up.Env, up.Stdout, up.Stderr = filepath.Join(dir, "work"), append(os.Environ(), insideVariable+"=1"), os.Stdout, os.Stderr
	return errors.Join(err, os.Mkdir(up.Dir, 0o700), up.Run())
}

func dial(t *testing.T) *client.Client {
	cluster := must(client.Dial())
	t.Cleanup(func() { cluster.Close() })
	return cluster
}

func TestEveryFailureIsAResultWithAReason(t *testing.T) {
	for _, c := range []struct {
		spec   client.Spec
		signal syscall.Signal
		reason string
	}{
		{client.Spec{Command: []string{"/no/such/program"}}, 0, "/no/such/program"},
		{client.Spec{Command: []string{"true"}, Dir: "missing"}, 0, "missing"},
		{client.Spec{Command: []string{"sh", "-c", "exit 100"}}, 0, "100"},
		{client.Spec{Command: []string{"sleep", "999"}, RunTime: time.Millisecond}, syscall.SIGKILL, "h_rt"},
	} {
		t.Run(c.reason, func(t *testing.T) {
			t.Parallel()
			results := must(must(dial(t).Enqueue(t.Context(), c.spec)).Wait(t.Context()))
			if r := results[0]; len(results) != 1 || r.Task != 0 || r.Succeeded() || r.Signal != c.signal || !strings.Contains(r.Reason, c.reason) {
				t.Errorf("got %d results, the first %+v", len(results), r)
			}
		})
	}
}

func TestWaitDoesNotHangOnAJobInTheErrorState(t *testing.T) {
	cluster, ctx := dial(t), t.Context()
	request := must(client.Spec{Command: []string{"sh", "-c", "exit 100"}}.Request())
	request.Spec.ExitStatusSteers, request.Spec.FailedStartEnds = true, false
	job := cluster.Job(id.Job(must(cluster.Submit(ctx, request)).Job))
	if _, err := job.Wait(ctx); err == nil || !strings.Contains(err.Error(), "error state") {
		t.Errorf("got %v", err)
	}
	check(job.Cancel(ctx))
}

func TestAJobThatHasEndedCanBeCancelledButNotHeld(t *testing.T) {
	ctx := t.Context()
	job := must(dial(t).Enqueue(ctx, client.Spec{Command: []string{"true"}, Slots: 3, ParallelEnvironment: "mpi"}))
	if slots := must(job.Wait(ctx))[0].Record.Slots; slots != 3 {
		t.Errorf("it had %d slots", slots)
	}
	check(job.Cancel(ctx))
	if err := job.Hold(ctx); wire.KindOf(err) != pb.Problem_KIND_NOT_FOUND {
		t.Errorf("got %v", err)
	}
}

func TestABadSpecIsRefused(t *testing.T) {
	command := []string{"true"}
	for _, spec := range []client.Spec{{}, {Command: command, Tasks: -1}, {Command: command, Env: []string{"A"}}, {Command: command, Queue: "none.q"}} {
		if job, err := dial(t).Enqueue(t.Context(), spec); err == nil {
			t.Errorf("%+v became job %d", spec, job.ID)
		}
	}
}
