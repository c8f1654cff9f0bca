package page

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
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
	"gridiron/server/ledger"
	"gridiron/server/public"
	"gridiron/server/state"
	"gridiron/server/summary"

	"google.golang.org/protobuf/types/known/timestamppb"
)

// sourcesOf gives the pages a core that has no jobs, a snapshot, and an accounting.
func sourcesOf(t *testing.T, snapshot *summary.Snapshot, records ...*pb.AccountingRecord) Sources {
	none := slices.Values([]*pb.Row{})
	loaded, err := state.Restore(none, none, slices.Values([]*pb.Record{}))
	timeline, timelineErr := OpenTimeline(filepath.Join(t.TempDir(), "timeline.json"))
	accounting, ledgerErr := ledger.Open(t.TempDir(), ledger.Stored{Last: uint64(len(records)), Records: records}, slog.New(slog.DiscardHandler))
	if err := errors.Join(err, timelineErr, ledgerErr); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = accounting.Close() })
	e := engine.Engine{Head: state.Head{Name: "head", User: "root"}}
	e.Load(loaded, 0, time.Now())
	return Sources{
		Timeline: timeline, Ledger: accounting,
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
		snapshot.Hosts = append(snapshot.Hosts, summary.Host{Name: fmt.Sprint("node", 60-i), Condition: summary.Condition{Health: summary.Up}, Slots: summary.Slots{Free: 2}})
	}
	snapshot.Hosts[0].Health, snapshot.Hosts[1].Health, snapshot.Hosts[1].Why = summary.Down, summary.Closed, "new disk"
	snapshot.Hosts[2].Health = summary.Off
	from := sourcesOf(t, snapshot)
	first := get(t, from, "/?hosts=junk", http.StatusOK, "node1 to node48: 0 of 96 slots", "node49 to node60", `href="/hosts/node60"`, "new disk",
		"<b>57</b> <span>of 60</span>", ">1 closed<", ">1 powered off<", ">1 down<")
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

func TestEndedJobsAreFoundByNameOwnerAndOutcome(t *testing.T) {
	var records []*pb.AccountingRecord
	for i := range uint64(60) {
		now := timestamppb.Now()
		records = append(records, &pb.AccountingRecord{
			Sequence: i + 1, Job: i + 1, Run: i + 1, Name: []byte("fit"), Owner: "alice", Submitted: now, Started: now, Ended: now,
			Disposition: pb.Disposition_DISPOSITION_DONE, Verdict: &pb.Verdict{Cause: pb.Cause_CAUSE_EXITED},
		})
	}
	records[0].Name, records[1].Owner, records[2].Name = []byte("for-bob[1]"), "bob", []byte("crash")
	records[2].Verdict.ExitStatus, records[2].Crashes = 139, []*pb.Crash{{Program: []byte("SECRET"), Host: "node1", Signal: 11, Fault: true}}
	from := sourcesOf(t, &summary.Snapshot{Taken: time.Now()}, records...)
	for path, want := range map[string]string{
		"/jobs?q=bob": "2 1", "/jobs?q=bob&owner=alice": "1", "/jobs?q=b[1": "1", "/jobs?q=c*": "3", "/jobs?owner=bob&state=junk": "2",
		"/jobs?state=failed": "3", "/jobs?state=time_limit": "", "/jobs?state=running": "", "/": "3",
	} {
		var got []string
		for _, match := range regexp.MustCompile(`id="ended-(\d+)"`).FindAllStringSubmatch(get(t, from, path, http.StatusOK).Body.String(), -1) {
			got = append(got, match[1])
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s lists %v, want %s", path, got, want)
		}
	}
	get(t, from, "/jobs", http.StatusOK, `id="ended-11"`, `href="/jobs?ended=250#ended"`)
	get(t, from, "/jobs?ended=250", http.StatusOK, `id="ended-1"`, "a process on node1 died of SIGSEGV")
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
	tile := tileOf(summary.Host{Condition: summary.Condition{Health: summary.Up}, Slots: summary.Slots{Used: 100, Free: 9900}}, []summary.JobSlots{{Slots: 5000}})
	if tile.Used != 5000 || tile.Free != 5000 || tile.Jobs[0].Cells != tile.FreeCells || 2*tile.FreeCells > mostCells {
		t.Errorf("got %+v", tile)
	}
}
