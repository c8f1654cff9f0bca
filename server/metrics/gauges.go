package metrics

import (
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"gridiron/policy/explain"
	"gridiron/proto/pb"
	"gridiron/server/engine"
	"gridiron/server/summary"
)

// namedHosts bounds the faulty hosts that get a series of their own.
const namedHosts = 100

type emit func(value float64, labels ...string)

// gauge is read from a T.
type gauge[T any] struct {
	*prometheus.Desc
	read func(T, emit)
}

func newGauge[T any](name, help string, labels []string, read func(T, emit)) gauge[T] {
	return gauge[T]{prometheus.NewDesc(name, help, labels, nil), read}
}

func by(labels ...string) []string { return labels }

func jobs(c summary.Count) int  { return c.Jobs }
func tasks(c summary.Count) int { return c.Tasks }

var clusterGauges = []gauge[*summary.Snapshot]{
	newGauge("gridiron_jobs", "Jobs; an array counts once.", by("state", "queue"), byState(jobs)),
	newGauge("gridiron_tasks", "Tasks; a job that is no array has one.", by("state", "queue"), byState(tasks)),
	newGauge("gridiron_waiting_jobs", "Jobs with a task that has not started.", by("reason"), byReason(jobs)),
	newGauge("gridiron_waiting_tasks", "Tasks that have not started.", by("reason"), byReason(tasks)),
	newGauge("gridiron_longest_wait_seconds", "Age of the oldest job that is free to start and has nothing running.", nil,
		func(c *summary.Snapshot, emit emit) { emit(c.LongestWait.Seconds()) }),
	newGauge("gridiron_slots", "Slots of all hosts.", by("state"), func(c *summary.Snapshot, emit emit) { emitSlots(emit, c.Slots) }),
	newGauge("gridiron_queue_slots", "Slots of a queue. Queues may share slots.", by("state", "queue"), func(c *summary.Snapshot, emit emit) {
		for queue, slots := range c.Queues {
			emitSlots(emit, *slots, queue)
		}
	}),
	newGauge("gridiron_consumable_capacity", "What is configured, summed over a level's places.", by("resource", "level"), func(c *summary.Snapshot, emit emit) {
		for _, consumable := range c.Consumables {
			emit(consumable.Capacity, consumable.Resource, levels[consumable.Level])
		}
	}),
	newGauge("gridiron_consumable_used", "What runs hold of that.", by("resource", "level"), func(c *summary.Snapshot, emit emit) {
		for _, consumable := range c.Consumables {
			emit(consumable.Used, consumable.Resource, levels[consumable.Level])
		}
	}),
	newGauge("gridiron_hosts", "Execution hosts.", by("state"), countHosts),
	newGauge("gridiron_host_trouble", "1 for each of the first 100 hosts that are down or sick.", by("host", "state"), nameFaultyHosts),
	newGauge("gridiron_unreachable_runs", "Runs on each of the first 100 hosts that have some, and have been silent for max_unheard.", by("host"),
		countOnHosts(func(h summary.Host) int { return h.UnreachableRuns })),
	newGauge("gridiron_lost_gpus", "Lost GPUs on each of the first 100 hosts that have some.", by("host"), countOnHosts(func(h summary.Host) int { return h.LostGPUs })),
	newGauge("gridiron_user_share_ratio", "The part of the cluster that the policy means a user to have.", by("user"), byUser(func(u summary.User) float64 { return u.Due })),
	newGauge("gridiron_user_use_ratio", "The part that they have had lately.", by("user"), byUser(func(u summary.User) float64 { return u.Used })),
	newGauge("gridiron_user_slots", "Slots that a user's runs hold.", by("user"), byUser(func(u summary.User) float64 { return float64(u.Slots) })),
	newGauge("gridiron_user_waiting_tasks", "A user's tasks that have not started.", by("user"), byUser(func(u summary.User) float64 { return float64(u.WaitingTasks) })),
	newGauge("gridiron_undelivered_files", "Files that ended runs have still to deliver.", nil, func(c *summary.Snapshot, emit emit) { emit(float64(c.Undelivered)) }),
}

var levels = map[pb.Offer_Level]string{pb.Offer_LEVEL_GLOBAL: "cluster", pb.Offer_LEVEL_HOST: "host", pb.Offer_LEVEL_QUEUE: "queue"}

func byState(pick func(summary.Count) int) func(*summary.Snapshot, emit) {
	return func(c *summary.Snapshot, emit emit) {
		for _, queue := range slices.AppendSeq([]string{summary.AnyQueue}, maps.Keys(c.Queues)) {
			for _, state := range summary.States {
				emit(float64(pick(c.States[summary.QueueState{State: state, Queue: queue}])), string(state), queue)
			}
		}
	}
}

