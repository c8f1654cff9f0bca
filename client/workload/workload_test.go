package workload

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"gridiron/policy/options"
	"gridiron/policy/simulate"
)

const trace = `; UnixStartTime: 1000
1  20 -1 500  4 -1 -1  2 100 -1 1 7 1 -1 -1 -1 -1 -1
2  10 -1  50  3 -1 -1 -1 100 -1 1 8 1 -1 -1 -1 -1 -1
3  30 -1   0  1 -1 -1  1 100 -1 1 8 1 -1 -1 -1 -1 -1
4  30 -1   5  1 -1 -1  1  -1 -1 1 8 1 -1 -1 -1 -1 -1
5  40 -1   5  1 -1 -1  1  60 -1 1 8 1 -1 -1 -1 -1 -1
`

func readTrace(t *testing.T, text string) (*Workload, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "trace")
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
	w := &Workload{}
	return w, w.ReadSWF(path)
}

func describe(w *Workload) string {
	var text strings.Builder
	for _, job := range w.Jobs() {
		fmt.Fprint(&text, job.Submitted.Unix(), " ", job.User.Name, " ", job.Runs, " ", options.FormatResources(job.Spec.Hard.Resources), job.Spec.Hard.Queues, job.Spec.Project)
		if p := job.Spec.Parallelism; p != nil {
			fmt.Fprint(&text, " ", p.Environment, " ", p.Slots[0].First)
		}
		text.WriteByte('\n')
	}
	return text.String()
}

func TestTraceHoweverSaved(t *testing.T) {
	const want = "1010 user8 50s h_rt=100[] * 3\n1020 user7 1m40s h_rt=100[] * 2\n1040 user8 5s h_rt=60[]\n"
	for _, text := range []string{trace, "\uFEFF" + strings.NewReplacer("\n", "\r\n", "  ", "\t").Replace(trace) + "\r\n; Malm\xf6", strings.TrimSpace(trace)} {
		if w, err := readTrace(t, text); err != nil || describe(w) != want || w.leftOut != 2 {
			t.Errorf("%q gave %v and\n%s", text, err, describe(w))
		}
	}
}

func TestMistakesInATrace(t *testing.T) {
	for _, mistake := range []string{"", "1,5", "NaN", "1e30", "5 5"} {
		if _, err := readTrace(t, strings.Replace(trace, "500", mistake, 1)); err == nil || !strings.Contains(err.Error(), "trace:2: ") {
			t.Errorf("%q: %v", mistake, err)
		}
	}
}

func TestAccountingGivesBackTheRequests(t *testing.T) {
	w := &Workload{}
	if err := w.ReadAccounting("../sge/sitedump/testdata/site/accounting"); err != nil {
		t.Fatal(err)
	}
	require := func(lines ...string) {
		for _, line := range lines {
			if got := describe(w); !strings.Contains(got, line+"\n") || len(w.jobs) != 11 {
				t.Errorf("want 11 runs, with %q:\n%s", line, got)
			}
		}
	}
	require("alice 0s h_rt=900,matlab=1[]catalysis", "bob 3s bigmem=TRUE,h_vmem=40G[]genome smp 8", "1798709639 alice 2s [all.q]catalysis mpi 20")
	w.Flatten()
	require("alice 0s h_rt=900[]", "bob 3s [] mpi 8")
}

func TestReport(t *testing.T) {
	w, _ := readTrace(t, trace)
	w.Jobs()
	r := w.Report(simulate.Result{Outcomes: []simulate.Outcome{{Wait: 150 * time.Second, Started: true}, {}, {Wait: 15 * time.Second, Started: true}}})
	if r.Figures != (Figures{2, 3, 82.5, 150, 1}) || *r.Users["user7"] != (Figures{NeverStarted: 1}) || r.Users["user8"].Jobs != 2 || r.LeftOut != 2 {
		t.Errorf("got %+v", r)
	}
}
