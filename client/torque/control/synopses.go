package control

import "gridiron/client/cli"

// Synopses are the commands' tables, for the manual.
func Synopses() []cli.Synopsis {
	return []cli.Synopsis{
		qdel.options.Synopsis(qdel.name, qdel.operands),
		qsig.options.Synopsis(qsig.name, qsig.operands),
		qrerun.options.Synopsis(qrerun.name, qrerun.operands),
		qrun.options.Synopsis(qrun.name, qrun.operands),
		holdOptions.Synopsis("qhold", jobs),
		holdOptions.Synopsis("qrls", jobs),
	}
}
