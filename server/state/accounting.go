package state

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/policy/accounting"
	"gridiron/policy/reslist"
	"gridiron/policy/resource"
	"gridiron/policy/sched"
	"gridiron/proto/pb"
)

func (s *State) account(record *pb.AccountingRecord) {
	s.LastSequence++
	record.Sequence = s.LastSequence
	s.effects.Accounting = append(s.effects.Accounting, record)
}

func (s *State) describeJob(job *Job) *pb.AccountingRecord {
	spec := job.Spec()
	record := &pb.AccountingRecord{
		Job: uint64(job.ID), Name: spec.Name, Owner: job.Owner.Name, Group: cmp.Or(spec.Group, job.Owner.Group),
		Project: spec.Project, Department: s.Config().Department(job.Owner), Account: spec.Account,
		Category: spec.Category, Priority: spec.Priority, Submitted: timestamppb.New(job.Submitted),
		Array: job.Array(), SubmitHost: job.Host, FirstQueue: spec.FirstQueue, Starts: job.Counts.GetStarts(),
		Asked: spec.Hard.GetResources(), Class: spec.Class, Directory: spec.Files.GetDirectory(),
	}
	if spec.SingleQueue {
		record.EnteredQueue = spec.Queue
	}
	return record
}

// Describe fills an accounting record with what is known of a run so far.
func (s *State) Describe(run *Run) *pb.AccountingRecord {
	e := s.describeJob(run.Job)
	if run.Job.Array() {
		e.Task = uint32(run.Task)
	}
	e.Queue, e.Host, e.Reservation = run.First().Queue, run.First().Host, run.Reservation
	e.ParallelEnvironment, e.Slots = run.Allocation.ParallelEnvironment, uint32(sched.Slots(run.Allocation))
	e.Started, e.Ended, e.Verdict, e.Usage = run.Started, run.Ended, run.Verdict, run.Usage
	e.Crashes, e.UnusedHosts, e.Suspended = run.Crashes, run.UnusedHosts, run.Suspensions.GetPast()
	e.Run, e.Outputs, e.Pid = run.Id, run.Outputs, run.Pid
	e.Limits, e.Launched, e.Fullest = run.InForce, run.Launched, run.Fullest
	if run.Asked != nil {
		e.Asked = run.Asked.Resources
	}
	e.Restarted = run.Job.Restarted.Has(run.Task)
	if earliest := s.EarliestStart(run.Job); earliest.After(run.Job.Submitted) {
		e.EarliestStart = timestamppb.New(earliest)
	}
	if run.Job.SchedSpec.Parallelism != nil {
		e.Allocation = run.Allocation
	}
	for _, devices := range run.Allocation.Devices {
		if devices.Gpus != nil {
			e.Allocation = run.Allocation
		}
		if devices.Host == e.Host {
			e.BoundCores = accounting.Cores(devices)
		}
	}
	if e.Started == nil && !run.NeverBegan() {
		e.Started = run.Dispatched
	}
	return e
}

func (s *State) accountLaunches(run *Run, host string, launches []*pb.LaunchResult) {
	for i, launch := range launches {
		// The run's own usage has the launches' memory already, since its samples cover every process.
		used := launch.GetUsage()
		run.Launched = AddUsage(run.Launched, &pb.Usage{
			UserTime: used.GetUserTime(), SystemTime: used.GetSystemTime(), MaxRssBytes: used.GetMaxRssBytes(), BlocksIn: used.GetBlocksIn(), BlocksOut: used.GetBlocksOut(),
		})
		e := s.Describe(run)
		for _, share := range run.Allocation.Shares {
			if share.Host == host {
				e.Queue, e.Host = share.Queue, host
				break
			}
		}
		e.Run, e.Outputs, e.Pid, e.Allocation, e.Asked, e.Crashes, e.UnusedHosts, e.EnteredQueue, e.FirstQueue = 0, nil, 0, nil, nil, nil, nil, "", ""
		e.Launch, e.Disposition, e.BoundCores = fmt.Sprintf("%d.%s", i+1, host), pb.Disposition_DISPOSITION_DONE, ""
		e.Limits, e.Launched, e.Fullest = nil, nil, nil
		e.Started, e.Ended, e.Usage, e.Suspended = launch.Started, launch.Ended, launch.Usage, nil
		if s.Config().Hosts[run.First().Host].Settings.AccountReserved {
			e.ReservedUsage = new(pb.Usage) // the run's own record has all that was held
		}
		e.Verdict = &pb.Verdict{Cause: pb.Cause_CAUSE_EXITED, ExitStatus: launch.ExitStatus, Signal: launch.Signal, Host: host}
		s.account(e)
	}
}

