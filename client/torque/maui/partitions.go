package maui

import (
	"cmp"
	"fmt"
	"slices"

	"gridiron/client/render"
	"gridiron/policy/config"
	"gridiron/proto/pb"
)

// nodePolicy gives an attribute of a node's NODECFG line, or "".
func (s *session) nodePolicy(host, name string) string {
	return config.Find(s.config.Config[config.Key{Kind: pb.Kind_KIND_NODE_POLICY, Name: host}], name).GetValue()
}

func (s *session) partitionOf(host string) string {
	return cmp.Or(s.nodePolicy(host, "PARTITION"), config.DefaultName)
}

// jobPartition is that of a job's hosts, or the only one that a waiting job asks for, or else ALL.
func (s *session) jobPartition(j job) string {
	if asked := j.Spec.GetParallelism().GetPartitions(); j.Wait != nil && len(asked) == 1 {
		return asked[0]
	}
	return render.IfElse(j.firstHost() == "", "ALL", s.partitionOf(j.firstHost()))
}

func (s *session) checkPartition() error {
	has := func(policy *pb.Object) bool { return s.partitionOf(policy.Name) == s.partition }
	if s.partition == "" || s.partition == config.DefaultName || slices.ContainsFunc(s.config.Config.All(pb.Kind_KIND_NODE_POLICY), has) {
		return nil
	}
	return fmt.Errorf("cannot locate partition '%s'", s.partition)
}

// showsHost and showsJob apply the partition that the command line names. A waiting job is in every partition that it would take.
func (s *session) showsHost(host string) bool {
	return s.partition == "" || s.partitionOf(host) == s.partition
}

func (s *session) showsJob(j job) bool {
	if j.firstHost() != "" {
		return s.showsHost(j.firstHost())
	}
	asked := j.Spec.GetParallelism().GetPartitions()
	return s.partition == "" || asked == nil || slices.Contains(asked, s.partition)
}
