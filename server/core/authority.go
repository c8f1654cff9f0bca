package core

import (
	"bytes"
	"maps"
	"slices"
)

// SetAuthority gives the fingerprint of the cluster's authority, which the hosts are told. Its files keep it, and not the State.
func (c *Core) SetAuthority(fingerprint []byte) {
	if !bytes.Equal(fingerprint, c.authority) {
		c.authority = fingerprint
		c.sendSettingsToAll()
	}
}

// MayRotate refuses a rotation that would cut off a connected host.
func (c *Core) MayRotate(caller Caller) error {
	if err := caller.Manages(); err != nil {
		return err
	}
	for _, host := range slices.Sorted(maps.Keys(c.Hosts)) {
		if c.connected(host) && len(c.Hosts[host].Authority) == 0 {
			return invalid("the exec daemon of host %q is of an older release, and could not follow a new key; upgrade it first", host)
		}
	}
	return nil
}

// HostsWithout lists the enrolled hosts that have not said that they trust an authority, and those of them that have no link.
func (c *Core) HostsWithout(authority []byte) (lagging, absent []string) {
	for _, host := range slices.Sorted(maps.Keys(c.Hosts)) {
		if enrolment := c.Hosts[host]; len(enrolment.Fingerprint) == 0 || bytes.Equal(enrolment.Authority, authority) {
			continue
		}
		lagging = append(lagging, host)
		if !c.connected(host) {
			absent = append(absent, host)
		}
	}
	return lagging, absent
}
