package gpu

import (
	"encoding/json"
	"errors"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/procfs"
	"google.golang.org/protobuf/types/known/durationpb"

	"gridiron/policy/id"
	"gridiron/proto/pb"
)

// account is what one run has used of its GPUs.
type account struct {
	// Busy is nil until a sample has told it.
	Busy       *time.Duration
	PeakMemory uint64
	// Rate is how many of its GPUs were busy at the time Sampled.
	Rate    float64
	Sampled time.Time

	// numbers and shepherd are set while the run holds the GPUs.
	numbers  []uint32
	shepherd int
}

// add counts a sample's rate for all the time since the one before.
func (a *account) add(l load, now time.Time) {
	if l.busy != nil {
		a.Busy = new(orZero(a.Busy) + time.Duration(*l.busy*float64(max(0, now.Sub(a.Sampled)))))
	}
	a.PeakMemory, a.Rate, a.Sampled = max(a.PeakMemory, orZero(l.memory)), orZero(l.busy), now
}

func (l load) plus(other load) load {
	return load{sum(l.busy, other.busy), sum(l.memory, other.memory)}
}

func sum[T uint64 | float64](a, b *T) *T {
	if a == nil && b == nil {
		return nil
	}
	return new(orZero(a) + orZero(b))
}

// meter adds up the samples of the runs that have GPUs. It keeps them in a file too, for the next daemon.
type meter struct {
	path string

	mu       sync.Mutex
	accounts map[id.Run]*account
}

func openMeter(path string) *meter {
	m := &meter{path: path, accounts: map[id.Run]*account{}}
	text, _ := os.ReadFile(path)
	_ = json.Unmarshal(text, &m.accounts) // without the file, the runs' counts begin now
	return m
}

func (m *meter) save() error {
	m.mu.Lock()
	text, err := json.Marshal(m.accounts)
	m.mu.Unlock()
	return errors.Join(err, os.WriteFile(m.path+".new", text, 0o600), os.Rename(m.path+".new", m.path))
}

func (m *meter) begin(run id.Run, numbers []uint32, shepherd int, now time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.accounts[run] == nil {
		m.accounts[run] = &account{Sampled: now}
	}
	m.accounts[run].numbers, m.accounts[run].shepherd = numbers, shepherd
}

// end lets the last sample count up to the run's end, and reports whether the run had GPUs.
func (m *meter) end(run id.Run, ended time.Time) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	a := m.accounts[run]
	if a == nil {
		return false
	}
	if a.Busy != nil {
		a.add(load{busy: new(a.Rate)}, ended)
	}
	a.numbers = nil
	return true
}

func (m *meter) forget(run id.Run) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.accounts, run)
}

// forgetIdle drops the accounts that an earlier daemon left, and that no run has claimed for a day.
func (m *meter) forgetIdle(now time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	maps.DeleteFunc(m.accounts, func(_ id.Run, a *account) bool { return a.numbers == nil && now.Sub(a.Sampled) > 24*time.Hour })
}

func (m *meter) fill(run id.Run, usage *pb.Usage) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if a := m.accounts[run]; a != nil && usage != nil {
		usage.PeakGpuMemoryBytes = a.PeakMemory
		if a.Busy != nil {
			usage.GpuTime = durationpb.New(*a.Busy)
		}
	}
}

// holder is a run that has GPUs now.
type holder struct {
	run      id.Run
	gpus     []GPU
	shepherd int
}

func (m *meter) holders(inv *Inventory) (holders []holder) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for run, a := range m.accounts {
		if gpus := inv.Select(a.numbers); len(gpus) > 0 {
			holders = append(holders, holder{run, gpus, a.shepherd})
		}
	}
	return holders
}

// sample gives each holder the load of the GPUs that it has to itself, and that of its own processes on the others.
func (m *meter) sample(holders []holder, loads map[string]load, processLoads func(GPU) map[int]load, now time.Time) {
	users, asked := map[string]int{}, map[int]map[int]load{}
	for _, h := range holders {
		for _, g := range h.gpus {
			users[g.ID]++
		}
	}
	for _, h := range holders {
		total, counted := load{}, map[int]bool{}
		for _, g := range slices.DeleteFunc(h.gpus, GPU.lost) {
			if whole, known := loads[g.ID]; known && users[g.ID] == 1 {
				total = total.plus(whole)
			} else if !counted[g.Index] {
				if _, known := asked[g.Index]; !known {
					asked[g.Index] = processLoads(g)
				}
				total, counted[g.Index] = total.plus(loadBelow(h.shepherd, asked[g.Index])), true
			}
		}
		m.record(h.run, total, now)
	}
}

func (m *meter) record(run id.Run, l load, now time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if a := m.accounts[run]; a != nil && a.numbers != nil {
		a.add(l, now)
	}
}

// loadBelow adds up the loads of a shepherd's descendants, which are its run's processes.
func loadBelow(shepherd int, loads map[int]load) (total load) {
	for pid, l := range loads {
		for pid > 1 && pid != shepherd {
			process, _ := procfs.NewProc(pid)
			stat, _ := process.Stat()
			pid = stat.PPID
		}
		if pid == shepherd {
			total = total.plus(l)
		}
	}
	return total
}
