package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"gridiron/policy/pattern"
	"gridiron/proto/pb"
)

// HostAliases is the attribute of the global configuration that stands for Grid Engine's file of that name.
const HostAliases = "host_aliases"

// HostNames finds the hosts that a configuration knows, by their short names. There is no DNS.
type HostNames map[string][]knownName

// knownName is a host's own name, or an alias of it.
type knownName struct{ name, host string }

// HostNames indexes the execution, submit and administrative hosts, and their aliases.
func (c Objects) HostNames() HostNames {
	index := HostNames{}
	for key := range c {
		if kinds[key.Kind].host && key.Kind != pb.Kind_KIND_SETTINGS && key.Name != Global {
			index.Add(key.Name)
		}
	}
	index.AddAliases(c.hostAliases())
	return index
}

func (c Objects) hostAliases() []string {
	return Items(Find(c[Key{pb.Kind_KIND_SETTINGS, Global}], HostAliases).GetValue())
}

func (h HostNames) Add(host string) { h.add(knownName{host, host}) }

func (h HostNames) add(known knownName) {
	if short := pattern.ShortName(known.name); !slices.Contains(h[short], known) {
		h[short] = append(h[short], known)
	}
}

// AddAliases takes NAME=ALIAS... items. An item's names stand for the first that is a known host, or else for the very first.
// A name that is a known host stays its own.
func (h HostNames) AddAliases(items []string) {
	for _, item := range items {
		var host string
		var unknown []string
		for name := range strings.SplitSeq(strings.ToLower(item), "=") {
			if known, err := h.Resolve(name); err == nil {
				host = cmp.Or(host, known)
			} else {
				unknown = append(unknown, name)
			}
		}
		for _, name := range unknown {
			h.add(knownName{name, cmp.Or(host, unknown[0])})
		}
	}
}

// Resolve gives the one known host that a name means. Case does not count,
// nor does a domain that only one of the two has.
func (h HostNames) Resolve(name string) (string, error) {
	var matches []string
	for _, known := range h[pattern.ShortName(name)] {
		if known.name == name {
			return known.host, nil
		}
		if strings.EqualFold(known.name, name) || strings.Contains(known.name, ".") != strings.Contains(name, ".") {
			matches = append(matches, known.host)
		}
	}
	slices.Sort(matches)
	matches = slices.Compact(matches)
	switch len(matches) {
	case 0:
		return "", fmt.Errorf("can't resolve hostname %q: no such host has joined or been added", name)
	case 1:
		return matches[0], nil
	}
	return "", fmt.Errorf("can't resolve hostname %q: it could be %s", name, strings.Join(matches, " or "))
}

func (c *Cluster) HasAliases() bool { return c.aliased != nil }

// Unalias gives the host that an alias stands for, and any other name as it is.
func (c *Cluster) Unalias(name string) string {
	if host, err := c.aliased.Resolve(name); err == nil && !pattern.HostMatches(name, host) {
		return host
	}
	return name
}

// takeAliases checks an item of host_aliases. Only a site that has any pays for the index.
func takeAliases(c *compiler, item string) error {
	for name := range strings.SplitSeq(item, "=") {
		if !hostName().MatchString(name) || name == Global {
			return fmt.Errorf("%q is not a host's name", name)
		}
	}
	if c.cluster.aliased == nil {
		c.cluster.aliased = c.objects.HostNames()
	}
	return nil
}
