package page

import (
	"errors"
	"fmt"
	"iter"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/policy/explain"
	"gridiron/proto/pb"
	"gridiron/server/auth"
	"gridiron/server/core"
	"gridiron/server/engine"
	"gridiron/server/state"
	"gridiron/server/summary"
)

// sourcesOf gives the pages a core that has no jobs, a snapshot, and an accounting.
func sourcesOf(t *testing.T, snapshot *summary.Snapshot, records ...*pb.AccountingRecord) Sources {
	none := slices.Values([]*pb.Row{})
	loaded, err := state.Restore(none, none, slices.Values([]*pb.Record{}))
	timeline, timelineErr := OpenTimeline(filepath.Join(t.TempDir(), "timeline.json"))
	if err := errors.Join(err, timelineErr); err != nil {
		t.Fatal(err)
	}
	e := engine.Engine{Head: state.Head{Name: "head", User: "root"}}
	e.Load(loaded, 0, time.Now())
	return Sources{
		Head: "head", Timeline: timeline,
		Survey:   func(turn func(*core.Core)) error { turn(e.Core()); return nil },
		Snapshot: func() (*summary.Snapshot, error) { return snapshot, nil },
		Viewer:   func(*http.Request) (auth.Viewer, error) { return auth.Caller{}.Viewer(e.Core().State), nil },
		Accounting: func(request *pb.AccountingRequest) iter.Seq2[*pb.AccountingRecord, error] {
			return func(yield func(*pb.AccountingRecord, error) bool) {
				for _, record := range records {
					if record.Job == request.Job && !yield(record, nil) {
						return
					}
				}
			}
		},
	}
}

func get(t *testing.T, from Sources, path string, status int, texts ...string) *httptest.ResponseRecorder {
	t.Helper()
	answer := httptest.NewRecorder()
	New(from).ServeHTTP(answer, httptest.NewRequest(http.MethodGet, path, nil))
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
	snapshot.Hosts[0].Health = summary.Down
	from := sourcesOf(t, snapshot)
	first := get(t, from, "/?hosts=junk", http.StatusOK, "node1 to node48: 0 of 96 slots", "node49 to node60", "node60 is down", "<b>59</b><span>of 60</span>")
	if strings.Contains(first.Body.String(), `title="node49"`) {
		t.Error("the first page shows a host of the second")
	}
	get(t, from, "/?hosts=1", http.StatusOK, `title="node49"`)
}

func TestAUsersTextIsShownAsText(t *testing.T) {
	job := summary.Job{Label: summary.Label{ID: 7, Name: "<script>\u202e", Owner: "alice"}, Reason: explain.Hold, Similar: 1200}
	from := sourcesOf(t, &summary.Snapshot{Taken: time.Now(), Pending: []summary.Job{job}})
	get(t, from, "/", http.StatusOK, "&lt;script&gt;\ufffd", "+1,200 alike", ">Held<")
}

func TestAJobThatHasLeftIsShownFromTheAccounting(t *testing.T) {
	now := timestamppb.Now()
	from := sourcesOf(t, nil, &pb.AccountingRecord{
		Job: 7, Run: 1, Name: []byte("fit"), Owner: "alice", Submitted: now, Started: now, Ended: now, Verdict: &pb.Verdict{Cause: pb.Cause_CAUSE_TIME_LIMIT},
	})
	get(t, from, "/jobs/7", http.StatusOK, "fit", "It ran past its time limit.")
	get(t, from, "/jobs", http.StatusOK, "There are none.")
	for _, path := range []string{"/jobs/8", "/jobs/0", "/jobs/x"} {
		get(t, from, path, http.StatusNotFound, "No such job")
	}
}

func TestFindTakesEitherDialectsIdAndLeadsNowhereElse(t *testing.T) {
	from := sourcesOf(t, nil)
	for word, want := range map[string]string{"12": "/jobs/12", "+12.3": "/jobs/12", "12[3].head": "/jobs/12", "//elsewhere": "/jobs"} {
		if got := get(t, from, "/find?job="+word, http.StatusSeeOther).Header().Get("Location"); got != want {
			t.Errorf("%s leads to %s", word, got)
		}
	}
}

func TestAServerThatCannotAnswerSaysWhy(t *testing.T) {
	from := sourcesOf(t, nil)
	from.Snapshot = func() (*summary.Snapshot, error) { return nil, engine.ErrNotLeader }
	get(t, from, "/", http.StatusServiceUnavailable, "does not lead the cluster")
}

func TestEveryReasonHasItsWords(t *testing.T) {
	for _, reason := range slices.Concat(explain.WaitReasons, explain.EndReasons) {
		if wordings[reason].Short == "" {
			t.Errorf("%s has none", reason)
		}
	}
}

func TestATileOfAHugeHostHasFewSquaresAndAddsUp(t *testing.T) {
	tile := tileOf(summary.Host{Health: summary.Up, Slots: summary.Slots{Used: 100, Free: 9900}}, []summary.JobSlots{{Slots: 5000}})
	if tile.Used != 5000 || tile.Free != 5000 || tile.Jobs[0].Cells != tile.FreeCells || 2*tile.FreeCells > mostCells {
		t.Errorf("got %+v", tile)
	}
}
