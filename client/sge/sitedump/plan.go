package sitedump

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"gridiron/client/render"
	"gridiron/client/sge/qconf/conffile"
	"gridiron/policy/config"
	"gridiron/proto/pb"
)

// Plan turns a cluster's configuration into a dump's.
type Plan struct {
	Changes []*pb.Change
	// Config is the configuration after the changes.
	Config config.Objects
	// Omitted says what of the dump is not carried over, and Notes where else the result differs from it.
	Omitted, Notes []string
	// AdminHosts lists the admin hosts other than the head.
	AdminHosts []string

	next  config.Objects
	files map[config.Key]*conffile.File
}

// Plan works out the changes that replace the current configuration by the dump's.
// The cluster's server runs on head, and the import is made by manager. The error has a line for each mistake in the dump.
func (d *Dump) Plan(current config.Objects, head, manager string) (*Plan, error) {
	p := &Plan{Omitted: slices.Clone(d.omitted), next: config.Objects{}, files: map[config.Key]*conffile.File{}}
	known, mistakes := current.HostNames(), slices.Clone(d.mistakes)
	known.AddAliases(d.aliases)
	for _, written := range d.objects {
		object := proto.CloneOf(written)
		if config.KeyOf(object).NamesHost() && object.Name != config.Global {
			object.Name = p.hostName(known, object.Name)
		}
		key := config.KeyOf(object)
		if other := p.files[key]; other != nil && len(object.Settings) > 0 {
			mistakes = append(mistakes, fmt.Errorf("%s: here this is %s, and so is %s", d.files[written].Path, key, other.Path))
			continue
		}
		p.next[key], p.files[key] = object, d.files[written]
	}
	p.keepQmgrObjects(current)
	p.keepEssentials(current, head, manager)
	p.setAliases(d.aliases)
	p.reconcileHosts()
	p.Notes = append(p.Notes, p.next.MarkImported()...)
	adminHosts := render.Map(p.next.All(pb.Kind_KIND_ADMIN_HOST), (*pb.Object).GetName)
	p.AdminHosts = render.Filter(adminHosts, func(host string) bool { return host != head })
	// The objects are checked as if the cluster were new, so that a refusal depends on the dump alone.
	rest, found := config.Review(p.next, d.damaged)
	mistakes = append(mistakes, p.omitUnsupported(found)...)
	if mistakes != nil {
		return nil, inOrder(mistakes)
	}
	p.Config, p.Changes = rest, current.ChangesTo(rest)
	return p, nil
}

func (p *Plan) note(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(p.Notes, note) {
		p.Notes = append(p.Notes, note)
	}
}

// hostName spells a host as its daemon does, or will when it joins.
func (p *Plan) hostName(known config.HostNames, written string) string {
	name, err := known.Resolve(written)
	if err != nil {
		name = strings.ToLower(written)
	}
	if name != written {
		p.note("host %s is called %s here", written, name)
	}
	return name
}

// keepQmgrObjects keeps what was set with qmgr, which no dump holds, unless it is about a queue that is removed.
func (p *Plan) keepQmgrObjects(current config.Objects) {
	var kept []*pb.Object
	for _, object := range slices.Concat(current.All(pb.Kind_KIND_SERVER), current.All(pb.Kind_KIND_NODE), current.All(pb.Kind_KIND_ADMISSION)) {
		key, queue := config.KeyOf(object), config.Key{Kind: pb.Kind_KIND_QUEUE, Name: object.Name}
		if key.Kind != pb.Kind_KIND_ADMISSION || (current[queue] == nil) == (p.next[queue] == nil) {
			p.next[key], kept = object, append(kept, object)
		}
	}
	for key, object := range current {
		if slices.Contains(config.MauiKinds, key.Kind) {
			p.next[key] = object
			p.note("what came from maui.cfg stays")
		}
	}
	if names := onlyInQmgr(kept); names != "" {
		p.note("what was set with qmgr stays, for %s", names)
	}
}

// onlyInQmgr names the objects that hold what no qconf shows and no daemon reports.
func onlyInQmgr(objects []*pb.Object) string {
	var names []string
	nodes := 0
	for _, object := range objects {
		switch set := slices.ContainsFunc(object.Settings, func(setting *pb.Setting) bool { return setting.Name != config.Processors }); {
		case object.Kind == pb.Kind_KIND_ADMISSION:
			names = append(names, "queue "+object.Name)
		case object.Kind == pb.Kind_KIND_SERVER && set:
			names = append(names, "the server")
		case object.Kind == pb.Kind_KIND_NODE && set:
			nodes++
		}
	}
	if nodes > 0 {
		names = append(names, fmt.Sprintf("%d of the nodes", nodes))
	}
	return strings.Join(names, ", ")
}

