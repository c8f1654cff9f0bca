package admin

import "gridiron/client/cli"

// Synopses are the commands' tables, for the manual.
func Synopses() []cli.Synopsis {
	return []cli.Synopsis{
		qmgrOptions.Synopsis("qmgr", "[SERVER]"),
		pbsnodesOptions.Synopsis("pbsnodes", "[NODE|:PROPERTY]..."),
		{Name: "qstart", Operands: "[QUEUE][@SERVER]..."},
		{Name: "qstop", Operands: "[QUEUE][@SERVER]..."},
		{Name: "qenable", Operands: "[QUEUE][@SERVER]..."},
		{Name: "qdisable", Operands: "[QUEUE][@SERVER]..."},
	}
}
