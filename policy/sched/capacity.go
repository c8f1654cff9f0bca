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
	case o.Type == resource.Int && math.Mod(o.Number, 1) == 0:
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
	if left, counted := t.left(d, v); counted && (!found || left <= value.Number) {
		return Offer{d, resource.Value{Number: left}, t.kind, pb.Offer_SOURCE_CONSUMABLE}, true
	}
	return Offer{d, value, t.kind, pb.Offer_SOURCE_FIXED}, found
}

// ceilings gives, for each load value that varies, what it is at best.
var ceilings = map[string]string{"mem_free": "mem_total", "swap_free": "swap_total", "virtual_free": "virtual_total", config.MemFree: "m_mem_total"}

// steady has the load values that do not vary.
var steady = map[string]bool{
	"mem_total": true, "swap_total": true, "virtual_total": true, "m_socket": true, "m_core": true, "m_thread": true,
	"m_mem_total": true, "m_numa_nodes": true, "m_cache_l1": true, "m_cache_l2": true, "m_cache_l3": true,
}

// static says whether a load value describes the machine, and so stays true while that is down.
func static(name string) bool {
	return steady[name] || name == "arch" || name == "num_proc" || name == "m_topology"
}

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
	consider(sc.hostTier(sc.cluster.Config.GlobalHost).configured(d, sc.views))
	if at.host != nil {
		if condition := sc.cluster.Hosts[at.host.Name]; condition != nil && (condition.Connected || !sc.dropsStale || static(d.Name)) {
			consider(sc.load(d, condition.Load, pb.Offer_LEVEL_HOST))
		}
		consider(sc.hostTier(at.host).configured(d, sc.views))
	}
	if at.instance != nil {
		consider(queueTier(at.instance).configured(d, sc.views))
	}
	return best, found
}