func byReason(pick func(summary.Count) int) func(*summary.Snapshot, emit) {
	return func(c *summary.Snapshot, emit emit) {
		for _, reason := range append([]explain.Reason{summary.Unjudged}, explain.WaitReasons...) {
			emit(float64(pick(c.Reasons[reason])), string(reason))
		}
	}
}

func byUser(pick func(summary.User) float64) func(*summary.Snapshot, emit) {
	return func(c *summary.Snapshot, emit emit) {
		if c.Private {
			return
		}
		for _, user := range c.Users {
			emit(pick(user), user.Name)
		}
	}
}

func emitSlots(emit emit, slots summary.Slots, labels ...string) {
	for state, count := range map[string]int{"used": slots.Used, "free": slots.Free, "unavailable": slots.Unavailable} {
		emit(float64(count), append([]string{state}, labels...)...)
	}
}

func countHosts(c *summary.Snapshot, emit emit) {
	counts := map[summary.Health]float64{}
	for _, host := range c.Hosts {
		counts[host.Health]++
	}
	for _, health := range summary.Healths {
		emit(counts[health], string(health))
	}
}

// firstHosts returns the first namedHosts that a test holds for.
func firstHosts(c *summary.Snapshot, test func(summary.Host) bool) []summary.Host {
	hosts := slices.DeleteFunc(slices.Clone(c.Hosts), func(host summary.Host) bool { return !test(host) })
	return hosts[:min(len(hosts), namedHosts)]
}

func nameFaultyHosts(c *summary.Snapshot, emit emit) {
	for _, host := range firstHosts(c, func(host summary.Host) bool { return host.Health == summary.Down || host.Health == summary.Sick }) {
		emit(1, host.Name, string(host.Health))
	}
}

func countOnHosts(count func(summary.Host) int) func(*summary.Snapshot, emit) {
	return func(c *summary.Snapshot, emit emit) {
		for _, host := range firstHosts(c, func(host summary.Host) bool { return count(host) > 0 }) {
			emit(float64(count(host)), host.Name)
		}
	}
}

// Gauges collects the cluster's gauges from a snapshot.
func Gauges(take func() (*summary.Snapshot, error)) prometheus.Collector {
	return collector[*summary.Snapshot]{clusterGauges, take}
}

type ServerState struct {
	Leads, Unwritable bool
	// Servers are known only to the leader.
	Servers []*pb.ServerStatus
}

var oneIf = map[bool]float64{true: 1}

// ServerGauges collects the gauges that every server has, whether or not it leads.
func ServerGauges(take func() (ServerState, error)) prometheus.Collector {
	return collector[ServerState]{take: take, gauges: []gauge[ServerState]{
		newGauge("gridiron_leader", "1 on the server that leads. Only that one tells of jobs and hosts.", nil, func(s ServerState, emit emit) { emit(oneIf[s.Leads]) }),
		newGauge("gridiron_store_unwritable", "1 while this server cannot write its store.", nil, func(s ServerState, emit emit) { emit(oneIf[s.Unwritable]) }),
		newGauge("gridiron_server_up", "From the leader: 1 for each server that it hears from, itself included, and 0 for the others.", by("server"), func(s ServerState, emit emit) {
			for _, server := range s.Servers {
				emit(oneIf[server.Up], server.Host)
			}
		}),
	}}
}

type collector[T any] struct {
	gauges []gauge[T]
	take   func() (T, error)
}

func (c collector[T]) Describe(to chan<- *prometheus.Desc) {
	for _, g := range c.gauges {
		to <- g.Desc
	}
}

func (c collector[T]) Collect(to chan<- prometheus.Metric) {
	source, err := c.take()
	if errors.Is(err, engine.ErrNotLeader) {
		return // only the leader reports on the cluster
	} else if err != nil {
		to <- prometheus.NewInvalidMetric(c.gauges[0].Desc, err)
		return
	}
	for _, g := range c.gauges {
		g.read(source, func(value float64, labels ...string) {
			to <- prometheus.MustNewConstMetric(g.Desc, prometheus.GaugeValue, value, labels...)
		})
	}
}

// Targets answers Prometheus's HTTP discovery with the exec daemons whose metrics it can reach.
func Targets(w http.ResponseWriter, take func() (*summary.Snapshot, error)) {
	snapshot, err := take()
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	type group struct {
		Targets []string          `json:"targets"`
		Labels  map[string]string `json:"labels"`
	}
	groups := []group{}
	for _, host := range snapshot.Hosts {
		if host.Metrics != "" {
			groups = append(groups, group{[]string{host.Metrics}, map[string]string{"host": host.Name}})
		}
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(groups) // this fails only if the caller has gone
}
