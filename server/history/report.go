package history

import (
	"cmp"
	"context"
	"encoding/binary"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/policy/config"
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

	total group
	// groups is keyed by the texts of a groupKey, each with its length. That is much quicker to look up than a struct.
	groups map[string]*group
	buffer []byte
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
		period: period, groups: map[string]*group{}, earliest: segment.Never,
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
		g := r.groupOf(r.keyOf(row.Owner, row.Project, row.Queue, row.Host))
		g.amounts.add(row, r.period)
		g.counts.add(row, r.period, r.records)
		r.total.counts.add(row, r.period, r.records)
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
	r.buffer = r.buffer[:0]
	for _, text := range [...]string{key.user, key.project, key.queue, key.host} {
		r.buffer = append(binary.AppendUvarint(r.buffer, uint64(len(text))), text...)
	}
	found := r.groups[string(r.buffer)]
	if found == nil {
		found = &group{key: groupKey{strings.Clone(key.user), strings.Clone(key.project), strings.Clone(key.queue), strings.Clone(key.host)}}
		r.groups[string(r.buffer)] = found
	}
	return found
}

func (r *report) finish(cluster *config.Cluster, own bool) *pb.ReportResponse {
	capacities, all := r.capacities(cluster)
	if !r.by.user && !r.by.project {
		for key := range capacities {
			r.groupOf(key) // an idle host or queue has a row too
		}
	}
	response := &pb.ReportResponse{Since: r.period.since.Proto(), Until: r.period.until.Proto(), Own: own}
	// The time before the accounting begins would count as idle.
	if r.period.has(r.earliest) {
		response.Since = r.earliest.Proto()
	}
	for _, g := range r.groups {
		r.total.amounts = r.total.plus(g.amounts)
		response.Rows = append(response.Rows, g.proto(capacities[groupKey{queue: g.key.queue, host: g.key.host}]))
	}
	response.Total = r.total.proto(all)
	slices.SortFunc(response.Rows, func(a, b *pb.ReportRow) int {
		return cmp.Or(cmp.Compare(a.User, b.User), cmp.Compare(a.Project, b.Project), cmp.Compare(a.Queue, b.Queue), cmp.Compare(a.Host, b.Host))
	})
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
