package sched

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"gridiron/policy/config"
	"gridiron/policy/resource"
	"gridiron/proto/pb"
)

// Offer is how much of a resource a place has, and what decides that.
type Offer struct {
	*resource.Definition
	resource.Value
	Level  pb.Offer_Level
	Source pb.Offer_Source
}

func (o Offer) String() string {
	if o.Type.Numeric() {
		return o.Name + "=" + o.Type.Format(o.Number)
	}
	return o.Name + "=" + o.Text
}

// Message gives the offer as it is sent, with a value of the resource's type.
func (o Offer) Message() *pb.Offer {
	m := &pb.Offer{Name: o.Name, Shortcut: o.Shortcut, Level: o.Level, Source: o.Source}
	switch {
	case o.Type == resource.Int && !math.IsInf(o.Number, 0):
		m.Value = &pb.Offer_Integer{Integer: int64(o.Number)}
	case o.Type == resource.Time:
		m.Value = &pb.Offer_Seconds{Seconds: o.Number}
	case o.Type == resource.Memory:
		m.Value = &pb.Offer_Bytes{Bytes: o.Number}
	case o.Type == resource.Bool:
		m.Value = &pb.Offer_Flag{Flag: o.Number > 0}
	case o.Type.Numeric():
		m.Value = &pb.Offer_Number{Number: o.Number}
	default:
		m.Value = &pb.Offer_Text{Text: o.Text}
	}
	return m
}

// location is a queue instance on its host, a host alone or, with neither, the cluster.
type location struct {
	host     *config.Host
	instance *config.Instance
}

// configured is what the tier's own settings offer now.
func (t tier) configured(d *resource.Definition, v views) (Offer, bool) {
	value, found := t.values[d.Name]
	if left, counted := t.left(d, v); counted && left <= value.Number {
		return Offer{d, resource.Value{Number: left}, t.kind, pb.Offer_SOURCE_CONSUMABLE}, true
	}
	return Offer{d, value, t.kind, pb.Offer_SOURCE_FIXED}, found
}

// ceilings gives, for each load value that varies, what it is at best.
var ceilings = map[string]string{"mem_free": "mem_total", "swap_free": "swap_total", "virtual_free": "virtual_total"}

// steady has the load values that do not vary.
var steady = map[string]bool{"mem_total": true, "swap_total": true, "virtual_total": true, "m_socket": true, "m_core": true, "m_thread": true}

// load is what sensors report of a resource. In the ideal scenario it is what that may yet become.
func (sc *scenario) load(d *resource.Definition, values map[string]resource.Value, at pb.Offer_Level) (Offer, bool) {
	name := d.Name
	if sc.ideal && at == pb.Offer_LEVEL_HOST {
		name = cmp.Or(ceilings[name], name)
	}
	value, found := values[name]
	switch {
	case !sc.ideal || !d.Type.Numeric():
	case d.Relation == resource.AtLeast || d.Relation == resource.Above:
		value.Number = 0
	case (d.Relation == resource.AtMost || d.Relation == resource.Below) && ceilings[d.Name] == "" && !steady[d.Name]:
		value = resource.Infinity
	}
	return Offer{d, value, at, pb.Offer_SOURCE_LOAD}, found
}

// offer finds the value that decides: the tightest of those that can be
// ordered, and of other kinds the one that is set closest to the queue.
func (sc *scenario) offer(d *resource.Definition, at location) (best Offer, found bool) {
	consider := func(next Offer, exists bool) {
		ordered := d.Type.Numeric() && d.Relation != resource.Equal && d.Relation != resource.NotEqual
		if exists && (!found || !ordered || d.Relation.Holds(next.Number, best.Number)) {
			best, found = next, true
		}
	}
	consider(sc.load(d, sc.cluster.GlobalLoad, pb.Offer_LEVEL_GLOBAL))
	consider(globalTier(sc.cluster.Config).configured(d, sc.views))
	if at.host != nil {
		if condition := sc.cluster.Hosts[at.host.Name]; condition != nil {
			consider(sc.load(d, condition.Load, pb.Offer_LEVEL_HOST))
		}
		consider(hostTier(at.host).configured(d, sc.views))
	}
	if at.instance != nil {
		consider(queueTier(at.instance).configured(d, sc.views))
	}
	return best, found
}

// unmet says why the location does not satisfy a request, or gives "".
func (sc *scenario) unmet(request resource.Request, at location) string {
	offer, found := sc.offer(request.Definition, at)
	switch {
	case found && request.MetBy(offer.Value):
		return ""
	case found && request.Name == config.Hostname:
		return "the job asks for hostname=" + request.Text // the same words for every other host
	case found:
		return fmt.Sprintf("the job asks for %s=%s, and it offers only %s", request.Name, request.Text, offer)
	case request.Number == 0 && (request.Type == resource.Bool || isConsumed(request)):
		return ""
	case sc.ideal && at.host != nil && sc.cluster.Hosts[at.host.Name] == nil:
		return "" // the host may yet report the value
	}
	return fmt.Sprintf("the job asks for %s, which it does not offer", request.Name)
}

// misses counts the requests that a location does not meet.
func (sc *scenario) misses(w requirements, at location) (count int) {
	if !w.allows(sc.cluster.Config, at.instance) {
		count++
	}
	for _, request := range w.resources {
		if sc.unmet(request, at) != "" {
			count++
		}
	}
	return count
}

// Offers lists, by name, all that a queue instance offers now. With no
// instance it lists what the host offers, and with neither what the cluster does.
func (c *Cluster) Offers(host *config.Host, instance *config.Instance) []Offer {
	var offers []Offer
	for name, definition := range c.Config.Resources {
		if name != definition.Name {
			continue
		}
		if offer, found := c.present().offer(definition, location{host, instance}); found {
			offers = append(offers, offer)
		}
	}
	slices.SortFunc(offers, func(a, b Offer) int { return cmp.Compare(a.Name, b.Name) })
	return offers
}
