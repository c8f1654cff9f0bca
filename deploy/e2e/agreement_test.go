package e2e

import (
	"encoding/json"
	"fmt"
	"html"
	"math"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"gridiron/client/jsonview"
	"gridiron/client/render"
)

// output gives what a command prints.
func (w watched) output(command string) string {
	w.t.Helper()
	file := filepath.Join(w.dir, "output")
	w.run(`cd "$1"; { `+command+`; } >"$2"`, w.dir, file)
	return w.read(file)
}

func decoded[Document any](w watched, format string, args ...any) (document Document) {
	w.t.Helper()
	w.must(json.Unmarshal([]byte(w.output(fmt.Sprintf(format, args...)+" --json")), &document))
	return document
}

// same compares what several sources say of one thing.
func same[T comparable](t *testing.T, what string, said map[string]T) {
	t.Helper()
	distinct := map[T]bool{}
	for _, value := range said {
		distinct[value] = true
	}
	if len(distinct) > 1 {
		t.Errorf("%s: %v", what, said)
	}
}

// near is same for sums of seconds.
func near(t *testing.T, what string, a, b float64) {
	t.Helper()
	if math.Abs(a-b) > 0.001 {
		t.Errorf("%s: %f and %f", what, a, b)
	}
}

func useOf(finding jsonview.Finding, kind string) jsonview.Use {
	return render.Find(finding.Use, func(use jsonview.Use) bool { return use.Kind == kind })
}

// firstMatch gives a pattern's group, or "".
func firstMatch(pattern, text string) string {
	return html.UnescapeString(append(regexp.MustCompile(pattern).FindStringSubmatch(text), "", "")[1])
}

// outcomeOnPage reads the first pill after a mark, and turns "Time limit" into time_limit. The page calls exit_status "Failed".
func outcomeOnPage(mark, page string) string {
	return strings.ToLower(strings.NewReplacer("Failed", "exit_status", " ", "_").Replace(firstMatch(`(?s)`+mark+`.*?<span class="pill[^>]*>([^<]*)`, page)))
}

// workloadJob is a job, and what is true of it. Its number is its place in mixedWorkload, from 1.
type workloadJob struct {
	submit, outcome string
	// exit is -1 for a job that never runs.
	exit            int
	seconds, memory uint64
}

const (
	parallelJob = 1
	arrayJob    = 2
	torqueQsub  = "GRIDIRON_DIALECT=torque command qsub -d . "
)

var mixedWorkload = []workloadJob{
	{"qsub -cwd -pe mpi 3 -l h_rt=600,h_vmem=1G launch.sh", "completed", 0, 600, 3 << 30},
	{"qsub -cwd -t 1-5 array.sh", "exit_status", 2, 0, 0},
	{"qsub -l h_rt=60,h_vmem=1G -b y true", "completed", 0, 60, 1 << 30},
	{"qsub -b y exit 3", "exit_status", 3, 0, 0},
	{"qsub -cwd signal.sh", "signal", 143, 0, 0},
	{"qsub -l h_rt=1 -b y sleep 999", "time_limit", 137, 1, 0},
	{"qsub -cwd -l h_vmem=32M eat.sh", "memory_limit", 137, 0, 32 << 20},
	{"qsub -cwd again.sh", "completed", 0, 0, 0},
	{"qsub -N doomed -cwd doomed.sh", "deleted", 137, 0, 0},
	{"qsub -N held -h -b y true", "deleted", -1, 0, 0},
	{torqueQsub + "-l nodes=2,walltime=120,mem=1gb torque.sh", "exit_status", 4, 120, 1 << 30},
	{torqueQsub + "-l walltime=1 doomed.sh", "time_limit", 143, 1, 0},
	{torqueQsub + "-W depend=afterok:11 torque.sh", "dependency_failed", -1, 0, 0},
}

// The parallel job uses over a second of processor time in a launch, and then waits until it is let go.
const workloadScripts = `
cat >burn.sh <<'END'
while read -r _ _ _ _ _ _ _ _ _ _ _ _ _ user system _ </proc/$$/stat; [ $((user + system)) -lt 110 ]; do :; done
END
cat >launch.sh <<'END'
qrsh -inherit "$(awk 'NR == 2 { print $1 }' "$PE_HOSTFILE")" sh "$PWD/burn.sh" && : >burnt && read -r _ <release
END
echo 'case $SGE_TASK_ID in 2 | 4) exit 2 ;; esac' >array.sh
echo 'kill -TERM $$' >signal.sh
echo '{ head -c 100000000 /dev/zero; sleep 999; } | tail' >eat.sh
echo '[ "$RESTARTED" = 1 ] || exit 99' >again.sh
echo ': >"began.$JOB_NAME"; exec sleep 999' >doomed.sh
echo 'pbsdsh true; exit 4' >torque.sh
mkfifo release`

