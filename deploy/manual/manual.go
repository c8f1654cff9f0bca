// Package manual generates the man pages and the shell completions from the commands' own
// tables of options. No installed program links this package.
package manual

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"gridiron/client/cli"
	"gridiron/client/sge/control"
	"gridiron/client/sge/qacct"
	"gridiron/client/sge/qconf"
	"gridiron/client/sge/qmake"
	"gridiron/client/sge/qping"
	"gridiron/client/sge/sharemon"
	"gridiron/client/sge/status"
	"gridiron/client/sge/submit"
	"gridiron/client/torque/admin"
	pbscontrol "gridiron/client/torque/control"
	"gridiron/client/torque/launch"
	"gridiron/client/torque/maui"
	pbsstatus "gridiron/client/torque/status"
	pbssubmit "gridiron/client/torque/submit"
)

// dialect is Grid Engine's or Torque's set of commands. key is the value of GRIDIRON_DIALECT that selects it.
type dialect struct{ key, name string }

var (
	sge    = dialect{"sge", "Grid Engine"}
	torque = dialect{"torque", "Torque"}
)

// form is one way to call a classic (Grid Engine or Torque) command. Its Name may include an option, as in "qrsh -inherit".
type form struct {
	dialect dialect
	cli.Synopsis
}

// forms gives the forms of every classic command, by the name of the command.
func forms() map[string][]form {
	all := map[string][]form{}
	add := func(d dialect, synopses ...cli.Synopsis) {
		for _, synopsis := range synopses {
			command, _, _ := strings.Cut(synopsis.Name, " ")
			all[command] = append(all[command], form{d, synopsis})
		}
	}
	add(sge, submit.Synopses()...)
	add(sge, qacct.Synopsis(), qconf.Synopsis(), qmake.Synopsis(), qping.Synopsis(), sharemon.Synopsis())
	add(sge, slices.Concat(control.Synopses(), status.Synopses())...)
	add(torque, slices.Concat(pbssubmit.Synopses(), pbscontrol.Synopses(), pbsstatus.Synopses(), admin.Synopses(), launch.Synopses())...)
	add(torque, maui.Synopses()...)
	return all
}

// Write installs the man pages and the completions below a prefix.
func Write(prefix string, gridiron *cobra.Command) error {
	files, err := generate(gridiron)
	for name, text := range files {
		path := filepath.Join(prefix, name)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644))
	}
	return err
}

func generate(gridiron *cobra.Command) (map[string]string, error) {
	classic := forms()
	pages := slices.Concat(nativePages(gridiron), objectPages(), []*page{pbsConfigPage()})
	for command, forms := range classic {
		if _, known := topics[command]; !known {
			return nil, fmt.Errorf("%s has no topic", command)
		}
		pages = append(pages, classicPage(command, forms))
	}
	files := map[string]string{"lib/gridiron/util/options.tsv": completionTable(classic)}
	for _, p := range pages {
		files[fmt.Sprintf("share/man/man%d/%s.%[1]d", p.section, p.name)] = p.String()
	}
	var bash, zsh, fish strings.Builder
	err := errors.Join(gridiron.GenBashCompletionV2(&bash, true), gridiron.GenZshCompletion(&zsh), gridiron.GenFishCompletion(&fish, true))
	files["share/bash-completion/completions/gridiron"] = bash.String()
	files["share/zsh/site-functions/_gridiron"] = zsh.String()
	files["share/fish/vendor_completions.d/gridiron.fish"] = fish.String()
	addShellScripts(files, classic)
	return files, err
}

// topic is what a classic command's man page needs besides the table of its options.
type topic struct {
	summary string
	// guides names the pages below docs/ that describe the command.
	guides string
}