// reservedUsage is what a run would have used with all of its slots busy, and all the memory that it may use taken.
func (s *State) reservedUsage(run *Run, record *pb.AccountingRecord) *pb.Usage {
	held := new(pb.Usage)
	if record.Started != nil {
		held = sched.Reserved(sched.Slots(run.Allocation), s.reservedMemory(run), record.Ended.AsTime().Sub(record.Started.AsTime()))
	}
	held.BlocksIn, held.BlocksOut = run.Usage.GetBlocksIn(), run.Usage.GetBlocksOut()
	return held
}

// reservedMemory is the lower of a run's h_vmem and s_vmem, its own or its queue's, as in Grid Engine. Without either it is the memory that the run holds.
func (s *State) reservedMemory(run *Run) float64 {
	slots, lowest := sched.Slots(run.Allocation), math.Inf(1)
	asked, queue := run.Request().PerSlot(slots), s.Config().Instance(sched.InstanceOf(run.First()))
	for _, name := range [...]string{reslist.UsedMemory, "s_vmem"} {
		limit, _ := resource.Memory.Parse(cmp.Or(asked.Value(name), "0")) // admission has checked it
		if limit.Number == 0 && queue != nil {
			limit = queue.Limits[name]
		}
		if !slices.ContainsFunc(sched.TotalLimits(run.Allocation), func(total *pb.Limit) bool { return total.Name == name }) {
			limit.Number *= float64(slots)
		}
		if limit.Number > 0 {
			lowest = min(lowest, limit.Number)
		}
	}
	if math.IsInf(lowest, 1) {
		return sched.MemoryHeld(run.Allocation)
	}
	return lowest
}

// AddUsage sums what two hosts used side by side.
func AddUsage(a, b *pb.Usage) *pb.Usage {
	if a == nil || b == nil {
		return cmp.Or(a, b)
	}
	gpuTime := cmp.Or(a.GpuTime, b.GpuTime) // it stays absent unless some host has measured it
	if a.GpuTime != nil && b.GpuTime != nil {
		gpuTime = durationpb.New(a.GpuTime.AsDuration() + b.GpuTime.AsDuration())
	}
	return &pb.Usage{
		UserTime:            durationpb.New(a.UserTime.AsDuration() + b.UserTime.AsDuration()),
		SystemTime:          durationpb.New(a.SystemTime.AsDuration() + b.SystemTime.AsDuration()),
		MemoryBytes:         a.MemoryBytes + b.MemoryBytes,
		PeakMemoryBytes:     a.PeakMemoryBytes + b.PeakMemoryBytes,
		MemoryByteSeconds:   a.MemoryByteSeconds + b.MemoryByteSeconds,
		MaxRssBytes:         max(a.MaxRssBytes, b.MaxRssBytes),
		PeakScratchBytes:    max(a.PeakScratchBytes, b.PeakScratchBytes),
		MinorFaults:         a.MinorFaults + b.MinorFaults,
		MajorFaults:         a.MajorFaults + b.MajorFaults,
		BlocksIn:            a.BlocksIn + b.BlocksIn,
		BlocksOut:           a.BlocksOut + b.BlocksOut,
		VoluntarySwitches:   a.VoluntarySwitches + b.VoluntarySwitches,
		InvoluntarySwitches: a.InvoluntarySwitches + b.InvoluntarySwitches,
		GpuTime:             gpuTime,
		PeakGpuMemoryBytes:  a.PeakGpuMemoryBytes + b.PeakGpuMemoryBytes,
	}
}
