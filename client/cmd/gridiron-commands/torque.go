package main

import (
	"gridiron/client/torque/admin"
	"gridiron/client/torque/control"
	"gridiron/client/torque/launch"
	"gridiron/client/torque/status"
)

var torque = map[string]command{
	"pbsdsh":   launch.Pbsdsh,
	"pbsnodes": admin.Pbsnodes,
	"qalter":   pbsSubmit.Qalter,
	"qdel":     control.Qdel,
	"qdisable": admin.Qdisable,
	"qenable":  admin.Qenable,
	"qhold":    control.Qhold,
	"qmgr":     admin.Qmgr,
	"qmove":    pbsSubmit.Qmove,
	"qrerun":   control.Qrerun,
	"qrls":     control.Qrls,
	"qrun":     control.Qrun,
	"qselect":  status.Qselect,
	"qsig":     control.Qsig,
	"qstart":   admin.Qstart,
	"qstat":    status.Qstat,
	"qstop":    admin.Qstop,
	"rsh":      launch.RSH,
	"ssh":      launch.SSH,
	"tracejob": status.Tracejob,
}
