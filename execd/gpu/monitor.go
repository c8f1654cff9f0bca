package gpu

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"os"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"gridiron/execd/host/hostfs"
	"gridiron/policy/id"
	"gridiron/proto/pb"
)

const (
	// The GPUs are surveyed often while runs hold some, and seldom where that wakes the cards.
	heldPeriod, idlePeriod, costlyPeriod = 5 * time.Second, 20 * time.Second, 5 * time.Minute
	// firstSample comes early, so that a short run has one.
	firstSample = time.Second
	// A survey is fresh enough for a run to start by for freshFor. Nothing waits longer than refreshTimeout for a new one.
	freshFor, refreshTimeout = 2 * heldPeriod, 5 * time.Second
)

// Config says where a Monitor looks, and where it keeps what the next daemon needs.
type Config struct {
	// Root is the folder that has /dev, /proc and /sys.
	Root string
	// Ignore leaves the machine's GPUs to another daemon on it.
	Ignore bool
	// InventoryFile outlasts a boot, and UsageFile need not.
	InventoryFile, UsageFile string
	Log                      *slog.Logger
	// Changed is called after the inventory has changed.
	Changed func()
}

// Monitor keeps a host's inventory current, and measures the GPUs that runs hold. No caller waits for a driver, but in Refresh.
type Monitor struct {
	Config
	inventory atomic.Pointer[Inventory]
	meter     *meter
	// Only round uses these.
	nvidia, amd driver
	// known is the inventory after the last survey, which may have been an earlier daemon's.
	known *Inventory
	// renumber is set if no run had a GPU at the start.
	renumber bool

	mu sync.Mutex
	// timer fires at the time due, for the next survey.
	timer *time.Timer
	due   time.Time
	// surveyed is when the last survey began, and surveyEnded is closed and replaced when another ends.
	surveyed    time.Time
	surveyEnded chan struct{}
	// doubted is when a run with GPUs last failed, perhaps because of them.
	doubted time.Time
}

// NewMonitor makes a monitor that gives no GPU to anybody until it has started.
func NewMonitor(config Config) *Monitor {
	m := &Monitor{
		Config: config, meter: openMeter(config.UsageFile), timer: time.NewTimer(0), due: time.Now(), surveyEnded: make(chan struct{}),
		nvidia: &nvidia{root: config.Root, smi: smi{timeout: smiTimeout}, layouts: map[string]layout{}},
		amd:    &amd{root: config.Root, kfdIDs: map[string]string{}}, known: &Inventory{},
	}
	text, _ := os.ReadFile(m.InventoryFile)
	_ = json.Unmarshal(text, m.known) // without the file, the GPUs are numbered afresh
	m.inventory.Store(m.known.after(survey{vendor: m.known.Vendor, problem: "the driver has not answered yet", absent: true}))
	m.meter.forgetIdle(time.Now())
	return m
}

// Inventory gives the GPUs as they were last seen.
func (m *Monitor) Inventory() *Inventory { return m.inventory.Load() }

// Start surveys until ctx ends. It returns after the first survey, unless that is slow.
// If no run has a GPU and none is lost, it numbers them afresh.
func (m *Monitor) Start(ctx context.Context, anyHeld bool) {
	m.renumber = !anyHeld
	go func() {
		for {
			select {
			case <-m.timer.C:
				m.round(ctx)
			case <-ctx.Done():
				return
			}
		}
	}()
	m.Refresh(ctx)
}

// round surveys the GPUs, samples those that runs hold, and sets the time of the next round.
func (m *Monitor) round(ctx context.Context) {
	began := time.Now()
	m.mu.Lock()
	first := m.surveyed.IsZero()
	m.mu.Unlock()

	asked, found := m.survey(ctx, first)
	if ctx.Err() != nil {
		return
	}
	m.update(found, first)
	m.mu.Lock()
	close(m.surveyEnded)
	m.surveyed, m.surveyEnded = began, make(chan struct{})
	m.due = time.Time{} // whoever has asked meanwhile asks again if this survey will not do
	m.timer.Stop()
	m.mu.Unlock()

	switch holders := m.meter.holders(m.Inventory()); {
	case holders != nil:
		m.meter.sample(holders, found.loads, func(g GPU) map[int]load { return asked.processLoads(ctx, g) }, time.Now())
		if err := m.meter.save(); err != nil {
			m.Log.Warn("cannot save the runs' use of GPUs", "error", err)
		}
		m.surveyWithin(heldPeriod)
	case found.costly:
		m.surveyWithin(costlyPeriod)
	default:
		m.surveyWithin(idlePeriod)
	}
}

