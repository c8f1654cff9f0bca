package contain

// A process's resident size is cheap to read, but a sum of them counts a shared page once for each sharer. A scan of the
// page tables tells what is shared, but takes some 10 ms for each gigabyte. So a Gauge scans as often as it can afford to,
// and in between corrects the last scan by the sizes. In any doubt it counts too little, since its figure can end a job.

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"gridiron/execd/host/hostfs"
)

const (
	// clockTick is USER_HZ, which Linux keeps at 100 whatever its own tick.
	clockTick = 10 * time.Millisecond
	// forkedOnly is PF_FORKNOEXEC, the flag of a process that has run no program of its own.
	forkedOnly = 0x40
	// No scan is made that could add less than one part in negligible.
	negligible = 50
	// Less than minAliased is what any program maps twice.
	minAliased = 8 << 20
)

// Sample is what the living processes of a run use.
type Sample struct {
	// The times include the children that the processes have waited for.
	User, System time.Duration
	Memory
	// Children has the memory of each child of the caller together with its descendants, by pid.
	Children map[int]Memory
}

// Memory is what some processes hold.
type Memory struct {
	// Resident counts a page once, however many of them share it.
	Resident uint64
	// Largest is the highest resident size that any one of them has had.
	Largest uint64
	// Aliased is set if one maps the same pages several times, as Java's ZGC does. Its resident size then counts them as often.
	Aliased bool
}

// Gauge samples the processes of one run.
type Gauge struct {
	pace  Pace
	scans map[processID]scan
}

// processID tells a process from a later one with its pid.
type processID struct {
	pid   int
	start uint64
}

type process struct {
	// Proc is a living thread, since the kernel shows no memory for a main thread that has exited.
	procfs.Proc
	stat procfs.ProcStat
	size size
	// uid and gid are set with size.
	uid, gid uint32
}

// size is resident bytes. Those that are not anonymous are of mapped files and shared memory.
type size struct{ anonymous, mapped, highest int64 }

func (s size) total() int64 { return s.anonymous + s.mapped }

// scan is what a process's page tables held. Each page adds to share in proportion, and to private only if nobody else has it.
type scan struct {
	size
	share, private int64
	aliased        bool
}

// Measure samples the processes. It may block for as long as one of them is stuck in the kernel.
func (g *Gauge) Measure(pids []int) (sample Sample) {
	var processes []*process
	var sum uint64
	for _, pid := range pids {
		p := readProcess(pid)
		if p == nil {
			continue
		}
		sample.User += time.Duration(int(p.stat.UTime)+p.stat.CUTime) * clockTick
		sample.System += time.Duration(int(p.stat.STime)+p.stat.CSTime) * clockTick
		if !p.borrowsMemory() {
			p.readSize()
			processes, sum = append(processes, p), sum+uint64(p.size.total())
		}
	}
	if g.memoryOf(processes).Resident < sum-sum/negligible {
		g.pace.Do(func() { g.scan(processes) })
	}
	sample.Memory, sample.Children = g.memoryOf(processes), map[int]Memory{}
	for top, tree := range treesOf(processes) {
		sample.Children[top] = g.memoryOf(tree)
	}
	return sample
}

// scan reads the page tables, and then the sizes again: what a process lets go of meanwhile is counted by those that come after it.
func (g *Gauge) scan(processes []*process) {
	g.scans = map[processID]scan{}
	for _, p := range processes {
		found := p.scan()
		// What it has mapped since the scan began may have been counted in full for an earlier process.
		found.discount(max(0, found.mapped-p.size.mapped))
		g.scans[p.id()] = found
	}
	for _, p := range processes {
		p.readSize()
	}
}

func (s *scan) discount(mapped int64) {
	s.mapped, s.share, s.private = s.mapped-mapped, s.share-mapped, s.private-mapped
}

// memoryOf takes the best of three figures, none of which can be too high: the most that one process has of anonymous pages; the sum
// of the shares; and all that is private, with what one process shares. That last is right for a file that other jobs map too.
func (g *Gauge) memoryOf(processes []*process) Memory {
	var largest, highest, shares, private, shared int64
	aliased := false
	for _, p := range processes {
		largest, highest = max(largest, p.size.anonymous), max(highest, p.size.highest)
		last, scanned := g.scans[p.id()]
		if !scanned {
			continue
		}
		// Anonymous pages that a process gains are its own. Mapped ones may have been counted already.
		change := p.size.anonymous - last.anonymous + min(0, p.size.mapped-last.mapped)
		own := max(0, last.private+change)
		shares, private, aliased = shares+max(0, last.share+change), private+own, aliased || last.aliased
		if !last.aliased {
			shared = max(shared, last.total()+change-own)
		}
	}
	return Memory{Resident: uint64(max(largest, shares, private+shared)), Largest: uint64(highest), Aliased: aliased}
}

