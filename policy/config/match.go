package config

import (
	"maps"
	"slices"
	"strings"

	"gridiron/policy/pattern"
)

// QueuePattern picks queue instances. It is written QUEUE, QUEUE@HOST or
// QUEUE@@GROUP, and each part may be an expression of wildcards.
type QueuePattern struct{ queue, host pattern.Expression }

// ParseQueuePattern reads a pattern. A part that is left out matches everything.
func ParseQueuePattern(text string) (QueuePattern, error) {
	queue, host, _ := strings.Cut(text, "@")
	var parsed QueuePattern
	var err error
	if queue != "" {
		parsed.queue, err = pattern.Parse(queue)
	}
	if host != "" && err == nil {
		parsed.host, err = pattern.Parse(host)
	}
	return parsed, err
}

// Matches reports whether the pattern takes in the instance.
func (s *Cluster) Matches(p QueuePattern, instance InstanceName) bool {
	return (p.queue == nil || p.queue.Match(instance.Queue)) &&
		(p.host == nil || p.host(func(wildcard string) bool { return s.HostIn(wildcard, instance.Host) }))
}

// MatchesAny reports whether the pattern names anything: an instance, or a queue that has no hosts yet.
func (s *Cluster) MatchesAny(p QueuePattern) bool {
	if p.host == nil && p.queue != nil {
		return slices.ContainsFunc(slices.Collect(maps.Keys(s.Queues)), func(name string) bool { return s.IsExecutionQueue(name) && p.queue.Match(name) })
	}
	return slices.ContainsFunc(s.Instances, func(i *Instance) bool { return s.Matches(p, i.InstanceName) })
}

// HostIn tests a host against a wildcard for hosts or, after an @, for host groups.
func (s *Cluster) HostIn(wildcard, host string) bool {
	if !strings.HasPrefix(wildcard, "@") {
		return pattern.HostMatches(wildcard, host)
	}
	for group, hosts := range s.HostGroups {
		if !pattern.Glob(wildcard, group) {
			continue
		}
		if _, found := slices.BinarySearch(hosts, host); found {
			return true
		}
	}
	return false
}
