package doctor

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"gridiron/execd/host/hostfs"
	"gridiron/policy/config"
	"gridiron/proto/pb"
)

// findLaunchers lists the MPI launchers on the PATH, and those that Red Hat's packages keep off it. Links to one program count once.
func findLaunchers() (found []string) {
	folders, _ := filepath.Glob("/usr/lib64/*/bin")
	seen := map[string]bool{}
	for _, folder := range append(filepath.SplitList(os.Getenv("PATH")), folders...) {
		for _, name := range []string{"mpirun", "mpiexec", "mpirun.openmpi", "mpiexec.hydra", "mpirun.lam"} {
			path, err := exec.LookPath(filepath.Join(folder, name))
			if program, _ := filepath.EvalSymlinks(path); err == nil && filepath.IsAbs(path) && !seen[program] {
				seen[program], found = true, append(found, path)
			}
		}
	}
	return found
}

// output gives what a program prints before the timeout, whatever its status.
func output(ctx context.Context, program string, arguments ...string) string {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	command := exec.CommandContext(ctx, program, arguments...)
	command.WaitDelay = time.Second
	text, _ := command.CombinedOutput()
	return string(text)
}

var (
	openMPI = regexp.MustCompile(`\((?:Open MPI|OpenRTE)\) (\d+\.\S+)`)
	hydra   = regexp.MustCompile(`(?s)HYDRA build details:.*?Version:\s+(\S+)`)
)

func checkLaunchers(ctx context.Context, f *facts) (findings []Finding) {
	torque := hostfs.Dialect() == "torque"
	for _, path := range findLaunchers() {
		program, _ := filepath.EvalSymlinks(path)
		if strings.HasSuffix(program, ".lam") {
			findings = append(findings, ok("%s is LAM, and spans hosts in an environment with startlam.sh", path))
			continue
		}
		about := output(ctx, path, "--version")
		if openMPI.MatchString(about) {
			about += output(ctx, filepath.Join(filepath.Dir(program), "ompi_info"), "--parsable")
		}
		findings = append(findings, judgeLauncher(path, about, torque))
	}
	if findings == nil {
		return one(ok("no launcher is on the PATH; load its module, and run this again"))
	}
	tight := func(environment *pb.Object) bool {
		return strings.EqualFold(config.Find(environment, "control_slaves").GetValue(), "true")
	}
	if f.status != nil && !torque && !slices.ContainsFunc(f.environments, tight) {
		findings = append(findings, Warning.with("`qconf -mp NAME`", "no parallel environment has control_slaves TRUE, without which no launcher spans hosts"))
	}
	return findings
}

// judgeLauncher reads what a launcher says of its version and, for Open MPI, of its components.
func judgeLauncher(path, about string, torque bool) Finding {
	if m := hydra.FindStringSubmatch(about); m != nil {
		if !torque && !slices.Contains(strings.Fields(about), "sge") {
			return Warning.with("build it with all of Hydra's launchers", "%s is Hydra %s without Grid Engine support, and stays on one host", path, m[1])
		}
		return ok("%s is Hydra %s (MPICH, MVAPICH), and spans hosts", path, m[1])
	}
	m := openMPI.FindStringSubmatch(about)
	switch {
	case m == nil:
		return Warning.with("try it in a job of two hosts", "%s is not a launcher that Gridiron knows", path)
	case torque && strings.Contains(about, "mca:plm:tm:"):
		return Warning.with("set OMPI_MCA_plm=^tm OMPI_MCA_ras=^tm in its jobs", "%s is Open MPI %s, built for Torque's own TM library, which Gridiron does not serve", path, m[1])
	}
	return ok("%s is Open MPI %s, and spans hosts", path, m[1])
}