func TestEveryViewAgreesOnAMixedWorkload(t *testing.T) {
	w := newWatched(t)
	w.output(workloadScripts + `
		qconf -mattr pe accounting_summary FALSE mpi
		qconf -sconf | sed '/^load_report_time/d; 1d' >global; echo 'load_report_time 00:00:01' >>global; qconf -Mconf global
		qmgr -c 'set server keep_completed = 600'`)
	w.output(strings.Join(render.Map(mixedWorkload, func(job workloadJob) string { return job.submit }), "\n"))
	w.output(`until [ -e began.doomed -a -e burnt ]; do sleep 0.1; done`)
	w.compareLiveJobs()
	w.output(`qdel doomed held; echo >release`)

	var history jsonview.History
	w.until(func() error {
		history = decoded[jsonview.History](w, "gridiron history")
		if len(history.Jobs) < len(mixedWorkload) || slices.ContainsFunc(history.Jobs, func(job jsonview.EndedJob) bool { return job.Array != nil && job.Array.Unfinished }) {
			return fmt.Errorf("only these have ended: %+v", history.Jobs)
		}
		return nil
	})
	records := decoded[jsonview.Listing](w, "qacct -j").Records
	list := w.get(w.server() + "/jobs?state=ended")
	for _, job := range history.Jobs {
		truth, name := mixedWorkload[job.Job-1], fmt.Sprint("job ", job.Job)
		why := decoded[jsonview.Why](w, "gridiron why %d", job.Job)
		same(t, name, map[string]string{"truth": truth.outcome, "history": job.Outcome, "why": why.Reason, "the page's list": outcomeOnPage(fmt.Sprintf(`id="ended-%d"`, job.Job), list)})
		if job.Array == nil {
			w.compareEnded(name, job, truth, records)
			continue
		}
		same(t, name+", failed", map[string]int{"truth": 2, "history": int(job.Array.Outcomes["exit_status"]), "why": why.Array.Failed})
		same(t, name+", completed", map[string]int{"truth": 3, "history": int(job.Array.Outcomes["completed"]), "why": why.Array.Completed})
	}
	for _, task := range decoded[jsonview.History](w, "gridiron history %d", arrayJob).Jobs {
		truth := render.IfElse(*task.Task%2 == 0, mixedWorkload[arrayJob-1], workloadJob{outcome: "completed"})
		w.compareEnded(fmt.Sprint("task ", *task.Task), task, truth, records)
	}
	w.compareReport(records)
}

// compareLiveJobs is for the views that know only jobs which wait or run.
func (w watched) compareLiveJobs() {
	t := w.t
	var running jsonview.Job
	w.until(func() error {
		running = decoded[jsonview.Listing](w, "qstat -j %d", parallelJob).Jobs[0]
		if usage := running.Runs[0].Usage; usage == nil || usage.CPUSeconds < 1 {
			return fmt.Errorf("the parallel job has used %+v", usage)
		}
		return nil
	})
	why, page := decoded[jsonview.Why](w, "gridiron why %d", parallelJob), w.get(fmt.Sprint(w.server(), "/jobs/", parallelJob))
	same(t, "the running job", map[string]string{"truth": "running", "qstat -j": running.Runs[0].State, "why": why.Reason, "page": outcomeOnPage("verdict", page)})
	same(t, "its CPU seconds", map[string]string{
		"qstat -j": fmt.Sprint(int(running.Runs[0].Usage.CPUSeconds)), "why": fmt.Sprint(useOf(why.Finding, "cpu_time").Used),
		"page": firstMatch(`<dt>CPU time</dt><dd>(\d+) s`, page),
	})
	if total := decoded[jsonview.Report](w, "gridiron report").Total; total.Running < 2 || total.CPUSeconds < 1 {
		t.Errorf("the report leaves out what runs: %+v", total)
	}
	held := decoded[jsonview.Listing](w, "qstat -j held").Jobs[0]
	same(t, "the held job", map[string]string{"truth": "hold", "qstat -j": held.Why.Reason, "why": decoded[jsonview.Why](w, "gridiron why %d", held.ID).Reason})
}

