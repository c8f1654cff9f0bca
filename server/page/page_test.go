package page

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"gridiron/policy/explain"
	"gridiron/policy/id"
	"gridiron/proto/pb"
	"gridiron/proto/trust"
	"gridiron/server/core"
	"gridiron/server/engine"
	"gridiron/server/public"
	"gridiron/server/state"
	"gridiron/server/summary"
)

// sourcesOf gives the pages a core that has no jobs, and a snapshot.
func sourcesOf(t *testing.T, snapshot *summary.Snapshot) Sources {
	none := slices.Values([]*pb.Row{})
	loaded, err := state.Restore(none, none, slices.Values([]*pb.Record{}))
	timeline, timelineErr := OpenTimeline(filepath.Join(t.TempDir(), "timeline.json"))
	if err := errors.Join(err, timelineErr); err != nil {
		t.Fatal(err)
	}
	e := engine.Engine{Head: state.Head{Name: "head", User: "root"}}
	e.Load(loaded, 0, time.Now())
	return Sources{
		Timeline: timeline,
		Survey:   func(turn func(*core.Core)) error { turn(e.Core()); return nil },
		Snapshot: func() (*summary.Snapshot, error) { return snapshot, nil },
	}
}

func get(t *testing.T, from Sources, path string, status int, texts ...string) *httptest.ResponseRecorder {
	t.Helper()
	answer := httptest.NewRecorder()
	Handler("head", func(r *http.Request, request *pb.PageRequest) (*pb.PageResponse, error) {
		return New(from).Render(r.Context(), request, trust.Caller{})
	}).ServeHTTP(answer, httptest.NewRequest(http.MethodGet, path, nil))
	if answer.Code != status {
		t.Errorf("%s: status %d, want %d", path, answer.Code, status)
	}
	for _, text := range texts {
		if !strings.Contains(answer.Body.String(), text) {
			t.Errorf("%s: %s is not in:\n%s", path, text, answer.Body)
		}
	}
	return answer
}

func TestTheOverviewDividesHostsIntoPagesInTheirNaturalOrder(t *testing.T) {
	snapshot := &summary.Snapshot{Taken: time.Now()}
	for i := range 60 {
		snapshot.Hosts = append(snapshot.Hosts, summary.Host{Name: fmt.Sprint("node", 60-i), Health: summary.Up, Slots: summary.Slots{Free: 2}})
	}
	snapshot.Hosts[0].Health, snapshot.Hosts[1].Health, snapshot.Hosts[1].Why = summary.Down, summary.Closed, "new disk"
	from := sourcesOf(t, snapshot)
	first := get(t, from, "/?hosts=junk", http.StatusOK, "node1 to node48: 0 of 96 slots", "node49 to node60", `href="/hosts/node60"`, "new disk",
		"<b>58</b> <span>of 60</span>", ">1 closed<", ">1 down<")
	if strings.Contains(first.Body.String(), `title="node49"`) {
		t.Error("the first page shows a host of the second")
	}
	get(t, from, "/?hosts=1", http.StatusOK, `title="node49"`)
	get(t, from, "/hosts", http.StatusOK, `id="host-node48"`, "page=1")
	get(t, from, "/hosts?page=1", http.StatusOK, `id="host-node49"`)
	get(t, from, "/hosts?state=closed", http.StatusOK, `id="host-node59"`, "new disk")
	get(t, from, "/hosts?page=9", http.StatusOK, "There are none.")
	get(t, from, "/hosts/node61", http.StatusNotFound, "No such host")
}

func TestAUsersTextIsShownAsText(t *testing.T) {
	job := summary.Job{Label: summary.Label{ID: 7, Name: "<script>\u202e", Owner: "alice"}, Reason: explain.Hold, Similar: 1200}
	from := sourcesOf(t, &summary.Snapshot{Taken: time.Now(), Pending: []summary.Job{job}})
	get(t, from, "/", http.StatusOK, "&lt;script&gt;\ufffd", "+1,200 alike", ">Held<")
}

