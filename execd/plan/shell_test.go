package plan_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"gridiron/execd/plan"
	"gridiron/execd/spawn"
	"gridiron/proto/pb"
)

// loginPlan is a Torque job, as the second of its hosts sees it. Every profile in its home resets PATH.
func loginPlan(t *testing.T, shell, script string, environment *pb.Environment, arguments ...string) *plan.Plan {
	home := t.TempDir()
	const bourne, cShell = "export PATH=/usr/bin:/bin PROFILE=read\n", "setenv PATH /usr/bin:/bin\nsetenv PROFILE read\n"
	encoded, err := proto.Marshal(environment)
	if err != nil || os.Mkdir(home+"/5", 0o700) != nil {
		t.Fatal("cannot make the spool", err)
	}
	for name, content := range map[string]string{".profile": bourne, ".zprofile": bourne, ".login": cShell, ".bashrc": bourne, "5/script": script} {
		if err := os.WriteFile(filepath.Join(home, name), []byte(content), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	command := &pb.Command{Kind: pb.Command_KIND_SCRIPT, ThroughLogin: true}
	for _, argument := range arguments {
		command.Arguments = append(command.Arguments, []byte(argument))
	}
	alice := &pb.User{Name: "alice", Group: "users"}
	p, err := plan.New(&pb.Assignment{
		Run: 5, Script: []byte(script), Environment: encoded, Node: &pb.Node{Host: "n2", Spool: []byte(home), Prefix: []byte("/opt/it's")},
		Accounts: map[string]*pb.Account{"alice": {User: alice, Home: []byte(home), Shell: []byte(shell)}, "root": {User: &pb.User{Name: "root"}}},
		Grant: &pb.Grant{
			Job: 7, Task: 1, Owner: alice, Server: "head", Launches: proto.Uint32(1), ResourceList: "nodes=2",
			Spec: &pb.JobSpec{
				Name: []byte("name"), Command: command, Parallelism: &pb.Parallelism{},
				HooksGetArguments: true,
			},
			Allocation: &pb.Allocation{
				Shares:  []*pb.Share{{Queue: "q", Host: "n1", Slots: 4, Ranks: 2, Threads: 2}, {Queue: "q", Host: "n2", Slots: 3, Ranks: 1, Threads: 3}},
				Devices: []*pb.Devices{{Host: "n2", Gpus: []uint32{0, 2}}},
			},
		},
	}, plan.Ceilings{})
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func outputOf(t *testing.T, process spawn.Process) string {
	var stderr strings.Builder
	output, err := (&exec.Cmd{Path: process.Programs[0], Args: process.Arguments, Env: process.Variables, Stderr: &stderr}).Output()
	if err != nil {
		t.Errorf("%q: %v: %s", process.Arguments, err, &stderr)
	}
	return string(output)
}

const restoredPath = "/opt/it's/lib/gridiron/stand-ins:/opt/it's/lib/gridiron/bin/" + plan.Arch + ":/usr/bin:/bin:/opt/it's/bin"

// withEachShell runs a subtest for each login shell, and skips those that are not installed.
func withEachShell(t *testing.T, test func(t *testing.T, shell string)) {
	for _, name := range []string{"bash", "dash", "tcsh", "zsh"} {
		t.Run(name, func(t *testing.T) {
			shell, err := exec.LookPath(name)
			if err != nil {
				t.Skip("needs", name)
			}
			test(t, shell)
		})
	}
}

func TestEveryLoginShellPassesArgumentsOnByteForByte(t *testing.T) {
	arguments := []string{"", "a b", "it's", `\`, `\!x!!`, "two\nlines\\\n", "$HOME `x` \"*\" ~ #", "-c", "é\xff\x01\r"}
	withEachShell(t, func(t *testing.T, shell string) {
		for _, first := range []string{"#!/bin/sh", "#!/bin/bash -l", "#! /bin/dash -el "} {
			p := loginPlan(t, shell, first+"\nprintf '%s|' \"$PROFILE\" \"$PATH\" \"${0##*/}\" \"$@\"", &pb.Environment{}, arguments...)
			if got, want := outputOf(t, p.Command()), "read|"+restoredPath+"|script|"+strings.Join(arguments, "|")+"|"; got != want {
				t.Errorf("%s, %s:\n got %q\nwant %q", shell, first, got, want)
			}
		}
	})
}

func TestAScriptWithNoFirstLineGoesToTheLoginShell(t *testing.T) {
	withEachShell(t, func(t *testing.T, shell string) {
		p := loginPlan(t, shell, "readlink /proc/$$/exe; printenv PROFILE; printenv PATH\n", &pb.Environment{})
		program, _ := filepath.EvalSymlinks(shell)
		if got, want := outputOf(t, p.Command()), program+"\nread\n"+restoredPath+"\n"; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func TestALaunchLikeSSHReadsBashrcAndKeepsTheStandIns(t *testing.T) {
	launch := &pb.Launch{LikeSsh: true, Command: &pb.Command{Kind: pb.Command_KIND_SHELL_LINE, Path: []byte("printenv PROFILE PATH")}}
	if got := outputOf(t, loginPlan(t, "/bin/bash", "", &pb.Environment{}).Launch(launch)); got != "read\n"+restoredPath+"\n" {
		t.Errorf("got %q", got)
	}
}

func TestFactsAndFilesCountRanksWhereChunksGiveThem(t *testing.T) {
	joined := &pb.Binding{Name: "ALL"}
	for _, fact := range []pb.Fact{
		pb.Fact_FACT_SERVER, pb.Fact_FACT_ALL_SLOTS, pb.Fact_FACT_ALL_HOSTS, pb.Fact_FACT_FIRST_HOST_SLOTS,
		pb.Fact_FACT_HOST_INDEX, pb.Fact_FACT_RANK_INDEX, pb.Fact_FACT_THREADS, pb.Fact_FACT_RUN_TIME,
	} {
		joined.Parts = append(joined.Parts, &pb.Binding{Fact: fact}, &pb.Binding{Otherwise: []byte(",")})
	}
	p := loginPlan(t, "/bin/sh", "", &pb.Environment{Identity: []*pb.Binding{joined}})
	if got := p.Command().Variables; !slices.Contains(got, "ALL=head,7,2,4,1,2,3,,") {
		t.Errorf("got %q", got)
	}
	for name, want := range map[string]string{"machines": "n1\nn1\nn2\n", "slots": "n1 slots=2\nn2 slots=1\n", "gpus": "n2-gpu0\nn2-gpu2\n"} {
		if got := string(p.HostFiles()[name]); got != want {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestOnlyAHookWithNoArgumentsOfItsOwnGetsThoseOfAnEpilogue(t *testing.T) {
	p := loginPlan(t, "/bin/sh", "", &pb.Environment{})
	p.Arguments.PID, p.Arguments.Outcome = 88, plan.Outcome{Status: 143, Signal: 15, Elapsed: 3700e9, PeakMemory: 2048}
	for want, words := range map[string][]string{
		"/hook|7": {"/hook", "$job_id"},
		"/hook|7.head|alice|users|name|88|nodes=2|cput=00:00:00,vmem=2kb,walltime=01:01:40,mem=2kb,energy_used=0|q||271|" + p.Spool.Path("script"): {"/hook"},
	} {
		if got := strings.Join(p.Hook(&pb.Hook{Step: pb.Step_STEP_EPILOG, User: "root", Words: words}).Arguments, "|"); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

// A job that submits itself again with -V exports every folder several times.
func TestAnExportedPathSurroundsTheProfilesWithEachFolderOnce(t *testing.T) {
	exported := &pb.Environment{Exported: []*pb.Variable{{Name: []byte("PATH"), Value: []byte("/con da!:/con da!:/bin:/mine:/con da!:/bin")}}}
	withEachShell(t, func(t *testing.T, shell string) {
		want := strings.Replace(restoredPath, ":/usr/bin:/bin:", ":/con da!:/usr/bin:/bin:/bin:/mine:", 1) + "\n"
		if got := outputOf(t, loginPlan(t, shell, "printenv PATH\n", exported).Command()); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}