// compareEnded takes a job or one task.
func (w watched) compareEnded(name string, job jsonview.EndedJob, truth workloadJob, all []jsonview.Record) {
	t, target := w.t, fmt.Sprint(job.Job)
	if job.Task != nil {
		target += fmt.Sprint(".", *job.Task)
	}
	why, words, page := decoded[jsonview.Why](w, "gridiron why %s", target), w.output("gridiron why "+target), w.get(w.server()+"/jobs/"+target)
	same(t, name, map[string]string{"truth": truth.outcome, "history": job.Outcome, "why": why.Reason, "page": outcomeOnPage("verdict", page)})
	for _, label := range []string{"Run time", "CPU time", "Peak memory"} {
		shown := firstMatch(`<dt>`+label+`</dt><dd>([^<]*)`, page)
		same(t, name+", "+label, map[string]string{"why": firstMatch(`(?m)^  `+label+` +(.*)`, words), "page": shown})
		same(t, name+" has a "+label, map[string]bool{"truth": truth.exit >= 0, "page": shown != ""})
	}
	records := render.Filter(all, func(r jsonview.Record) bool { return r.Job == job.Job && (job.Task == nil || *r.Task == *job.Task) })
	if truth.exit < 0 {
		if job.ExitStatus != nil || why.Use != nil || len(records) > 0 {
			t.Errorf("%s never ran, but has %+v, %+v and %+v", name, job, why.Use, records)
		}
		return
	}
	runs := render.Filter(records, func(r jsonview.Record) bool { return r.Launch == "" })
	last := runs[len(runs)-1]
	cpu, peak := last.Usage.CPUSeconds, last.Usage.PeakMemoryBytes
	for _, launch := range render.Filter(records, func(r jsonview.Record) bool { return r.Launch != "" }) {
		cpu, peak = cpu+launch.Usage.CPUSeconds, max(peak, launch.Usage.MaxRSSBytes)
	}
	if job.Job == parallelJob && (cpu < 1 || len(records) < 2) {
		t.Errorf("%s lacks its launch: %+v", name, records)
	}
	near(t, name+", CPU seconds in history and qacct", job.CPUSeconds, cpu)
	run, memory := useOf(why.Finding, "run_time"), useOf(why.Finding, "memory")
	same(t, name+", exit status", map[string]uint32{"truth": uint32(truth.exit), "history": *job.ExitStatus, "why": why.ExitStatus, "qacct": last.ExitStatus})
	same(t, name+", earlier runs", map[string]int{"history": int(job.EarlierRuns), "why": len(why.Attempts), "qacct": len(runs) - 1})
	same(t, name+", end", map[string]int64{"history": job.Ended.UnixNano(), "why": why.Ended.UnixNano(), "qacct": last.Ended.UnixNano()})
	same(t, name+", CPU seconds", map[string]uint64{"history": uint64(job.CPUSeconds), "why": useOf(why.Finding, "cpu_time").Used})
	// The clock of a time limit starts before the command does, and qacct has only the command's time.
	wallclock := max(uint64(last.WallclockSeconds), render.If(truth.outcome == "time_limit", truth.seconds))
	same(t, name+", seconds", map[string]uint64{"history": uint64(job.RunSeconds), "why": run.Used, "qacct": wallclock})
	same(t, name+", peak memory", map[string]uint64{"history": job.PeakMemoryBytes, "why": memory.Used, "qacct": peak})
	same(t, name+", seconds asked", map[string]uint64{"truth": truth.seconds, "history": uint64(job.TimeAskedSeconds), "why": run.Allowed})
	same(t, name+", memory asked", map[string]uint64{"truth": truth.memory, "history": job.MemoryAskedBytes, "why": memory.Allowed})
	if strings.HasPrefix(truth.submit, torqueQsub) {
		full := w.output("GRIDIRON_DIALECT=torque qstat -f " + target)
		same(t, name+", as Torque shows it", map[string]string{
			"history":  fmt.Sprintf("00:00:%02d %dkb", int(job.RunSeconds), job.PeakMemoryBytes>>10),
			"qstat -f": firstMatch(`resources_used.walltime = (.*)`, full) + " " + firstMatch(`resources_used.mem = (.*)`, full),
		})
	}
}

func (w watched) compareReport(records []jsonview.Record) {
	t := w.t
	var runs, failed uint64
	var slotSeconds, cpuSeconds float64
	for _, record := range records {
		cpuSeconds += record.Usage.CPUSeconds
		if record.Launch == "" {
			runs, slotSeconds = runs+1, slotSeconds+float64(record.Slots)*record.WallclockSeconds
			failed += render.If[uint64](record.Disposition == "done" && record.Cause != "deleted" && record.ExitStatus != 0, 1)
		}
	}
	for _, key := range []string{"user", "host"} {
		report := decoded[jsonview.Report](w, "gridiron report --by %s", key)
		same(t, "runs", map[string]uint64{"truth": 16, "report": report.Total.Runs + report.Total.Running, "qacct": runs})
		same(t, "first starts", map[string]uint64{"truth": 15, "report": report.Total.Starts})
		same(t, "failed runs", map[string]uint64{"truth": 8, "report": report.Total.Failed, "qacct": failed})
		var rows jsonview.ReportRow
		for _, row := range report.Rows {
			rows.SlotSeconds, rows.CPUSeconds = rows.SlotSeconds+row.SlotSeconds, rows.CPUSeconds+row.CPUSeconds
		}
		near(t, "slot seconds in qacct and by "+key, slotSeconds, rows.SlotSeconds)
		near(t, "CPU seconds in qacct and by "+key, cpuSeconds, rows.CPUSeconds)
	}
}
