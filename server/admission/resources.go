package admission

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	"gridiron/policy/config"
	"gridiron/policy/pattern"
	"gridiron/policy/reslist"
	"gridiron/policy/resource"
	"gridiron/policy/sched"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

// respell leaves only what the user or a verifier has asked for. The next step adds the defaults and what is derived.
func (c *Candidate) respell() error {
	list, err := respelled(c.state.Config(), reslist.Of(c.spec))
	if err != nil || c.spec.Hard == nil {
		return err
	}
	c.spec.Hard.Resources = list
	if list.Stated().Restartable() {
		c.spec.Rerunnable = new(true)
	}
	return nil
}

// respelled keeps each keyword once, in a tidy form. It leaves plain requests to resolveNames.
func respelled(cluster *config.Cluster, list reslist.List) (reslist.List, error) {
	if len(list) > maxListed {
		return nil, wire.PastLimit("a job may name at most %d resources", maxListed)
	}
	var keywords reslist.List
	for _, asked := range list.NotPlain() {
		if asked.Origin == pb.Resource_ORIGIN_DEFAULT || asked.Origin == pb.Resource_ORIGIN_DERIVED {
			continue
		}
		switch name := asked.Spelling.GetName(); name {
		case reslist.Nodect, reslist.Procct:
			return nil, wire.Invalid("%s is counted from nodes or procs, so ask for those", name).Under(pb.Problem_RULE_BAD_VALUE, name)
		case reslist.NeedNodes:
			return nil, wire.Invalid("%s is the queue's to set, so ask for feature", name).Under(pb.Problem_RULE_BAD_VALUE, name)
		}
		entry, err := respellEntry(cluster, asked)
		if err != nil {
			return nil, err
		}
		keywords = keywords.Set(entry)
	}
	return append(list.Plain(), keywords...), nil
}

// respellEntry settles whether a name is a keyword or the site's own.
func respellEntry(cluster *config.Cluster, asked *pb.Resource) (*pb.Resource, error) {
	name := asked.Spelling.GetName()
	switch keyword := reslist.Lookup(name); {
	case asked.Spelling == nil, keyword != nil && keyword.Form != reslist.Extension:
		return reslist.Respell(asked)
	case cluster.Resource(name) != nil && name != reslist.Arch:
		return reslist.SiteResource(name, asked.Spelling.Value), nil
	case keyword != nil:
		return reslist.Respell(asked)
	case slices.Contains(cluster.Server.ExtraResources, name):
		value, err := (&reslist.Keyword{Name: name, Form: reslist.Text}).Tidy(asked.Spelling.Value)
		return &pb.Resource{Spelling: &pb.Resource{Name: name, Value: value}}, err
	}
	return nil, wire.Invalid("unknown resource %.200q", name).Under(pb.Problem_RULE_UNKNOWN_RESOURCE, name)
}

// hasLayout reports whether a job's parallelism follows from its keywords.
func hasLayout(spec *pb.JobSpec) bool {
	return spec.SingleQueue || slices.ContainsFunc(reslist.Of(spec), func(entry *pb.Resource) bool { return entry.Name == "" && entry.Spelling != nil })
}

func (c *Candidate) layout(keywords reslist.List) (*reslist.Layout, error) {
	cluster := c.state.Config()
	layout, err := keywords.Layout(cluster)
	if err == nil && cluster.PropertyMeansGPU {
		layout.ImplyGPUs(cluster.GPUName())
	}
	return layout, err
}

// complete adds a queue's defaults to the job's request, and then all that follows from the two and from the queue's maxima.
func (c *Candidate) complete(defaults reslist.List, queue *config.Bounds) error {
	keywords := slices.Concat(reslist.Of(c.spec).Stated(), defaults)
	layout, err := c.layout(keywords)
	if err != nil {
		return err
	}
	if keywords.Value(reslist.Nodes) != "" {
		layout.JoinNamedHosts(maps.Keys(c.state.Config().Hosts))
	}
	c.spec.Hard = cmp.Or(c.spec.Hard, &pb.ResourceRequest{})
	c.spec.Hard.Resources = slices.Concat(c.spec.Hard.Resources, defaults, layout.Implied, keywords.Ceilings(queue.ResourcesMax, layout))
	if site := c.state.Config().Parameters; layout.MayShare && (queue.SharesHosts || site != nil && !site.ExactNodes) {
		layout.Parallelism.MayShare = true
	}
	c.spec.Parallelism, c.spec.Nice, c.laidOut = layout.Parallelism, layout.Nice, *layout
	c.result.Warnings = append(c.result.Warnings, layout.Warnings...)
	c.warnOfTinyMemory()
	return nil
}

