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

// Message gives the offer its type.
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

// spot is a queue instance on its host, a host alone or, with neither, the cluster.
type spot struct {
	host     *config.Host
	instance *config.Instance
}

// tier is one level of a spot: all that it is configured to offer, and the part of that which jobs use up.
type tier struct {
	kind               pb.Offer_Level
	at                 level
	values, capacities map[string]resource.Value
}

func (c *Cluster) globalTier() tier {
	return tier{pb.Offer_LEVEL_GLOBAL, level{}, c.Site.GlobalHost.Values, c.Site.GlobalHost.Values}
}

func hostTier(h *config.Host) tier {
	return tier{pb.Offer_LEVEL_HOST, level{host: h.Name}, h.Values, h.Values}
}

func queueTier(i *config.Instance) tier {
	return tier{pb.Offer_LEVEL_QUEUE, level{queue: i.Queue, host: i.Host}, i.Values, i.Capacities}
}

// left is what remains of a consumable, if the tier has a capacity for it.
func (t tier) left(d *resource.Definition, o outlook) (float64, bool) {
	capacity, counted := t.capacity(d)
	if !counted {
		return 0, false
	}
	return capacity - o.used(t.at, d.Name), true
}

func (t tier) capacity(d *resource.Definition) (float64, bool) {
	if d == nil || d.Consumption == resource.NotConsumed {
		return 0, false
	}
	capacity, found := t.capacities[d.Name]
	return capacity.Number, found
}

// configured is what the tier's own settings offer now.
func (t tier) configured(d *resource.Definition, o outlook) (Offer, bool) {
	value, found := t.values[d.Name]
	if left, counted := t.left(d, o); counted && left <= value.Number {
		return Offer{d, resource.Value{Number: left}, t.kind, pb.Offer_SOURCE_CONSUMABLE}, true
	}
	return Offer{d, value, t.kind, pb.Offer_SOURCE_FIXED}, found
}

// ceilings gives, for each load value that varies, what it is at best.
var ceilings = map[string]string{"mem_free": "mem_total", "swap_free": "swap_total", "virtual_free": "virtual_total"}

var steady = map[string]bool{"mem_total": true, "swap_total": true, "virtual_total": true, "m_socket": true, "m_core": true, "m_thread": true}

func (c *Cluster) load(d *resource.Definition, host string, o outlook) (Offer, bool) {
	name := d.Name
	if ceiling, varies := ceilings[name]; varies && o.ideal {
		name = ceiling
	}
	var value resource.Value
	found := false
	if condition := c.Hosts[host]; condition != nil {
		value, found = condition.Load[name]
	}
	return Offer{d, atBest(d, value, o), pb.Offer_LEVEL_HOST, pb.Offer_SOURCE_LOAD}, found
}

func (c *Cluster) globalLoad(d *resource.Definition, o outlook) (Offer, bool) {
	value, found := c.GlobalLoad[d.Name]
	return Offer{d, atBest(d, value, o), pb.Offer_LEVEL_GLOBAL, pb.Offer_SOURCE_LOAD}, found
}

// atBest gives, for an ideal outlook, what a load value may yet become.
func atBest(d *resource.Definition, value resource.Value, o outlook) resource.Value {
	switch {
	case !o.ideal || !d.Type.Numeric():
	case d.Relation == resource.AtLeast || d.Relation == resource.Above:
		value.Number = 0
	case (d.Relation == resource.AtMost || d.Relation == resource.Below) && ceilings[d.Name] == "" && !steady[d.Name]:
		value = resource.Infinity
	}
	return value
}

// offer finds the value that decides: the tightest of those that can be
// ordered, and of other kinds the one that is set closest to the queue.
func (c *Cluster) offer(d *resource.Definition, s spot, o outlook) (best Offer, found bool) {
	consider := func(next Offer, exists bool) {
		ordered := d.Type.Numeric() && d.Relation != resource.Equal && d.Relation != resource.NotEqual
		if exists && (!found || !ordered || d.Relation.Holds(next.Number, best.Number)) {
			best, found = next, true
		}
	}
	consider(c.globalLoad(d, o))
	consider(c.globalTier().configured(d, o))
	if s.host != nil {
		consider(c.load(d, s.host.Name, o))
		consider(hostTier(s.host).configured(d, o))
	}
	if s.instance != nil {
		consider(queueTier(s.instance).configured(d, o))
	}
	return best, found
}

// unmet says why the spot does not satisfy a request, or gives "".
func (c *Cluster) unmet(request resource.Request, s spot, o outlook) string {
	offer, found := c.offer(request.Definition, s, o)
	switch {
	case found && request.MetBy(offer.Value):
		return ""
	case found && request.Name == config.Hostname:
		return "the job asks for hostname=" + request.Text // the same words for every other host
	case found:
		return fmt.Sprintf("the job asks for %s=%s, and it offers only %s", request.Name, request.Text, offer)
	case request.Number == 0 && (request.Type == resource.Bool || isConsumed(request)):
		return ""
	case o.ideal && s.host != nil && c.Hosts[s.host.Name] == nil:
		return "" // it may yet report the value
	}
	return fmt.Sprintf("the job asks for %s, which it does not offer", request.Name)
}

// Offers lists, by name, all that a queue instance offers now. With no
// instance it lists what the host offers, and with neither what the cluster does.
func (c *Cluster) Offers(host *config.Host, instance *config.Instance) []Offer {
	var offers []Offer
	for name, definition := range c.Site.Resources {
		if name != definition.Name {
			continue
		}
		if offer, found := c.offer(definition, spot{host, instance}, c.present()); found {
			offers = append(offers, offer)
		}
	}
	slices.SortFunc(offers, func(a, b Offer) int { return cmp.Compare(a.Name, b.Name) })
	return offers
}

const unlimited = math.MaxInt32

// room is how many slots a job can have at one level, and what bounds that.
type room struct {
	slots int
	// hostsScript is false if what the job needs once, beside its script, is missing.
	hostsScript bool
	scarce      string
}

func (r *room) bound(slots int, by string) {
	if slots < r.slots {
		r.slots, r.scarce = slots, by
	}
}

// room works out what the consumables of one tier leave for a request.
func (t tier) room(r *Request, o outlook) room {
	free := room{slots: unlimited, hostsScript: true}
	for _, request := range r.consumed {
		left, counted := t.left(request.Definition, o)
		switch {
		case !counted || math.IsInf(left, 1):
		case request.Relation == resource.Exclusive:
			if o.used(t.at, config.Slots) > 0 {
				free.bound(0, request.Name)
			}
		case request.Consumption == resource.PerSlot:
			free.bound(int(min(max(left, 0)/request.Number+dust, unlimited)), request.Name)
		case left+dust < request.Number:
			free.hostsScript, free.scarce = false, request.Name
		}
	}
	for _, guard := range r.guards {
		if _, found := t.values[guard.Name]; found && guard.Relation == resource.Exclusive && o.used(t.at, guard.Name) > 0 {
			free.bound(0, guard.Name)
		}
	}
	return free
}
