package submit

import (
	"gridiron/client/cli"
	"gridiron/client/script"
)

// Synopses are the commands' tables, for the manual.
func Synopses() []cli.Synopsis {
	return []cli.Synopsis{
		qsub.getopt(script.Place{}).Synopsis("qsub", "[SCRIPT]"),
		qalter.getopt(script.Place{}).Synopsis("qalter", "JOB..."),
		{Name: "qmove", Operands: "QUEUE[@SERVER] JOB..."},
	}
}
