package jobcmd

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"gridiron/proto/pb"
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func TestAJobIsNamedInEitherDialect(t *testing.T) {
	for text, want := range map[string]string{"7": "7", "7.head": "7", "7.2": "7 2", "7[0].head": "7 0", "seven": "", "": ""} {
		got := ""
		if target, err := ParseTarget(text); err == nil && target.Task == nil {
			got = fmt.Sprint(target.Job)
		} else if err == nil {
			got = fmt.Sprint(target.Job, *target.Task)
		}
		if got != want {
			t.Errorf("%q is read as %q, want %q", text, got, want)
		}
	}
}

func TestTheEnclosingJobIsTakenFromItsOwnDialect(t *testing.T) {
	for want, values := range map[string][4]string{
		"":       {},
		"7":      {"7", "undefined", "/spool", "9.head"},
		"7.2":    {"7", "2", "/spool"},
		"9.head": {"the script's own", "", "", "9.head"},
	} {
		for i, name := range []string{"JOB_ID", "SGE_TASK_ID", "SGE_JOB_SPOOL_DIR", "PBS_JOBID"} {
			t.Setenv(name, values[i])
		}
		if got, err := EnclosingJob(); got != want || (err != nil) != (want == "") {
			t.Errorf("%q: got %q and %v", values, got, err)
		}
	}
}

func TestSourcesNeedDistinctNames(t *testing.T) {
	t.Chdir(t.TempDir())
	check(errors.Join(os.Mkdir("sub", 0o755), os.WriteFile("data", nil, 0o644), os.WriteFile("sub/data", nil, 0o644)))
	sources := must(listSources([]string{"data", "./data", "sub/"}))
	if len(sources) != 2 || string(sources[1].Entries[0].Base) != "sub" {
		t.Errorf("got %v", sources)
	}
	for path, text := range map[string]string{"sub/data": "would both be $TMPDIR/data", "gone": "gone: No such file"} {
		_, err := listSources([]string{"data", path})
		if err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("got %v, want %q", err, text)
		}
	}
}

func TestChildrenAreIndentedBelowTheirParents(t *testing.T) {
	var out strings.Builder
	check(printProcesses(&out, 7, []*pb.Inspection{{Host: "node1", Processes: []*pb.Process{
		{Pid: 11, Parent: 10, State: "D", Rank: new(uint32(0)), Program: []byte("solver"), Idle: durationpb.New(time.Minute)},
		{Pid: 10, Parent: 1, State: "S", Arguments: [][]byte{[]byte("sh"), []byte("job")}, Idle: durationpb.New(time.Second)},
	}}, {Host: "node2"}}))
	lines := strings.Split(out.String(), "\n")
	column := strings.Index(lines[0], "COMMAND")
	for i, command := range []string{"sh job", "  solver", "(no process)"} {
		if line := lines[i+1]; line[column:] != command || strings.Contains(line, "01:00") != (i == 1) {
			t.Errorf("got %q", line)
		}
	}
}

func TestHostsWithOneProblemShareALine(t *testing.T) {
	if got := groupProblems(map[string]string{"c": "full", "b": "down", "a": "full"}); got.Error() != "b: down\na, c: full" || groupProblems(nil) != nil {
		t.Errorf("got %q", got)
	}
}
