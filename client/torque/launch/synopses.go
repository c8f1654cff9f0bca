package launch

import "gridiron/client/cli"

// Synopses are the commands' tables, for the manual.
func Synopses() []cli.Synopsis {
	return []cli.Synopsis{
		pbsdshOptions.Synopsis("pbsdsh", "PROGRAM [ARGUMENT]..."),
	}
}
