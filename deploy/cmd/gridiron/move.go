package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"gridiron/client"
	"gridiron/client/cli"
	"gridiron/client/remote"
	"gridiron/client/sge/sitedump"
	"gridiron/client/torque/objects"
	torquedump "gridiron/client/torque/sitedump"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

// systemAndFolder checks the arguments of import and export.
func systemAndFolder(systems ...string) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		switch {
		case len(args) != 2:
			return fmt.Errorf("usage: %s", command.UseLine())
		case !slices.Contains(systems, args[0]):
			return fmt.Errorf("cannot %s %q: write %s", command.Name(), args[0], strings.Join(systems, " or "))
		}
		return nil
	}
}

func warn(warnings []string) {
	for _, warning := range warnings {
		cli.Say(os.Stderr, "warning: %s", warning)
	}
}

func exportCommand() *cobra.Command {
	var qconf string
	command := &cobra.Command{
		Use:   "export sge DIR",
		Short: "Write a running Grid Engine's configuration and accounting into a new folder",
		Args:  systemAndFolder("sge"),
		RunE: func(command *cobra.Command, args []string) error {
			source, err := sitedump.FindSource(qconf)
			if err != nil {
				return err
			}
			warnings, err := source.Export(command.Context(), args[1])
			if warn(warnings); err == nil {
				system := map[bool]string{false: "Grid Engine", true: "Gridiron"}[source.Gridiron]
				cli.Say(os.Stdout, "%s holds the %s site that %s shows.", args[1], system, source.Qconf)
			}
			return err
		},
	}
	command.Flags().StringVar(&qconf, "qconf", "", "the qconf to ask (default: the first on the PATH that is not Gridiron's, else Gridiron's)")
	return command
}

func importCommand() *cobra.Command {
	var dryRun bool
	var since time.Time
	command := &cobra.Command{
		Use:   "import sge|torque DIR",
		Short: "Take over the site in a dump, all or nothing (managers only)",
		Long: "Replaces this cluster's configuration by that in a folder. For sge, that is from `gridiron export`, and its accounting is loaded.\n" +
			"For torque, it holds print-server.txt (qmgr -c 'print server'), nodes (server_priv/nodes) and pbsnodes-l-n.txt (pbsnodes -l -n).",
		Args: systemAndFolder("sge", "torque"),
		RunE: withClient(func(command *cobra.Command, cluster *client.Client, args []string) error {
			var err error
			switch {
			case args[0] == "sge":
				err = importSite(command.Context(), cluster, args[1], since, dryRun)
			case !since.IsZero():
				err = errors.New("--since picks accounting records, and a Torque dump has none")
			default:
				err = importTorque(command.Context(), cluster, args[1], dryRun)
			}
			if err == nil && dryRun {
				fmt.Println("This was a dry run: nothing has changed.")
			}
			return err
		}),
	}
	command.Flags().BoolVar(&dryRun, "dry-run", false, "check and report everything, but change nothing")
	command.Flags().Func("since", "take only the records of runs that ended on this `DATE` (YYYY-MM-DD) or later", func(text string) (err error) {
		if since, err = time.ParseInLocation(time.DateOnly, text, time.Local); err != nil {
			return errors.New("write a date as YYYY-MM-DD")
		}
		return nil
	})
	return command
}


func importSite(ctx context.Context, cluster *client.Client, dir string, since time.Time, dryRun bool) error {
	dump, err := sitedump.Read(dir)
	if err != nil {
		return err
	}
	history, err := dump.History(since, wire.MaxImport)
	if err != nil {
		return err
	}
	current, err := remote.ReadConfig(ctx, cluster)
	if err != nil {
		return err
	}
	plan, err := dump.Plan(current.Config, current.Head, current.Caller.GetUser().GetName())
	if err != nil {
		return err
	}
	response, err := cluster.Import(ctx, &pb.ImportRequest{Changes: plan.Changes, Records: history.Records, LastJob: history.LastJob, DryRun: dryRun})
	if err != nil {
		return err
	}

	printList(map[bool]string{false: "Imported", true: "Would import"}[dryRun], append(dump.Contents(),
		fmt.Sprintf("%-21s %d", "accounting", len(history.Records)), fmt.Sprintf("%-21s %d", "last job number", history.LastJob)))
	always := []string{
		"pending and running jobs, and advance reservations: a dump has none",
		"the load_values and processors of hosts: their daemons report them afresh",
		"which queues were disabled or suspended, and the usage that the share tree had counted",
	}
	if history.Older > 0 {
		always = append(always, fmt.Sprintf("accounting records from before %s: %d", since.Format(time.DateOnly), history.Older))
	}
	printList("Not carried over", slices.Concat(always, plan.Omitted, response.Warnings))
	if len(plan.AdminHosts) > 0 {
		plan.Notes = append(plan.Notes, "besides the head, these are admin hosts: "+strings.Join(plan.AdminHosts, " "),
			"root on an admin host is a manager, and such a host joins only with `gridiron token --host NAME`; `qconf -dh NAME` makes it an ordinary one")
	}
	printList("Note", plan.Notes)
	return nil
}

func importTorque(ctx context.Context, cluster *client.Client, dir string, dryRun bool) error {
	current, err := objects.Read(ctx, cluster)
	if err != nil {
		return err
	}
	plan, err := torquedump.Read(dir, current)
	if err != nil {
		return err
	}
	response, err := cluster.Import(ctx, &pb.ImportRequest{Changes: plan.Changes(), LastJob: plan.LastJob, DryRun: dryRun})
	if err != nil {
		return err
	}
	printList(map[bool]string{false: "Imported", true: "Would import"}[dryRun], []string{
		fmt.Sprintf("%-21s %d", "queues", len(plan.Queues)), fmt.Sprintf("%-21s %d", "nodes", len(plan.Nodes)),
		fmt.Sprintf("%-21s %d", "next job number", plan.LastJob+1),
	})
	printList("Not carried over", slices.Concat([]string{
		"jobs, accounting, mom_priv with its prologue and epilogue, and the settings of Maui or Moab: a dump has none",
	}, plan.Omitted, response.Warnings))
	printList("Note", slices.Concat(plan.Notes, plan.Warnings, []string{"qsub, qstat and the other names that both systems use speak Torque's dialect"}))
	return nil
}

func printList(title string, items []string) {
	if len(items) > 0 {
		fmt.Println(title + ":")
	}
	for _, item := range items {
		cli.Say(os.Stdout, "  %s", item)
	}
}
