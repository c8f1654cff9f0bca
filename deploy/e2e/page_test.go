package e2e

import (
	"fmt"
	"image/color"
	"image/png"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/html"
)

// browse has Chromium load a page, and gives the document that it made of it and the file of a screenshot.
// `go test -artifacts` keeps those files.
func (w watched) browse(path, name string) (document *html.Node, screenshot string) {
	screenshot = filepath.Join(w.t.ArtifactDir(), name+".png")
	arguments := []string{
		fmt.Sprint(patience.Seconds()), "chromium", "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE " + w.address,
		"--user-data-dir=" + filepath.Join(w.dir, "browser"), "--window-size=1280,900", "--screenshot=" + screenshot, "--dump-dom",
	}
	if os.Geteuid() == 0 {
		arguments = append(arguments, "--no-sandbox") // it does not start as root otherwise
	}
	var complaints strings.Builder
	chromium := exec.Command("timeout", append(arguments, "http://"+w.server()+path)...)
	chromium.Stderr = &complaints
	dumped, err := chromium.Output()
	if err != nil {
		w.t.Fatalf("chromium: %v\n%s", err, &complaints)
	}
	document, err = html.Parse(strings.NewReader(string(dumped)))
	w.must(err)
	return document, screenshot
}

func (w watched) shows(screenshot string, wanted color.RGBA) bool {
	picture, err := png.Decode(strings.NewReader(w.read(screenshot)))
	w.must(err)
	for y := range picture.Bounds().Dy() {
		for x := range picture.Bounds().Dx() {
			if color.RGBAModel.Convert(picture.At(x, y)) == wanted {
				return true
			}
		}
	}
	return false
}

func TestBrowserShowsAJobNameFullOfMarkupAsText(t *testing.T) {
	needProgram(t, "chromium")
	const name = `"'><marquee>&amp;<img src=x onerror=alert(1)><script>alert(2)<!--{{.}}`
	w := newWatched(t)
	w.run(`qsub -sync y -N "$1" -b y true
		qsub -N "$1" -l h_rt=3630 -pe mpi 5 -b y sleep 600
		qsub -N "$1" -pe mpi 4 -b y true`, name)
	w.await(w.server()+"/", `href="/jobs/2"`, `href="/jobs/3"`)

	colourOfJob := map[int]color.RGBA{2: {0x9a, 0x82, 0xd4, 0xff}, 3: {0x84, 0xb9, 0x62, 0xff}}
	for _, page := range []struct {
		name, path string
		job        int
		texts      []string
	}{
		{"overview", "/", 2, []string{"node3", "5 of 6", "Resources", "Job 2 " + name}},
		{"list", "/jobs", 3, []string{"Running", "Resources"}},
		{"waiting", "/find?job=3.head", 3, []string{"Job 3", "What it asks for is not free", "Expected start"}},
		{"ended", "/jobs/1", 0, []string{"Job 1", "Completed"}},
	} {
		document, screenshot := w.browse(page.path, page.name)
		var texts []string
		for node := range document.Descendants() {
			if node.Type == html.TextNode {
				texts = append(texts, node.Data)
			} else if node.Type == html.CommentNode || node.Data == "script" || node.Data == "marquee" {
				t.Errorf("%s: the name has become markup: %s", page.name, node.Data)
			}
			for _, attribute := range node.Attr {
				switch key, value := attribute.Key, attribute.Val; {
				case key == "title":
					texts = append(texts, value)
				case strings.HasPrefix(key, "on"), (key == "src" || key == "href") && (!strings.HasPrefix(value, "/") || strings.HasPrefix(value, "//")):
					t.Errorf("%s: has %s=%q", page.name, key, value)
				}
			}
		}
		for _, wanted := range append(page.texts, name) {
			if !slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(text, wanted) }) {
				t.Errorf("%s: does not say %q, only %q", page.name, wanted, texts)
			}
		}
		if page.job != 0 && !w.shows(screenshot, colourOfJob[page.job]) {
			t.Errorf("%s: nothing is painted in the colour of job %d", page.name, page.job)
		}
	}
}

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
	for _, path := range strings.Fields("/ /metrics /targets /jobs /jobs/1 /jobs/2 /jobs/3 /jobs/4 /jobs/5 /jobs/6") {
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
	addresses = []string{w.server() + "/metrics", outside + "/", outside + "/jobs", outside + "/targets"}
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
