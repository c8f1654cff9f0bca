package plan_test

import (
	"slices"
	"strings"
	"testing"

	"gridiron/execd/plan"
	"gridiron/proto/pb"
)

const (
	openMPI4 = "OMPI_MCA_hwloc_base_binding_policy"
	openMPI5 = "PRTE_MCA_hwloc_default_binding_policy"
	spawned  = "OMPI_MCA_rmaps_base_inherit"
	mvapich  = "MV2_ENABLE_AFFINITY"
	intelMPI = "I_MPI_PIN_DOMAIN"
	threads  = "OMP_NUM_THREADS"
)

var unpinning = []string{openMPI4, openMPI5, spawned, mvapich, intelMPI}

// sharingPlan is that of a script with three slots, in two queues of a host that has more.
func sharingPlan(t *testing.T, script string, environment *pb.Environment) *plan.Plan {
	p := planOn(t, []*pb.Share{{Queue: "a.q", Host: "n1.example.org", Slots: 2}, {Queue: "b.q", Host: "n1.example.org", Slots: 1}}, nil, environment)
	p.SharesHosts, p.ScriptText, p.Spec.Command = true, []byte(script), &pb.Command{Kind: pb.Command_KIND_SCRIPT, Path: []byte("mpirun.sh")}
	return p
}

func exports(entries ...string) (variables []*pb.Variable) {
	for _, entry := range entries {
		name, value, _ := strings.Cut(entry, "=")
		variables = append(variables, &pb.Variable{Name: []byte(name), Value: []byte(value)})
	}
	return variables
}

func valueIn(variables []string, name string) string {
	for _, entry := range variables {
		if value, found := strings.CutPrefix(entry, name+"="); found {
			return value
		}
	}
	return "unset"
}

// leftToPin gives those of the unpinning variables that a process lacks.
func leftToPin(variables []string) []string {
	return slices.DeleteFunc(slices.Clone(unpinning), func(name string) bool { return valueIn(variables, name) != "unset" })
}

func TestOnlyWholeHostsWithoutCoresKeepTheLaunchersPinning(t *testing.T) {
	for _, c := range []struct {
		shares  bool
		cores   []uint32
		pinning []string
		threads string
	}{{true, nil, nil, "3"}, {true, []uint32{1}, nil, "3"}, {false, []uint32{1}, nil, "unset"}, {false, nil, unpinning, "unset"}} {
		p := sharingPlan(t, "", &pb.Environment{})
		p.SharesHosts, p.Allocation.Devices = c.shares, []*pb.Devices{{Host: "n1.example.org", Cores: c.cores}}
		for _, got := range [][]string{p.Command().Variables, p.Launch(&pb.Launch{Command: p.Spec.Command}).Variables} {
			if !slices.Equal(leftToPin(got), c.pinning) || valueIn(got, threads) != c.threads {
				t.Errorf("%+v: got %q", c, got)
			}
		}
	}
}

func TestAWholeNodeOnASharedMachineIsNotAWholeHost(t *testing.T) {
	p := sharingPlan(t, "", &pb.Environment{})
	p.SharesHosts, p.Node.SharesMachine = false, true
	if got := p.Command().Variables; len(leftToPin(got)) > 0 || valueIn(got, threads) != "3" {
		t.Errorf("got %q", got)
	}
}

