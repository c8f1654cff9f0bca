package metrics_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/proto/pb"
	"gridiron/proto/rpc"
	"gridiron/server/engine"
	"gridiron/server/metrics"
	"gridiron/server/summary"
)

func scrape(collectors ...prometheus.Collector) *httptest.ResponseRecorder {
	registry, answer := prometheus.NewPedanticRegistry(), httptest.NewRecorder()
	registry.MustRegister(collectors...)
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	return answer
}

func wantLines(t *testing.T, answer *httptest.ResponseRecorder, lines ...string) {
	t.Helper()
	for _, line := range lines {
		if !strings.Contains(answer.Body.String(), "\n"+line+"\n") {
			t.Errorf("%s is not in:\n%s", line, answer.Body)
		}
	}
}

func giving(snapshot *summary.Snapshot, err error) func() (*summary.Snapshot, error) {
	return func() (*summary.Snapshot, error) { return snapshot, err }
}

func TestGaugesShowTheSnapshotAndZeroForWhatItLacks(t *testing.T) {
	wantLines(t, scrape(metrics.Gauges(giving(&summary.Snapshot{
		Hosts:  []summary.Host{{Name: "node1", Condition: summary.Condition{Health: summary.Up}, LostGPUs: 3}, {Name: "node2", Condition: summary.Condition{Health: summary.Down}, UnreachableRuns: 2}},
		Slots:  summary.Slots{Used: 3, Free: 1},
		Queues: map[string]*summary.Slots{"all.q": {Unavailable: 4}},
		States: map[summary.QueueState]summary.Count{{State: summary.Running, Queue: "all.q"}: {Jobs: 1, Tasks: 3}},
		Users:  []summary.User{{Name: "alice", Slots: 3}},
	}, nil))),
		`gridiron_jobs{queue="all.q",state="running"} 1`, `gridiron_tasks{queue="all.q",state="running"} 3`, `gridiron_jobs{queue="*",state="held"} 0`,
		`gridiron_waiting_jobs{reason="quota"} 0`, `gridiron_slots{state="used"} 3`, `gridiron_queue_slots{queue="all.q",state="unavailable"} 4`,
		`gridiron_hosts{state="down"} 1`, `gridiron_hosts{state="sick"} 0`, `gridiron_host_trouble{host="node2",state="down"} 1`,
		`gridiron_unreachable_runs{host="node2"} 2`, `gridiron_lost_gpus{host="node1"} 3`, `gridiron_user_slots{user="alice"} 3`)
}

func TestAPrivateClusterNamesNoUserAndALargeOneFewHosts(t *testing.T) {
	snapshot := &summary.Snapshot{Private: true, Users: []summary.User{{Name: "alice"}}}
	for i := range 150 {
		snapshot.Hosts = append(snapshot.Hosts, summary.Host{Name: fmt.Sprint("node", i), Condition: summary.Condition{Health: summary.Sick}})
	}
	text := scrape(metrics.Gauges(giving(snapshot, nil))).Body.String()
	if named := strings.Count(text, "gridiron_host_trouble{"); named != 100 || strings.Contains(text, "alice") {
		t.Errorf("%d hosts are named in:\n%s", named, text)
	}
}

func TestAFollowerReportsOnlyOnItselfAndAFailureIsNoEmptyCluster(t *testing.T) {
	own := metrics.ServerGauges(func() (metrics.ServerState, error) { return metrics.ServerState{Unwritable: true}, nil })
	answer := scrape(own, metrics.Gauges(giving(nil, engine.ErrNotLeader)))
	wantLines(t, answer, "gridiron_leader 0", "gridiron_store_unwritable 1")
	if strings.Contains(answer.Body.String(), "gridiron_jobs") {
		t.Errorf("a follower reports:\n%s", answer.Body)
	}
	if answer := scrape(metrics.Gauges(giving(nil, errors.New("failed")))); answer.Code != http.StatusInternalServerError {
		t.Errorf("a failure gives status %d", answer.Code)
	}
}

func TestTargetsAreTheHostsWhoseMetricsCanBeReached(t *testing.T) {
	answer := httptest.NewRecorder()
	metrics.Targets(answer, giving(&summary.Snapshot{Hosts: []summary.Host{{Name: "node1", Metrics: "node1:6471"}, {Name: "node2"}}}, nil))
	if want := `[{"targets":["node1:6471"],"labels":{"host":"node1"}}]` + "\n"; answer.Body.String() != want {
		t.Errorf("got %s", answer.Body)
	}
}

func TestEventsCountTasksAndNotLaunches(t *testing.T) {
	events, exited := metrics.NewEvents(), &pb.Verdict{Cause: pb.Cause_CAUSE_EXITED}
	events.Committed(
		[]*pb.Record{{Decision: &pb.Record_Submitted{Submitted: &pb.Submitted{}}}, {}},
		[]summary.Start{{Queue: "all.q", Waited: 2 * time.Second}},
		[]*pb.AccountingRecord{
			{Run: 1, Queue: "all.q", Started: &timestamppb.Timestamp{Seconds: 100}, Ended: &timestamppb.Timestamp{Seconds: 130}, Verdict: exited},
			{Launch: "1.node2", Verdict: exited},
			{Unstarted: []*pb.Range{{First: 1, Last: 5, Step: 1}}, Verdict: &pb.Verdict{Cause: pb.Cause_CAUSE_DELETED}},
		})
	events.Answered(rpc.Cluster_Submit_FullMethodName, time.Now(), status.Error(codes.Unavailable, ""))
	wantLines(t, scrape(events.Collectors()...),
		"gridiron_submitted_total 1", `gridiron_wait_seconds_sum{queue="all.q"} 2`, `gridiron_run_seconds_sum{queue="all.q"} 30`,
		`gridiron_endings_total{reason="completed"} 1`, `gridiron_endings_total{reason="deleted"} 5`, `gridiron_endings_total{reason="host_lost"} 0`,
		`gridiron_rpc_total{code="Unavailable"} 1`, `gridiron_rpc_seconds_count{method="Submit"} 1`)
}