var topics = map[string]topic{
	"msub":     {"submit a job, as Moab does", "reference/torque-submitting.md"},
	"pbsdsh":   {"start a program on the hosts of the current job", "users/mpi.md"},
	"pbsnodes": {"list nodes, and take them offline or bring them back", "reference/torque-administering.md, admin/maintenance.md"},
	"qacct":    {"report on jobs that have ended", "reference/accounting.md"},
	"qalter":   {"change jobs", "reference/submitting.md, reference/torque-submitting.md"},
	"qconf":    {"show and change the cluster's configuration", "reference/configuration.md, admin/administering.md"},
	"qdel":     {"delete jobs", "reference/controlling.md, reference/torque-watching.md"},
	"qdisable": {"keep queues from accepting jobs", "reference/torque-administering.md"},
	"qenable":  {"let queues accept jobs", "reference/torque-administering.md"},
	"qhold":    {"keep jobs from starting", "reference/controlling.md, reference/torque-watching.md"},
	"qhost":    {"list hosts, with their load, queues and jobs", "reference/watching.md"},
	"qlogin":   {"get a shell on a node", "reference/submitting.md"},
	"qmake":    {"run GNU make, with its recipes spread over the cluster", "users/qmake.md"},
	"qmgr":     {"show and change queues, nodes and the server", "reference/torque-administering.md"},
	"qmod":     {"suspend, resume, reschedule or clear jobs and queues", "reference/controlling.md, admin/maintenance.md"},
	"qmove":    {"put waiting jobs into another queue", "reference/torque-submitting.md"},
	"qping":    {"ask a server or an exec daemon whether it is up", "admin/monitoring.md"},
	"qquota":   {"show how much of each quota is in use", "reference/watching.md"},
	"qrdel":    {"delete advance reservations", "users/reservations.md"},
	"qrerun":   {"stop jobs, and have them start again", "reference/torque-watching.md"},
	"qresub":   {"submit copies of jobs", "reference/submitting.md"},
	"qrls":     {"release jobs that are held", "reference/controlling.md, reference/torque-watching.md"},
	"qrsh":     {"run a command on a node, joined to this terminal", "reference/submitting.md, users/mpi.md"},
	"qrstat":   {"list advance reservations", "users/reservations.md"},
	"qrsub":    {"reserve slots for a time", "users/reservations.md"},
	"qrun":     {"start jobs now", "reference/torque-watching.md"},
	"qselect":  {"print the queues (Grid Engine) or the jobs (Torque) that match", "reference/watching.md, reference/torque-watching.md"},
	"qsh":      {"open an xterm on a node", "users/x11.md, reference/submitting.md"},
	"qsig":     {"send a signal to jobs", "reference/torque-watching.md"},
	"qstart":   {"let the jobs of queues start", "reference/torque-administering.md"},
	"qstat":    {"list jobs and queues", "reference/watching.md, reference/torque-watching.md"},
	"qstop":    {"keep the jobs of queues from starting", "reference/torque-administering.md"},
	"qsub":     {"submit a job", "users/guide.md, users/torque-guide.md, reference/submitting.md, reference/torque-submitting.md"},
	"tracejob": {"tell the history of jobs", "reference/torque-watching.md"},

	"sge_share_mon": {"show the share tree with its usage", "reference/watching.md"},

	"canceljob":   {"delete jobs", "reference/maui.md"},
	"checkjob":    {"describe jobs, and say why they wait", "reference/maui.md"},
	"checknode":   {"describe nodes, with their jobs and reservations", "reference/maui.md"},
	"diagnose":    {"list jobs, nodes, reservations, priorities or fair share", "reference/maui.md"},
	"mdiag":       {"list jobs, nodes, reservations, priorities or fair share", "reference/maui.md"},
	"mjobctl":     {"cancel, hold, release, suspend, signal or start jobs", "reference/maui.md"},
	"releasehold": {"release jobs that are held", "reference/maui.md"},
	"releaseres":  {"end reservations", "reference/maui.md"},
	"runjob":      {"start idle jobs now", "reference/maui.md"},
	"sethold":     {"keep jobs from starting", "reference/maui.md"},
	"setres":      {"reserve whole nodes for a time", "reference/maui.md"},
	"showbf":      {"say what a job could have at once", "reference/maui.md"},
	"showq":       {"list active, idle and blocked jobs", "reference/maui.md"},
	"showres":     {"list reservations", "reference/maui.md"},
	"showstart":   {"say when a job should start", "reference/maui.md"},
	"showconfig":  {"show the policy that came from maui.cfg", "admin/maui-cfg.md"},
	"showstate":   {"draw the nodes, and the jobs on them", "reference/maui.md"},
}
