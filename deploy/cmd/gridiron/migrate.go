package main

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"gridiron/client"
	"gridiron/deploy/migrate"
)

// systemAndFolder checks the arguments of import and export.
func systemAndFolder(systems ...string) cobra.PositionalArgs {
	return cobra.MatchAll(orUsage(cobra.ExactArgs(2)), func(command *cobra.Command, args []string) error {
		if !slices.Contains(systems, args[0]) {
			return fmt.Errorf("cannot %s %q: write %s", command.Name(), args[0], strings.Join(systems, " or "))
		}
		return nil
	})
}

func exportCommand() *cobra.Command {
	var qconf string
	var takeJobs bool
	command := &cobra.Command{
		Use:   "export sge|torque DIR",
		Short: "Write the configuration, accounting and waiting jobs of a running Grid Engine or Torque into a new folder",
		Args:  systemAndFolder("sge", "torque"),
		RunE: func(command *cobra.Command, args []string) error {
			switch {
			case args[0] == "sge":
				return migrate.Export(command.Context(), os.Stdout, qconf, args[1], takeJobs)
			case qconf != "":
				return errors.New("--qconf is for Grid Engine; Torque's commands are taken from the PATH")
			}
			return migrate.ExportTorque(command.Context(), os.Stdout, args[1], takeJobs)
		},
	}
	command.Flags().StringVar(&qconf, "qconf", "", "the qconf to ask (default: the first on the PATH that is not Gridiron's, else Gridiron's)")
	command.Flags().BoolVar(&takeJobs, "take-jobs", false, "put the waiting jobs on hold in the old system, so that an import may take them over")
	return command
}

func importCommand() *cobra.Command {
	var options migrate.Import
	command := &cobra.Command{
		Use:   "import (sge|torque DIR | maui|accounting FILE)",
		Short: "Take over the site in a dump, all or nothing (managers only)",
		Long: "Replaces this cluster's configuration by that in a folder from `gridiron export`, and adds its accounting and its taken jobs.\n" +
			"With accounting, it only adds the records that the cluster does not have yet. FILE is an accounting file of any\n" +
			"Grid Engine, one of Torque's daily files, or a folder of those. With maui, it only replaces the policy of a maui.cfg.",
		Args: systemAndFolder("sge", "torque", "maui", "accounting"),
		RunE: withClient(func(command *cobra.Command, cluster *client.Client, args []string) error {
			switch args[0] {
			case "sge":
				return options.GridEngine(command.Context(), cluster, os.Stdout, args[1])
			case "maui":
				return options.Maui(command.Context(), cluster, os.Stdout, args[1])
			case "accounting":
				return options.Accounting(command.Context(), cluster, os.Stdout, args[1])
			}
			return options.Torque(command.Context(), cluster, os.Stdout, args[1])
		}),
	}
	command.Flags().BoolVar(&options.DryRun, "dry-run", false, "check and report everything, but change nothing")
	command.Flags().BoolVar(&options.KeepConfig, "keep-config", false, "take only the dump's jobs, advance reservations and accounting")
	command.Flags().Func("since", "take only the records of runs that ended on this `DATE` (YYYY-MM-DD) or later", func(text string) (err error) {
		if options.Since, err = time.ParseInLocation(time.DateOnly, text, time.Local); err != nil {
			return errors.New("write a date as YYYY-MM-DD")
		}
		return nil
	})
	return command
}

func simulateCommand() *cobra.Command {
	var s migrate.Simulation
	command := &cobra.Command{
		Use:   "simulate (--swf FILE | --accounting FILE | --history) (--slots N | --site [--config DIR])",
		Short: "Replay a workload through the scheduler, and say how long its jobs would wait",
		Args:  cobra.NoArgs,
		RunE: withClient(func(command *cobra.Command, cluster *client.Client, _ []string) error {
			signal.Reset() // there is nothing to clean up
			return s.Run(command.Context(), cluster, os.Stdout)
		}),
	}
	flags := command.Flags()
	flags.StringVar(&s.SWF, "swf", "", "replay a `FILE` in the Standard Workload Format")
	flags.StringVar(&s.Accounting, "accounting", "", "replay an accounting `FILE` of Grid Engine or Torque, or a folder of Torque's")
	flags.BoolVar(&s.History, "history", false, "replay this cluster's accounting")
	flags.Uint32Var(&s.Slots, "slots", 0, "on `N` slots that are all alike")
	flags.BoolVar(&s.Site, "site", false, "on this cluster's hosts and queues, under its rules")
	flags.StringVar(&s.Dump, "config", "", "with --site, take the configuration from the dump in `DIR`")
	flags.StringVar(&s.Policy, "policy", "default", "default, which the server runs, or easy, for textbook EASY backfill")
	flags.StringArrayVar(&s.Settings, "set", nil, "try a `NAME=VALUE` of the scheduler configuration; may be repeated")
	flags.StringArrayVar(&s.Downtimes, "downtime", nil, "close all hosts, or some, for maintenance: `FROM,UNTIL[,HOSTS]`; may be repeated")
	flags.DurationVar(&s.BootTime, "boot-time", 2*time.Minute, "how long a host that the site has powered off takes to come up")
	flags.BoolVar(&s.JSON, "json", false, "print JSON")
	for _, choice := range [][]string{{"swf", "accounting", "history"}, {"slots", "site"}} {
		command.MarkFlagsOneRequired(choice...)
		command.MarkFlagsMutuallyExclusive(choice...)
	}
	command.MarkFlagsMutuallyExclusive("slots", "config")
	return command
}
