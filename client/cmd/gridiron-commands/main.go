// Gridiron-commands is every classic command. It acts as the one that it is called by.
//
// It is a program apart from the daemons because its start-up is paid for at every call.
package main

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gridiron/client"
	"gridiron/client/cli"
	"gridiron/client/drmaa"
	"gridiron/client/qsub"
	"gridiron/client/session"
	"gridiron/client/sge/control"
	"gridiron/client/sge/qacct"
	"gridiron/client/sge/qconf"
	"gridiron/client/sge/status"
	"gridiron/client/sge/status/detail"
	"gridiron/client/sge/submit"
	"gridiron/client/submission"
	pbssubmit "gridiron/client/torque/submit"
)

// A command takes its arguments unparsed, since they are single-dash words, and gives its exit status.
type command func(args []string) int

func dial() (session.Cluster, error) { return client.Dial() }

var (
	submitter = qsub.Program{Dial: dial, Describe: detail.Draft}
	sgeSubmit = submit.Commands{Dial: dial, Describe: detail.Draft, Qhold: control.Qhold, Qrls: control.Qrls}
	pbsSubmit = pbssubmit.Commands{Dial: dial}
)

func qrsh(args []string) int {
	if submit.Inherits(args) {
		return sgeSubmit.Inherit(args)
	}
	return submitter.Qrsh(args)
}

var gridEngine = map[string]command{
	"qacct":   qacct.Qacct,
	"qalter":  sgeSubmit.Qalter,
	"qconf":   qconf.Qconf,
	"qdel":    control.Qdel,
	"qhold":   control.Qhold,
	"qhost":   status.Qhost,
	"qlogin":  submitter.Qlogin,
	"qmod":    control.Qmod,
	"qquota":  status.Qquota,
	"qrdel":   control.Qrdel,
	"qresub":  sgeSubmit.Qresub,
	"qrls":    control.Qrls,
	"qrsh":    qrsh,
	"qrstat":  status.Qrstat,
	"qrsub":   sgeSubmit.Qrsub,
	"qselect": status.Qselect,
	"qstat":   status.Qstat,
	"qsub":    submitter.Qsub, // in either dialect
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
	return submission.InDialect(gridEngine[name], torque[name])
}

func main() {
	name := filepath.Base(os.Args[0])
	run, err := find(name)
	if err == nil {
		err = qsub.TakeOver()
	}
	if err != nil {
		cli.Say(os.Stderr, "%s: %v", name, err)
		os.Exit(2)
	}
	os.Exit(run(os.Args[1:]))
}
