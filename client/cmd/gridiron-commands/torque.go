package main

import (
	sgesubmit "gridiron/client/sge/submit"
	"gridiron/client/submission"
	"gridiron/client/torque/control"
	"gridiron/client/torque/launch"
	"gridiron/client/torque/status"
	"gridiron/client/torque/submit"
)

var torque = map[string]command{
	"qalter":   submit.Qalter,
	"qmove":    submit.Qmove,
	"qsub":     submission.Qsub(submit.Dialect{}, sgesubmit.Dialect{}),
	"qdel":     control.Qdel,
	"qhold":    control.Qhold,
	"qrerun":   control.Qrerun,
	"qrls":     control.Qrls,
	"qrun":     control.Qrun,
	"qsig":     control.Qsig,
	"qstat":    status.Qstat,
	"qselect":  status.Qselect,
	"tracejob": status.Tracejob,

	"pbsdsh": launch.Pbsdsh,
	"rsh":    launch.RSH,
	"ssh":    launch.SSH,
}
