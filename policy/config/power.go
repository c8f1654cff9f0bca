package config

import (
	"maps"
	"slices"
	"time"
)

// PowerSettings say how hosts are stopped, started and rebooted.
type PowerSettings struct {
	// The server calls PowerDown and PowerUp with a host's name. A host calls its RebootProgram itself.
	PowerDown, PowerUp, RebootProgram Hook
	// PowerIdleTime is how long a host is idle before it is stopped; 0 is for ever.
	PowerIdleTime time.Duration
	// BootTimeout is how long a host may take to come up, or to go down.
	BootTimeout time.Duration
	powerHosts  []string
}

func (s *PowerSettings) attributes() []Attribute {
	const none = "none"
	return []Attribute{
		{"power_hosts", none, names(&s.powerHosts).ifGiven(), "The hosts that may be stopped while they are idle: names, patterns and @groups."},
		{"power_down_program", none, scalar(&s.PowerDown, parseProgram).ifGiven(), "What the server calls, with a host's name, to stop it: [USER@]/PATH [ARGUMENTS]."},
		{"power_up_program", none, scalar(&s.PowerUp, parseProgram).ifGiven(), "The same, to start it."},
		{"power_idle_time", "00:10:00", scalar(&s.PowerIdleTime, parseSpan).perHost().ifGiven(), "How long a host is idle before it is stopped; 0 for ever."},
		{"boot_timeout", "00:10:00", duration(&s.BootTimeout, time.Second).perHost().ifGiven(), "How long a host may take to start, stop or reboot."},
		{"reboot_program", none, scalar(&s.RebootProgram, parseProgram).perHost().ifGiven(), "What a host runs for gridiron drain --reboot. With none, that is shutdown -r now."},
	}
}

func (c *compiler) findPowerHosts() {
	cluster := c.cluster
	s := &cluster.Settings.PowerSettings
	if given := []bool{s.powerHosts != nil, s.PowerDown.Words != nil, s.PowerUp.Words != nil}; slices.Contains(given, false) {
		if slices.Contains(given, true) {
			c.warn("no host is stopped until power_hosts, power_down_program and power_up_program are all set")
		}
		return
	}
	for _, name := range slices.Sorted(maps.Keys(cluster.Hosts)) {
		if slices.ContainsFunc(s.powerHosts, func(wildcard string) bool { return cluster.HostIn(wildcard, name) }) {
			cluster.Hosts[name].PowerManaged, cluster.PowerHosts = true, append(cluster.PowerHosts, cluster.Hosts[name])
		}
	}
}
