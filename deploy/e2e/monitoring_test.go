package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

const monitoring = "../monitoring"

// watched is a cluster that a test looks at over HTTP.
type watched struct {
	*cluster
	t *testing.T
}

func newWatched(t *testing.T) watched {
	t.Parallel()
	c, err := newCluster()
	t.Cleanup(func() {
		if err := c.stop(t.Log); err != nil {
			t.Error(err)
		}
	})
	w := watched{c, t}
	w.must(err)
	return w
}

func (w watched) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

// run has a script's jobs discard their output, unless they say otherwise.
func (w watched) run(script string, args ...string) {
	w.t.Helper()
	w.must(w.shell(`set -e; qsub() { command qsub -o /dev/null -j y "$@"; }; `+script, args...))
}

func (w watched) server() string { return w.address + ":6470" }

func fetch(address string) (string, error) {
	response, err := http.Get("http://" + address)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s: %s: %s", address, response.Status, body)
	}
	return string(body), err
}

func (w watched) get(address string) string {
	w.t.Helper()
	body, err := fetch(address)
	w.must(err)
	return body
}

func (w watched) until(try func() error) {
	w.t.Helper()
	deadline := time.Now().Add(patience)
	for err := try(); err != nil; err = try() {
		if time.Now().After(deadline) {
			w.t.Fatal(err)
		}
		time.Sleep(200 * time.Millisecond)
	}
}

// await gives the first answer that has all of some texts.
func (w watched) await(address string, texts ...string) (body string) {
	w.t.Helper()
	w.until(func() error {
		body = w.get(address)
		for _, text := range texts {
			if !strings.Contains(body, text) {
				return fmt.Errorf("%s lacks %q:\n%s", address, text, body)
			}
		}
		return nil
	})
	return body
}

func (w watched) read(path string) string {
	w.t.Helper()
	content, err := os.ReadFile(path)
	w.must(err)
	return string(content)
}

// needProgram skips the test unless one of the programs is installed.
func needProgram(t *testing.T, names ...string) {
	for _, name := range names {
		if _, err := exec.LookPath(name); err == nil {
			return
		}
	}
	t.Skipf("needs %s", strings.Join(names, " or "))
}

func TestAlertRules(t *testing.T) {
	needProgram(t, "promtool")
	for _, arguments := range [][]string{{"check", "config", monitoring + "/prometheus.yml"}, {"test", "rules", monitoring + "/alerts_test.yml"}} {
		if output, err := exec.Command("promtool", arguments...).CombinedOutput(); err != nil {
			t.Errorf("promtool %s: %v\n%s", arguments[0], err, output)
		}
	}
	w := watched{t: t}
	for _, alert := range regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(w.read(monitoring+"/alerts.yml"), -1) {
		if !strings.Contains(w.read(monitoring+"/alerts_test.yml"), "alertname: "+alert[1]+"\n") {
			t.Errorf("%s has no test", alert[1])
		}
	}
}

// makeBusy leaves node1 at work with a slot to spare, node2 sick and with a lost GPU, node3 down, and jobs waiting for five reasons.
func (w watched) makeBusy() {
	bin := w.t.TempDir()
	w.must(os.WriteFile(bin+"/nvidia-smi", []byte("#!/bin/sh\necho GPU is lost; exit 15\n"), 0o755))
	w.daemonEnv = []string{"PATH=" + bin + ":" + os.Getenv("PATH")}
	w.crash("node2")
	w.must(w.start("node2"))
	w.await(w.server()+"/metrics", lines(`gridiron_lost_gpus{host="node2"} 1`)...)
	w.run(`qconf -sc >"$1/resources"; echo 'licence lic INT <= YES YES 0 0' >>"$1/resources"; qconf -Mc "$1/resources"
		qconf -mattr exechost complex_values licence=4 global
		qsub -q all.q@node1 -l licence=3 -b y sleep 600
		qsub -l licence=2 -t 1-7 -b y true
		qsub -h -b y true
		qsub -hold_jid 1 -b y true
		qsub -w n -l licence=5 -b y true
		qsub -q all.q@node1 -wd /no/such/folder -b y true
		qconf -mattr queue tmpdir /no/such/folder all.q@node2
		qsub -q all.q@node2 -b y true
		qconf -sconf | sed -e 1d -e 's/^max_unheard.*/max_unheard 00:00:01/' >"$1/global"; qconf -Mconf "$1/global"
		qsub -now y -q all.q@node3 -b y sleep 600`, w.dir)
	w.crash("node3")
	w.await(w.server()+"/metrics", lines(`gridiron_hosts{state="up"} 1`, `gridiron_host_trouble{host="node2",state="sick"} 1`, `gridiron_host_trouble{host="node3",state="down"} 1`,
		`gridiron_slots{state="used"} 2`, `gridiron_slots{state="free"} 1`, `gridiron_slots{state="unavailable"} 3`, `gridiron_unreachable_runs{host="node3"} 1`,
		`gridiron_consumable_used{level="cluster",resource="licence"} 3`, `gridiron_jobs{queue="all.q",state="running"} 2`,
		`gridiron_waiting_jobs{reason="resources"} 2`, `gridiron_waiting_tasks{reason="resources"} 8`, `gridiron_waiting_jobs{reason="hold"} 1`,
		`gridiron_waiting_jobs{reason="dependency"} 1`, `gridiron_waiting_jobs{reason="never"} 1`, `gridiron_waiting_jobs{reason="error"} 1`,
		`gridiron_submitted_total 8`)...)
}

func lines(texts ...string) []string {
	for i := range texts {
		texts[i] = "\n" + texts[i] + "\n"
	}
	return texts
}

