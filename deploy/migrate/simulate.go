package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/client"
	"gridiron/client/jsonview"
	"gridiron/client/remote"
	"gridiron/client/render"
	"gridiron/client/sge/sitedump"
	"gridiron/client/workload"
	"gridiron/execd/host/hostfs"
	"gridiron/policy/config"
	"gridiron/policy/sched"
	"gridiron/policy/simulate"
	"gridiron/proto/pb"
)

type Simulation struct {
	SWF, Accounting, Dump, Policy string
	History, Site, JSON           bool
	Slots                         uint32
	Settings, Downtimes           []string
	BootTime                      time.Duration
}

// Run replays the workload, and reports how long its jobs would wait.
func (s *Simulation) Run(ctx context.Context, cluster *client.Client, out io.Writer) error {
	policy, known := map[string]sched.Policy{"default": sched.FairShare, "easy": sched.FirstCome}[s.Policy]
	if !known {
		return fmt.Errorf("there is no policy %q: write default or easy", s.Policy)
	}
	stored, err := s.config(ctx, cluster)
	if err != nil {
		return err
	}
	tuned, err := tune(stored, s.Settings)
	if err != nil {
		return err
	}
	windows, err := readDowntimes(tuned, s.Downtimes)
	if err != nil {
		return err
	}
	work, err := s.workload(ctx, cluster)
	if err != nil {
		return err
	}
	if !s.Site {
		work.Flatten()
	}
	jobs := work.Jobs()
	if len(jobs) == 0 {
		return errors.New("the workload has no job to replay")
	}
	report := work.Report(simulate.Site{Config: tuned, Policy: policy, BootTime: s.BootTime, Windows: windows}.Replay(jobs))
	if s.JSON {
		return jsonview.Write(out, report)
	}
	return report.Write(out)
}

func (s *Simulation) config(ctx context.Context, cluster *client.Client) (config.Objects, error) {
	switch {
	case s.BootTime < 0:
		return nil, errors.New("--boot-time cannot be negative")
	case !s.Site && s.Slots == 0:
		return nil, errors.New("--slots must be at least 1")
	case !s.Site:
		return simulate.Uniform(int(s.Slots)), nil
	case s.Dump == "":
		stored, err := remote.ReadConfig(ctx, cluster)
		for _, node := range stored.Config.All(pb.Kind_KIND_NODE) { // a host that is closed today was not closed for all of the workload
			stored.Config[config.KeyOf(node)] = config.WithClosure(node, node.Name, false, "")
		}
		return stored.Config, err
	}
	dump, err := sitedump.Read(s.Dump)
	if err != nil {
		return nil, err
	}
	plan, err := dump.Plan(nil, hostfs.HostName(), "root")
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
		if _, err := config.Lookup(config.Attributes(key.Kind), name); err != nil || value == "" {
			return nil, fmt.Errorf("--set %s: write NAME=VALUE, with a name that `qconf -ssconf` shows", item)
		}
		config.Set(scheduler, name, value)
	}
	_, tuned, warnings, err := config.Validate(stored, []*pb.Change{{Old: stored[key], New: scheduler}})
	warn(warnings)
	return tuned, err
}

// readDowntimes takes FROM,UNTIL[,HOSTS] items.
func readDowntimes(cfg *config.Cluster, items []string) (map[string][]*pb.Closure, error) {
	windows := map[string][]*pb.Closure{}
	for _, item := range items {
		words := append(strings.SplitN(item, ",", 3), "*", "*")
		from, err := render.ParseTime(words[0], time.Now())
		until, untilErr := render.ParseTime(words[1], time.Now())
		hosts := cfg.HostsIn(words[2])
		if cmp.Or(err, untilErr) != nil || !until.After(from) || hosts == nil {
			return nil, fmt.Errorf("--downtime %s: write FROM,UNTIL or FROM,UNTIL,HOSTS, as in '2027-03-01 08:00,2027-03-02,@rack1', with hosts that exist", item)
		}
		for _, host := range hosts {
			windows[host] = append(windows[host], &pb.Closure{Since: timestamppb.New(from), Until: timestamppb.New(until)})
		}
	}
	return windows, nil
}

func (s *Simulation) workload(ctx context.Context, cluster *client.Client) (*workload.Workload, error) {
	work := &workload.Workload{}
	switch {
	case s.SWF != "":
		return work, work.ReadSWF(s.SWF)
	case !s.History:
		return work, work.ReadAccounting(s.Accounting)
	}
	for record, err := range cluster.Accounting(ctx, &pb.AccountingRequest{}) {
		if err != nil {
			return nil, err
		}
		work.Add(record)
	}
	return work, nil
}
