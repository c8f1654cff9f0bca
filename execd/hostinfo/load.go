package hostinfo

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"runtime"
	"strconv"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"gridiron/execd/plan"
)

// Gauge measures the host's load, under the names of Grid Engine's load values.
type Gauge struct {
	sys   fs.FS
	fixed map[string]string
	last  procfs.CPUStat
}

// NewGauge works out the values that do not change.
func NewGauge(host Topology) *Gauge {
	threads := strconv.Itoa(runtime.NumCPU())
	g := &Gauge{sys: os.DirFS("/sys/devices/system"), fixed: map[string]string{
		"arch": plan.Arch, "num_proc": threads, "m_topology": host.String(), "m_topology_inuse": host.String(),
		"m_socket": strconv.Itoa(len(host)), "m_core": strconv.Itoa(len(host.Cores())), "m_thread": threads,
	}}
	maps.Copy(g.fixed, describeMemory(g.sys, host))
	return g
}

// Read gives every value that can be had. The use of the processors is that since the last reading.
func (g *Gauge) Read() (map[string]string, error) {
	values := maps.Clone(g.fixed)
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return values, err
	}
	averages, averagesErr := proc.LoadAvg()
	memory, memoryErr := proc.Meminfo()
	stat, err := proc.Stat()
	if err := errors.Join(averagesErr, memoryErr, err); err != nil {
		return values, err
	}

	for name, load := range map[string]float64{"short": averages.Load1, "medium": averages.Load5, "avg": averages.Load5, "long": averages.Load15} {
		values["load_"+name] = fmt.Sprintf("%f", load)
		values["np_load_"+name] = fmt.Sprintf("%f", load/float64(runtime.NumCPU()))
	}
	for name, kib := range map[string][2]uint64{
		"mem":     {*memory.MemTotal, *memory.MemAvailable},
		"m_mem":   {*memory.MemTotal, *memory.MemAvailable},
		"swap":    {*memory.SwapTotal, *memory.SwapFree},
		"virtual": {*memory.MemTotal + *memory.SwapTotal, *memory.MemAvailable + *memory.SwapFree},
	} {
		setMemory(values, name+"_%s", kib[0], kib[1])
	}
	measureNodes(g.sys, values)
	busy := func(s procfs.CPUStat) float64 { return s.User + s.Nice + s.System + s.IRQ + s.SoftIRQ + s.Steal }
	worked := busy(stat.CPUTotal) - busy(g.last)
	idled := stat.CPUTotal.Idle + stat.CPUTotal.Iowait - g.last.Idle - g.last.Iowait
	values["cpu"], g.last = fmt.Sprintf("%.1f", 100*worked/max(worked+idled, 0.01)), stat.CPUTotal
	return values, nil
}

// setMemory sets the three values whose names follow a format.
func setMemory(values map[string]string, format string, totalKiB, freeKiB uint64) {
	freeKiB = min(freeKiB, totalKiB)
	for part, kib := range map[string]uint64{"total": totalKiB, "free": freeKiB, "used": totalKiB - freeKiB} {
		values[fmt.Sprintf(format, part)] = fmt.Sprint(kib, "K")
	}
}

// Kernel is what uname -srvm prints.
func Kernel() string {
	var u unix.Utsname
	_ = unix.Uname(&u) // it fails only for a bad address
	text := unix.ByteSliceToString
	return fmt.Sprint(text(u.Sysname[:]), " ", text(u.Release[:]), " ", text(u.Version[:]), " ", text(u.Machine[:]))
}
