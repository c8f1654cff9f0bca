// Package migrate moves a Grid Engine or Torque site to Gridiron: `gridiron export`, `import`, and `simulate`, which tries its workload first.
package migrate

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"gridiron/client"
	"gridiron/client/cli"
	"gridiron/client/history"
	"gridiron/client/remote"
	"gridiron/client/render"
	"gridiron/client/sge/sitedump"
	"gridiron/client/sge/workdump"
	"gridiron/client/takeover"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

func warn(warnings []string) {
	for _, warning := range warnings {
		cli.Say(os.Stderr, "warning: %s", warning)
	}
}

// Export writes a running Grid Engine's configuration and accounting into a new folder. With no qconf, it looks for one.
func Export(ctx context.Context, out io.Writer, qconf, dir string, takeJobs bool) error {
	source, err := sitedump.FindSource(qconf)
	if err != nil {
		return err
	}
	warnings, err := source.Export(ctx, dir, takeJobs)
	warn(warnings)
	if err == nil {
		cli.Say(out, "%s holds the %s site that %s shows.", dir, render.IfElse(source.Gridiron, "Gridiron", "Grid Engine"), source.Qconf)
	}
	if err == nil && takeJobs {
		cli.Say(out, "Grid Engine now holds the waiting jobs, which an import of this dump takes over.")
	}
	return err
}

// Import replaces a cluster's configuration by a dump's, all or nothing.
type Import struct {
	// Since leaves out the accounting records of runs that ended earlier.
	Since  time.Time
	DryRun bool
	// KeepConfig takes only a dump's jobs, advance reservations and accounting.
	KeepConfig bool
}

// GridEngine imports a dump that Export has written.
func (i Import) GridEngine(ctx context.Context, cluster *client.Client, out io.Writer, dir string) error {
	dump, err := sitedump.Read(dir)
	if err != nil {
		return err
	}
	past, damaged := dump.History(i.Since, wire.MaxImport)
	current, err := remote.ReadConfig(ctx, cluster)
	if err != nil {
		return err
	}
	plan, contents := &sitedump.Plan{Config: current.Config}, []string(nil)
	if !i.KeepConfig {
		if plan, err = dump.Plan(current.Config, current.Head, current.Caller.GetUser().GetName()); err != nil {
			return errors.Join(err, damaged)
		}
		contents, plan.Omitted = dump.Contents(), append(plan.Omitted, "the load_values and processors of hosts: their daemons report them afresh")
	}
	work, err := workdump.Reader{Host: hostSpeller(plan.Config), User: takeover.LookUpUser}.Read(ctx, dir)
	if err := errors.Join(damaged, err); err != nil {
		return err
	}
	request := &pb.ImportRequest{Changes: plan.Changes, Records: past.Records, LastJob: past.LastJob, DryRun: i.DryRun}
	response, err := i.send(ctx, cluster, request, work)
	if err != nil {
		return err
	}
	var moved, workNotes []string
	omitted := []string{"jobs, advance reservations, the states of queues and fair-share usage: the dump has no folder " + workdump.Folder}
	if work != nil {
		closed := render.Filter(work.Queues, func(q *pb.QueueState) bool { return q.Disabled || q.Suspended })
		moved = []string{
			counted("jobs", int(response.Jobs)), counted("advance reservations", int(response.Reservations)),
			counted("closed queues", len(closed)), counted("usage figures", len(work.Usage)),
		}
		omitted, workNotes = aboutWork("Grid Engine", work, response)
	}
	imported := append(slices.Concat(contents, moved), counted("accounting", response.Records), counted("last job number", request.LastJob))
	if len(plan.AdminHosts) > 0 {
		plan.Notes = append(plan.Notes, "besides the head, these are admin hosts: "+strings.Join(plan.AdminHosts, " "),
			"root on an admin host is a manager, and such a host joins only with `gridiron token --host NAME`; `qconf -dh NAME` makes it an ordinary one")
	}
	skipped, notes := i.aboutRecords(past, response)
	i.report(out, imported, slices.Concat(omitted, skipped, plan.Omitted, response.Warnings), slices.Concat(plan.Notes, notes, workNotes))
	return nil
}

// Accounting adds the records in an accounting file or a folder of daily files, and leaves the configuration alone.
func (i Import) Accounting(ctx context.Context, cluster *client.Client, out io.Writer, path string) error {
	past := &history.History{Since: i.Since, Limit: wire.MaxImport}
	if err := past.Read(path); err != nil {
		return err
	}
	response, err := cluster.Import(ctx, &pb.ImportRequest{Records: past.Records, LastJob: past.LastJob, ChargeUsage: past.FromLog, DryRun: i.DryRun})
	if err != nil {
		return err
	}
	skipped, notes := i.aboutRecords(past, response)
	i.report(out, []string{counted("accounting", response.Records)}, skipped, notes)
	return nil
}

// aboutRecords says which accounting records were left out, and what else there is to know of them.
func (i Import) aboutRecords(past *history.History, response *pb.ImportResponse) (skipped, notes []string) {
	if past.Older > 0 {
		skipped = append(skipped, fmt.Sprintf("accounting records from before %s: %d", i.Since.Format(time.DateOnly), past.Older))
	}
	if response.Expired > 0 {
		skipped = append(skipped, fmt.Sprintf("accounting records that are older than KEEP_HISTORY_DAYS: %d", response.Expired))
	}
	if known := uint64(len(past.Records)) - response.Records - response.Expired; known > 0 {
		notes = append(notes, fmt.Sprintf("accounting records that the cluster has already: %d", known))
	}
	if response.Namesakes > 0 {
		notes = append(notes, fmt.Sprintf("accounting records with the number of another job here: %d; qacct lists both jobs, "+
			"and to all other commands the number means the job that had it here first", response.Namesakes))
	}
	return skipped, notes
}

func counted[Number int | uint64](what string, count Number) string {
	return fmt.Sprintf("%-21s %d", what, count)
}

func (i Import) report(out io.Writer, imported, omitted, notes []string) {
	printList(out, render.IfElse(i.DryRun, "Would import", "Imported"), imported)
	printList(out, "Not carried over", omitted)
	printList(out, "Note", notes)
	if i.DryRun {
		fmt.Fprintln(out, "This was a dry run: nothing has changed.")
	}
}

func printList(out io.Writer, title string, items []string) {
	if len(items) > 0 {
		fmt.Fprintln(out, title+":")
	}
	for _, item := range items {
		cli.Say(out, "  %s", item)
	}
}
