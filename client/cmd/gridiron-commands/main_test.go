package main

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"gridiron/execd/host/hostfs"
)

func TestOnlyASharedNameDependsOnTheDialect(t *testing.T) {
	in := func(dialect, name string) (uintptr, error) {
		t.Setenv(hostfs.DialectVariable, dialect)
		run, err := find(name)
		return reflect.ValueOf(run).Pointer(), err
	}
	for name, both := range shared {
		for dialect, want := range map[string]command{"sge": both.gridEngine, "Torque": both.torque} {
			if got, err := in(dialect, name); err != nil || got != reflect.ValueOf(want).Pointer() || commands[name] != nil {
				t.Errorf("%s in %s is another command: %v", name, dialect, err)
			}
		}
		if _, err := in("slurm", name); !strings.Contains(fmt.Sprint(err), "write sge or torque") {
			t.Errorf("%s in an unknown dialect: %v", name, err)
		}
	}
	if _, err := in("slurm", "pbsnodes"); err != nil {
		t.Error(err)
	}
	if _, err := find("sbatch"); !strings.Contains(fmt.Sprint(err), "qacct qalter qconf qdel") {
		t.Errorf("an unknown name: %v", err)
	}
}
