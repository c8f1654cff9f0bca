package status

import "gridiron/client/cli"

// Synopses are the commands' tables, for the manual.
func Synopses() []cli.Synopsis {
	return []cli.Synopsis{
		qstatOptions.Synopsis("qstat", qstatOperands),
		selectOptions.Synopsis("qselect", ""),
		traceOptions.Synopsis("tracejob", "JOB..."),
	}
}
