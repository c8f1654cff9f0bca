package state

import (
	"cmp"
	"slices"

	"gridiron/policy/id"
	"gridiron/proto/pb"
)

// Undelivered picks the outputs that a host still keeps.
func Undelivered(outputs []*pb.Output) (kept []*pb.Output) {
	for _, output := range outputs {
		if output.Problem != "" && !output.Missing {
			kept = append(kept, output)
		}
	}
	return kept
}

// HostsNamed lists the hosts that a job's files go to or come from, sorted and each once. "" is the submit host.
func HostsNamed(files *pb.Files) (hosts []string) {
	for _, transfer := range slices.Concat(files.GetStageIn(), files.GetStageOut(), []*pb.Transfer{{Remote: files.GetDeliverOutput()}, {Remote: files.GetDeliverError()}}) {
		if transfer.Remote != nil {
			hosts = append(hosts, transfer.Remote.Host)
		}
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

// DeliveryOf is what the first host of a run has still to deliver.
func DeliveryOf(run *Run, outputs []*pb.Output) *pb.Delivery {
	delivery := &pb.Delivery{Run: run.Id, Job: uint64(run.Job.ID), Task: uint32(run.Task), Owner: run.Job.Owner, Source: run.First().Host, Outputs: outputs}
	for _, named := range HostsNamed(run.Job.Spec().Files) {
		if host := cmp.Or(named, run.Job.Host); !slices.Contains(delivery.Hosts, host) {
			delivery.Hosts = append(delivery.Hosts, host)
		}
	}
	return delivery
}

func (s *State) setDelivery(delivery *pb.Delivery) {
	row := &pb.Row{Row: &pb.Row_Delivery{Delivery: delivery}}
	if len(delivery.Outputs) > 0 {
		s.put(row)
		return
	}
	delete(s.Deliveries, id.Run(delivery.Run))
	s.changedRows.drop(row)
}
