package main

import (
	"io"
	"path/filepath"
	"strings"
	"testing"

	"gridiron/execd/host/hostfs"
)

func TestAWrongCommandLineIsRefusedBeforeAnyCall(t *testing.T) {
	t.Setenv(hostfs.SocketVariable, filepath.Join(t.TempDir(), "none"))
	t.Setenv("JOB_ID", "")
	t.Setenv("PBS_JOBID", "")
	for line, want := range map[string]string{
		"why":                              "usage: gridiron why JOB",
		"logs -o -e 7":                     "none of the others can be",
		"bcast file":                       "this is not inside a job",
		"token --list --server":            "none of the others can be",
		"import slurm dump":                `cannot import "slurm": write sge or torque`,
		"import sge dump --since tomorrow": "YYYY-MM-DD",
		"simulate --slots 4":               "at least one of the flags",
		"server --http 6470":               `--http: "6470" is not HOST:PORT`,
	} {
		root := rootCommand()
		root.SetArgs(strings.Fields(line))
		root.SetOut(io.Discard)
		if err := root.ExecuteContext(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("gridiron %s: got %v, want %q", line, err, want)
		}
	}
}