// startPrometheus uses the shipped configuration, with this cluster's address and less waiting.
func (w watched) startPrometheus() (address string) {
	dir, address := w.t.TempDir(), w.address+":6480"
	adapt := strings.NewReplacer("127.0.0.1:6470", w.server(), "15s", "1s")
	for _, name := range []string{"prometheus.yml", "alerts.yml"} {
		w.must(os.WriteFile(filepath.Join(dir, name), []byte(adapt.Replace(w.read(filepath.Join(monitoring, name)))), 0o600))
	}
	prometheus := exec.CommandContext(w.t.Context(), "prometheus", "--log.level=warn",
		"--config.file="+dir+"/prometheus.yml", "--storage.tsdb.path="+dir+"/data", "--web.listen-address="+address)
	prometheus.Stderr = w.t.Output()
	w.must(prometheus.Start())
	w.t.Cleanup(func() { _ = prometheus.Wait() }) // the context has killed it
	return address
}

// dashboardQueries gives those of panels and of variables, as Grafana would send them.
func (w watched) dashboardQueries() (queries []string) {
	files, err := filepath.Glob(monitoring + "/dashboards/*.json")
	w.must(err)
	if len(files) == 0 {
		w.t.Fatal("there are no dashboards")
	}
	fill := strings.NewReplacer("$__rate_interval", "5m", "$server", w.server(), "$cluster", "gridiron", "$host", ".*")
	labelValues := regexp.MustCompile(`^label_values\((\w+), (\w+)\)$`)
	for _, file := range files {
		var dashboard struct {
			Templating struct {
				List []struct{ Type, Query string }
			}
			Panels []struct {
				Title   string
				Targets []struct{ Expr string }
			}
		}
		w.must(json.Unmarshal([]byte(w.read(file)), &dashboard))
		for _, variable := range dashboard.Templating.List {
			if variable.Type == "query" {
				queries = append(queries, labelValues.ReplaceAllString(variable.Query, `$1{$2!=""}`))
			}
		}
		for _, panel := range dashboard.Panels {
			if len(panel.Targets) == 0 {
				w.t.Errorf("%s: panel %q has no query", file, panel.Title)
			}
			for _, target := range panel.Targets {
				queries = append(queries, fill.Replace(target.Expr))
			}
		}
	}
	return queries
}

// wantData does not take NaN for data: it is what a quantile of nothing gives.
func wantData(prometheus, query string) error {
	body, err := fetch(prometheus + "/api/v1/query?query=" + url.QueryEscape(query))
	if err == nil && !regexp.MustCompile(`"value":\[[0-9.]+,"[0-9]`).MatchString(body) {
		return fmt.Errorf("no data from %s: %s", query, body)
	}
	return err
}

func TestEveryDashboardQueryGetsDataFromPrometheus(t *testing.T) {
	needProgram(t, "prometheus")
	w := newWatched(t)
	w.makeBusy()
	prometheus := w.startPrometheus()
	queries := append(w.dashboardQueries(),
		`ALERTS{alertname="GridironHostDown",host="node3"}`, `ALERTS{alertname="GridironHostSick",host="node2"}`,
		`ALERTS{alertname="GridironHostUnreachable",host="node3"}`, `ALERTS{alertname="GridironManyHostsLost"}`, `ALERTS{alertname="GridironGPULost",host="node2"}`,
		`ALERTS{alertname="GridironJobsStuck",reason="never"}`)
	queries = append(queries, regexp.MustCompile(`gridiron_\w+`).FindAllString(w.read(monitoring+"/alerts.yml"), -1)...)
	w.until(func() error {
		w.run(`qsub -sync y -b y true; ! qsub -sync y -b y false`) // rates need something to happen between two scrapes
		for ; len(queries) > 0; queries = queries[1:] {
			if err := wantData(prometheus, queries[0]); err != nil {
				return err
			}
		}
		return nil
	})
}

func TestManualListsExactlyTheMetricsThatThereAre(t *testing.T) {
	w := newWatched(t)
	w.makeBusy()
	w.run(`qsub -sync y -b y true`)
	names := func(pattern, text string) []string {
		found := map[string]bool{}
		for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
			found[match[1]] = true
		}
		return slices.Sorted(maps.Keys(found))
	}
	served := names(`# TYPE (gridiron_\w+)`, w.await(w.server()+"/metrics", "gridiron_run_seconds")+w.get(w.address+":6471/metrics"))
	if listed := names("`(gridiron_\\w+)`", w.read("../../docs/reference/metrics.md")); !slices.Equal(served, listed) {
		t.Errorf("served: %v\nlisted: %v", served, listed)
	}
}

func TestNoLabelGrowsWithJobs(t *testing.T) {
	w := newWatched(t)
	submitted := 0
	// Each job has a name, an account, a request and a queue pattern of its own.
	seriesAfter := func(rounds int) (series []string) {
		w.run(`for i in $(seq "$1" "$2"); do
			qsub -N "ends$i" -A "account$i" -q all.q@node1 -sync y -b y "exit $i" || true
			qsub -N "waits$i" -h -t "1-$i" -l "h_rt=$i" -q "all.[q$i]" -w n -b y true
		done`, fmt.Sprint(submitted+1), fmt.Sprint(submitted+rounds))
		submitted += rounds
		scraped := w.await(w.server()+"/metrics", lines(fmt.Sprint(`gridiron_waiting_jobs{reason="hold"} `, submitted))...) + w.get(w.address+":6471/metrics")
		return regexp.MustCompile(`(?m)^gridiron_\S+`).FindAllString(scraped, -1)
	}
	few := seriesAfter(2)
	for _, series := range seriesAfter(20) {
		if !slices.Contains(few, series) {
			t.Errorf("more jobs brought %s", series)
		}
	}
}
