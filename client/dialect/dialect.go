// Package dialect translates between Grid Engine's and Torque's words for what a job asks for. Any command may meet
// a job of the other dialect. Nothing outside client/ knows which dialect a job has: it sees one request, and plain fields.
package dialect

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"gridiron/policy/reslist"
	"gridiron/policy/resource"
	"gridiron/proto/pb"
)

// MakeTorque gives a job the behaviour that Torque's jobs have.
func MakeTorque(spec *pb.JobSpec) {
	spec.SingleQueue, spec.ClockStartsWithCommand, spec.HooksGetArguments, spec.NumberedSlots = true, true, true, true
	spec.GracefulKill, spec.ListedAfterEnd, spec.RunFollowsChanges, spec.FailedStartEnds = true, true, true, true
	spec.ClockStopsInSuspension = true
	spec.LimitRemark = "=>> PBS: job killed: $limit $used exceeded limit $allowed"
}

// IsTorque reports whether a job was submitted in Torque's terms.
func IsTorque(spec *pb.JobSpec) bool { return spec.GetSingleQueue() }

// WasTorque reports whether an accounting record is of a job that was submitted in Torque's terms.
func WasTorque(record *pb.AccountingRecord) bool { return record.GetEnteredQueue() != "" }

// SetQueue sends a job to one queue.
func SetQueue(spec *pb.JobSpec, queue string) {
	if IsTorque(spec) {
		spec.Queue = queue
	} else {
		hard(spec).Queues = []string{queue}
	}
}

func hard(spec *pb.JobSpec) *pb.ResourceRequest {
	spec.Hard = cmp.Or(spec.Hard, &pb.ResourceRequest{})
	return spec.Hard
}

// AskAsTorque makes a job of either dialect ask for what Torque's -l NAME=VALUE means. An empty value withdraws the request.
func AskAsTorque(spec *pb.JobSpec, name, value string) error {
	list, keyword := reslist.Of(spec), reslist.Lookup(name)
	if IsTorque(spec) {
		return setKeyword(spec, name, value)
	}
	if keyword != nil && keyword.Form == reslist.Extension {
		keyword = nil // the site may have a resource of that name
	}
	if keyword != nil {
		if keyword.Resource == "" || keyword.Name == "pcput" {
			if value == "" {
				return nil
			}
			return fmt.Errorf("the job is in Grid Engine's terms, which have no %s", name)
		}
		name = keyword.Resource
	}
	if keyword != nil && value != "" {
		entry, err := reslist.Translate(keyword.Name, value)
		if err != nil {
			return err
		}
		value = fmt.Sprint(reslist.List{entry}.Limit(name, reslist.FewestSlots(spec.Parallelism)))
	}
	hard(spec).Resources = list.With(name, value).Where(func(entry *pb.Resource) bool { return entry.Value != "" })
	return nil
}

// setKeyword changes what the user of a Torque job has stated. The server works the rest out again.
func setKeyword(spec *pb.JobSpec, name, value string) error {
	stated := reslist.Of(spec).Stated()
	if value == "" {
		stated = stated.Without(name)
	} else {
		entry, err := reslist.Translate(name, value)
		if err != nil {
			return err
		}
		stated = stated.Set(entry)
	}
	hard(spec).Resources = slices.Concat(reslist.Of(spec).Plain(), stated)
	return nil
}

// closestKeywords are what Grid Engine's resources mean for a Torque job.
var closestKeywords = map[string]string{
	reslist.RunTime: reslist.Walltime, reslist.CPUTime: "cput", reslist.UsedMemory: "pmem", reslist.FileSize: "file", "h": "host", "hostname": "host",
}