func TestAnArrayShowsItsProgressAndLinksToEachTaskThatFailed(t *testing.T) {
	from := sourcesOf(t, nil)
	tasks := func(first, last, step uint32) []*pb.Range { return []*pb.Range{{First: first, Last: last, Step: step}} }
	from.Explain = func(context.Context, *public.Cluster, id.Job, *uint32) (*Answer, error) {
		return &Answer{Total: 200, Advice: []string{"Run `<this>`."}, Groups: []Group{
			{Reason: explain.Quota, Waits: true, Tasks: tasks(101, 200, 1)},
			{Reason: explain.Running, Tasks: tasks(1, 99, 2)},
			{Reason: explain.TimeLimit, HasEnded: true, Tasks: tasks(2, 100, 2)},
		}}, nil
	}
	get(t, from, "/jobs/10", http.StatusOK, "50 of 200 done", "Time limit <b>50</b>", `href="/jobs/10.100"`, "Waiting <b>100</b>", "and 80 more",
		`class="bad" x="0.00%" width="25.00%"`, `class="busy" x="25.00%"`, `class="idle" x="50.00%" width="50.00%"`, "<code>&lt;this&gt;</code>")
}

func TestAJobThatIsUnknownIsToldFromAServerThatCannotAnswer(t *testing.T) {
	from := sourcesOf(t, nil)
	from.Explain = func(_ context.Context, _ *public.Cluster, job id.Job, _ *uint32) (*Answer, error) {
		if job == 7 {
			return nil, fmt.Errorf("%w: %w", public.ErrUnavailable, engine.ErrNotLeader)
		}
		return nil, errors.New("job 8 is somebody else's")
	}
	get(t, from, "/jobs/7", http.StatusServiceUnavailable, "just now: this server does not lead the cluster.", `data-refresh="3"`)
	for _, path := range []string{"/jobs/8", "/jobs/0", "/jobs/x", "/jobs/8.99999999999"} {
		if body := get(t, from, path, http.StatusNotFound, "No such job").Body.String(); strings.Contains(body, "somebody") {
			t.Errorf("%s tells that the job exists", path)
		}
	}
}

func TestFindTakesEitherDialectsIdAndSearchesForAnythingElse(t *testing.T) {
	from := sourcesOf(t, nil)
	for word, want := range map[string]string{
		"12": "/jobs/12", "+12.3": "/jobs/12.3", "12[3].head": "/jobs/12.3", "12[].head.example.org": "/jobs/12", "12.1-9:1": "/jobs/12", "12[0]": "/jobs/12.0",
		"3d_render": "/jobs?q=3d_render", "2.align": "/jobs?q=2.align", "//elsewhere": "/jobs?q=%2F%2Felsewhere", "": "/jobs",
	} {
		if got := get(t, from, "/find?job="+word, http.StatusSeeOther).Header().Get("Location"); got != want {
			t.Errorf("%s leads to %s", word, got)
		}
	}
}

func TestEveryReasonHasItsWords(t *testing.T) {
	for _, reason := range slices.Concat(explain.WaitReasons, explain.EndReasons) {
		if wordings[reason].Short == "" {
			t.Errorf("%s has none", reason)
		}
	}
	for _, health := range summary.Healths {
		if healthWordings[health].Short == "" {
			t.Errorf("%s has none", health)
		}
	}
}

func TestATileOfAHugeHostHasFewSquaresAndAddsUp(t *testing.T) {
	tile := tileOf(summary.Host{Health: summary.Up, Slots: summary.Slots{Used: 100, Free: 9900}}, []summary.JobSlots{{Slots: 5000}})
	if tile.Used != 5000 || tile.Free != 5000 || tile.Jobs[0].Cells != tile.FreeCells || 2*tile.FreeCells > mostCells {
		t.Errorf("got %+v", tile)
	}
}
