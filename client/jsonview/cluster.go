package jsonview

import (
	"encoding/json"
	"maps"
	"math"
	"slices"
	"time"

	"gridiron/client/jobinfo"
	"gridiron/client/render"
	"gridiron/proto/pb"
)

// Listing is the document that shows the cluster. The lists that were not asked for are nil.
type Listing struct {
	Hosts         []Host         `json:"hosts,omitzero"`
	ClusterQueues []ClusterQueue `json:"cluster_queues,omitzero"`
	Queues        []Queue        `json:"queues,omitzero"`
	Jobs          []Job          `json:"jobs,omitzero"`
	Records       []Record       `json:"endings,omitzero"`
	Quotas        []Quota        `json:"quotas,omitzero"`
	Reservations  []Reservation  `json:"reservations,omitzero"`
	Totals        []Total        `json:"totals,omitzero"`
	UnknownJobs   []string       `json:"unknown_jobs,omitzero"`
}

// Host is an execution host, or "global".
type Host struct {
	Name        string           `json:"name"`
	Unreachable bool             `json:"unreachable"`
	Resources   map[string]Offer `json:"resources"`
	LostGPUs    []LostGPU        `json:"lost_gpus,omitempty"`
}

// LostGPU is one that its host is configured to hand out, and cannot.
type LostGPU struct {
	Number uint32 `json:"number"`
	Fault  string `json:"fault"`
}

type Queue struct {
	Queue             string           `json:"queue"`
	Host              string           `json:"host"`
	Batch             bool             `json:"batch"`
	Interactive       bool             `json:"interactive"`
	Parallel          bool             `json:"parallel"`
	Checkpointing     bool             `json:"checkpointing"`
	Slots             uint32           `json:"slots"`
	Used              uint32           `json:"used_slots"`
	Reserved          uint32           `json:"reserved_slots"`
	Disabled          bool             `json:"disabled"`
	Suspended         bool             `json:"suspended"`
	Unreachable       bool             `json:"unreachable"`
	CalendarDisabled  bool             `json:"calendar_disabled"`
	CalendarSuspended bool             `json:"calendar_suspended"`
	Subordinated      bool             `json:"subordinated"`
	SuspendAlarms     []string         `json:"suspend_alarms,omitempty"`
	Alarms            []string         `json:"alarms,omitempty"`
	Errors            []string         `json:"errors,omitempty"`
	Arch              string           `json:"arch,omitzero"`
	Load              *float64         `json:"load,omitzero"`
	Resources         map[string]Offer `json:"resources,omitempty"`
}

// ClusterQueue sums up the instances of a queue.
type ClusterQueue struct {
	Queue            string   `json:"queue"`
	LoadPerProcessor *float64 `json:"load_per_processor,omitzero"`
	Slots            uint32   `json:"slots"`
	Used             uint32   `json:"used_slots"`
	Reserved         uint32   `json:"reserved_slots"`
	Available        uint32   `json:"available_slots"`
	Overloaded       uint32   `json:"overloaded_slots"`
	OutOfService     uint32   `json:"out_of_service_slots"`
}

// Offer is how much of a resource a place has.
type Offer struct {
	Value  Value  `json:"value"`
	Unit   string `json:"unit,omitzero"`
	Level  string `json:"level"`
	Source string `json:"source"`
}

// Value is a number, a Boolean, a text or, for no limit, null.
type Value struct{ offer *pb.Offer }

// MarshalJSON picks the JSON type by the resource's.
func (v Value) MarshalJSON() ([]byte, error) {
	switch value := v.offer.Value.(type) {
	case *pb.Offer_Integer:
		return json.Marshal(value.Integer)
	case *pb.Offer_Flag:
		return json.Marshal(value.Flag)
	case *pb.Offer_Text:
		return json.Marshal(value.Text)
	}
	// At most one of the three is set, so their sum is the value.
	number := v.offer.GetNumber() + v.offer.GetSeconds() + v.offer.GetBytes()
	if math.IsInf(number, 0) || math.IsNaN(number) {
		return []byte("null"), nil
	}
	return json.Marshal(number)
}

// Hosts converts hosts, with the named resources or, without names, with all.
func Hosts(hosts []*pb.HostStatus, resources []string) []Host {
	return render.Map(hosts, func(h *pb.HostStatus) Host {
		lost := render.Map(h.LostGpus, func(gpu *pb.Gpu) LostGPU { return LostGPU{gpu.Number, gpu.Fault} })
		return Host{h.Name, h.Unreachable, offers(jobinfo.Offers(h.Offers, resources)), lost}
	})
}

