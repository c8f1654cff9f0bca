package state

import (
	"cmp"

	"gridiron/policy/config"
	"gridiron/proto/pb"
)

func (s *State) setHost(host *pb.HostState) {
	row := &pb.Row{Row: &pb.Row_Host{Host: host}}
	s.put(row)
	if s.Cluster.HostStates[host.Host] == nil {
		s.changedRows.drop(row)
	}
}

func (s *State) hostForgotten(host string) {
	s.setHost(&pb.HostState{Host: host})
	if condition := s.Cluster.Hosts[host]; condition != nil {
		for name := range condition.GlobalLoad {
			delete(s.Cluster.GlobalLoad, name)
		}
	}
	delete(s.Cluster.Hosts, host)
	delete(s.Hosts, host)
	s.changedRows.drop(&pb.Row{Row: &pb.Row_Enrolment{Enrolment: &pb.Enrolment{Host: host}}})
}

// Shown is a configuration object as commands get it. That is the stored one, but that the node of any closed host is offline.
func (s *State) Shown(key config.Key) *pb.Object {
	object, host := s.Objects[key], s.Config().Hosts[key.Name]
	if key.Kind != pb.Kind_KIND_NODE || object == nil || host.Offline {
		return object
	}
	if closure := s.Cluster.Closure(host); closure != nil {
		return config.WithClosure(object, host.Name, true, cmp.Or(closure.Note, host.Note))
	}
	return object
}