// warnOfTinyMemory is for mem=45, in which no program can run.
func (c *Candidate) warnOfTinyMemory() {
	for _, entry := range reslist.Of(c.spec).Stated().Scoped() {
		if bytes := reslist.Bound(entry); entry.Name == reslist.UsedMemory && bytes > 0 && bytes < 1<<20 {
			c.warn("%s=%s is less than a megabyte; a size without a unit is in bytes, so write mb or gb after the number", entry.Spelling.Name, entry.Spelling.Value)
		}
	}
}

// resolveNames makes sure that all that the spec names exists and is open to the user, and then reads its request.
func (c *Candidate) resolveNames() (err error) {
	cluster, spec := c.state.Config(), c.spec
	c.replaceSynonyms(spec.Hard)
	c.replaceSynonyms(spec.Soft)
	if err := ResolvePlaces(cluster, spec); err != nil {
		return err
	}
	if c.reason != Routed {
		if err := cmp.Or(c.checkHostPaths(), c.checkProject()); err != nil {
			return err
		}
	}
	if c.request, err = sched.NewRequest(cluster, c.job.Owner, spec); err != nil {
		return wire.Invalid("%v", err)
	}
	return nil
}

func (c *Candidate) checkHostPaths() error {
	for _, path := range hostPaths(c.spec) {
		if path.Host != "" && !hasExecHost(c.state.Config(), path.Host) {
			return wire.Invalid("can't resolve hostname %q: there is no such execution host (write :PATH for a path that holds a colon)", path.Host)
		}
	}
	return nil
}

// checkProject also gives a new job its owner's default project.
func (c *Candidate) checkProject() error {
	cluster, owner := c.state.Config(), c.job.Owner
	if user := cluster.Users[owner.Name]; user != nil && c.reason == Submitted {
		c.spec.Project = cmp.Or(c.spec.Project, user.DefaultProject)
	}
	name, access := c.spec.Project, &cluster.Server.Access
	switch project := cluster.Projects[name]; {
	case name == "" && (cluster.Settings.RequireProject || !access.AllowsProject("")):
		return wire.Invalid("job rejected: no project assigned to job")
	case name == "":
	case project == nil:
		return wire.Invalid("job rejected: the requested project %q does not exist", name)
	case !project.Access.AllowsUser(owner) || !access.AllowsProject(name):
		return wire.Denied("user %q has no access to project %q", owner.Name, name)
	}
	return nil
}

// ResolvePlaces makes sure that a spec's queues and resources exist, and gives each resource its full name.
func ResolvePlaces(cluster *config.Cluster, spec *pb.JobSpec) error {
	if cluster.HasAliases() {
		unaliasHosts(cluster, spec)
	}
	for _, text := range slices.Concat(spec.Hard.GetQueues(), spec.Soft.GetQueues(), spec.MasterQueues, spec.SlaveQueues) {
		if parsed, err := config.ParseQueuePattern(text); err != nil || !cluster.MatchesAny(parsed) {
			return wire.Invalid("Job was rejected because job requests unknown queue %q", text)
		}
	}
	if reslist.List(spec.Soft.GetResources()).NotPlain() != nil {
		return wire.Invalid("a soft request has no scope and no spelling")
	}
	master, slaves := &pb.ResourceRequest{Resources: spec.MasterResources}, &pb.ResourceRequest{Resources: spec.SlaveResources}
	err := cmp.Or(resolveResources(cluster, spec.Hard), resolveResources(cluster, spec.Soft), resolveResources(cluster, master), resolveResources(cluster, slaves))
	spec.MasterResources, spec.SlaveResources = master.Resources, slaves.Resources
	return err
}

