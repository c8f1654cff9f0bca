package history

import (
	"context"
	"math"
	"testing"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"pgregory.net/rapid"

	"gridiron/deploy/seeded"
	"gridiron/policy/accounting"
	"gridiron/policy/config"
	"gridiron/proto/pb"
)

var (
	byUser  = []pb.ReportRequest_Key{pb.ReportRequest_KEY_USER}
	byQueue = []pb.ReportRequest_Key{pb.ReportRequest_KEY_QUEUE}
	byHost  = []pb.ReportRequest_Key{pb.ReportRequest_KEY_HOST}
)

// reportOf is made 10,000 seconds after the epoch.
func reportOf(s Source, request *pb.ReportRequest) *pb.ReportResponse {
	return must(s.Report(context.Background(), request, at(10_000).AsTime()))
}

// wantRows takes each row in protobuf's text form. What that leaves out must be 0.
func wantRows(t *testing.T, rows []*pb.ReportRow, texts ...string) {
	t.Helper()
	if len(rows) != len(texts) {
		t.Fatalf("got %v, want %q", rows, texts)
	}
	for i, text := range texts {
		want := new(pb.ReportRow)
		must(0, prototext.Unmarshal([]byte(text), want))
		proto.Merge(want, &pb.ReportRow{Time: &pb.Efficiency{}, Memory: &pb.Efficiency{}, Gpu: &pb.Efficiency{}})
		if !proto.Equal(rows[i], want) {
			t.Errorf("\n got %v\nwant %v", rows[i], want)
		}
	}
}

func TestARunCountsWithThePartThatLiesInThePeriod(t *testing.T) {
	s, _ := sourceOf(t, run(1, 100, 500, using(200, 256), asking("h_rt", "1000"), asking("h_vmem", "1K"), func(e *pb.AccountingRecord) { e.Submitted = at(70) }))
	period := func(since, until int) []*pb.ReportRow {
		return reportOf(s, &pb.ReportRequest{Since: at(since), Until: at(until)}).Rows
	}
	wantRows(t, period(0, 100))
	wantRows(t, period(0, 200), "running:1 slot_seconds:100 cpu_seconds:50 starts:1 wait_seconds:30 longest_wait_seconds:30 memory{used:25600 asked:102400}")
	wantRows(t, period(200, 300), "running:1 slot_seconds:100 cpu_seconds:50 memory{used:25600 asked:102400}")
	wantRows(t, period(300, 600), "runs:1 slot_seconds:200 cpu_seconds:100 memory{used:51200 asked:204800} time{used:400 asked:1000}")
	wantRows(t, period(501, 600))
	if whole := reportOf(s, &pb.ReportRequest{Until: at(99_999)}); !proto.Equal(whole.Since, at(100)) || !proto.Equal(whole.Until, at(10_000)) {
		t.Errorf("the period is from %v to %v, want from the first start to now", whole.Since, whole.Until)
	}
}

// parallel has two slots on node1, and on node2 one each in two queues.
func parallel(e *pb.AccountingRecord) {
	e.Slots, e.Allocation = 4, &pb.Allocation{Shares: []*pb.Share{
		{Queue: "all.q", Host: "node1", Slots: 2}, {Queue: "all.q", Host: "node2", Slots: 1}, {Queue: "long.q", Host: "node2", Slots: 1},
	}}
}

func TestAParallelRunCountsOnEachHostAndOnceInAll(t *testing.T) {
	s, _ := sourceOf(t, run(1, 0, 10, parallel, using(20, 0), func(e *pb.AccountingRecord) {
		e.Allocation.Devices, e.Usage.GpuTime = []*pb.Devices{{Host: "node2", Gpus: []uint32{0, 3}}}, &durationpb.Duration{Seconds: 5}
	}))
	const gpus = " gpu_seconds:20 gpu{used:5 asked:20}"
	hosts := reportOf(s, &pb.ReportRequest{By: byHost})
	wantRows(t, hosts.Rows, "host:'node1' runs:1 starts:1 slot_seconds:20 cpu_seconds:10 ", "host:'node2' runs:1 starts:1 slot_seconds:20 cpu_seconds:10"+gpus)
	wantRows(t, []*pb.ReportRow{hosts.Total}, "runs:1 starts:1 slot_seconds:40 cpu_seconds:20"+gpus)
	wantRows(t, reportOf(s, &pb.ReportRequest{By: byUser, Queues: []string{"long*"}}).Rows, "user:'ann' runs:1 starts:1 slot_seconds:10 cpu_seconds:5")
}

func TestALaunchAddsItsProcessorTimeAndNothingElse(t *testing.T) {
	s, _ := sourceOf(t,
		run(1, 1, 9, using(7, 0), fails, func(e *pb.AccountingRecord) { e.Launch, e.Host, e.Slots = "1.node2", "node2", 4 }),
		run(1, 0, 10, parallel, using(3, 0), func(e *pb.AccountingRecord) { e.Launched = cpu(7) }))
	wantRows(t, reportOf(s, &pb.ReportRequest{By: byHost}).Rows,
		"host:'node1' runs:1 starts:1 slot_seconds:20 cpu_seconds:3", "host:'node2' runs:1 starts:1 slot_seconds:20 cpu_seconds:7")
}

