package procwatch

import (
	"bytes"
	"cmp"
	"path/filepath"
	"slices"
	"strconv"
	"time"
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

// rank is the processes that share a seat.
type rank struct {
	// main is the one that counts as the rank.
	main *process
	// busy is when any of them last was.
	busy time.Time
}

// ranksOf makes one rank of a program, its wrappers and its children.
func ranksOf(processes []*process) (ranks []rank) {
	type key struct {
		rankID
		// eldest tells apart the worlds that have no name.
		eldest int
	}
	byPID, depths, groups := map[int]*process{}, map[*process]int{}, map[key][]*process{}
	for _, m := range processes {
		byPID[m.pid] = m
	}
	for _, m := range processes {
		if !m.rankID.valid {
			continue
		}
		k := key{m.rankID, m.pid}
		for up := byPID[m.parent]; up != nil && up.rankID == m.rankID && depths[m] < len(processes); up = byPID[up.parent] {
			k.eldest = up.pid
			depths[m]++
		}
		if m.rankID.world != "" {
			k.eldest = 0
		}
		groups[k] = append(groups[k], m)
	}
	for _, group := range groups {
		slices.SortFunc(group, func(a, b *process) int { return cmp.Or(depths[a]-depths[b], a.created.Compare(b.created)) })
		ranks = append(ranks, rank{mainOf(group), lastBusy(group)})
	}
	return ranks
}

// mainOf picks the eldest that has an MPI library, or else that is no wrapper.
func mainOf(group []*process) *process {
	if len(group) == 1 {
		return group[0]
	}
	programs := slices.DeleteFunc(slices.Clone(group), func(m *process) bool { return slices.Contains(wrappers, filepath.Base(m.executable)) })
	for i := 0; len(programs) > 1 && i < len(programs); i++ {
		m := programs[i]
		if m.linksMPI = m.linksMPI || bytes.Contains(readProc(m.pid, "maps"), []byte("/libmpi")); m.linksMPI {
			return m
		}
	}
	return append(programs, group[0])[0]
}

func lastBusy(processes []*process) time.Time {
	return slices.MaxFunc(processes, func(a, b *process) int { return a.busy.Compare(b.busy) }).busy
}
