package submission

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gridiron/client/dialect"
	"gridiron/policy/options"
	"gridiron/policy/reslist"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

func newJob() *Job {
	job := NewJob(&pb.JobSpec{Name: []byte("job"), Command: &pb.Command{}})
	job.Command = options.Qsub
	return job
}

func lookUp(job *Job, name string) string {
	if value, found := options.LookupVariable(job.Environment.Exported, name); found {
		return value
	}
	return "unset"
}

func TestExportingAllLeavesOutTheEnclosingJob(t *testing.T) {
	for name, value := range map[string]string{
		"PBS_NODEFILE": "/spool/7/nodes", "PBS_JOBID": "7.head", "NCPUS": "4", "OMP_NUM_THREADS": "4", "SGE_JOB_SPOOL_DIR": "",
		HostFileVariable: "/spool/7/slots", "HYDRA_LAUNCHER_EXEC": "/opt" + StandInSSH, "JOB_ID": "mine", "BOTH": "inherited",
	} {
		t.Setenv(name, value)
	}
	job := newJob()
	job.ExportAll = true
	if err := errors.Join(job.Export("BOTH=given", nil), job.Seal(&pb.Environment{})); err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]string{
		"PBS_JOBID": "unset", "OMP_NUM_THREADS": "unset", HostFileVariable: "unset", "HYDRA_LAUNCHER_EXEC": "unset", "JOB_ID": "mine", "BOTH": "given",
	} {
		if got := lookUp(job, name); got != want {
			t.Errorf("%s is %s, want %s", name, got, want)
		}
	}
}

func TestOnlyALaunchTakesTheNodesDefaultsAlong(t *testing.T) {
	const defaults = "I_MPI_PIN_DOMAIN=node MV2_ENABLE_AFFINITY=0 OMP_NUM_THREADS=4"
	for name, value := range map[string]string{
		"GRIDIRON_DEFAULTS": defaults, "I_MPI_PIN_DOMAIN": "node", "MV2_ENABLE_AFFINITY": "1", "OMP_NUM_THREADS": "4", "NCPUS": "",
	} {
		t.Setenv(name, value)
	}
	for command, want := range map[options.Command][4]string{options.Qsub: {"unset", "unset", "1", "4"}, options.Inherit: {defaults, "node", "1", "4"}} {
		job := newJob()
		job.Command, job.ExportAll = command, true
		job.Environment.Exported = []*pb.Variable{options.Variable("OMP_NUM_THREADS", "4")}
		job.Environment.Exported = job.Exported()
		got := [4]string{lookUp(job, "GRIDIRON_DEFAULTS"), lookUp(job, "I_MPI_PIN_DOMAIN"), lookUp(job, "MV2_ENABLE_AFFINITY"), lookUp(job, "OMP_NUM_THREADS")}
		if got != want {
			t.Errorf("%v exports %q, want %q", command, got, want)
		}
	}
}

func TestOnlyASessionGetsTheTerminalType(t *testing.T) {
	t.Setenv("TERM", "vt100")
	for _, c := range []struct {
		session      *pb.Session
		export, want string
	}{{nil, "", "unset"}, {&pb.Session{}, "", "vt100"}, {&pb.Session{}, "TERM=own", "own"}} {
		job := newJob()
		job.Spec.Session = c.session
		if err := errors.Join(job.Export(c.export, nil), job.Seal(&pb.Environment{})); err != nil || lookUp(job, "TERM") != c.want {
			t.Errorf("%+v: got %s, %v", c, lookUp(job, "TERM"), err)
		}
	}
}

func TestAGridEngineJobIsToldOfItsArrayAndItsSubmitter(t *testing.T) {
	t.Setenv("SHELL", "/bin/zsh")
	t.Setenv("MAIL", "")
	os.Unsetenv("MAIL")
	array := []*pb.Range{{First: 20, Last: 30, Step: 5}, {First: 3, Last: 3, Step: 1}}
	for want, tasks := range map[string][]*pb.Range{"3 30 5": array, "undefined undefined undefined": nil} {
		values := map[string][]byte{}
		for _, binding := range GridEngineEnvironment(&pb.JobSpec{Tasks: tasks, Origin: []byte("/work")}).Identity {
			values[binding.Name] = binding.Otherwise
		}
		if got := fmt.Sprintf("%s %s %s", values["SGE_TASK_FIRST"], values["SGE_TASK_LAST"], values["SGE_TASK_STEPSIZE"]); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
		mail, bound := values["SGE_O_MAIL"]
		if string(values["SGE_O_SHELL"]) != "/bin/zsh" || string(values["SGE_O_WORKDIR"]) != "/work" || !bound || mail != nil {
			t.Errorf("got %q", values)
		}
	}
}

