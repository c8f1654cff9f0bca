package status

import "gridiron/client/cli"

// Synopses are the commands' tables, for the manual.
func Synopses() []cli.Synopsis {
	return []cli.Synopsis{
		new(qstat).table().Synopsis(),
		new(qhost).table().Synopsis(),
		new(qquota).table().Synopsis(),
		new(qrstat).table().Synopsis(),
		new(query).selectTable().Synopsis(),
	}
}