// unaliasHosts replaces the aliases in QUEUE@HOST and hostname=HOST, so that the scheduler meets none.
func unaliasHosts(cluster *config.Cluster, spec *pb.JobSpec) {
	for _, queues := range [][]string{spec.Hard.GetQueues(), spec.Soft.GetQueues(), spec.MasterQueues, spec.SlaveQueues} {
		for i, text := range queues {
			if queue, host, found := strings.Cut(text, "@"); found {
				queues[i] = queue + "@" + cluster.Unalias(host)
			}
		}
	}
	for _, entry := range slices.Concat(spec.Hard.GetResources(), spec.Soft.GetResources(), spec.MasterResources, spec.SlaveResources) {
		if cluster.Resources[entry.Name] == cluster.Resources[config.Hostname] {
			entry.Value = cluster.Unalias(entry.Value)
		}
	}
}

// resolveResources leaves one plain entry for each resource: the last, in the place of the first.
func resolveResources(cluster *config.Cluster, request *pb.ResourceRequest) error {
	var list reslist.List
	for _, entry := range request.GetResources() {
		if entry.Scope != pb.Resource_SCOPE_UNSPECIFIED || entry.Name == "" && entry.Spelling != nil {
			list = append(list, entry)
			continue
		}
		entry, err := resolveResource(cluster, entry)
		if err != nil {
			return err
		}
		if i := slices.IndexFunc(list, func(other *pb.Resource) bool {
			return other.Name == entry.Name && reslist.IsPlain(other) && reslist.IsPlain(entry)
		}); i >= 0 {
			list[i] = entry
		} else {
			list = append(list, entry)
		}
	}
	if request != nil {
		request.Resources = list
	}
	return nil
}

func resolveResource(cluster *config.Cluster, asked *pb.Resource) (*pb.Resource, error) {
	definition := cluster.Resource(asked.Name)
	switch {
	case definition == nil:
		return nil, wire.Invalid("unknown resource %q", asked.Name)
	case definition.Name == config.Slots:
		return nil, wire.Invalid("use parallel environments instead of requesting slots explicitly")
	case definition.Requestable == resource.Unrequestable:
		return nil, wire.Invalid("resource %q configured as non requestable", definition.Name)
	case definition.Name == config.Hostname && pattern.Plain(asked.Value) && !hasExecHost(cluster, asked.Value):
		return nil, wire.Invalid("can't resolve hostname %q: there is no such execution host", asked.Value)
	}
	entry := &pb.Resource{Name: definition.Name, Value: asked.Value, Origin: asked.Origin, Spelling: asked.Spelling}
	if asked.Spelling != nil {
		entry.Value = reslist.SiteValue(definition, asked.Value)
	}
	value, err := definition.Request(entry.Value)
	if err != nil {
		return nil, wire.Invalid("%v", err)
	}
	if definition.Type == resource.Time && !math.IsInf(value.Number, 0) {
		entry.Value = resource.Int.Format(value.Number)
	}
	return entry, nil
}

func hasExecHost(cluster *config.Cluster, name string) bool {
	for host := range cluster.Hosts {
		if pattern.HostMatches(name, host) {
			return true
		}
	}
	return false
}

// synonyms are resources that tools' stock templates expect a site to have defined. Where it has
// not, each stands for a built-in one or, lacking that, is dropped with a warning.
var synonyms = map[string]string{"ram_free": "mem_free", "tmem": "mem_free", "tscratch": ""}

// replaceSynonyms keeps the larger amount where a resource is asked for under both names.
func (c *Candidate) replaceSynonyms(request *pb.ResourceRequest) {
	defined := c.state.Config().Resources
	for _, asked := range slices.Clone(request.GetResources()) {
		meaning, known := synonyms[asked.Name]
		if !known || defined[asked.Name] != nil {
			continue
		}
		request.Resources = slices.DeleteFunc(request.Resources, func(r *pb.Resource) bool { return r == asked })
		if meaning == "" {
			c.warn("the resource %s has no effect until the cluster defines it", asked.Name)
			continue
		}
		definition := defined[meaning]
		amount, malformed := definition.Type.Parse(asked.Value)
		covered := slices.ContainsFunc(request.Resources, func(r *pb.Resource) bool {
			other, _ := definition.Type.Parse(r.Value)
			return defined[r.Name] == definition && other.Number >= amount.Number
		})
		if !covered || malformed != nil {
			request.Resources = append(request.Resources, &pb.Resource{Name: meaning, Value: asked.Value})
		}
	}
}
