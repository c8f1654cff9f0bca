package control

import "gridiron/client/cli"

// Synopses are the commands' tables, for the manual.
func Synopses() []cli.Synopsis {
	return []cli.Synopsis{
		new(deletion).table().Synopsis(),
		qhold().table().Synopsis(),
		qrls().table().Synopsis(),
		new(modification).table().Synopsis(),
		new(cancellation).table().Synopsis(),
	}
}
