package drmaa

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/prototext"

	"gridiron/execd/host/hostfs"
	"gridiron/proto/pb"
)

// jobOf gives the job of a template as text. The attributes are names and values in turn.
func jobOf(t *testing.T, dialect string, attributes ...string) (string, error) {
	// A template takes over the whole process.
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		t.Setenv(name, value)
	}
	home := t.TempDir()
	t.Setenv(hostfs.DialectVariable, dialect)
	t.Chdir(home)
	if err := os.WriteFile(filepath.Join(home, ".qtask"), []byte("big -N big -P genome\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	job, err := readTemplate(slices.Concat([]string{
		"0", "0", "0", home, environmentKey, "HOME=" + home, environmentKey, hostfs.DialectVariable + "=" + dialect, remoteCommand, "/bin/true",
	}, attributes)).job()
	if err != nil {
		return "", err
	}
	return strings.Join(strings.Fields(fmt.Sprint(prototext.Format(job.SubmitRequest), job.Warnings)), " "), nil
}

func TestAttributesBeatTheNativeSpecificationWhichBeatsTheCategory(t *testing.T) {
	for _, dialect := range []string{"sge", "torque"} {
		for want, attributes := range map[string][]string{
			`name: "true"`:                         nil,
			`name: "big"`:                          {jobCategory, "big"},
			`name: "native"`:                       {jobCategory, "big", nativeSpecification, "-N native"},
			`name: "own"`:                          {nativeSpecification, "-N native", "drmaa_job_name", "own"},
			`KIND_PROGRAM path: "/bin/true"`:       {arguments, "a b"},
			`output: { path: "${HOME}/out" }`:      {"drmaa_output_path", ":" + homeMark + "/out"},
			`{ host: "far" path: "${HOME}/a/out" `: {workingDirectory, "a", "drmaa_transfer_files", "o", "drmaa_output_path", "far:out"},
			`exported: { name: "A" value: "2" }`:   {nativeSpecification, "-v A=1", "drmaa_v_env", "A=2"},
			"-t has no effect under DRMAA":         {nativeSpecification, "-t 1-3"},
		} {
			if got, err := jobOf(t, dialect, attributes...); err != nil || !strings.Contains(got, want) {
				t.Errorf("%s, %q: want %s in %s, %v", dialect, attributes, want, got, err)
			}
		}
	}
}

func TestOnATorqueClusterAPathNeedsNoColon(t *testing.T) {
	for attribute, field := range map[string]string{"drmaa_input_path": "input", "drmaa_output_path": "output", "drmaa_error_path": "error"} {
		for path, want := range map[string]string{"/a/b": "/a/b", "b": "b", "/a/12:30": "/a/12:30", homeMark + "/b": "${HOME}/b", "far:/b": "/b"} {
			if got, err := jobOf(t, "torque", attribute, path); err != nil || !strings.Contains(got, fmt.Sprintf("%s: { path: %q }", field, want)) {
				t.Errorf("%s %s: want %s in %s, %v", attribute, path, want, got, err)
			}
		}
	}
}

func TestABadTemplateGetsTheCodeThatFitsIt(t *testing.T) {
	for _, c := range []struct {
		name, value string
		want        code
	}{
		{jobCategory, "small", denied}, {nativeSpecification, "-w v", denied}, {"drmaa_join_files", "maybe", invalidValue},
		{"drmaa_output_path", "out", invalidArgument}, {"drmaa_output_path", ":" + indexMark, denied}, {"drmaa_wct_hlimit", "", invalidFormat},
	} {
		if _, err := jobOf(t, "sge", c.name, c.value); err == nil || failureOf(refusal(err)).code != c.want {
			t.Errorf("%v: got %v", c, err)
		}
	}
}

func TestTasksAreReapedOnceInTheOrderOfTheirEnds(t *testing.T) {
	table, first, second := newTaskTable(t.Context(), nil), taskID{7, 2}, taskID{7, 1}
	table.addEnded(first, &pb.AccountingRecord{})
	table.addEnded(second, &pb.AccountingRecord{})
	var reaped []taskID
	err := table.await(t.Context(), func() (bool, error) {
		for {
			next, err := table.firstEnded()
			if err != nil {
				return false, err
			}
			reaped = append(reaped, next)
			table.reap(next)
		}
	})
	table.addEnded(first, &pb.AccountingRecord{})
	if !slices.Equal(reaped, []taskID{first, second}) || failureOf(err).code != invalidJob || len(table.all()) > 0 {
		t.Errorf("reaped %v, then %v, with %v left", reaped, err, table.all())
	}
}

func TestAWaitEndsWithItsContextsCause(t *testing.T) {
	cause := errors.New("too long")
	ctx, cancel := context.WithCancelCause(t.Context())
	err := newTaskTable(t.Context(), nil).await(ctx, func() (bool, error) { go cancel(cause); return false, nil })
	if !errors.Is(err, cause) {
		t.Error(err)
	}
}

func TestStatesAndStatuses(t *testing.T) {
	job := &pb.JobStatus{Runs: []*pb.RunStatus{{Task: 1, Suspended: true}}, Waiting: []*pb.WaitingTasks{
		{Tasks: []*pb.Range{{First: 2, Last: 3, Step: 1}}, Holds: []pb.Hold{pb.Hold_HOLD_USER}, WaitsForJobs: true},
		{Tasks: []*pb.Range{{First: 4, Last: 4, Step: 1}}, Failed: true},
	}}
	for task, want := range map[taskID]state{{7, 1}: running | byUser, {7, 3}: queued | byUser | bySystem, {7, 4}: failed, {7, 5}: undetermined} {
		if got := liveState(job, task); got != want {
			t.Errorf("%v is %#x, want %#x", task, got, want)
		}
	}
	for want, verdict := range map[status]*pb.Verdict{
		exited | 3<<valueShift:    {Cause: pb.Cause_CAUSE_EXITED, ExitStatus: 3},
		signalled | 9<<valueShift: {Cause: pb.Cause_CAUSE_TIME_LIMIT, Signal: 9},
		exited | 100<<valueShift:  {Cause: pb.Cause_CAUSE_EXITED, ExitStatus: 100, PlainStatus: true},
		exited:                    {Cause: pb.Cause_CAUSE_STEP_FAILED, Step: pb.Step_STEP_EPILOG},
		aborted:                   {Cause: pb.Cause_CAUSE_STEP_FAILED, Step: pb.Step_STEP_PROLOG},
	} {
		if got := statusOf(&pb.AccountingRecord{Verdict: verdict}); got != want {
			t.Errorf("%v gives %#x, want %#x", verdict, got, want)
		}
	}
}