func TestDefaultsYieldToSettingsThatTheyWouldDefeat(t *testing.T) {
	openMPI := []string{openMPI4, openMPI5, spawned}
	for _, c := range []struct {
		script, files string
		exported      []string
		want          []string
	}{
		{script: "#$ -binding linear:2\nrm -rf out\nmpirun ./a # was --bind-to-core\nI_MPI_PIN_DOMAIN=omp mpirun ./a"},
		{script: "export OMPI_MCA_hwloc_base_binding_policy=none; mpirun --bind-to core ./a", want: []string{spawned}},
		{files: "# hwloc_base_binding_policy = core\nbtl = self,tcp"},
		{script: "[ $# = 0 ] && mpirun --bind-to-core ./a", want: openMPI},
		{script: "mpirun \\\r\n\t--map-by socket:PE=2 ./a", want: openMPI},
		{script: "mpirun $MPI_FLAGS ./a", exported: []string{"MPI_FLAGS=--rankfile ranks"}, want: openMPI},
		{script: "mpirun -npernode 1 ./a", want: []string{spawned}},
		{files: "btl = self\n  hwloc_base_binding_policy=core", want: []string{openMPI4, spawned}},
		{files: "hwloc_default_binding_policy = core", want: []string{openMPI5, spawned}},
		{files: "MV2_ENABLE_AFFINITY\t=  1", want: []string{mvapich}},
		{script: "setenv MV2_CPU_MAPPING 0:1", want: []string{mvapich}},
		{script: "mpiexec -genv I_MPI_PIN on ./a", want: []string{intelMPI}},
		{exported: []string{"I_MPI_PIN_PROCESSOR_LIST=1"}, want: []string{intelMPI}},
	} {
		p := sharingPlan(t, c.script, &pb.Environment{Exported: exports(c.exported...), LauncherFiles: []byte(c.files)})
		if got := leftToPin(p.Command().Variables); !slices.Equal(got, c.want) {
			t.Errorf("%q: lacks %q", c, got)
		}
	}
}

func TestRanksGetOneThreadEach(t *testing.T) {
	for script, want := range map[string]string{
		"python train.py": "3", "# mpirun ./a\n./a #mpiexec": "3", "module load openmpi": "3",
		"/usr/bin/mpirun.openmpi ./a": "1", "${MPIEXEC} ./a": "1", "pbsdsh ./a": "1",
		"make -j $(nproc)": "3", "mpirun -np $(nproc) ./a": "unset",
	} {
		if got := valueIn(sharingPlan(t, script, &pb.Environment{}).Command().Variables, threads); got != want {
			t.Errorf("%q gets %s threads, want %s", script, got, want)
		}
	}
	command, spanning := sharingPlan(t, "", &pb.Environment{}), newPlan(t, nil, &pb.Environment{})
	command.Spec.Command = &pb.Command{Kind: pb.Command_KIND_PROGRAM, Path: []byte("time"), Arguments: [][]byte{[]byte("mpiexec")}}
	spanning.SharesHosts = true
	for _, p := range []*plan.Plan{command, spanning} {
		if got := valueIn(p.Command().Variables, threads); got != "1" {
			t.Errorf("%v on %v gets %s threads", p.Spec.Command, p.Allocation.Shares, got)
		}
	}
}

func TestOnlyWhatTheNodeHasSetIsListedAsItsDefault(t *testing.T) {
	got := sharingPlan(t, "", &pb.Environment{Exported: exports(threads+"=8", openMPI4+"=core", "GRIDIRON_DEFAULTS=stale")}).Command().Variables
	listed := strings.Fields(valueIn(got, "GRIDIRON_DEFAULTS"))
	if valueIn(got, threads) != "8" || valueIn(got, openMPI4) != "core" || !slices.Equal(leftToPin(listed), []string{openMPI4, spawned}) || valueIn(listed, threads) != "unset" {
		t.Errorf("got %q", got)
	}
}

// Only the first host has the script, and so knows which defaults it yields to.
func TestALaunchKeepsTheDefaultsAsItsCallerHasThem(t *testing.T) {
	p := sharingPlan(t, "", &pb.Environment{})
	got := p.Launch(&pb.Launch{Command: p.Spec.Command, Exported: exports("GRIDIRON_DEFAULTS="+threads+"=1", threads+"=2")}).Variables
	if !slices.Equal(leftToPin(got), unpinning) || valueIn(got, threads) != "2" {
		t.Errorf("got %q", got)
	}
}