// AskAsGridEngine makes a job of either dialect ask for what Grid Engine's -l NAME=VALUE means.
func AskAsGridEngine(spec *pb.JobSpec, name, value string) error {
	if !IsTorque(spec) {
		hard(spec).Resources = reslist.Of(spec).With(name, value)
		return nil
	}
	keyword := reslist.Lookup(closestKeywords[name])
	switch {
	case slices.Contains(reslist.Shapes, name):
		hard(spec).Resources = reslist.Of(spec).Without(reslist.Shapes...)
		fallthrough
	case keyword == nil:
		return setKeyword(spec, name, value)
	case keyword.Resource == "":
		return setKeyword(spec, keyword.Name, value)
	}
	// The amount is passed on in seconds or bytes, since the two dialects read 1g and 1:30 differently. No limit is 0.
	unit := resource.Memory
	if keyword.Form == reslist.Time {
		unit = resource.Time
	}
	amount, err := unit.Parse(value)
	if err != nil {
		return fmt.Errorf("%s=%.60s: %w", name, value, err)
	}
	if math.IsInf(amount.Number, 1) {
		amount.Number = 0
	}
	return setKeyword(spec, keyword.Name, strconv.FormatFloat(amount.Number, 'f', 0, 64))
}

// Ask makes a job ask for NAME=VALUE where that may be in the words of either dialect. An empty value withdraws the request.
func Ask(spec *pb.JobSpec, name, value string) error {
	list, keyword := reslist.Of(spec), reslist.Lookup(name)
	switch {
	case IsTorque(spec):
		return askOfTorqueJob(spec, name, value)
	case keyword != nil && keyword.Resource != "" && list.Plain().Value(name) == "": // a site may have its own resource called mem
		return AskAsTorque(spec, name, value)
	case value == "":
		hard(spec).Resources = list.Without(name)
		return nil
	}
	return AskAsGridEngine(spec, name, value)
}

// askOfTorqueJob takes h_vmem for the job's memory, however that is spelled: a new pmem would be of no use beside the old mem.
func askOfTorqueJob(spec *pb.JobSpec, name, value string) error {
	had := reslist.Of(spec)
	memory := slices.Concat(had.Stated(), had.Defaults()).Scoped().Where(func(entry *pb.Resource) bool { return entry.Name == reslist.UsedMemory })
	each, err := resource.Memory.Parse(value)
	switch {
	case value == "":
		return setKeyword(spec, cmp.Or(closestKeywords[name], name), "")
	case name != reslist.UsedMemory || memory == nil || err != nil || each.Number < 0:
		return AskAsGridEngine(spec, name, value)
	case math.IsInf(each.Number, 1):
		each.Number = 0
	}
	for _, entry := range memory {
		amount := each.Number
		if entry.Scope == pb.Resource_SCOPE_JOB {
			amount *= float64(reslist.FewestSlots(spec.Parallelism))
		}
		if err := setKeyword(spec, reslist.Written(entry).Name, reslist.Bytes(uint64(min(amount, 1<<62)))); err != nil {
			return err
		}
	}
	return nil
}

// ResourceList gives Torque's Resource_List. A Grid Engine job with so many slots shows its requests, under Torque's names where there are any.
func ResourceList(spec *pb.JobSpec, slots uint32) reslist.List {
	if IsTorque(spec) {
		list := reslist.Of(spec).Shown()
		if hosts := reslist.HostCount(spec.Parallelism.GetChunks()); hosts > 0 {
			return list.With(reslist.Nodect, fmt.Sprint(hosts))
		}
		return list
	}
	list := reslist.List{{Name: "procs", Value: fmt.Sprint(slots)}}
	for _, entry := range reslist.PerSlot(spec) {
		if seconds, err := reslist.Time.Amount(entry.Value); entry.Name == reslist.RunTime && err == nil {
			entry = &pb.Resource{Name: reslist.Walltime, Value: reslist.Clock(seconds)}
		}
		list = append(list, entry)
	}
	return list
}

// Requests gives what a job asks for in its own dialect's words.
func Requests(spec *pb.JobSpec) (resources reslist.List, queues []string) {
	if IsTorque(spec) {
		return reslist.Of(spec).Shown(), []string{spec.Queue}
	}
	return reslist.PerSlot(spec), spec.GetHard().GetQueues()
}

// InOwnWords rewrites the resources that the server names in a sentence about a job.
func InOwnWords(spec *pb.JobSpec, text string) string {
	if !IsTorque(spec) {
		return text
	}
	return strings.NewReplacer(reslist.RunTime, closestKeywords[reslist.RunTime], reslist.UsedMemory, closestKeywords[reslist.UsedMemory]).Replace(text)
}
