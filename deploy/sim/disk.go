package main

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"gridiron/policy/config"
	"gridiron/proto/pb"
	"gridiron/proto/trust"
	"gridiron/proto/wire"
	"gridiron/server/auth"
	"gridiron/server/core"
	"gridiron/server/engine"
	"gridiron/server/state"
)

// disk is all that is durable: one server's store and accounting, or what several have agreed on.
type disk struct {
	number uint64
	// rows and log are encoded, so that nothing in a server's memory can reach them.
	rows    map[string][]byte
	log     []byte
	blobs   map[string]bool
	endings []*pb.AccountingRecord
	// lastJob and lastRun are the highest numbers that it knows of.
	lastJob, lastRun uint64
	// boots has the boot that each part of a run was meant for, where a record has told.
	boots map[part]string

	full bool
	// failsSync makes the next write report a failure, whether or not it has reached the disk.
	failsSync bool
}

type part struct {
	run  uint64
	host string
}

func (d *disk) clone() *disk {
	c := *d
	c.rows, c.log, c.blobs, c.endings = maps.Clone(d.rows), slices.Clip(d.log), maps.Clone(d.blobs), slices.Clip(d.endings)
	c.boots = map[part]string{}
	return &c
}

// store takes only the next commit, as the real one does.
func (d *disk) store(commit *pb.Commit) bool {
	require(commit.Number <= d.number+1, "commit %d follows commit %d", commit.Number, d.number)
	if commit.Number <= d.number {
		return false
	}
	d.number++
	for _, blob := range commit.Blobs {
		d.blobs[string(blob.Key)] = true
	}
	for _, ending := range commit.Accounting {
		d.endings = append(d.endings, proto.CloneOf(ending))
	}
	for _, record := range commit.Records {
		d.lastJob, d.lastRun = max(d.lastJob, record.GetSubmitted().GetJob()), max(d.lastRun, record.GetStarted().GetId())
		for host, boot := range record.GetStarted().GetParts() {
			d.boots[part{record.GetStarted().Id, host}] = boot
		}
	}
	d.log = append(d.log, must(proto.Marshal(&pb.Records{Records: commit.Records}))...)
	if commit.Checkpoint != nil {
		d.takeCheckpoint(commit.Checkpoint)
	}
	return true
}

func (d *disk) takeCheckpoint(checkpoint *pb.Checkpoint) {
	d.log = nil
	for _, keyed := range checkpoint.Rows {
		if delete(d.rows, string(keyed.Key)); keyed.Row != nil {
			d.rows[string(keyed.Key)] = must(proto.Marshal(keyed.Row))
		}
		if counters := keyed.Row.GetCounters(); counters != nil {
			d.lastJob, d.lastRun = counters.Job, counters.Run
		}
	}
	for _, digest := range checkpoint.Unused {
		delete(d.blobs, string(digest))
	}
}

func (d *disk) load() *state.State {
	var rows, jobs []*pb.Row
	for _, key := range slices.Sorted(maps.Keys(d.rows)) {
		row := new(pb.Row)
		if must(0, proto.Unmarshal(d.rows[key], row)); row.GetJob() != nil {
			jobs = append(jobs, row)
		} else {
			rows = append(rows, row)
		}
	}
	var log pb.Records
	must(0, proto.Unmarshal(d.log, &log))
	return must(state.Restore(slices.Values(rows), slices.Values(jobs), slices.Values(log.Records)))
}

func headOn(name string) state.Head {
	return state.Head{Name: name, User: root.Name, FirstUserUID: 1000}
}

// A silence that a real cluster would need minutes for takes a few steps here.
const (
	maxUnheard        = 6 * time.Second
	rescheduleUnknown = 12 * time.Second
)

// These are the disks of clusters whose hosts have joined.
var (
	defaultCluster      = sync.OnceValue(func() *disk { return newCluster(0) })
	reschedulingCluster = sync.OnceValue(func() *disk { return newCluster(rescheduleUnknown) })
)

func newCluster(rescheduleAfter time.Duration) *disk {
	d, e := &disk{rows: map[string][]byte{}, blobs: map[string]bool{}}, engine.Engine{Head: headOn("head1")}
	e.Load(d.load(), 0, epoch)
	c := e.Core()
	manager := must(auth.Authorize(c.State, trust.Caller{User: root}))
	for _, name := range hostNames {
		must(0, c.Enrolment.IssueToken(manager, &pb.IssueTokenRequest{Lifetime: durationpb.New(time.Hour)}, []byte(name)))
		must(0, c.Enrolment.Join(core.Applicant{Host: name, Secret: []byte(name), Fingerprint: []byte(name)}))
		must(0, c.Hosts.Connected(name, &pb.Hello{Protocol: wire.Protocol, Slots: slotsEach}))
		c.Hosts.Disconnected(name)
	}
	settings := config.Key{Kind: pb.Kind_KIND_SETTINGS, Name: config.Global}
	must(0, set(c, manager, settings, "max_unheard", fmt.Sprint(maxUnheard.Seconds())))
	must(0, set(c, manager, settings, "reschedule_unknown", fmt.Sprint(rescheduleAfter.Seconds())))
	d.store(e.Next().Commit)
	return d
}

// hangDisk keeps a server's writes from ending, well or badly, until freeDisk.
func (w *world) hangDisk() bool {
	return some(w, w.servers, func(s *server) bool { return leads(s) && !s.hung }, func(s *server) {
		w.say("the disk of %s hangs", s.name)
		s.hung = true
	})
}

func (w *world) fillDisk() bool {
	// Among several servers, one with a full disk is deposed.
	if w.disk.full || len(w.servers) > 1 {
		return false
	}
	w.say("the disk is full")
	w.disk.full = true
	return true
}

func (w *world) failSync() bool {
	w.disk.failsSync = true
	return true
}

func (w *world) freeDisk() bool {
	was := w.disk.full
	w.disk.full, w.disk.failsSync = false, false
	for _, s := range w.servers {
		was, s.hung = was || s.hung, false
	}
	return was
}
