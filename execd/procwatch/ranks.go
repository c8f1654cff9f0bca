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

// seat is a place in an MPI world. A process's children inherit it with its variables.
type seat struct {
	taken bool
	rank  uint32
	world string
}

func seatOf(environment []byte) (s seat) {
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
			return seat{true, uint32(rank), s.world}
		}
	}
	return seat{}
}

func (s seat) number() *uint32 {
	if !s.taken {
		return nil
	}
	return &s.rank
}

// rank is the processes that share a seat.
type rank struct {
	// main is the one that counts as the rank.
	main *member
	// busy is when any of them last was.
	busy time.Time
}

// ranksOf makes one rank of a program, its wrappers and its children.
func ranksOf(members []*member) (ranks []rank) {
	type key struct {
		seat
		// eldest tells apart the worlds that have no name.
		eldest int
	}
	byPID, depths, groups := map[int]*member{}, map[*member]int{}, map[key][]*member{}
	for _, m := range members {
		byPID[m.pid] = m
	}
	for _, m := range members {
		if !m.seat.taken {
			continue
		}
		k := key{m.seat, m.pid}
		for up := byPID[m.parent]; up != nil && up.seat == m.seat && depths[m] < len(members); up = byPID[up.parent] {
			k.eldest = up.pid
			depths[m]++
		}
		if m.seat.world != "" {
			k.eldest = 0
		}
		groups[k] = append(groups[k], m)
	}
	for _, group := range groups {
		slices.SortFunc(group, func(a, b *member) int { return cmp.Or(depths[a]-depths[b], a.born.Compare(b.born)) })
		ranks = append(ranks, rank{mainOf(group), lastBusy(group)})
	}
	return ranks
}

// mainOf picks the eldest that has an MPI library, or else that is no wrapper.
func mainOf(group []*member) *member {
	if len(group) == 1 {
		return group[0]
	}
	programs := slices.DeleteFunc(slices.Clone(group), func(m *member) bool { return slices.Contains(wrappers, filepath.Base(m.executable)) })
	for i := 0; len(programs) > 1 && i < len(programs); i++ {
		m := programs[i]
		if m.linksMPI = m.linksMPI || bytes.Contains(readProc(m.pid, "maps"), []byte("/libmpi")); m.linksMPI {
			return m
		}
	}
	return append(programs, group[0])[0]
}

func lastBusy(members []*member) time.Time {
	return slices.MaxFunc(members, func(a, b *member) int { return a.busy.Compare(b.busy) }).busy
}
