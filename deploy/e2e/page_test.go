package e2e

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/user"
	"slices"
	"strings"
	"testing"
)

func TestNothingPrivateShows(t *testing.T) {
	w := newWatched(t)
	self, err := user.Current()
	w.must(err)
	w.run(`cd "$1"; mkdir SECRET-folder; cd SECRET-folder; echo 'echo SECRET-output; sleep "$2" # SECRET-script' >SECRET.sh
		qconf -sc >resources; echo 'ticket tk STRING == YES NO NONE 0' >>resources; qconf -Mc resources
		qconf -mattr queue complex_values ticket=SECRET-request all.q
		submit() { qsub -N project-x -cwd -o SECRET.out -v SECRET_NAME=SECRET-value -ac SECRET=context -A SECRET-account -M SECRET@localhost -l ticket=SECRET-request "$@"; }
		submit -q all.q@node1 -sync y SECRET.sh SECRET-argument 0
		submit -q all.q@node1 SECRET.sh SECRET-argument 600
		submit -q all.q@node1 -i /SECRET/input SECRET.sh
		submit -q all.q@node1 -pe mpi 2 SECRET.sh
		qconf -mattr queue tmpdir /SECRET/scratch all.q@node2
		submit -q all.q@node2 SECRET.sh
		submit -w n -l tk=SECRET-other SECRET.sh`, w.dir)
	w.await(w.server()+"/metrics", lines(`gridiron_waiting_jobs{reason="error"} 1`, `gridiron_hosts{state="sick"} 1`, `gridiron_waiting_jobs{reason="never"} 1`)...)

	addresses := []string{w.address + ":6471/metrics", w.address + ":6472/metrics"}
	for _, path := range strings.Fields("/ /metrics /targets /jobs /jobs/1 /jobs/2 /jobs/3 /jobs/4 /jobs/5 /jobs/6 /hosts /hosts/node1 /hosts/node2") {
		addresses = append(addresses, w.server()+path)
	}
	forbid := func(words ...string) {
		t.Helper()
		for _, address := range addresses {
			for line := range strings.Lines(w.get(address)) {
				if slices.ContainsFunc(words, func(word string) bool { return strings.Contains(line, word) }) {
					t.Errorf("%s shows %s", address, line)
				}
			}
		}
	}
	owner := []string{">" + self.Username + "<", `"` + self.Username + `"`, " of " + self.Username + ":"}
	w.await(w.server()+"/", "project-x", owner[0], owner[2])
	forbid("SECRET")

	w.run(`qmgr -c 'set server query_other_jobs = False'; qsub -N project-x -h -b y true`)
	w.await(w.server()+"/metrics", lines(`gridiron_waiting_jobs{reason="hold"} 1`)...) // so it has counted since
	w.await(w.server()+"/", "project-x", owner[0], owner[2])                           // the tester is a manager, but not from behind a proxy
	proxy := httptest.NewServer(httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: w.server()}))
	defer proxy.Close()
	outside := proxy.Listener.Addr().String()
	if _, err := fetch(outside + "/jobs/2"); err == nil || !strings.Contains(err.Error(), "404") {
		t.Errorf("a job's page through the proxy: %v", err)
	}
	addresses = []string{w.server() + "/metrics", outside + "/", outside + "/jobs", outside + "/jobs?q=project", outside + "/hosts", outside + "/hosts/node1", outside + "/targets"}
	forbid(append(owner, "SECRET", "project-x", `href="/jobs/`)...)
}

func TestPageOnlyReadsAndOnlyUnderItsOwnName(t *testing.T) {
	w := newWatched(t)
	for _, try := range []struct {
		method, host, path string
		want               int
	}{
		{"GET", "localhost:8080", "/?hosts=-1&span=aeon", http.StatusOK}, // as through an ssh tunnel
		{"GET", "localhost", "/jobs?from=99999999999999999999", http.StatusOK},
		{"GET", "localhost", "/jobs/7", http.StatusNotFound},
		{"GET", "localhost", "/jobs/seven", http.StatusNotFound},
		{"POST", "localhost", "/jobs/1", http.StatusMethodNotAllowed},
		{"GET", "elsewhere.example", "/", http.StatusMisdirectedRequest},
		{"GET", "elsewhere.example", "/metrics", http.StatusMisdirectedRequest},
	} {
		request, err := http.NewRequest(try.method, "http://"+w.server()+try.path, nil)
		w.must(err)
		request.Host = try.host
		response, err := http.DefaultClient.Do(request)
		w.must(err)
		w.must(response.Body.Close())
		if response.StatusCode != try.want {
			t.Errorf("%v: got %s", try, response.Status)
		}
	}
}
