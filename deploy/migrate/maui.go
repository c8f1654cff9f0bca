package migrate

import (
	"context"
	"errors"
	"io"
	"slices"

	"gridiron/client"
	"gridiron/client/torque/objects"
	"gridiron/client/torque/sitedump"
	"gridiron/proto/pb"
)

// Maui replaces the policy that an earlier maui.cfg has set, and leaves the rest of the configuration alone.
func (i Import) Maui(ctx context.Context, cluster *client.Client, out io.Writer, path string) error {
	if !i.Since.IsZero() || i.KeepConfig {
		return errors.New("--since and --keep-config pick among accounting records and jobs, and a maui.cfg has none")
	}
	current, err := objects.Read(ctx, cluster)
	if err != nil {
		return err
	}
	plan := &sitedump.Plan{Draft: objects.NewDraft(current)}
	if err := plan.ReadPolicy(path); err != nil {
		return err
	}
	response, err := cluster.Import(ctx, &pb.ImportRequest{Changes: plan.Changes(), DryRun: i.DryRun})
	if err != nil {
		return err
	}
	i.report(out, []string{
		counted("parameters", len(plan.Config.All(pb.Kind_KIND_PARAMETERS)[0].Settings)),
		counted("credentials", len(plan.Config.All(pb.Kind_KIND_CREDENTIAL))),
		counted("node policies", len(plan.Config.All(pb.Kind_KIND_NODE_POLICY))),
		counted("standing reservations", len(plan.Config.All(pb.Kind_KIND_STANDING_RESERVATION))),
	}, slices.Concat(plan.Omitted, response.Warnings), plan.Notes)
	return nil
}
