// Package upgrade converts the jobs, runs and accounting records that release 0.1.0 stored into today's job model.
//
// It works on a message as that is read, and leaves today's messages alone. So one conversion serves the store's rows
// and records, the Raft log, backups and the accounting, and no file has to be rewritten. The old fields are in upgrade.proto.
package upgrade

import (
	"cmp"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"gridiron/policy/reslist"
	"gridiron/proto/pb"
)

// take moves a message's unknown fields into old, and reports whether there were any.
func take(from, old proto.Message) bool {
	message := from.ProtoReflect()
	if !message.IsValid() || len(message.GetUnknown()) == 0 || proto.Unmarshal(message.GetUnknown(), old) != nil {
		return false
	}
	message.SetUnknown(old.ProtoReflect().GetUnknown())
	return true
}

func Spec(spec *pb.JobSpec) {
	var old pb.OldJobSpec
	if take(spec, &old) {
		for _, jobs := range old.After {
			spec.Dependencies = append(spec.Dependencies, &pb.Dependency{Event: pb.Dependency_EVENT_ENDED, Jobs: jobs})
		}
		for _, jobs := range old.AfterTasks {
			spec.Dependencies = append(spec.Dependencies, &pb.Dependency{Event: pb.Dependency_EVENT_ENDED, Jobs: jobs, TaskByTask: true})
		}
	}
	if old.QueueRequest != nil {
		spec.Queue, spec.FirstQueue = old.QueueRequest.Queue, old.QueueRequest.FirstQueue
		spec.SingleQueue, spec.ClockStartsWithCommand, spec.HooksGetArguments, spec.NumberedSlots = true, true, true, true
		spec.GracefulKill, spec.ListedAfterEnd, spec.RunFollowsChanges = true, true, true
		spec.Hard = cmp.Or(spec.Hard, &pb.ResourceRequest{})
		spec.Hard.Resources = oneList(spec.Hard.Resources, old.QueueRequest, old.Limits)
	}
	var exclusive pb.OldExclusive
	if take(spec.GetParallelism(), &exclusive) && exclusive.Exclusive {
		origin := pb.Resource_ORIGIN_UNSPECIFIED
		if spec.SingleQueue {
			origin = pb.Resource_ORIGIN_DERIVED
		}
		spec.Hard = cmp.Or(spec.Hard, &pb.ResourceRequest{})
		spec.Hard.Resources = append(spec.Hard.Resources, reslist.Exclusive(origin))
	}
	for _, chunk := range spec.GetParallelism().GetChunks() {
		var old pb.OldChunk
		if take(chunk, &old) {
			reslist.SetGPUs(chunk, old.GpusPerHost)
		}
	}
}

// oneList merges the three lists that a job had. Hard repeated the keywords as plain requests, besides what a verifier
// had added. The limits repeated them too, besides those that came from a queue's maximum or from select.
func oneList(hard reslist.List, asked *pb.OldQueueRequest, limits []*pb.OldLimit) reslist.List {
	list := slices.Concat(translate(asked.Resources), translate(asked.Defaults).As(pb.Resource_ORIGIN_DEFAULT))
	for _, limit := range limits {
		if reslist.Lookup(limit.Name) != nil && list.Amount(limit.Name) != limit.Value {
			derived := translate(reslist.List{{Name: limit.Name, Value: fmt.Sprint(limit.Value)}})
			list = append(list, derived.As(pb.Resource_ORIGIN_DERIVED)...)
		}
	}
	repeated := list.PerSlot(1)
	own := hard.Where(func(entry *pb.Resource) bool { return repeated.Value(entry.Name) == "" })
	// Hard has the site's own resources by their full names, where the user may have written a shortcut.
	for _, entry := range list {
		unlisted := entry.Name != "" && entry.Scope == pb.Resource_SCOPE_UNSPECIFIED && hard.Value(entry.Name) == ""
		if i := slices.IndexFunc(own, func(full *pb.Resource) bool { return full.Value == entry.Value }); unlisted && i >= 0 {
			entry.Name = own[i].Name
			own = slices.Delete(own, i, i+1)
		}
	}
	return slices.Concat(own, list)
}

// translate keeps a value that it cannot read as it is, for admission to refuse.
func translate(written reslist.List) (list reslist.List) {
	for _, item := range written {
		entry, err := reslist.Translate(item.Name, item.Value)
		if err != nil {
			entry = &pb.Resource{Spelling: item}
		}
		list = append(list, entry)
	}
	return list
}

// Allocation converts what a run or an advance reservation holds.
func Allocation(allocation *pb.Allocation) {
	var old pb.OldExclusive
	if take(allocation, &old) && old.Exclusive {
		allocation.Demands = append(allocation.Demands, &pb.Demand{Resource: reslist.ExclusiveUse, Amount: 1})
	}
	for _, share := range allocation.GetShares() {
		var old pb.OldShare
		if take(share, &old) && old.Gpus > 0 {
			share.Demands = append(share.Demands, &pb.Demand{Resource: reslist.GPU, Amount: float64(old.Gpus)})
		}
	}
}

// AccountingRecord converts the request and the allocation in an accounting record.
func AccountingRecord(record *pb.AccountingRecord) {
	var old pb.OldAccountingRecord
	if take(record, &old) && old.QueueRequest != nil {
		record.EnteredQueue, record.FirstQueue = old.QueueRequest.Queue, old.QueueRequest.FirstQueue
		record.Asked = oneList(record.Asked, old.QueueRequest, nil)
	}
	Allocation(record.GetAllocation())
}