// keepEssentials adds what the cluster cannot do without.
func (p *Plan) keepEssentials(current config.Objects, head, manager string) {
	var resources []*pb.Object
	for _, change := range config.Initial(head, manager) {
		switch key := config.KeyOf(change.New); {
		case p.next[key] != nil, key.Name == config.Scratch, config.IsSupplied(key):
		case key.Kind == pb.Kind_KIND_SCHEDULER:
			p.next[key] = config.Template(key) // with Grid Engine's defaults, and not a new cluster's
		case key.Kind == pb.Kind_KIND_RESOURCE:
			resources = append(resources, change.New)
		case key.Name == config.Global:
			p.next[key] = change.New
		case key.Kind == pb.Kind_KIND_MANAGER, key.NamesHost():
			p.next[key] = change.New
			p.note("%s stays, though the dump lacks it", key)
		}
	}
	p.next.Supply(resources)
	for _, host := range append(current.All(pb.Kind_KIND_EXEC_HOST), current.All(pb.Kind_KIND_SUBMIT_HOST)...) {
		if key := config.KeyOf(host); p.next[key] == nil {
			p.next[key] = config.Template(key)
			p.note("%s stays, though the dump lacks it", key)
		}
	}
}

func (p *Plan) setAliases(items []string) {
	if key := (config.Key{Kind: pb.Kind_KIND_SETTINGS, Name: config.Global}); items != nil {
		p.next[key] = proto.CloneOf(p.next[key])
		config.Set(p.next[key], config.HostAliases, config.JoinItems(items))
	}
}

// reconcileHosts adds the hosts that Grid Engine knew through DNS alone, and drops the configurations of hosts that do not exist.
func (p *Plan) reconcileHosts() {
	var named []string
	for _, object := range append(p.next.All(pb.Kind_KIND_HOST_GROUP), p.next.All(pb.Kind_KIND_QUEUE)...) {
		named = append(named, config.Members(object)...)
		for _, setting := range object.Settings {
			named = append(named, render.Map(setting.Overrides, (*pb.Override).GetTarget)...)
		}
	}
	known := p.next.HostNames()
	for _, name := range named {
		key := config.Key{Kind: pb.Kind_KIND_EXEC_HOST, Name: strings.ToLower(name)}
		if _, err := known.Resolve(name); err != nil && key.CheckName() == nil && p.next[key] == nil {
			p.next[key] = config.Template(key)
			p.note("%s is added, since a queue or a host group names it", key)
		}
	}
	known = p.next.HostNames()
	for _, own := range p.next.All(pb.Kind_KIND_SETTINGS) {
		key := config.KeyOf(own)
		if _, err := known.Resolve(own.Name); err != nil && key.IsHostSettings() {
			delete(p.next, key)
			p.Omitted = append(p.Omitted, p.files[key].Path+": the site has no such host")
		}
	}
}

// omitUnsupported lists the settings that are left out because Gridiron lacks the feature, and gives the other mistakes.
// Those stop the import: to drop an access list that names an unknown user set would let everybody in.
func (p *Plan) omitUnsupported(found []*config.Mistake) (others []error) {
	// A thousand hosts may have the same value, so each is listed once.
	alike := map[string]int{}
	cause := func(m *config.Mistake) string { return strings.TrimPrefix(m.Error(), m.Key.String()) }
	for _, m := range found {
		alike[cause(m)]++
	}
	for _, m := range found {
		switch count := alike[cause(m)]; {
		case !errors.Is(m, errors.ErrUnsupported) || m.Attribute == "":
			others = append(others, p.place(m))
		case count > 0:
			p.Omitted = append(p.Omitted, fmt.Sprintf("%v (left at its default%s)", p.place(m), render.If(count > 1, fmt.Sprintf(", as in %d more with the same value", count-1))))
			delete(alike, cause(m))
		}
	}
	return others
}

func (p *Plan) place(m *config.Mistake) error {
	if file := p.files[m.Key]; file != nil {
		return file.Place(m)
	}
	return m
}

// inOrder joins errors, by file and line.
func inOrder(errs []error) error {
	placeOf := func(err error) *conffile.Error {
		placed, _ := errors.AsType[*conffile.Error](err)
		return cmp.Or(placed, &conffile.Error{Path: err.Error()})
	}
	return errors.Join(slices.SortedStableFunc(slices.Values(config.Split(errors.Join(errs...))), func(a, b error) int {
		return cmp.Or(cmp.Compare(placeOf(a).Path, placeOf(b).Path), cmp.Compare(placeOf(a).Line, placeOf(b).Line))
	})...)
}
