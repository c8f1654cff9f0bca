package config

import (
	"maps"
	"slices"
)

// Mentions are the access lists and projects that some queue, host, parallel environment or quota names.
// Only those bear on where a job runs, so only those are in its category.
type Mentions struct {
	// UserSets are sorted.
	UserSets []string
	Projects map[string]bool
}

func (c *Cluster) mentions() Mentions {
	sets, projects := map[*UserSet]bool{}, map[string]bool{}
	note := func(access *Access) {
		for _, set := range slices.Concat(access.Allowed, access.Denied) {
			sets[set] = true
		}
		for _, project := range slices.Concat(access.Projects, access.DeniedProjects) {
			projects[project] = true
		}
	}
	note(&c.GlobalHost.Access)
	for _, host := range c.Hosts {
		note(&host.Access)
	}
	for _, instance := range c.Instances {
		note(&instance.Access)
	}
	for _, environment := range c.Environments {
		note(&environment.Access)
	}
	for _, quotas := range c.Quotas {
		for _, rule := range quotas.Rules {
			note(&Access{Projects: rule.Projects.Include, DeniedProjects: rule.Projects.Exclude})
			for _, name := range slices.Concat(rule.Users.Include, rule.Users.Exclude) {
				if IsGroup(name) {
					sets[c.UserSets[name[1:]]] = true
				}
			}
		}
	}
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(c.UserSets)), func(name string) bool { return !sets[c.UserSets[name]] })
	return Mentions{names, projects}
}
