// Gridiron-commands is every classic command. It acts as the one that it is called by.
//
// It is a program apart from the daemons because its start-up is paid for at every submit.
package main

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gridiron/client/sge/control"
	"gridiron/client/sge/qacct"
	"gridiron/client/sge/qconf"
	"gridiron/client/sge/status"
	"gridiron/client/sge/submit"
)

// Each takes its arguments unparsed, since they are single-dash words, and gives its exit status.
var commands = map[string]func(args []string) int{
	"qacct":   qacct.Qacct,
	"qalter":  submit.Qalter,
	"qconf":   qconf.Qconf,
	"qdel":    control.Qdel,
	"qhold":   control.Qhold,
	"qhost":   status.Qhost,
	"qlogin":  submit.Qlogin,
	"qmod":    control.Qmod,
	"qquota":  status.Qquota,
	"qrdel":   control.Qrdel,
	"qresub":  submit.Qresub,
	"qrls":    control.Qrls,
	"qrsh":    submit.Qrsh,
	"qrstat":  status.Qrstat,
	"qrsub":   submit.Qrsub,
	"qselect": status.Qselect,
	"qstat":   status.Qstat,
	"qsub":    submit.Qsub,
}

func main() {
	if command := commands[filepath.Base(os.Args[0])]; command != nil {
		os.Exit(command(os.Args[1:]))
	}
	fmt.Fprintln(os.Stderr, "Call this program through a link with one of these names:", strings.Join(slices.Sorted(maps.Keys(commands)), " "))
	os.Exit(2)
}