// survey asks AMD's driver only on a host that has never had a card of NVIDIA's.
func (m *Monitor) survey(ctx context.Context, first bool) (driver, survey) {
	if m.Ignore {
		return nil, survey{absent: true}
	}
	var held []GPU
	for _, h := range m.meter.holders(m.Inventory()) {
		held = append(held, h.gpus...)
	}
	known, costly := m.known, false
	if known.Vendor != AMD || first {
		found := m.nvidia.survey(ctx, known.GPUs, held)
		if !found.absent || known.Vendor == NVIDIA && known.GPUs != nil {
			return m.nvidia, found
		}
		costly = found.costly
	}
	found := m.amd.survey(ctx, known.GPUs, held)
	found.costly = costly && found.absent
	return m.amd, found
}

// update takes a survey into the inventory, and tells of what has changed.
func (m *Monitor) update(found survey, first bool) {
	known := m.known
	next := known.after(found)
	if first && m.renumber && !slices.ContainsFunc(next.GPUs, GPU.lost) {
		next = new(Inventory).after(found)
	}
	if !first && reflect.DeepEqual(next, known) {
		return
	}
	m.known = next
	m.inventory.Store(next)
	m.Changed()
	if first {
		known = &Inventory{}
	}
	m.logChanges(known, next)
	if next.GPUs == nil && !hostfs.Exists(m.InventoryFile) {
		return
	}
	text, err := json.Marshal(next)
	if err := errors.Join(err, hostfs.ReplaceFile(m.InventoryFile, text)); err != nil {
		m.Log.Warn("cannot save the list of GPUs, so the next daemon would not miss a lost one", "error", err)
	}
}

func (m *Monitor) logChanges(old, next *Inventory) {
	for _, g := range next.GPUs {
		switch at := slices.IndexFunc(old.GPUs, g.is); {
		case at >= 0 && old.GPUs[at].lost() == g.lost():
		case g.lost():
			m.Log.Error("a GPU is lost, and is given to no job", "gpu", g.Number, "id", g.ID, "reason", g.Fault)
		case at >= 0:
			m.Log.Info("a GPU is back", "gpu", g.Number, "id", g.ID)
		default:
			m.Log.Info("found a GPU", "gpu", g.Number, "id", g.ID, "model", g.Model)
		}
	}
	if next.Problem != "" && next.Problem != old.Problem {
		m.Log.Error("some GPUs may be missing", "reason", next.Problem)
	}
}

// surveyWithin brings the next survey forward, if it is due later than that.
func (m *Monitor) surveyWithin(delay time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if due := time.Now().Add(delay); m.due.IsZero() || due.Before(m.due) {
		m.due = due
		m.timer.Reset(delay)
	}
}

// Refresh surveys the GPUs again if the last survey is old, or came before the failure of a run that had some.
// One lost GPU could otherwise fail a whole array before the next survey.
func (m *Monitor) Refresh(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, refreshTimeout)
	defer cancel()
	for oldest := time.Now().Add(-freshFor); ctx.Err() == nil; {
		fresh, next := m.freshSince(oldest)
		if fresh {
			return
		}
		m.surveyWithin(0)
		select {
		case <-next:
		case <-ctx.Done():
		}
	}
}

// freshSince reports whether the last survey began after that time and can be trusted, and gives a channel that the next one closes.
func (m *Monitor) freshSince(oldest time.Time) (bool, <-chan struct{}) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.surveyed.After(oldest) && m.surveyed.After(m.doubted), m.surveyEnded
}

// Begin starts to measure a run's GPUs. The run's processes are the shepherd's descendants.
func (m *Monitor) Begin(run id.Run, numbers []uint32, shepherd int) {
	m.meter.begin(run, numbers, shepherd, time.Now())
	m.surveyWithin(firstSample)
}

// Fill adds to a run's usage what it has used of GPUs so far.
func (m *Monitor) Fill(run id.Run, usage *pb.Usage) { m.meter.fill(run, usage) }

// End stops measuring a run, and adds to its result what it has used of GPUs.
func (m *Monitor) End(result *pb.Result) {
	run := id.Run(result.Run)
	if !m.meter.end(run, result.Ended.AsTime()) {
		return
	}
	m.meter.fill(run, result.Usage)
	if result.Verdict.GetExitStatus() != 0 {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.doubted = time.Now()
	}
}

// Forget drops what is kept of a run.
func (m *Monitor) Forget(run id.Run) { m.meter.forget(run) }