// Queues converts queue instances, with resources as for Hosts.
func Queues(queues []*pb.QueueStatus, resources []string) []Queue {
	return render.Map(queues, func(q *pb.QueueStatus) Queue {
		return Queue{
			Queue: q.Queue, Host: q.Host, Batch: q.Batch, Interactive: q.Interactive, Parallel: q.Parallel,
			Slots: q.Slots, Used: q.Used, Disabled: q.Disabled, Suspended: q.Suspended, Unreachable: q.Unreachable,
			Checkpointing: q.Checkpointing, Reserved: q.Reserved, CalendarDisabled: q.CalendarDisabled, CalendarSuspended: q.CalendarSuspended,
			Subordinated: q.Subordinated, SuspendAlarms: q.SuspendAlarms,
			Alarms: q.Alarms, Errors: q.Errors, Arch: q.Arch, Load: q.Load, Resources: offers(jobinfo.Offers(q.Offers, resources)),
		}
	})
}

// ClusterQueues sums instances up by queue, in the order of the queues' names.
func ClusterQueues(instances []*pb.QueueStatus) []ClusterQueue {
	byName := render.GroupBy(instances, (*pb.QueueStatus).GetQueue)
	return render.Map(slices.Sorted(maps.Keys(byName)), func(name string) ClusterQueue { return sumUp(byName[name]) })
}

func sumUp(instances []*pb.QueueStatus) ClusterQueue {
	sum := ClusterQueue{Queue: instances[0].Queue}
	var load, weight float64
	for _, q := range instances {
		sum.Slots += q.Slots
		sum.Used += q.Used
		sum.Reserved += q.Reserved
		switch {
		case q.Disabled || q.Suspended || q.Unreachable || len(q.Errors) > 0:
			sum.OutOfService += q.Slots
		case len(q.Alarms)+len(q.SuspendAlarms) > 0 || q.CalendarDisabled || q.CalendarSuspended || q.Subordinated:
			sum.Overloaded += q.Slots
		default:
			sum.Available += q.Slots - min(q.Used, q.Slots)
		}
		if q.LoadPerProcessor != nil {
			load += *q.LoadPerProcessor * float64(q.Slots)
			weight += float64(q.Slots)
		}
	}
	if weight > 0 {
		sum.LoadPerProcessor = new(load / weight)
	}
	return sum
}

func offers(list []*pb.Offer) map[string]Offer {
	views := make(map[string]Offer, len(list))
	for _, o := range list {
		view := Offer{Value: Value{o}, Level: enumWord(o.Level), Source: enumWord(o.Source)}
		switch o.Value.(type) {
		case *pb.Offer_Seconds:
			view.Unit = "seconds"
		case *pb.Offer_Bytes:
			view.Unit = "bytes"
		}
		views[o.Name] = view
	}
	return views
}

// Quota is how much of one limit is in use.
type Quota struct {
	Rule                 string `json:"rule"`
	Resource             string `json:"resource"`
	Used                 string `json:"used,omitzero"`
	Limit                string `json:"limit"`
	Users                string `json:"users,omitzero"`
	Projects             string `json:"projects,omitzero"`
	ParallelEnvironments string `json:"parallel_environments,omitzero"`
	Queues               string `json:"queues,omitzero"`
	Hosts                string `json:"hosts,omitzero"`
}

// Reservation is slots that are set aside for a time.
type Reservation struct {
	ID                  uint64          `json:"reservation"`
	Name                string          `json:"name,omitzero"`
	Owner               string          `json:"owner"`
	Account             string          `json:"account,omitzero"`
	Submitted           time.Time       `json:"submitted"`
	Start               time.Time       `json:"start"`
	End                 time.Time       `json:"end"`
	Running             bool            `json:"running"`
	Problems            []string        `json:"troubles,omitempty"`
	Hard                ResourceRequest `json:"hard"`
	ParallelEnvironment string          `json:"parallel_environment,omitzero"`
	Shares              []Share         `json:"shares"`
	WholeHosts          []string        `json:"whole_hosts,omitempty"`
	Users               []string        `json:"users,omitempty"`
	BarredUsers         []string        `json:"barred_users,omitempty"`
}

func QuotaOf(q *pb.QuotaStatus) Quota {
	return Quota{q.Rule, q.Resource, q.Used, q.Limit, q.Users, q.Projects, q.ParallelEnvironments, q.Queues, q.Hosts}
}

func ReservationOf(status *pb.ReservationStatus) Reservation {
	r := status.Reservation
	return Reservation{
		ID: r.Id, Name: string(r.Spec.GetName()), Owner: r.Owner.GetName(), Account: r.Spec.GetAccount(),
		Submitted: timeOf(r.Submitted), Start: timeOf(r.Start), End: timeOf(r.End), Running: status.Running, Problems: status.Troubles,
		Hard: hardRequestOf(r.Spec), ParallelEnvironment: r.Allocation.GetParallelEnvironment(), Shares: sharesOf(r.Allocation),
		WholeHosts: r.WholeHosts.GetHosts(), Users: r.Users, BarredUsers: r.BarredUsers,
	}
}