// treesOf groups processes by their topmost ancestor among them.
func treesOf(processes []*process) map[int][]*process {
	byPID, trees := map[int]*process{}, map[int][]*process{}
	for _, p := range processes {
		byPID[p.stat.PID] = p
	}
	for _, p := range processes {
		top := p
		for depth := 0; byPID[top.stat.PPID] != nil && depth < len(processes); depth++ { // a reused pid must not make a loop
			top = byPID[top.stat.PPID]
		}
		trees[top.stat.PID] = append(trees[top.stat.PID], p)
	}
	return trees
}

// readProcess gives nil for a process that has gone.
func readProcess(pid int) *process {
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return nil
	}
	stat, err := proc.Stat()
	if err != nil {
		return nil
	}
	if stat.State == "Z" && stat.NumThreads > 1 {
		threads, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
		for _, thread := range threads {
			if id, _ := strconv.Atoi(thread.Name()); id != pid {
				proc.PID = id
			}
		}
	}
	return &process{Proc: proc, stat: stat}
}

func (p *process) id() processID { return processID{p.stat.PID, p.stat.Starttime} }

func (p *process) readSize() {
	status, _ := p.NewStatus() // a process that has gone holds nothing
	anonymous := status.RssAnon
	if anonymous+status.RssFile == 0 {
		anonymous = status.VmRSS // before Linux 4.5 the kinds are not told apart
	}
	p.size = size{int64(anonymous), int64(status.VmRSS - anonymous), int64(status.VmHWM)}
	p.uid, p.gid = uint32(status.UIDs[0]), uint32(status.GIDs[0])
}

// scan finds nothing in a process that has gone. One that hides its page tables is taken to share nothing, or it would escape its limit.
func (p *process) scan() scan {
	found, err := p.readTables()
	if os.IsPermission(err) { // root in a container may not look into a user's process, but the user may
		_ = hostfs.AsUser(p.uid, []uint32{p.gid}, func() error { found, err = p.readTables(); return nil })
	}
	if os.IsPermission(err) {
		return scan{size: p.size, share: p.size.total()}
	}
	return found
}

func (p *process) readTables() (scan, error) {
	rollup, err := p.ProcSMapsRollup()
	return scan{
		size:  size{anonymous: int64(rollup.Anonymous), mapped: int64(rollup.Rss - rollup.Anonymous)},
		share: int64(rollup.Pss), private: int64(rollup.PrivateClean + rollup.PrivateDirty),
		aliased: rollup.Rss > rollup.Pss+minAliased && p.mappedTwice() > minAliased,
	}, err
}

// mappedTwice adds up the parts of files that the process has mapped again.
func (p *process) mappedTwice() (bytes int64) {
	mappings, _ := p.ProcMaps()
	slices.SortFunc(mappings, func(a, b *procfs.ProcMap) int { return cmp.Compare(a.Offset, b.Offset) })
	ends := map[fileID]int64{}
	for _, m := range mappings {
		if m.Inode != 0 && m.Perms.Read {
			file, end := fileID{m.Dev, m.Inode}, m.Offset+int64(m.EndAddr-m.StartAddr)
			bytes += max(0, min(end, ends[file])-m.Offset)
			ends[file] = max(end, ends[file])
		}
	}
	return bytes
}

// borrowsMemory reports whether a process that is on its way to a program still has its parent's memory, as after vfork, or a copy of the caller's.
func (p *process) borrowsMemory() bool {
	const kcmpVM = 1
	if p.stat.Flags&forkedOnly == 0 {
		return false
	}
	if p.stat.PPID == os.Getpid() { // unless it is an orphan that the caller has adopted
		own, _ := os.Readlink("/proc/self/exe")
		if program, _ := p.Executable(); program != "" {
			return program == own
		}
		// Root in a container may not look. A copy of the caller still has its name.
		name, _ := os.ReadFile("/proc/self/comm")
		return p.stat.Comm == strings.TrimSpace(string(name))
	}
	if order, _, errno := unix.RawSyscall(unix.SYS_KCMP, uintptr(p.PID), uintptr(p.stat.PPID), kcmpVM); errno == 0 {
		return order == 0
	}
	// Sandboxes refuse kcmp. A true copy differs at once, since a fork leaves out the pages of mapped files.
	parent := readProcess(p.stat.PPID)
	return parent != nil && parent.stat.VSize == p.stat.VSize && parent.stat.RSS == p.stat.RSS
}

// ResidentSize is what one process holds now, or 0.
func ResidentSize(pid int) uint64 {
	return secondNumber("/proc/"+strconv.Itoa(pid)+"/statm") * uint64(os.Getpagesize())
}

// secondNumber gives the second word of one of the kernel's files, or 0. Every task pays for it, so it makes only three system calls.
func secondNumber(path string) uint64 {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return 0
	}
	defer unix.Close(fd)
	var text [128]byte
	length, _ := unix.Read(fd, text[:])
	words := append(strings.Fields(string(text[:max(length, 0)])), "", "")
	number, _ := strconv.ParseUint(words[1], 10, 64)
	return number
}
