//go:build browser

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

// submit runs qsub as a user. The tests' owners are root, daemon and nobody, which every Linux has.
func (w watched) submit(owner, arguments string, words ...string) {
	w.t.Helper()
	w.must(os.Chmod(w.dir, 0o755))
	w.run(`cd /; setpriv --reuid `+owner+` --regid "$(id -g `+owner+`)" --clear-groups qsub -o /dev/null -j y `+arguments, words...)
}

// headline is the first line of `gridiron why`.
func (w watched) headline(job string) string {
	w.t.Helper()
	w.run(`gridiron why "$1" >"$2/why"`, job, w.dir)
	line, _, _ := strings.Cut(w.read(filepath.Join(w.dir, "why")), "\n")
	return line
}

func TestBrowserTellsHowJobsEndedAsWhyDoes(t *testing.T) {
	w := newWatched(t)
	w.submit("daemon", `-N align_fail -b y exit 3`)
	w.submit("nobody", `-N 3d_render -b y 'kill -SEGV $$'`)
	w.submit("nobody", `-N overrun -l h_rt=1 -b y sleep 600`)
	w.submit("daemon", `-N sweep -t 1-40 -b y 'exit $((SGE_TASK_ID % 6 == 5))'`)
	w.submit("daemon", `-N mixed -t 1-152 -h -l h_rt=1 -b y sleep 600`)
	w.submit("nobody", `-N unwritable -i /SECRET/input -b y true`)
	w.run(`qdel 5 -t 2-152; qrls 5; until [ "$(qstat -u '*' | awk 'NR > 2 { print $5 }')" = Eqw ]; do sleep 0.1; done`)
	b := w.browseAs("root")

	for job, wanted := range map[string]string{
		"1": "exit status 3", "2": "SIGSEGV", "3": "h_rt=00:00:01", "4": "6 failed", "4.17": "exit status 1", "5": "1 failed and 151 deleted", "5.1": "time limit",
	} {
		b.open(w.server() + "/jobs/" + job)
		b.says("#headline", wanted)
		if job != "2" { // the command names the program that crashed
			b.says("#headline", w.headline(job))
		}
	}
	b.search("6")
	b.says("#headline", "can't open its input file: No such file or directory")
	b.lacks("body", "SECRET")
	b.search("5[]")
	b.says("main", "Deleted 151", "Time limit 1", "152 of 152 done")
	b.search("4")
	b.says("main", "Failed 6 5 11 17 23 29 35 Completed 34")
	b.photograph("array")
	b.click(`a[href="/jobs/4.17"]`)
	b.says("main", "Task 17 of job 4", "Run time")

	w.submit("daemon", `-N later -a "$(date -d '90 minutes' +%Y%m%d%H%M)" -b y true`)
	b.click(".brand")
	b.says("#job-7", "Start time", " in 1 h ")
	b.says("#failed", "align_fail", "sweep", "Deleted 151 Time limit 1")
	b.search("align_fail")
	b.says("#ended-1", "daemon", "failed with exit status 3")
	b.lacks("main", "sweep", "unwritable")
	b.search("3d_render")
	b.says("#ended-2", "nobody", "SIGSEGV")
	b.lacks("main", "overrun")
	b.search("nobody")
	b.says("main", "unwritable", "3d_render", "overrun")
	b.lacks("main", "align_fail")
	b.photograph("search")
	b.do(chromedp.SendKeys(chromedp.CSS("select"), "Time"))
	b.click(".filter button")
	b.says("#ended-3", "h_rt=00:00:01")
	b.lacks("main", "3d_render", "mixed")
}

func TestBrowserTellsWhyJobsWaitAndHostsAreClosed(t *testing.T) {
	w := newWatched(t)
	w.run(`qmod -d all.q@node2; pbsnodes -o -N 'new disk' node3`)
	w.submit("daemon", `-N throttled -t 1-9 -tc 1 -b y '[ $SGE_TASK_ID -lt 3 ] || sleep 600'`)
	w.submit("nobody", `-N wide -pe mpi 2 -b y true`)
	w.submit("nobody", `-N "$1" -h -b y true`, strings.Repeat("a_long_name_", 12))
	b := w.browseAs("root")

	b.open(w.server())
	b.says("#job-1", "Running", "2 of 9 done", "at most 1 at a time")
	b.lacks("#queue", "Quota")
	b.says("#job-2", "Resources", "no time limit")
	b.says("#job-3", "Held", "once it is released")
	b.says(".figures", "Hosts up 1 of 3 2 closed")
	b.says(".troubles", "node2 closed its queues were disabled by root@", "node3 closed taken offline by root@", ": new disk · since ")
	b.photograph("overview")
	b.click(`#host-node1 h3 a`)
	b.says("#job-1", "throttled", "daemon")
	b.search("2")
	b.says("main", w.headline("2"), "cannot be foreseen")
	b.click(`dd a[href="/jobs/1"]`)
	b.says("main", "2 of 9 done", "Running 1 3", "Waiting 6")

	b.do(chromedp.EmulateViewport(390, 800))
	for _, path := range []string{"/", "/jobs", "/jobs/1", "/jobs/3", "/hosts", "/hosts/node3"} {
		b.open(w.server() + path)
		b.holds(`document.documentElement.scrollWidth <= 390`)
		b.holds(`[...document.querySelectorAll("td, .pill")].every((cell) => cell.getBoundingClientRect().right <= 390)`)
		b.holds(`[...document.querySelectorAll(".list tbody tr")].every((row) => row.cells[1].getBoundingClientRect().top < row.cells[0].getBoundingClientRect().bottom)`)
		b.photograph("narrow" + strings.ReplaceAll(path, "/", "-"))
	}
}

