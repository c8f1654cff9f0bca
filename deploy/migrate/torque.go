package migrate

import (
	"context"
	"errors"
	"io"
	"path/filepath"
	"slices"

	"gridiron/client"
	"gridiron/client/cli"
	"gridiron/client/history"
	"gridiron/client/render"
	"gridiron/client/takeover"
	"gridiron/client/torque/objects"
	"gridiron/client/torque/sitedump"
	"gridiron/client/torque/workdump"
	"gridiron/execd/host/hostfs"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

// ExportTorque writes a running Torque's configuration, accounting and jobs into a new folder.
func ExportTorque(ctx context.Context, out io.Writer, dir string, takeJobs bool) error {
	source, err := sitedump.FindSource(ctx)
	if err != nil {
		return err
	}
	warnings, err := source.Export(ctx, dir, takeJobs)
	warn(warnings)
	if err == nil {
		cli.Say(out, "%s holds the Torque site in %s.", dir, source.Home)
	}
	if err == nil && takeJobs {
		cli.Say(out, "Torque now holds the waiting jobs, which an import of this dump takes over.")
	}
	return err
}

// Torque imports a dump that ExportTorque has written, or the part of one that a manager has saved by hand.
func (i Import) Torque(ctx context.Context, cluster *client.Client, out io.Writer, dir string) error {
	current, err := objects.Read(ctx, cluster)
	if err != nil {
		return err
	}
	var imported, omitted, notes []string
	var damaged error
	past := &history.History{Since: i.Since, Limit: wire.MaxImport}
	if folder := filepath.Join(dir, sitedump.AccountingFolder); hostfs.Exists(folder) {
		damaged = past.Read(folder)
	} else {
		omitted = append(omitted, "accounting: there is no "+folder)
	}
	ownLast := current.LastJob // reading the dump may raise it
	plan, err := sitedump.Read(dir, current)
	if err != nil {
		return errors.Join(err, damaged)
	}
	work, err := workdump.Reader{Host: hostSpeller(plan.Config), User: takeover.LookUpUser}.Read(ctx, dir)
	momOmitted, momNotes, momErr := aboutMomPriv(dir)
	if err := errors.Join(damaged, err, momErr); err != nil {
		return err
	}
	oldLast := max(render.If(plan.LastJob > ownLast, plan.LastJob), past.LastJob)
	request := &pb.ImportRequest{Records: past.Records, ChargeUsage: true, LastJob: oldLast, DryRun: i.DryRun}
	if !i.KeepConfig {
		request.Changes, imported = plan.Changes(), []string{counted("queues", len(plan.Queues)), counted("nodes", len(plan.Nodes))}
		omitted = slices.Concat(omitted, plan.Omitted, momOmitted)
		notes = slices.Concat(plan.Notes, momNotes, plan.Warnings, []string{"qsub, qstat and the other names that both systems use speak Torque's dialect"})
	}
	response, err := i.send(ctx, cluster, request, work)
	if err != nil {
		return err
	}
	workOmitted, workNotes := []string{"jobs: there is no " + filepath.Join(dir, workdump.Folder)}, []string(nil)
	if work != nil {
		workOmitted, workNotes = aboutWork("Torque", work, response)
	}
	skipped, recordNotes := i.aboutRecords(past, response)
	imported = append(imported, counted("jobs", int(response.Jobs)), counted("accounting", response.Records), counted("next job number", max(ownLast, request.LastJob)+1))
	i.report(out, imported, slices.Concat(workOmitted, skipped, omitted, response.Warnings), slices.Concat(notes, recordNotes, workNotes))
	return nil
}
