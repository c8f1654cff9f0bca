package history

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/policy/config"
	"gridiron/policy/explain"
	"gridiron/policy/pattern"
	"gridiron/policy/sched"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
	"gridiron/server/segment"
)

// maxRows bounds the memory that one report takes.
const maxRows = 100_000

// Report sums up the runs of a period, with those that still go on.
func (s Source) Report(ctx context.Context, request *pb.ReportRequest, now time.Time) (*pb.ReportResponse, error) {
	r, err := s.newReport(request, now)
	if err != nil {
		return nil, err
	}
	cluster, err := s.Live.Config()
	if err != nil {
		return nil, err
	}
	// The runs come before the accounting, so that one which ends in between is in both, and not in neither.
	running, after, err := s.Live.Running()
	if err != nil {
		return nil, err
	}
	segments, err := s.Ledger.Segments()
	if err != nil {
		return nil, err
	}
	if err := r.addEnded(ctx, &reader{Segments: segments}); err != nil {
		return nil, err
	}
	ended, err := segments.RunsAfter(after)
	if err != nil {
		return nil, err
	}
	var rows []segment.Row
	for _, run := range running {
		if !ended[run.Run] {
			rows = segment.AppendRows(rows[:0], run)
			r.addRunning(rows)
		}
	}
	if len(r.groups) > maxRows {
		return nil, errTooManyRows
	}
	return r.finish(cluster, !s.Viewer.SeesAll()), nil
}

var errTooManyRows = wire.PastLimit("the report would have more than %d rows; ask for fewer keys, users or hosts", maxRows)

// report is one call of Report.
type report struct {
	period                      period
	by                          struct{ user, project, queue, host bool }
	owner, project, queue, host filter

	total  group
	groups map[groupKey]*group
	// last is the group of the row before, which is often that of the next.
	last *group
	// earliest is the first time in the accounting.
	earliest segment.Time
	// records numbers the records and runs as they are added.
	records int64
}

type groupKey struct{ user, project, queue, host string }

func (s Source) newReport(request *pb.ReportRequest, now time.Time) (*report, error) {
	period, err := periodOf(request.Since, request.Until)
	if err != nil {
		return nil, err
	}
	period.until = min(period.until, segment.TimeOf(timestamppb.New(now)))
	if period.until < period.since {
		return nil, wire.Invalid("the period has not begun yet")
	}
	r := &report{
		period: period, groups: map[groupKey]*group{}, earliest: segment.Never,
		owner: s.owners(request.Owners), project: matching(pattern.Glob, request.Projects...),
		queue: matching(pattern.Glob, request.Queues...), host: matching(pattern.HostMatches, request.Hosts...),
	}
	keys := map[pb.ReportRequest_Key]*bool{
		pb.ReportRequest_KEY_USER: &r.by.user, pb.ReportRequest_KEY_PROJECT: &r.by.project,
		pb.ReportRequest_KEY_QUEUE: &r.by.queue, pb.ReportRequest_KEY_HOST: &r.by.host,
	}
	for _, key := range request.By {
		if keys[key] == nil {
			return nil, wire.Invalid("a report cannot be by %v", key)
		}
		*keys[key] = true
	}
	return r, nil
}

func (r *report) addEnded(ctx context.Context, from *reader) error {
	for number, header := range from.Headers() {
		if header != nil && (!r.period.mayOverlap(header) || !r.owner.passesAny(header.Owners)) {
			r.earliest = min(r.earliest, segment.Time(header.Earliest))
		} else if err := from.read(ctx, number, r.add); err != nil {
			return err
		} else if len(r.groups) > maxRows {
			return errTooManyRows
		}
	}
	return nil
}

func (r *report) addRunning(rows []segment.Row) {
	for i := range rows {
		rows[i].Flags |= segment.Running
	}
	r.add(rows)
}

// add takes all rows of some records.
func (r *report) add(rows []segment.Row) {
	for i := range rows {
		row := &rows[i]
		r.earliest = min(r.earliest, row.Started)
		if !row.Is(segment.Further) {
			r.records++
		}
		if row.Ended < r.period.since || row.Started >= r.period.until || row.Is(segment.Unstarted) ||
			!r.owner.passes(row.Owner) || !r.project.passes(row.Project) || !r.queue.passes(row.Queue) || !r.host.passes(row.Host) {
			continue
		}
		r.total.add(row, r.period, r.records)
		r.groupOf(r.keyOf(row.Owner, row.Project, row.Queue, row.Host)).add(row, r.period, r.records)
	}
}

func (r *report) keyOf(user, project, queue, host string) groupKey {
	keep := func(wanted bool, text string) string {
		if wanted {
			return text
		}
		return ""
	}
	return groupKey{keep(r.by.user, user), keep(r.by.project, project), keep(r.by.queue, queue), keep(r.by.host, host)}
}

func (r *report) groupOf(key groupKey) *group {
	if r.last == nil || r.last.key != key {
		r.last = r.groups[key]
	}
	if r.last == nil {
		r.last = &group{key: key}
		r.groups[key] = r.last
	}
	return r.last
}

// group has the sums of a pb.ReportRow.
type group struct {
	key groupKey
	// counted is the number of the last record that was counted. A run may have several shares in one group.
	counted int64

	runs, failed, running, starts       uint64
	slotSeconds, gpuSeconds, cpuSeconds float64
	waitSeconds, longestWait            float64
	time, memory, gpu                   efficiency
}

type efficiency struct{ used, asked float64 }

