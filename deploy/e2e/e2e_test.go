// Package e2e tests the installed programs, with real daemons, sockets and processes.
//
// Each file in testdata is a script in the language of
// github.com/rogpeppe/go-internal/testscript, run against a cluster of its own with
// nodes node1 to node3 of two slots each. Besides the usual commands there are:
//
//	eventually [!] 'REGEXP' COMMAND...   repeats COMMAND until its output matches (or no longer does)
//	crash DAEMON                         kills server, serverN or nodeN, and nothing else
//	start DAEMON                         starts it, or starts it again
//	pid DAEMON                           sets $PID to its process
//	status N COMMAND...                  requires that exit status
//
// $USER is the user, $SOURCE the repository, $PREFIX the installed tree, and
// $CLUSTER/DAEMON holds each daemon's state and socket.
package e2e

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

// patience only bounds a test that would hang. No test depends on how long something takes.
const patience = 2 * time.Minute

var prefix string

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "gridiron-tree")
	if err == nil {
		prefix, err = dir, errors.Join(install(dir), moveHomes(filepath.Join(dir, "home")))
	}
	status := 1
	if err == nil {
		status = m.Run()
	} else {
		fmt.Fprintln(os.Stderr, err)
	}
	_ = os.RemoveAll(dir)
	os.Exit(status)
}

func install(dir string) error {
	// Reading the sources makes go test run these tests again when they change.
	for _, folder := range []string{"client", "deploy/cmd", "deploy/private", "deploy/root", "execd", "policy", "proto", "server"} {
		if err := filepath.Walk("../../"+folder, func(_ string, _ os.FileInfo, err error) error { return err }); err != nil {
			return err
		}
	}
	arguments := []string{"-C", "../..", "install", "PREFIX=" + dir, "BUILD=" + filepath.Join(dir, "build")}
	if raceEnabled {
		arguments = append(arguments, "RACE=1")
	}
	if output, err := exec.Command("make", arguments...).CombinedOutput(); err != nil {
		return fmt.Errorf("make install: %w\n%s", err, output)
	}
	return os.Chmod(dir, 0o755)
}

// moveHomes has the name service give everybody an empty home, so that no job's login shell reads the profile of whoever runs the tests.
func moveHomes(home string) error {
	getent, err := exec.LookPath("getent")
	script := fmt.Appendf(nil, `#!/bin/sh
case " $* " in *' passwd '*) ;; *) exec '%[1]s' "$@" ;; esac
entry=$('%[1]s' "$@") && echo "${entry%%:*:*}:%[2]s:${entry##*:}"
`, getent, home)
	bin := home + ".bin"
	return errors.Join(err, os.Mkdir(home, 0o755), os.Mkdir(bin, 0o755), os.WriteFile(filepath.Join(bin, "getent"), script, 0o755),
		os.Setenv("PATH", bin+":"+os.Getenv("PATH")))
}

type clusterKey struct{}

func TestScripts(t *testing.T) {
	source, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			self, err := user.Current()
			if err != nil {
				return err
			}
			c, err := newCluster()
			env.Defer(func() {
				if err := c.stop(env.T().Log); err != nil {
					env.T().Fatal(err)
				}
			})
			env.Values[clusterKey{}] = c
			env.Vars = append(env.Vars, c.variables()...)
			env.Vars = append(env.Vars, "USER="+self.Username, "HOME="+env.WorkDir, "PREFIX="+prefix, "CLUSTER="+c.dir, "SOURCE="+source)
			return err
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"eventually": eventually,
			"status":     requireStatus,
			"crash":      func(ts *testscript.TestScript, _ bool, args []string) { clusterOf(ts).crash(args[0]) },
			"start":      func(ts *testscript.TestScript, _ bool, args []string) { ts.Check(clusterOf(ts).start(args[0])) },
			"pid": func(ts *testscript.TestScript, _ bool, args []string) {
				ts.Setenv("PID", strconv.Itoa(clusterOf(ts).daemons[args[0]].Process.Pid))
			},
		},
	})
}

func clusterOf(ts *testscript.TestScript) *cluster { return ts.Value(clusterKey{}).(*cluster) }

func eventually(ts *testscript.TestScript, _ bool, args []string) {
	wanted := args[0] != "!"
	if !wanted {
		args = args[1:]
	}
	pattern := regexp.MustCompile("(?m)" + args[0])
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		if err := ts.Exec(args[1], args[2:]...); (wanted || err == nil) && pattern.MatchString(ts.ReadFile("stdout")) == wanted {
			return
		}
	}
	ts.Fatalf("it never came true")
}

func requireStatus(ts *testscript.TestScript, _ bool, args []string) {
	status := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		status, err = exit.ExitCode(), nil
	}
	ts.Check(err)
	if strconv.Itoa(status) != args[0] {
		ts.Fatalf("exit status %d, want %s", status, args[0])
	}
}