func TestBrowserKeepsWhatIsTypedFocusedAndScrolledTo(t *testing.T) {
	const name = `"'><marquee>&amp;<img src=x onerror=alert(1)><script>alert(2)<!--{{.}}`
	w := newWatched(t)
	w.run(`for i in $(seq 40); do qsub -h -b y true; done`)
	b := w.browseAs("root")
	b.open(w.server() + "/jobs")

	b.do(chromedp.SendKeys(chromedp.CSS(`[name="owner"]`), "nob"), chromedp.SendKeys(chromedp.ID("search"), "align"))
	w.run(`qsub -N "$1" -l h_rt=600 -b y sleep 600`, name)
	b.says("#job-41", name, "Running")
	b.do(chromedp.KeyEvent("_fail"))
	b.holds(`document.querySelector("#search").value === "align_fail" && document.querySelector('[name="owner"]').value === "nob"`)

	b.do(chromedp.Focus(chromedp.CSS(`#job-39 .job`)), chromedp.KeyEvent(kb.Tab))
	b.holds(`(window.before = { focus: document.activeElement, top: scrollY }).top > 0`)
	w.run(`qalter -N renamed 39`)
	b.says("#job-39", "renamed")
	b.holds(`document.activeElement === before.focus && before.focus.closest("tr").id === "job-39" && scrollY === before.top`)
	w.run(`qdel 38`)
	b.becomes(`document.querySelector("#live #job-38") === null`)
	b.holds(`document.activeElement === before.focus`)

	// The name is text wherever it stands, and a page takes nothing from elsewhere.
	for _, path := range []string{"/", "/jobs", "/jobs/41"} {
		b.open(w.server() + path)
		b.says("main", name)
		b.holds(`document.querySelectorAll("marquee, [onerror], script").length === 1`)
		b.holds(`[...document.querySelectorAll("[href], [src]")].every((link) => new URL(link.href ?? link.src).origin === location.origin)`)
		b.holds(`getComputedStyle(document.querySelector(".cell.c5, .c5 .cell")).backgroundColor === "rgb(224, 127, 119)"`)
	}
}

func TestBrowserOutlastsAFailoverAndAnOutageAtAnyServersAddress(t *testing.T) {
	w := newWatched(t)
	w.run(`qmgr -c 'set server query_other_jobs = False'
		for s in server2 server3; do gridiron token --server | gridiron join --state "$1/$s" --name $s; done`, w.dir)
	w.must(w.start("server2"))
	w.must(w.start("server3"))
	w.run(`until gridiron servers | grep -q 'goes on if any one'; do sleep 0.1; done`)
	w.submit("nobody", `-N mine -h -b y true`)
	w.submit("daemon", `-N theirs -h -b y true`)
	w.submit("daemon", `-N theirs-failed -sync y -b y false || true`)
	w.submit("nobody", `-N mine-failed -b y false`)
	address := func(server int) string { return fmt.Sprint(w.address, ":649", server) }
	b := w.browseAs("nobody")

	// Each server shows the browser's owner their own jobs, and no others.
	for _, server := range []string{address(2), address(3), w.server()} {
		b.open(server + "/jobs/2")
		b.says("h1", "No such job")
		b.open(server)
		b.says("#queue", "mine", "Held 2")
		b.says("#failed", "mine-failed")
		b.lacks("body", "theirs", "daemon")
		b.search("daemon")
		b.lacks("body", "theirs")
	}
	b.click(".brand")

	// The server that the browser is at goes away, and another leads.
	w.crash("server")
	b.says("#notice", "This server does not answer")
	b.says("#queue", "mine")
	b.open(address(2))
	b.says("#queue", "mine")

	// One server of three cannot answer, whether the page was open already or not.
	w.crash("server3")
	b.says("#notice", "The cluster cannot answer just now")
	b.photograph("outage")
	b.open(address(2))
	b.says("#notice", "The cluster cannot answer just now")
	w.must(w.start("server"))
	b.says("#queue", "mine")
	b.becomes(`document.querySelector("#notice").innerText === "" && !document.body.classList.contains("stale")`)
}