// add passes over what has asked for nothing.
func (e *efficiency) add(used, asked, weight float64) {
	if asked > 0 {
		e.used, e.asked = e.used+used*weight, e.asked+asked*weight
	}
}

func (e efficiency) proto() *pb.Efficiency { return &pb.Efficiency{Used: e.used, Asked: e.asked} }

// add takes a row that touches the period. A run is taken to have used its processors and GPUs evenly.
func (g *group) add(row *segment.Row, p period, record int64) {
	seconds, fraction := float64(min(row.Ended, p.until)-max(row.Started, p.since))/1e9, 1.0
	if row.Started < p.since || row.Ended > p.until {
		fraction = seconds / row.Ended.Sub(row.Started).Seconds()
	}
	g.cpuSeconds += float64(row.CPU) / 1e9 * fraction
	if row.Is(segment.Launch) {
		return // its run has the slots
	}
	ended, slots := p.has(row.Ended) && !row.Is(segment.Running), float64(row.Slots)
	g.slotSeconds, g.gpuSeconds = g.slotSeconds+slots*seconds, g.gpuSeconds+float64(row.GPUs)*seconds
	if row.PeakMemory > 0 { // or else it was not measured
		g.memory.add(float64(row.PeakMemory), float64(row.MemoryAsked), seconds*slots/float64(max(row.RunSlots, 1)))
	}
	// A run that was cut short says nothing of how long the job needs.
	if ended && (row.Outcome == explain.Completed || row.Outcome == explain.TimeLimit) {
		g.time.add(float64(row.Wall)/1e9, float64(row.TimeAsked)/1e9, slots)
	}
	if row.Is(segment.GPUsMeasured) {
		g.gpu.add(row.GPUTime.Seconds()*fraction, float64(row.GPUs)*seconds, 1)
	}
	if g.counted != record {
		g.counted = record
		g.count(row, ended, p.has(row.Started))
	}
}

func (g *group) count(row *segment.Row, ended, started bool) {
	if !ended {
		g.running++
	} else {
		g.runs++
		if IsFailure(row.Outcome) && !row.Is(segment.Requeued) {
			g.failed++
		}
	}
	if started && row.Is(segment.FirstStart) {
		waited := float64(row.Waited) / 1e9
		g.starts, g.waitSeconds, g.longestWait = g.starts+1, g.waitSeconds+waited, max(g.longestWait, waited)
	}
}

func (g *group) proto(has capacity) *pb.ReportRow {
	return &pb.ReportRow{
		User: g.key.user, Project: g.key.project, Queue: g.key.queue, Host: g.key.host, Runs: g.runs, Failed: g.failed, Running: g.running,
		SlotSeconds: g.slotSeconds, GpuSeconds: g.gpuSeconds, CpuSeconds: g.cpuSeconds, Slots: uint32(has.slots), Gpus: uint32(has.gpus),
		Starts: g.starts, WaitSeconds: g.waitSeconds, LongestWaitSeconds: g.longestWait, Time: g.time.proto(), Memory: g.memory.proto(), Gpu: g.gpu.proto(),
	}
}

func (r *report) finish(cluster *config.Cluster, own bool) *pb.ReportResponse {
	capacities, all := r.capacities(cluster)
	if !r.by.user && !r.by.project {
		for key := range capacities {
			r.groupOf(key) // an idle host or queue has a row too
		}
	}
	response := &pb.ReportResponse{
		Since: min(max(r.period.since, r.earliest), r.period.until).Proto(), Until: r.period.until.Proto(), Total: r.total.proto(all), Own: own,
	}
	for _, key := range slices.SortedFunc(maps.Keys(r.groups), func(a, b groupKey) int {
		return cmp.Or(cmp.Compare(a.user, b.user), cmp.Compare(a.project, b.project), cmp.Compare(a.queue, b.queue), cmp.Compare(a.host, b.host))
	}) {
		response.Rows = append(response.Rows, r.groups[key].proto(capacities[groupKey{queue: key.queue, host: key.host}]))
	}
	return response
}

type capacity struct{ slots, gpus int }

func (c capacity) plus(more capacity) capacity {
	return capacity{c.slots + more.slots, c.gpus + more.gpus}
}

// capacities counts what the report's queues and hosts have today: for each group's queue and host, and in all.
func (r *report) capacities(cluster *config.Cluster) (byKey map[groupKey]capacity, all capacity) {
	byKey = map[groupKey]capacity{}
	for _, host := range cluster.Hosts {
		var picked []*config.Instance
		instances := map[groupKey][]*config.Instance{}
		for _, instance := range host.Instances {
			if r.queue.passes(instance.Queue) && r.host.passes(host.Name) {
				key := r.keyOf("", "", instance.Queue, host.Name)
				picked, instances[key] = append(picked, instance), append(instances[key], instance)
			}
		}
		if picked == nil {
			continue
		}
		gpus := gpusOn(cluster, host)
		all = all.plus(capacity{sched.HostSlots(host, picked), gpus})
		for key, some := range instances {
			byKey[key] = byKey[key].plus(capacity{sched.HostSlots(host, some), gpus})
		}
	}
	return byKey, all
}

// gpusOn counts a GPU once, however many ids stand for it.
func gpusOn(cluster *config.Cluster, host *config.Host) int {
	if cluster.GPUs == nil {
		return 0
	}
	numbers := map[uint32]bool{}
	for _, id := range host.Maps[cluster.GPUs.Name] {
		numbers[id.GPU] = true
	}
	return len(numbers)
}
