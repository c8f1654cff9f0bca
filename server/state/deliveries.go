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

// DeliveryOf is what the first host of a run has still to deliver.
func DeliveryOf(run *Run, outputs []*pb.Output) *pb.Delivery {
	delivery := &pb.Delivery{Run: run.Id, Job: uint64(run.Job.ID), Task: uint32(run.Task), Owner: run.Job.Owner, Source: run.First().Host, Outputs: outputs}
	files := run.Job.Spec().Files
	paths := []*pb.HostPath{files.GetDeliverOutput(), files.GetDeliverError()}
	for _, transfer := range slices.Concat(files.GetStageIn(), files.GetStageOut()) {
		paths = append(paths, transfer.Remote)
	}
	for _, path := range paths {
		if host := cmp.Or(path.GetHost(), run.Job.Host); path != nil && !slices.Contains(delivery.Hosts, host) {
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
	s.drop(row)
}
