package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	"gridiron/client"
	"gridiron/client/jsonview"
	"gridiron/client/remote"
	"gridiron/client/sge/sitedump"
	"gridiron/client/workload"
	"gridiron/policy/config"
	"gridiron/policy/sched"
	"gridiron/policy/simulate"
	"gridiron/proto/pb"
)

type simulation struct {
	swf, accounting, dump, policy string
	history, site, json           bool
	slots                         uint32
	settings                      []string
}

func simulateCommand() *cobra.Command {
	var s simulation
	command := &cobra.Command{
		Use:   "simulate (--swf FILE | --accounting FILE | --history) (--slots N | --site [--config DIR])",
		Short: "Replay a workload through the scheduler, and say how long its jobs would wait",
		Args:  cobra.NoArgs,
		RunE: withClient(func(command *cobra.Command, cluster *client.Client, _ []string) error {
			signal.Reset() // there is nothing to clean up
			return s.run(command.Context(), cluster)
		}),
	}
	flags := command.Flags()
	flags.StringVar(&s.swf, "swf", "", "replay a `FILE` in the Standard Workload Format")
	flags.StringVar(&s.accounting, "accounting", "", "replay a Grid Engine accounting `FILE`")
	flags.BoolVar(&s.history, "history", false, "replay this cluster's accounting")
	flags.Uint32Var(&s.slots, "slots", 0, "on `N` slots that are all alike")
	flags.BoolVar(&s.site, "site", false, "on this cluster's hosts and queues, under its rules")
	flags.StringVar(&s.dump, "config", "", "with --site, take the configuration from the dump in `DIR`")
	flags.StringVar(&s.policy, "policy", "default", "default, which the server runs, or easy, for textbook EASY backfill")
	flags.StringArrayVar(&s.settings, "set", nil, "try a `NAME=VALUE` of the scheduler configuration; may be repeated")
	flags.BoolVar(&s.json, "json", false, "print JSON")
	for _, choice := range [][]string{{"swf", "accounting", "history"}, {"slots", "site"}} {
		command.MarkFlagsOneRequired(choice...)
		command.MarkFlagsMutuallyExclusive(choice...)
	}
	command.MarkFlagsMutuallyExclusive("slots", "config")
	return command
}

func (s *simulation) run(ctx context.Context, cluster *client.Client) error {
	policy, known := map[string]sched.Policy{"default": sched.FairShare, "easy": sched.FirstCome}[s.policy]
	if !known {
		return fmt.Errorf("there is no policy %q: write default or easy", s.policy)
	}
	stored, err := s.config(ctx, cluster)
	if err != nil {
		return err
	}
	tuned, err := tune(stored, s.settings)
	if err != nil {
		return err
	}
	work, err := s.workload(ctx, cluster)
	if err != nil {
		return err
	}
	if !s.site {
		work.Flatten()
	}
	jobs := work.Jobs()
	if len(jobs) == 0 {
		return errors.New("the workload has no job to replay")
	}
	report := work.Report(simulate.Run(tuned, jobs, policy))
	if s.json {
		return jsonview.Write(os.Stdout, report)
	}
	return report.Write(os.Stdout)
}

func (s *simulation) config(ctx context.Context, cluster *client.Client) (config.Objects, error) {
	switch {
	case !s.site && s.slots == 0:
		return nil, errors.New("--slots must be at least 1")
	case !s.site:
		return simulate.Uniform(int(s.slots)), nil
	case s.dump == "":
		stored, err := remote.ReadConfig(ctx, cluster)
		return stored.Config, err
	}
	dump, err := sitedump.Read(s.dump)
	if err != nil {
		return nil, err
	}
	plan, err := dump.Plan(nil, hostName(), "root")
	if err != nil {
		return nil, err
	}
	warn(plan.Omitted)
	return plan.Config, nil
}

// tune compiles a configuration with some of the scheduler's settings replaced.
func tune(stored config.Objects, settings []string) (*config.Cluster, error) {
	key := config.Key{Kind: pb.Kind_KIND_SCHEDULER, Name: config.Global}
	scheduler := proto.CloneOf(cmp.Or(stored[key], config.Template(key)))
	for _, item := range settings {
		name, value, _ := strings.Cut(item, "=")
		setting := config.Find(scheduler, name)
		if setting == nil || value == "" {
			return nil, fmt.Errorf("--set %s: write NAME=VALUE, with a name that `qconf -ssconf` shows", item)
		}
		setting.Value = value
	}
	_, tuned, warnings, err := config.Revise(stored, []*pb.Change{{Old: stored[key], New: scheduler}})
	warn(warnings)
	return tuned, err
}

func (s *simulation) workload(ctx context.Context, cluster *client.Client) (*workload.Workload, error) {
	work := &workload.Workload{}
	switch {
	case s.swf != "":
		return work, work.ReadSWF(s.swf)
	case !s.history:
		return work, work.ReadAccounting(s.accounting)
	}
	for ending, err := range cluster.Accounting(ctx, &pb.AccountingRequest{}) {
		if err != nil {
			return nil, err
		}
		work.Add(ending)
	}
	return work, nil
}
