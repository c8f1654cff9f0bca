package plan

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"gridiron/proto/pb"
)

// unpinning keeps an MPI launcher from pinning its ranks. A launcher knows nothing of other
// jobs, so it would begin at the host's first core in all of them.
type unpinning struct {
	defaults variables
	// yieldsTo has the user's own settings that the defaults would override, or turn into an error. Any other, such
	// as --bind-to core, beats the defaults by itself. One that begins with a newline is a line of a parameter file.
	yieldsTo []string
}

// openMPIPinning are the options that have Open MPI pin, unless a binding policy is set.
var openMPIPinning = []string{
	":PE=", ":pe=", ",PE=", ",pe=", "pe-list", "PE-LIST", "-cpu-set", "-cpu-list", "-cpus-per-proc", "-cpus-per-rank", "rmaps_base_cpus_per_", "rankfile",
	"-bind-to-core", "-bind-to-socket", "hwloc_base_bind_to_",
}

// MPICH and MVAPICH 4 need no entry: they pin only when they are told to.
var unpinnings = []unpinning{
	{ // Open MPI 4
		variables{"OMPI_MCA_hwloc_base_binding_policy": "none"},
		slices.Concat(openMPIPinning, []string{"\nhwloc_base_binding_policy"}),
	},
	{ // Open MPI 5
		variables{"PRTE_MCA_hwloc_default_binding_policy": "none"},
		slices.Concat(openMPIPinning, []string{"\nhwloc_default_binding_policy", "\nbindto", "\nbind_to", "MCA_bindto", "mca bindto"}),
	},
	{ // Both still pin the ranks of MPI_Comm_spawn, unless those inherit mpirun's policies. A policy of the user's might leave them no room.
		variables{"OMPI_MCA_rmaps_base_inherit": "1", "PRTE_MCA_rmaps_default_inherit": "1"},
		slices.Concat(openMPIPinning, []string{"-bind-to", "_binding_policy", "-map-by", "_mapping_policy", "pernode", "persocket", "-ppr", " -N ", "\nrmaps_"}),
	},
	{ // MVAPICH2 and MVAPICH 3
		variables{"MV2_ENABLE_AFFINITY": "0", "MVP_ENABLE_AFFINITY": "0"},
		[]string{"MV2_CPU_", "MVP_CPU_", "_HYBRID_BINDING_POLICY", "_THREADS_PER_PROCESS", "_ENABLE_AFFINITY=1", "_ENABLE_AFFINITY 1", "_ENABLE_AFFINITY = 1"},
	},
	{ // Intel MPI. Each rank's domain is all that the job may use. I_MPI_PIN=off would also override a domain of the user's.
		variables{"I_MPI_PIN_DOMAIN": "node"},
		[]string{"I_MPI_PIN=", "I_MPI_PIN ", "I_MPI_PIN_PROC", "I_MPI_PIN_CELL", "I_MPI_PIN_ORDER", " -binding "},
	},
}

// launchers start a process for each slot. They are also found inside a word, as in mpirun.openmpi or $MPIEXEC.
var launchers = []string{"mpirun", "mpiexec", "MPIRUN", "MPIEXEC", "orterun", "prterun", "oshrun", "charmrun", "pbsdsh"}

// maxScriptSearched bounds the time that is spent on a script that carries its data along.
const maxScriptSearched = 1 << 20

// setSharingDefaults keeps a job's ranks and threads to its share of the host, where its variables do not say otherwise.
// It lists what it has set in defaultsVariable, so that qsub -V in the job can leave that out.
func (e *environment) setSharingDefaults(v variables) {
	delete(v, defaultsVariable)
	p, defaults := e.part, variables{}
	hasCores := func(devices *pb.Devices) bool { return len(devices.Cores) > 0 }
	if !p.sharesProcessors() && !slices.ContainsFunc(p.Allocation.Devices, hasCores) {
		return
	}
	script := p.ScriptText[:min(len(p.ScriptText), maxScriptSearched)]
	code := withoutComments(string(script)) + "\n" + strings.Join(shells{part: p}.words(p.Spec.Command), " ")
	settings := code + withoutComments(string(e.submitted.LauncherFiles)) + v.forLaunchers()
	for _, u := range unpinnings {
		if !containsAny(settings, u.yieldsTo) {
			maps.Copy(defaults, u.defaults)
		}
	}
	if threads := p.threadsOfEachProcess(code); p.sharesProcessors() && threads > 0 {
		defaults["OMP_NUM_THREADS"] = strconv.Itoa(threads)
	}
	maps.DeleteFunc(defaults, func(name, _ string) bool { _, set := v[name]; return set })
	maps.Copy(v, defaults)
	v[defaultsVariable] = strings.Join(defaults.list(), " ")
}

func (p *Part) sharesProcessors() bool { return p.SharesHosts || p.Node.SharesMachine }

// threadsOfEachProcess gives the job's slots, or 1 where ranks are to be expected, or 0 for no default. Ranks inherit
// the script's variables, and no launcher can give them a value of their own without overriding one that the script has set.
func (p *Part) threadsOfEachProcess(code string) int {
	switch {
	case !p.SpansHosts() && !containsAny(code, launchers):
		return int(p.hosts[0].slots)
	case containsAny(code, []string{"$(nproc)", "`nproc`"}):
		return 0 // nproc prints OMP_NUM_THREADS, so mpirun -np $(nproc) would start a single rank
	}
	return 1
}

// forLaunchers gives a line NAME=VALUE for each variable that a launcher reads, or that may hold its options.
func (v variables) forLaunchers() (lines string) {
	for name, value := range v {
		if containsAny(name, []string{"MPI", "PRTE_MCA_", "MV2_", "MVP_"}) {
			lines += "\n" + name + "=" + value
		}
	}
	return lines
}

// withoutComments gives each line of a script or parameter file after a newline, with single spaces between its words.
func withoutComments(text string) string {
	var kept strings.Builder
	for line := range strings.Lines(text) {
		separator := "\n"
		for word := range strings.FieldsSeq(line) {
			if word[0] == '#' {
				break
			}
			kept.WriteString(separator)
			kept.WriteString(word)
			separator = " "
		}
	}
	return kept.String()
}

func containsAny(text string, parts []string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}
