// Gridiron-commands is every classic command. It acts as the one that it is called by.
//
// It is a program apart from the daemons because its start-up is paid for at every submit.
package main

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gridiron/client/cli"
	"gridiron/client/drmaa"
	"gridiron/client/sge/control"
	"gridiron/client/sge/qacct"
	"gridiron/client/sge/qconf"
	"gridiron/client/sge/status"
	"gridiron/client/sge/submit"
	"gridiron/client/submission"
	pbssubmit "gridiron/client/torque/submit"
	"gridiron/proto/wire"
)

// A command takes its arguments unparsed, since they are single-dash words, and gives its exit status.
type command func(args []string) int

var gridEngine = map[string]command{
	"qacct":   qacct.Qacct,
	"qalter":  submit.Qalter,
	"qconf":   qconf.Qconf,
	"qdel":    control.Qdel,
	"qhold":   control.Qhold,
	"qhost":   status.Qhost,
	"qlogin":  submit.Qlogin,
	"qmod":    control.Qmod,
	"qquota":  status.Qquota,
	"qrdel":   control.Qrdel,
	"qresub":  submit.Qresub,
	"qrls":    control.Qrls,
	"qrsh":    submit.Qrsh,
	"qrstat":  status.Qrstat,
	"qrsub":   submit.Qrsub,
	"qselect": status.Qselect,
	"qstat":   status.Qstat,
	"qsub":    submission.Qsub(submit.Dialect{}, pbssubmit.Dialect{}),
}

// find gives the command of a name. One that both systems use speaks the cluster's dialect.
func find(name string) (command, error) {
	switch first, second := gridEngine[name], torque[name]; {
	case name == drmaa.AgentName:
		return drmaa.Agent, nil
	case first == nil && second == nil:
		names := slices.Sorted(slices.Values(slices.Concat(slices.Collect(maps.Keys(gridEngine)), slices.Collect(maps.Keys(torque)))))
		return nil, errors.New("call this program through a link with one of these names: " + strings.Join(slices.Compact(names), " "))
	case second == nil:
		return first, nil
	case first == nil:
		return second, nil
	}
	dialect := os.Getenv(wire.DialectVariable)
	if dialect == "" {
		dialect = wire.Dialect()
	}
	switch strings.ToLower(dialect) {
	case "", "sge":
		return gridEngine[name], nil
	case "torque":
		return torque[name], nil
	}
	return nil, fmt.Errorf("%s=%s: write sge or torque", wire.DialectVariable, dialect)
}

func main() {
	name := filepath.Base(os.Args[0])
	run, err := find(name)
	if err != nil {
		cli.Say(os.Stderr, "%s: %v", name, err)
		os.Exit(2)
	}
	os.Exit(run(os.Args[1:]))
}
