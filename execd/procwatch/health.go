package procwatch

import (
	"bytes"
	"cmp"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"gridiron/proto/pb"
)

// rankVariables are how launchers tell a process its rank, the most telling first.
var rankVariables = []string{
	"OMPI_COMM_WORLD_RANK",
	"MV2_COMM_WORLD_RANK", // MVAPICH2
	"PMI_RANK",            // Hydra and mpd: MPICH, Intel MPI
	"PMIX_RANK",
	"MPIRUN_RANK", // MVAPICH's mpirun_rsh
	"PMI_ID",      // Hydra, where ranks connect to a port
	"LAMRANK",
	"MPI_RANKID", // HP and Platform MPI
	"MP_CHILD",   // IBM's POE
	"PALS_RANKID",
	"GMPI_ID", "MXMPI_ID", // MPICH over Myrinet
}

// worldVariables tell apart the worlds that a job has started or spawned, each of which counts from 0.
var worldVariables = []string{"PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid", "PMI_KVSNAME"}

// wrappers start a rank's real program and wait for it.
var wrappers = []string{"sh", "bash", "dash", "ksh", "zsh", "csh", "bsd-csh", "tcsh", "busybox", "time", "timeout", "strace", "ltrace", "perf", "gdb", "xterm"}

// rankID is a place in an MPI world. A process's children inherit it with its variables.
type rankID struct {
	valid bool
	rank  uint32
	world string
}

func rankIDOf(environment []byte) (s rankID) {
	values := map[string]string{}
	for variable := range bytes.SplitSeq(environment, []byte{0}) {
		name, value, _ := bytes.Cut(variable, []byte("="))
		if slices.Contains(rankVariables, string(name)) || slices.Contains(worldVariables, string(name)) {
			values[string(name)] = string(value)
		}
	}
	for _, name := range worldVariables {
		s.world = cmp.Or(s.world, values[name])
	}
	for _, name := range rankVariables {
		if rank, err := strconv.ParseUint(values[name], 10, 31); err == nil {
			return rankID{true, uint32(rank), s.world}
		}
	}
	return rankID{}
}

func (s rankID) number() *uint32 {
	if !s.valid {
		return nil
	}
	return &s.rank
}

// rank is the processes that share a rankID.
type rank struct {
	// main is the process that counts as the rank.
	main *process
	// busy is when any of them was last busy.
	busy time.Time
}

// ranksOf makes one rank of a program, its wrappers and its children.
func ranksOf(processes []*process) (ranks []rank) {
	type key struct {
		rankID
		// top is the pid of the topmost process with this rank. It tells apart the worlds that have no name.
		top int
	}
	byPID, depths, groups := map[int]*process{}, map[*process]int{}, map[key][]*process{}
	for _, p := range processes {
		byPID[p.pid] = p
	}
	for _, p := range processes {
		if !p.rankID.valid {
			continue
		}
		k := key{p.rankID, p.pid}
		for up := byPID[p.parent]; up != nil && up.rankID == p.rankID && depths[p] < len(processes); up = byPID[up.parent] {
			k.top = up.pid
			depths[p]++
		}
		if p.rankID.world != "" {
			k.top = 0
		}
		groups[k] = append(groups[k], p)
	}
	for _, group := range groups {
		slices.SortFunc(group, func(a, b *process) int { return cmp.Or(depths[a]-depths[b], a.created.Compare(b.created)) })
		ranks = append(ranks, rank{mainOf(group), lastBusy(group)})
	}
	return ranks
}

// mainOf picks the topmost process that has an MPI library, or else the topmost that is no wrapper.
func mainOf(group []*process) *process {
	if len(group) == 1 {
		return group[0]
	}
	programs := slices.DeleteFunc(slices.Clone(group), func(p *process) bool { return slices.Contains(wrappers, filepath.Base(p.executable)) })
	for i := 0; len(programs) > 1 && i < len(programs); i++ {
		p := programs[i]
		p.linksMPI = p.linksMPI || bytes.Contains(readProc(p.pid, "maps"), []byte("/libmpi"))
		if p.linksMPI {
			return p
		}
	}
	return append(programs, group[0])[0]
}

func lastBusy(processes []*process) time.Time {
	return slices.MaxFunc(processes, func(a, b *process) int { return a.busy.Compare(b.busy) }).busy
}

// idleAfter is how long a rank must have been idle for that to be worth saying.
const idleAfter = 5 * time.Second

// Processes lists the run's processes as they are now, by pid. Of the processes that share a rank, only the main one shows it.
func (w *Watcher) Processes() (list []*pb.Process) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.processes == nil {
		return nil
	}
	w.scan()
	alive, ranked := living(w.processes), map[*process]bool{}
	for _, r := range ranksOf(alive) {
		ranked[r.main] = true
	}
	for _, p := range alive {
		process := &pb.Process{
			Pid: uint32(p.pid), Parent: uint32(p.parent), Program: []byte(p.program), State: p.state,
			Cpu: durationpb.New(p.cpu), MemoryBytes: p.memory, Idle: durationpb.New(max(0, p.measured.Sub(p.busy))),
		}
		if ranked[p] {
			process.Rank = p.rankID.number()
		}
		for _, argument := range p.arguments {
			process.Arguments = append(process.Arguments, []byte(argument))
		}
		list = append(list, process)
	}
	return list
}

// Health counts the processes and the idle ranks as of the last scan. It never waits.
func (w *Watcher) Health() *pb.RunHealth {
	if health := w.health.Load(); health != nil {
		return proto.CloneOf(health)
	}
	return new(pb.RunHealth)
}

// living lists the processes that the last scan found, by pid.
func living(all map[int]*process) (living []*process) {
	for _, p := range all {
		if !p.missed && p.state != "" && (!p.dead || p.state == "Z") {
			living = append(living, p)
		}
	}
	slices.SortFunc(living, func(a, b *process) int { return a.pid - b.pid })
	return living
}

func healthOf(living []*process) *pb.RunHealth {
	living = slices.DeleteFunc(living, func(p *process) bool { return p.attached })
	ranks := ranksOf(living)
	health := &pb.RunHealth{Processes: uint32(len(living)), Ranks: uint32(len(ranks))}
	var busy time.Time
	for _, r := range ranks {
		if time.Since(r.busy) >= idleAfter {
			health.IdleRanks = append(health.IdleRanks, r.main.rankID.rank)
			if r.busy.After(busy) {
				busy = r.busy
			}
		}
	}
	slices.Sort(health.IdleRanks)
	if len(ranks) == 0 && len(living) > 0 {
		busy = lastBusy(living)
	}
	if !busy.IsZero() && time.Since(busy) >= idleAfter {
		health.Idle = durationpb.New(time.Since(busy))
	}
	return health
}