// unmet says why the location does not satisfy a request, or gives "".
func (sc *scenario) unmet(request resource.Request, at location) string {
	offer, found := sc.offer(request.Definition, at)
	if at.host != nil && at.host.Maps != nil && sc.cluster.Config.OfferedByIDs[request.Name] {
		// Any one id will do here. The search then takes only such ids.
		for _, ofID := range sc.idOffers(at.host, request.Definition) {
			if !found || request.MetBy(ofID.Value) {
				offer, found = ofID, true
			}
		}
	}
	switch {
	case found && request.MetBy(offer.Value):
		return ""
	case found && request.Name == config.Hostname:
		return "the job asks for hostname=" + request.Text // the same words for every other host
	case found:
		return fmt.Sprintf("the job asks for %s=%s, and it offers only %s", request.Name, request.Text, offer)
	case request.Number == 0 && (request.Type == resource.Bool || isConsumed(request)):
		return ""
	case at.host != nil && sc.mayYetReport(at.host.Name):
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
	now := c.present()
	now.dropsStale = true
	for name, definition := range c.Config.Resources {
		if name != definition.Name { // a shortcut
			continue
		}
		if offer, found := now.offer(definition, location{host, instance}); found {
			offers = append(offers, offer)
		}
	}
	slices.SortFunc(offers, func(a, b Offer) int { return cmp.Compare(a.Name, b.Name) })
	return offers
}

// tier is one level of a location: all that it is configured to offer, and the part of that which jobs use up.
type tier struct {
	kind               pb.Offer_Level
	at                 level
	values, capacities map[string]resource.Value
	// A host's tier also has the host, and the scenario that knows what it has reported.
	host     *config.Host
	scenario *scenario
}

// hostTier gives the cluster's tier for the global host.
func (sc *scenario) hostTier(h *config.Host) tier {
	if h == sc.cluster.Config.GlobalHost {
		return tier{kind: pb.Offer_LEVEL_GLOBAL, values: h.Values, capacities: h.Values}
	}
	return tier{pb.Offer_LEVEL_HOST, level{host: h.Name}, h.Values, h.Values, h, sc}
}

func queueTier(i *config.Instance) tier {
	return tier{kind: pb.Offer_LEVEL_QUEUE, at: level{queue: i.Queue, host: i.Host}, values: i.Values, capacities: i.Capacities}
}

// left is what remains of a consumable, if the tier has a capacity for it. Without views it is the whole capacity, lost GPUs included.
func (t tier) left(d *resource.Definition, v views) (amount float64, counted bool) {
	if d == nil || d.Consumption == resource.NotConsumed {
		return 0, false
	}
	capacity, counted := t.capacities[d.Name]
	if !counted && t.host != nil {
		capacity.Number, counted = t.scenario.cluster.Hosts[t.host.Name].capacity(d)
	}
	if !counted {
		return 0, false
	}
	if d.IsGPU && t.host != nil && len(v) > 0 {
		for _, id := range t.host.Maps[d.Name] {
			if t.scenario.isLost(t.host, d, id) {
				capacity.Number -= float64(t.scenario.unusedShares(t.host, d, id))
			}
		}
	}
	return capacity.Number - v.used(t.at, d.Name), true
}

// room is how many slots a job can have at one level: without its script, and if the script runs there.
type room struct {
	slots, withScript int
	// scarce names the resource that bounds the room.
	scarce string
}

func (r room) most() int { return max(r.slots, r.withScript) }

func (r *room) bound(slots int, by string) { r.narrow(room{slots, slots, by}) }

func (r *room) narrow(to room) {
	if to.slots < r.slots || to.withScript < min(r.withScript, r.slots) {
		r.scarce = to.scarce
	}
	r.slots, r.withScript = min(r.slots, to.slots), min(r.withScript, to.withScript)
}

// roomWithin is the room in what is left of a consumable. At a level of several hosts, what a job needs on each is added up once it is placed.
func (s *search) roomWithin(request resource.Request, left float64) room {
	free := room{unlimited, unlimited, request.Name}
	switch {
	case math.IsInf(left, 1):
		return free
	case request.Number == 0:
	case request.Consumption == resource.PerSlot:
		free.bound(int(min(max(left, 0)/request.Number+epsilon, unlimited)), request.Name)
	case left+epsilon >= request.Number:
	case request.Consumption == resource.PerHost:
		free.slots, free.withScript = 0, 0
	default:
		free.withScript = 0
	}
	if s.request.split[request.Name] {
		free.withScript = s.roomBesideScript(request, max(left, 0))
	}
	return free
}

// room works out what the consumables of one tier leave for the job.
func (s *search) room(t tier) room {
	free := room{slots: unlimited, withScript: unlimited}
	for _, request := range s.request.consumed {
		switch left, counted := t.left(request.Definition, s.views); {
		case !counted:
		case request.Relation != resource.Exclusive:
			free.narrow(s.roomWithin(request, left))
		case s.used(t.at, config.Slots) == 0:
		case request.Number == 0: // only the master asks for it
			free.narrow(room{unlimited, 0, request.Name})
		default:
			free.bound(0, request.Name)
		}
	}
	for _, guard := range s.request.guards {
		if _, found := t.values[guard.Name]; found && guard.Relation == resource.Exclusive && s.used(t.at, guard.Name) > 0 {
			free.bound(0, guard.Name)
		}
	}
	return free
}

// Consumable is a resource, other than slots, that one place has a capacity for.
type Consumable struct {
	Resource       string
	Level          pb.Offer_Level
	Capacity, Used float64
}

// Consumables lists those of a host and its queues or, with nil, those of the cluster as a whole.
func (c *Cluster) Consumables(host *config.Host) (list []Consumable) {
	host = cmp.Or(host, c.Config.GlobalHost)
	tiers := []tier{c.ideal().hostTier(host)}
	for _, instance := range host.Instances {
		tiers = append(tiers, queueTier(instance))
	}
	for _, t := range tiers {
		for name := range t.capacities {
			if capacity, counted := t.left(c.Config.Resources[name], nil); counted && name != config.Slots && !math.IsInf(capacity, 0) {
				list = append(list, Consumable{name, t.kind, capacity, c.Runs.used[account{t.at, name}]})
			}
		}
	}
	return list
}

// HostSlots is how many slots these queues of a host can fill at once.
func HostSlots(host *config.Host, instances []*config.Instance) int {
	own, shared := 0, 0
	for _, instance := range instances {
		if instance.SharesHost {
			shared = max(shared, instance.Slots)
		} else {
			own += instance.Slots
		}
	}
	if limit, capped := host.Values[config.Slots]; capped {
		return int(min(float64(max(own, shared)), limit.Number))
	}
	return max(own, shared)
}
