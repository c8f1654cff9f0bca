package history

import (
	"gridiron/policy/explain"
	"gridiron/proto/pb"
	"gridiron/server/segment"
)

// group has the sums of a pb.ReportRow.
type group struct {
	counts
	amounts
	key groupKey
}

// counts take each run once, though it may have several shares in one group. So those of the groups do not add up to the total.
type counts struct {
	// counted is the number of the last record that was counted.
	counted                                  int64
	runs, failed, preempted, running, starts uint64
	waitSeconds, longestWait                 float64
}

type amounts struct {
	slotSeconds, gpuSeconds, cpuSeconds float64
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

func (e efficiency) plus(more efficiency) efficiency {
	return efficiency{e.used + more.used, e.asked + more.asked}
}

func (a amounts) plus(b amounts) amounts {
	return amounts{a.slotSeconds + b.slotSeconds, a.gpuSeconds + b.gpuSeconds, a.cpuSeconds + b.cpuSeconds, a.time.plus(b.time), a.memory.plus(b.memory), a.gpu.plus(b.gpu)}
}

func (p period) endsRun(row *segment.Row) bool { return p.has(row.Ended) && !row.Is(segment.Running) }

// add takes a row that touches the period. A run is taken to have used its processors and GPUs evenly.
func (a *amounts) add(row *segment.Row, p period) {
	seconds, fraction := float64(min(row.Ended, p.until)-max(row.Started, p.since))/1e9, 1.0
	if row.Started < p.since || row.Ended > p.until {
		fraction = seconds / row.Ended.Sub(row.Started).Seconds()
	}
	a.cpuSeconds += float64(row.CPU) / 1e9 * fraction
	if row.Is(segment.Launch) {
		return // its run has the slots
	}
	slots := float64(row.Slots)
	a.slotSeconds, a.gpuSeconds = a.slotSeconds+slots*seconds, a.gpuSeconds+float64(row.GPUs)*seconds
	if row.PeakMemory > 0 { // or else it was not measured
		a.memory.add(float64(row.PeakMemory), float64(row.MemoryAsked), seconds*slots/float64(max(row.RunSlots, 1)))
	}
	// A run that was cut short says nothing of how long the job needs.
	if p.endsRun(row) && (row.Outcome == explain.Completed || row.Outcome == explain.TimeLimit) {
		a.time.add(float64(row.Wall)/1e9, float64(row.TimeAsked)/1e9, slots)
	}
	if row.Is(segment.GPUsMeasured) {
		a.gpu.add(row.GPUTime.Seconds()*fraction, float64(row.GPUs)*seconds, 1)
	}
}

// add takes a row that touches the period, and the number of its record.
func (c *counts) add(row *segment.Row, p period, record int64) {
	if row.Is(segment.Launch) || c.counted == record {
		return
	}
	c.counted = record
	if !p.endsRun(row) {
		c.running++
	} else {
		c.runs++
		if IsFailure(row.Outcome) && !row.Is(segment.Requeued) {
			c.failed++
		} else if row.Outcome == explain.Preempted {
			c.preempted++
		}
	}
	if p.has(row.Started) && row.Is(segment.FirstStart) {
		waited := float64(row.Waited) / 1e9
		c.starts, c.waitSeconds, c.longestWait = c.starts+1, c.waitSeconds+waited, max(c.longestWait, waited)
	}
}

func (g *group) proto(has capacity) *pb.ReportRow {
	return &pb.ReportRow{
		User: g.key.user, Project: g.key.project, Queue: g.key.queue, Host: g.key.host, Runs: g.runs, Failed: g.failed, Preempted: g.preempted, Running: g.running,
		SlotSeconds: g.slotSeconds, GpuSeconds: g.gpuSeconds, CpuSeconds: g.cpuSeconds, Slots: uint32(has.slots), Gpus: uint32(has.gpus),
		Starts: g.starts, WaitSeconds: g.waitSeconds, LongestWaitSeconds: g.longestWait, Time: g.time.proto(), Memory: g.memory.proto(), Gpu: g.gpu.proto(),
	}
}
