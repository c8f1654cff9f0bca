package main

import (
	sgesubmit "gridiron/client/sge/submit"
	"gridiron/client/submission"
	"gridiron/client/torque/admin"
	"gridiron/client/torque/control"
	"gridiron/client/torque/launch"
	"gridiron/client/torque/status"
	"gridiron/client/torque/submit"
)

var torque = map[string]command{
	"pbsdsh":   launch.Pbsdsh,
	"pbsnodes": admin.Pbsnodes,
	"qalter":   submit.Qalter,
	"qdel":     control.Qdel,
	"qdisable": admin.Qdisable,
	"qenable":  admin.Qenable,
	"qhold":    control.Qhold,
	"qmgr":     admin.Qmgr,
	"qmove":    submit.Qmove,
	"qrerun":   control.Qrerun,
	"qrls":     control.Qrls,
	"qrun":     control.Qrun,
	"qselect":  status.Qselect,
	"qsig":     control.Qsig,
	"qstart":   admin.Qstart,
	"qstat":    status.Qstat,
	"qstop":    admin.Qstop,
	"qsub":     submission.Qsub(submit.Dialect{}, sgesubmit.Dialect{}),
	"rsh":      launch.RSH,
	"ssh":      launch.SSH,
	"tracejob": status.Tracejob,
}