func TestARerunIsUseButNoWait(t *testing.T) {
	s, _ := sourceOf(t,
		run(1, 50, 60, fails, requeued, func(e *pb.AccountingRecord) { e.Submitted, e.EarliestStart = at(0), at(45) }),
		run(1, 90, 95, fails, func(e *pb.AccountingRecord) { e.Submitted, e.Restarted = at(0), true }),
		run(2, 0, 70, deleted(1, 100)))
	wantRows(t, reportOf(s, &pb.ReportRequest{}).Rows, "runs:2 failed:1 slot_seconds:15 starts:1 wait_seconds:5 longest_wait_seconds:5")
}

func TestAnImportedLineCountsWithWhatItsCategoryAsksFor(t *testing.T) {
	line := accounting.RecordOf(run(1, 0, 10, using(8, 1024)))
	line.Slots, line.Category = 2, "-U staff -l gpu=1,h_rt=40,h_vmem=1K -pe smp 2"
	s, _ := sourceOf(t, line.Proto())
	wantRows(t, reportOf(s, &pb.ReportRequest{}).Rows,
		"runs:1 starts:1 slot_seconds:20 gpu_seconds:10 cpu_seconds:8 time{used:20 asked:80} memory{used:10240 asked:20480}")
}

func TestARunThatGoesOnCountsOnce(t *testing.T) {
	numbered := func(number uint64) func(*pb.AccountingRecord) { return func(e *pb.AccountingRecord) { e.Run = number } }
	s, core := sourceOf(t, run(1, 0, 100, numbered(1)))
	// The first has ended since the core was asked.
	core.after = 0
	core.running = []*pb.AccountingRecord{run(1, 0, 99, numbered(1)), run(2, 9000, 9999, numbered(2)), run(3, 9998, 9999, numbered(3))}
	wantRows(t, reportOf(s, &pb.ReportRequest{}).Rows, "runs:1 running:2 starts:3 slot_seconds:1100")
}

func TestEachQueueAndHostHasItsOwnCapacity(t *testing.T) {
	s, core := sourceOf(t, run(1, 0, 10))
	host := func(name string, queues ...string) *config.Host {
		h := &config.Host{Name: name}
		for _, queue := range queues {
			instance := &config.Instance{InstanceName: config.InstanceName{Queue: queue, Host: name}}
			instance.Slots, h.Instances = 8, append(h.Instances, instance)
		}
		return h
	}
	core.cluster = &config.Cluster{Hosts: map[string]*config.Host{"node1": host("node1", "all.q"), "node2": host("node2", "all.q", "long.q")}}
	const used = "runs:1 starts:1 slot_seconds:10 "
	wantRows(t, reportOf(s, &pb.ReportRequest{By: byHost}).Rows, used+"host:'node1' slots:8", "host:'node2' slots:16")
	wantRows(t, reportOf(s, &pb.ReportRequest{By: byQueue}).Rows, used+"queue:'all.q' slots:16", "queue:'long.q' slots:8")
	wantRows(t, reportOf(s, &pb.ReportRequest{By: byUser, Queues: []string{"all.q"}}).Rows, used+"user:'ann' slots:16")
}

func TestPrivateJobsAreNotCounted(t *testing.T) {
	s, core := sourceOf(t, run(1, 0, 10), run(2, 0, 20, owner("bob")))
	s.Viewer, core.running = viewer("ann", false), []*pb.AccountingRecord{run(3, 0, 30, owner("bob"), func(e *pb.AccountingRecord) { e.Run = 3 })}
	report := reportOf(s, &pb.ReportRequest{By: byUser})
	wantRows(t, append(report.Rows, report.Total), "user:'ann' runs:1 starts:1 slot_seconds:10", "runs:1 starts:1 slot_seconds:10")
	if !report.Own {
		t.Error("the report does not say that it is only ann's")
	}
}

func TestPeriodsAndRowsAddUpToTheRecords(t *testing.T) {
	records := workload()
	s, _ := sourceOf(t, records...)
	sums := func(rows ...*pb.ReportRow) (sum [4]float64) {
		for _, row := range rows {
			sum = [4]float64{sum[0] + float64(row.Runs), sum[1] + float64(row.Starts), sum[2] + row.SlotSeconds, sum[3] + row.CpuSeconds}
		}
		return sum
	}
	seeded.Check(t, func(t *rapid.T) {
		user := rapid.SampledFrom([]string{"", "user1"}).Draw(t, "user")
		want := new(pb.ReportRow)
		for _, e := range records {
			if e.Started != nil && (user == "" || e.Owner == user) {
				want.Runs, want.Starts, want.CpuSeconds = want.Runs+1, want.Starts+1, want.CpuSeconds+float64(e.Usage.UserTime.Seconds)
				want.SlotSeconds += float64(int64(e.Slots) * (e.Ended.Seconds - e.Started.Seconds))
			}
		}
		by := rapid.SliceOfN(rapid.SampledFrom([]pb.ReportRequest_Key{1, 2, 3, 4}), 0, 3).Draw(t, "by")
		middle := at(rapid.IntRange(-500, 4500).Draw(t, "middle"))
		before := reportOf(s, &pb.ReportRequest{By: by, Owners: []string{user}, Until: middle})
		after := reportOf(s, &pb.ReportRequest{By: by, Owners: []string{user}, Since: middle})
		for _, got := range [][4]float64{sums(before.Total, after.Total), sums(append(before.Rows, after.Rows...)...)} {
			for i, wanted := range sums(want) {
				if math.Abs(got[i]-wanted) > 1e-3 {
					t.Fatalf("got %v, want %v", got, sums(want))
				}
			}
		}
	})
}