func TestLinksInTheCurrentFolder(t *testing.T) {
	top, err := filepath.EvalSymlinks(t.TempDir())
	if err := errors.Join(err, os.MkdirAll(top+"/export/work", 0o700), os.Symlink("export/work", top+"/link")); err != nil {
		t.Fatal(err)
	}
	for pwd, want := range map[string]string{top + "/link": "/link", top: "/export/work", "link": "/export/work", top + "/link/": "/export/work"} {
		t.Setenv("PWD", pwd)
		if got := AsEntered(top + "/export/work"); got != top+want {
			t.Errorf("with PWD=%s: got %s", pwd, got)
		}
	}
	for path, want := range map[string]string{"out": "/link/out", "../out": "/export/out"} {
		if got := Join(top+"/link", path); got != top+want {
			t.Errorf("%s: got %s", path, got)
		}
	}
}

// verifier makes a program that runs a command in answer to each job, whose name is in $name.
func verifier(t *testing.T, command string) string {
	path := filepath.Join(t.TempDir(), "verifier")
	text := "#!/bin/sh\nwhile read -r verb key value; do case $verb:$key in\n" +
		"START:) echo STARTED ;;\nPARAM:N) name=$value ;;\nBEGIN:) " + command + " ;;\nesac; done\n"
	if err := os.WriteFile(path, []byte(text), 0o700); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestTheVerifierThatIsNamedFirstHasTheLastWord(t *testing.T) {
	job := newJob()
	for _, suffix := range []string{"site", "user"} {
		job.Verifiers = append(job.Verifiers, "script:"+verifier(t, "echo PARAM N $name-"+suffix+"; echo RESULT STATE CORRECT"))
	}
	if err := job.RunVerifiers(); err != nil || string(job.Spec.Name) != "job-user-site" {
		t.Errorf("got %s, %v", job.Spec.Name, err)
	}
}

func TestAVerifierThatSetsResourcesLeavesATorqueJobsKeywords(t *testing.T) {
	job := newJob()
	dialect.MakeTorque(job.Spec)
	job.Verifiers = []string{verifier(t, "echo PARAM l_hard licence=1; echo RESULT STATE CORRECT")}
	err := errors.Join(dialect.AskAsTorque(job.Spec, "nodes", "2:ppn=4"), job.RunVerifiers())
	if list := reslist.Of(job.Spec); err != nil || list.Shown().String() != "nodes=2:ppn=4" || list.Value("licence") != "1" {
		t.Errorf("got %v, %v", list, err)
	}
}

func TestAVerifiersFailureIsToldFromItsRejection(t *testing.T) {
	for _, c := range []struct{ command, timeout, want string }{
		{"echo RESULT STATE REJECT too big", "600", "too big"},
		{"exit 3", "600", "exit status 3"},
		{"exec sleep 600", "1", "no result within 1s"},
		{"true", "soon", "SGE_JSV_TIMEOUT=soon"},
	} {
		t.Setenv("SGE_JSV_TIMEOUT", c.timeout)
		job := newJob()
		job.Verifiers = []string{verifier(t, c.command)}
		err := job.RunVerifiers()
		if !strings.Contains(fmt.Sprint(err), c.want) || (wire.RefusalOf(err) != nil) != strings.Contains(c.command, "REJECT") {
			t.Errorf("%s: %v", c.command, err)
		}
	}
}

func TestTheLastAssignmentOfANameCounts(t *testing.T) {
	variables, err := Assignments([]string{"A=1", "B=x=y", "A=2"})
	same := func(v *pb.Variable, entry string) bool { return string(v.Name)+"="+string(v.Value) == entry }
	if err != nil || !slices.EqualFunc(variables, []string{"B=x=y", "A=2"}, same) {
		t.Errorf("got %v, %v", variables, err)
	}
	if _, err := Assignments([]string{"=1"}); err == nil {
		t.Error("a variable without a name was taken")
	}
}

func TestWhatTheKernelWouldRefuseIsRefusedAtOnce(t *testing.T) {
	half := []byte(strings.Repeat("x", wire.MaxWord/2))
	long := slices.Concat(half, half, []byte("xx"))
	for want, err := range map[string]error{
		"<nil>":            CheckWords(&pb.Command{Kind: pb.Command_KIND_PROGRAM, Arguments: [][]byte{half, half, half}}, nil),
		"the command line": CheckWords(&pb.Command{Kind: pb.Command_KIND_SHELL_LINE, Arguments: [][]byte{half, half, half}}, nil),
		"argument 2":       CheckWords(&pb.Command{Arguments: [][]byte{half, long}}, nil),
		"the variable BIG": CheckWords(&pb.Command{}, []*pb.Variable{{Name: []byte("BIG"), Value: long}}),
	} {
		if !strings.HasPrefix(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
