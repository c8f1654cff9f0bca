package main

import (
	"gridiron/client/torque/control"
	"gridiron/client/torque/status"
)

var torque = map[string]command{
	"qdel":   control.Qdel,
	"qhold":  control.Qhold,
	"qrerun": control.Qrerun,
	"qrls":   control.Qrls,
	"qrun":   control.Qrun,
	"qsig":   control.Qsig,
	"qstat":  status.Qstat,
}
