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
	rows map[string][]byte
	log  []byte
	// blobs has the size of each script and environment.
	blobs   map[state.Digest]int
	records []*pb.AccountingRecord
	// lastJob and lastRun are the highest numbers on the disk.
	lastJob, lastRun uint64
	// boots has the boot that each part of a run was meant for, where a record has said.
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
	c.rows, c.log, c.blobs, c.records = maps.Clone(d.rows), slices.Clip(d.log), maps.Clone(d.blobs), slices.Clip(d.records)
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
		d.blobs[state.Digest(blob.Key)] = len(blob.Value)
	}
	for _, record := range commit.Accounting {
		d.records = append(d.records, proto.CloneOf(record))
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
		delete(d.rows, string(keyed.Key))
		if keyed.Row != nil {
			d.rows[string(keyed.Key)] = must(proto.Marshal(keyed.Row))
		}
		if counters := keyed.Row.GetCounters(); counters != nil {
			d.lastJob, d.lastRun = counters.Job, counters.Run
		}
	}
	for _, digest := range checkpoint.Unused {
		delete(d.blobs, state.Digest(digest))
	}
}

func (d *disk) load() *state.State {
	var rows, jobs []*pb.Row
	for _, key := range slices.Sorted(maps.Keys(d.rows)) {
		row := new(pb.Row)
		must(0, proto.Unmarshal(d.rows[key], row))
		if row.GetJob() != nil {
			jobs = append(jobs, row)
		} else {
			rows = append(rows, row)
		}
	}
	var log pb.Records
	must(0, proto.Unmarshal(d.log, &log))
	loaded := must(state.Restore(slices.Values(rows), slices.Values(jobs), slices.Values(log.Records)))
	loaded.MeasureBlobs(maps.All(d.blobs))
	return loaded
}

func (d *disk) hasBlob(digest []byte) bool {
	_, found := d.blobs[state.Digest(digest)]
	return found
}

func headOn(name string) state.Head {
	return state.Head{Name: name, User: root.Name, FirstUserUID: 1000}
}

// What a real cluster would need minutes for takes a few steps here.
const (
	maxUnheard        = 6 * time.Second
	rescheduleUnknown = 12 * time.Second
	bootTimeout       = 6 * time.Second
)

const (
	guestQueue, ownerQueue = "all.q", "owner.q"
	preemptLimit           = 1
)

// site is how a seed's cluster is configured.
type site struct {
	// reschedules is set in some harsh worlds, where the site has set reschedule_unknown.
	reschedules bool
	// hasOwners adds a queue that preempts all.q. savesPower has idle hosts powered off.
	hasOwners, savesPower bool
}

// firstDisks has each site's first disk, on which the hosts have joined already.
var firstDisks sync.Map

func (s site) firstDisk() *disk {
	made, _ := firstDisks.LoadOrStore(s, sync.OnceValue(s.newCluster))
	return made.(func() *disk)().clone()
}

func (s site) newCluster() *disk {
	d, e := &disk{rows: map[string][]byte{}, blobs: map[state.Digest]int{}}, engine.Engine{Head: headOn("head1")}
	e.Load(d.load(), 0, epoch)
	c := e.Core()
	manager := must(auth.Authorize(c.State, trust.Caller{User: root}))
	for _, name := range hostNames {
		must(0, c.Enrolment.IssueToken(manager, &pb.IssueTokenRequest{Lifetime: durationpb.New(time.Hour)}, []byte(name)))
		must(0, c.Enrolment.Join(core.Applicant{Host: name, Secret: []byte(name), Fingerprint: []byte(name)}))
		must(0, c.Hosts.Connected(name, &pb.Hello{Protocol: wire.Protocol, Slots: slotsPerHost}))
		c.Hosts.Disconnected(name)
	}
	settings := config.Key{Kind: pb.Kind_KIND_SETTINGS, Name: config.Global}
	must(0, set(c, manager, settings, "max_unheard", fmt.Sprint(maxUnheard.Seconds())))
	if s.reschedules {
		must(0, set(c, manager, settings, "reschedule_unknown", fmt.Sprint(rescheduleUnknown.Seconds())))
	}
	must(0, set(c, manager, settings, "boot_timeout", fmt.Sprint(bootTimeout.Seconds())))
	if s.savesPower {
		for _, setting := range [][2]string{{"power_hosts", "node2,node3"}, {"power_down_program", "/down"}, {"power_up_program", "/up"}, {"power_idle_time", "1"}} {
			must(0, set(c, manager, settings, setting[0], setting[1]))
		}
	}
	if s.hasOwners {
		addOwners(c, manager)
	}
	d.store(e.Next().Commit)
	return d
}

// addOwners has the owners' queue share each host's slots with the guests'.
func addOwners(c *core.Core, manager auth.Caller) {
	owners := proto.CloneOf(c.State.Objects[config.Key{Kind: pb.Kind_KIND_QUEUE, Name: guestQueue}])
	owners.Name = ownerQueue
	config.Set(owners, "preempt_list", guestQueue)
	must(c.Configuration.Change(manager, &pb.ConfigureRequest{Changes: []*pb.Change{{New: owners}}}))
	must(0, set(c, manager, config.Key{Kind: pb.Kind_KIND_SCHEDULER, Name: config.Global}, "params", fmt.Sprint(config.PreemptLimit, "=", preemptLimit)))
	for _, name := range hostNames {
		must(0, set(c, manager, config.Key{Kind: pb.Kind_KIND_EXEC_HOST, Name: name}, "complex_values", fmt.Sprint("slots=", slotsPerHost)))
	}
}
