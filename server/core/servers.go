package core

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"gridiron/policy/config"
	"gridiron/policy/id"
	"gridiron/policy/pattern"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

// Servers knows the cluster's servers and its authority, and tells the hosts. Their own files keep these, and not the State.
type Servers struct {
	*Journal
	// list is empty for a lone server.
	list []*pb.Contact
	// authority is a fingerprint.
	authority []byte
}

func (s *Servers) setClusterName(name string) {
	if s.State.Name != name {
		s.record(&pb.Record{Decision: &pb.Record_Named{Named: name}})
	}
}

// Set gives all of the cluster's servers, if there are several.
func (s *Servers) Set(servers []*pb.Contact) {
	if slices.EqualFunc(servers, s.list, func(a, b *pb.Contact) bool { return proto.Equal(a, b) }) {
		return
	}
	s.list = servers
	s.sendSettings()
}

// listAsHead makes the configuration say what is so of any server's host.
func (s *Servers) listAsHead(host string) {
	for _, kind := range []pb.Kind{pb.Kind_KIND_ADMIN_HOST, pb.Kind_KIND_SUBMIT_HOST} {
		if s.State.Objects[config.Key{Kind: kind, Name: host}] == nil {
			s.configure([]*pb.Change{{New: &pb.Object{Kind: kind, Name: host}}})
		}
	}
}

// SetAuthority gives the fingerprint of the cluster's authority.
func (s *Servers) SetAuthority(fingerprint []byte) {
	if !bytes.Equal(fingerprint, s.authority) {
		s.authority = fingerprint
		s.sendSettings()
	}
}

func (s *Servers) settingsFor(name string) *pb.HostSettings {
	settings := &pb.HostSettings{LoadReportTime: durationpb.New(s.config().Settings.LoadReportTime), Dialect: s.config().Server.Dialect, Leader: s.State.Head.Name}
	settings.Authority, settings.DownOnError = s.authority, s.config().Server.DownOnError
	for _, server := range s.list {
		settings.Servers = append(settings.Servers, server.Address)
	}
	if host := s.config().Hosts[name]; host != nil {
		settings.LoadSensors, settings.LoadReportTime = host.Settings.LoadSensors, durationpb.New(host.Settings.LoadReportTime)
		settings.SharedShm, settings.MomPriv = host.Settings.SharedShm, host.Settings.MomPriv
		for _, queue := range host.Instances {
			if !slices.Contains(settings.ScratchParents, queue.ScratchParent) {
				settings.ScratchParents = append(settings.ScratchParents, queue.ScratchParent)
			}
		}
	}
	return settings
}

func (s *Servers) sendSettings() {
	for _, host := range slices.Sorted(maps.Keys(s.State.Cluster.Hosts)) {
		s.send(host, &pb.Order{Settings: s.settingsFor(host)})
	}
}

// runsOn reports whether a host is this server's, or another's.
func (s *Servers) runsOn(host string) bool {
	return pattern.HostMatches(host, s.State.Head.Name) || slices.ContainsFunc(s.list, func(server *pb.Contact) bool { return pattern.HostMatches(host, server.Host) })
}

// ContactOf finds a host's daemon. It gives nil for the server's own host.
func (s *Servers) ContactOf(host string) (*pb.Contact, error) {
	if pattern.HostMatches(host, s.State.Head.Name) {
		return nil, nil
	}
	for _, server := range s.list {
		if pattern.HostMatches(host, server.Host) {
			return server, nil
		}
	}
	if s.State.Hosts[host].GetAddress() != "" && len(s.State.Hosts[host].Fingerprint) > 0 {
		return s.State.Contact(host), nil
	}
	for _, contact := range s.State.Contacts() {
		if pattern.HostMatches(host, contact.Host) {
			return contact, nil
		}
	}
	return nil, wire.NotFound("no Gridiron daemon has run on host %q", host)
}

// The numbers that a restored cluster skips, since they may have been given out after the copy was made.
const (
	skippedJobs = 100_000
	// An older copy skips more, so a second restore of one backup goes past the numbers that the first has used.
	moreSkippedJobs = 1000
	moreSkippedEach = 10 * time.Minute
	skippedRuns     = 1 << 20
)

// Restoration says where a State has come from that was not this server's own.
type Restoration struct {
	// Name is the cluster's.
	Name, Source string
	// Exact is the administrator's word that nothing has happened since.
	Exact bool
	// Age is how old the copy is, if that is known.
	Age time.Duration
	// The accounting may show that numbers up to these have been used.
	LastJob      id.Job
	LastSequence uint64
}

// Restored makes sure that no task runs again by itself which may have run since. It gives how many jobs it has held.
func (s *Servers) Restored(r Restoration) (held int) {
	s.audit("start again from %s", r.Source)
	s.setClusterName(cmp.Or(r.Name, s.State.ClusterName()))
	s.listAsHead(s.State.Head.Name)
	if r.LastSequence > s.State.LastSequence {
		s.record(&pb.Record{Decision: &pb.Record_Imported{Imported: &pb.Counters{Job: uint64(s.State.LastJob), Sequence: r.LastSequence}}})
	}
	// Runs go on from the clock, which is past those of every earlier restore.
	numbers := &pb.Counters{Job: uint64(max(s.State.LastJob, r.LastJob)), Run: max(uint64(s.State.LastRun)+skippedRuns, uint64(s.now().UnixMicro()))}
	if !r.Exact {
		numbers.Job += skippedJobs + moreSkippedJobs*uint64(max(r.Age, 0)/moreSkippedEach)
		for _, job := range s.State.Jobs.Values() {
			held++
			s.record(&pb.Record{Decision: &pb.Record_HoldsChanged{HoldsChanged: &pb.HoldsChanged{
				Job: uint64(job.ID), Tasks: job.Unfinished().Ranges(), Holds: []pb.Hold{pb.Hold_HOLD_SYSTEM}, Held: true,
			}}})
		}
	}
	s.record(&pb.Record{Decision: &pb.Record_Restored{Restored: numbers}})
	return held
}
