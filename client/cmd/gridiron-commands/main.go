// Gridiron-commands is every classic command. It acts as the command whose name it is called by.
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
	"gridiron/client/libtorque"
	"gridiron/client/qsub"
	"gridiron/client/session"
	"gridiron/client/sge/control"
	"gridiron/client/sge/qacct"
	"gridiron/client/sge/qconf"
	"gridiron/client/sge/qmake"
	"gridiron/client/sge/qping"
	"gridiron/client/sge/sharemon"
	"gridiron/client/sge/status"
	"gridiron/client/sge/status/detail"
	"gridiron/client/sge/submit"
	"gridiron/client/submission"
	"gridiron/client/torque/admin"
	pbscontrol "gridiron/client/torque/control"
	"gridiron/client/torque/launch"
	"gridiron/client/torque/maui"
	pbsstatus "gridiron/client/torque/status"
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

// commands are the names that only one system has, and qsub, which picks its dialect itself.
var commands = map[string]command{
	"msub":          submitter.Msub,
	"pbsdsh":        launch.Pbsdsh,
	"pbsnodes":      admin.Pbsnodes,
	"qacct":         qacct.Qacct,
	"qconf":         qconf.Qconf,
	"qdisable":      admin.Qdisable,
	"qenable":       admin.Qenable,
	"qhost":         status.Qhost,
	"qlogin":        submitter.Qlogin,
	"qmake":         qmake.Qmake,
	"qmake_sge":     qmake.Qmake,
	"qmgr":          admin.Qmgr,
	"qmod":          control.Qmod,
	"qmove":         pbsSubmit.Qmove,
	"qping":         qping.Qping,
	"qquota":        status.Qquota,
	"qrdel":         control.Qrdel,
	"qrerun":        pbscontrol.Qrerun,
	"qresub":        sgeSubmit.Qresub,
	"qrsh":          qrsh,
	"qrstat":        status.Qrstat,
	"qrsub":         sgeSubmit.Qrsub,
	"qrun":          pbscontrol.Qrun,
	"qsh":           submitter.Qsh,
	"qsig":          pbscontrol.Qsig,
	"qstart":        admin.Qstart,
	"qstop":         admin.Qstop,
	"qsub":          submitter.Qsub,
	"rsh":           launch.RSH,
	"sge_share_mon": sharemon.ShareMon,
	"ssh":           launch.SSH,
	"tracejob":      pbsstatus.Tracejob,
}

// shared are the names that both systems use. Such a command speaks the cluster's dialect.
var shared = map[string]struct{ gridEngine, torque command }{
	"qalter":  {sgeSubmit.Qalter, pbsSubmit.Qalter},
	"qdel":    {control.Qdel, pbscontrol.Qdel},
	"qhold":   {control.Qhold, pbscontrol.Qhold},
	"qrls":    {control.Qrls, pbscontrol.Qrls},
	"qselect": {status.Qselect, pbsstatus.Qselect},
	"qstat":   {status.Qstat, pbsstatus.Qstat},
}

// agents are started by the C libraries, and have no links.
var agents = map[string]command{drmaa.AgentName: drmaa.Agent, libtorque.AgentName: libtorque.Agent, libtorque.TaskAgentName: libtorque.TaskAgent}

func find(name string) (command, error) {
	switch both, isShared := shared[name]; {
	case agents[name] != nil:
		return agents[name], nil
	case isShared:
		return submission.InDialect(both.gridEngine, both.torque)
	case commands[name] != nil:
		return commands[name], nil
	case maui.Find(name) != nil:
		return maui.Find(name).Run, nil
	}
	names := slices.AppendSeq(slices.Collect(maps.Keys(commands)), maps.Keys(shared))
	for _, synopsis := range maui.Synopses() {
		names = append(names, synopsis.Name)
	}
	slices.Sort(names)
	return nil, errors.New("call this program through a link with one of these names: " + strings.Join(names, " "))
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
