package core

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/types/known/durationpb"

	"gridiron/policy/config"
	"gridiron/policy/reslist"
	"gridiron/policy/sched"
	"gridiron/proto/pb"
	"gridiron/server/state"
)

// requestCache spares an array's tasks from reading the same spec again and again. It holds the last request that
// was read, which is good until the job's spec or the configuration is replaced.
type requestCache struct {
	spec    *pb.JobSpec
	owner   *pb.User
	cluster *config.Cluster
	request *sched.Request
}

// read cannot fail, since Configuration keeps all that a job names.
func (c *requestCache) read(cluster *config.Cluster, job *state.Job) *sched.Request {
	if c.spec != job.SchedSpec || c.owner != job.Owner || c.cluster != cluster || job.SchedSpec.TasksStartTogether {
		request, err := sched.NewRequest(cluster, job.Owner, job.WaitingSpec())
		if err != nil {
			panic("the configuration has lost something that a job names: " + err.Error())
		}
		*c = requestCache{job.SchedSpec, job.Owner, cluster, request}
	}
	return c.request
}

// spareLaunches are for jobs outside parallel environments, whose scripts count on ssh taking any number.
const spareLaunches = 4096

// grant gathers what one host needs to know of a run.
func grant(s *state.State, request *sched.Request, run *state.Run, host string) *pb.Grant {
	job, spec, cluster := run.Job, run.Job.Spec(), s.Config()
	share := slices.IndexFunc(run.Allocation.Shares, func(share *pb.Share) bool { return share.Host == host })
	queue, settings := cluster.Instance(sched.InstanceOf(run.Allocation.Shares[share])), cluster.Hosts[host].Settings
	environment := cluster.Environment(run.Allocation.ParallelEnvironment)
	g := &pb.Grant{
		Job: uint64(job.ID), Task: uint32(run.Task), Restarted: job.Restarted.Has(run.Task),
		Owner: job.Owner, Spec: spec, Script: job.Script, Environment: run.Environment,
		Allocation: run.Allocation, Limits: request.Limits(run.Request(), run.Allocation, host), Hooks: hooks(queue, settings, environment, share == 0),
		ScratchParent: queue.ScratchParent, Shell: queue.Shell, LoginShells: settings.LoginShells,
		Nice: int32(min(queue.Nice+int(spec.Nice), max(queue.Nice, reslist.MaxNice))), Notice: durationpb.New(queue.Notice),
		HostHasGpus: sched.HidesGPUs(cluster, host), DeniedDevices: sched.DeniedDevices(cluster.Hosts[host], run.Allocation), Checkpoint: checkpointGrant(cluster, run, queue),
		Server: s.ClusterName(), SubmittedFrom: job.Host, Private: cluster.Server.PrivateJobs,
		SharesHosts: sched.SharesHosts(cluster, run.Allocation), HostSlots: uint32(sched.HostSlots(cluster.Hosts[host], cluster.Hosts[host].Instances)),
	}
	g.Granted, g.MemoryBinding = request.Granted(run.Allocation, host), spec.MemoryBinding
	if settings.Cgroups.LocalMemory {
		g.MemoryBinding = cmp.Or(g.MemoryBinding, pb.MemoryBinding_MEMORY_BINDING_ONLY_LOCAL)
	}
	applySettings(g, queue, settings)
	if share == 0 && g.Checkpoint != nil {
		g.Hooks = append(g.Hooks, checkpointHooks(cluster.Checkpoints[g.Checkpoint.Environment], g.Checkpoint.Saved)...)
	}
	if delay := cluster.Bounds(spec.Queue).KillDelay; spec.GracefulKill && delay != nil {
		g.KillDelay = durationpb.New(*delay)
	}
	g.TimeWarning, _ = reslist.Of(spec).TimeWarning() // admission has warned of one that cannot be read
	if spec.HooksGetArguments {
		g.ResourceList = reslist.Of(spec).Shown().String()
	}
	if spec.Session != nil {
		g.SubmitHost, g.Xterm = s.Contact(job.Host), settings.Xterm
	}
	launches := uint32(sched.SlotsOn(run.Allocation, host))
	switch {
	case environment == nil && spec.Parallelism != nil:
		launches += spareLaunches
	case environment == nil || !environment.ControlSlaves:
		return g
	default:
		launches = launchesOnHost(environment, launches, share == 0)
	}
	g.Launches, g.ItemiseLaunches = &launches, environment != nil && !environment.AccountingSummary
	for peer := range run.Parts {
		g.Peers = append(g.Peers, s.Contact(peer))
	}
	return g
}

// launchesOnHost is how many launches an environment lets a job have at once, where it has so many slots.
func launchesOnHost(environment *config.ParallelEnvironment, slots uint32, first bool) uint32 {
	switch {
	case first && environment.MasterForksSlaves:
		return 0
	case first && environment.JobIsFirstTask:
		slots--
	}
	if environment.DaemonForksSlaves {
		return min(slots, 1)
	}
	return slots
}

// applySettings adds how the queue and the host's configuration want jobs to be started and warned.
func applySettings(g *pb.Grant, queue *config.Instance, settings *config.Settings) {
	mode := cmp.Or(queue.StartMode, settings.StartMode)
	g.HonourShebang, g.ScriptFromStdin = mode == config.UnixBehavior || mode == config.RawExec, mode == config.ScriptFromStdin
	g.QueueProcessors, g.PathAliases = queue.Processors, settings.PathAliases
	g.KillWarning, g.SuspendWarning, g.HookVariables = settings.KillWarning, settings.SuspendWarning, settings.HookVariables
	g.InheritVariables, g.SetLibraryPath, g.UseSubmitGroup = settings.InheritVariables, settings.SetLibraryPath, settings.UseSubmitGroup
	if settings.HookTimeout > 0 {
		g.HookTimeout = durationpb.New(settings.HookTimeout)
	}
}

// hooks gives the other hosts only those of their launches.
func hooks(queue *config.Instance, settings *config.Settings, environment *config.ParallelEnvironment, first bool) (list []*pb.Hook) {
	add := func(step pb.Step, choices ...config.Hook) {
		for _, hook := range choices {
			if len(hook.Words) > 0 || hook.Signal != 0 {
				list = append(list, &pb.Hook{Step: step, User: hook.User, Words: hook.Words, Signal: hook.Signal})
				return
			}
		}
	}
	add(pb.Step_STEP_STARTER, queue.Starter)
	if environment != nil {
		add(pb.Step_STEP_LAUNCH_PROLOG, environment.LaunchProlog)
		add(pb.Step_STEP_LAUNCH_EPILOG, environment.LaunchEpilog)
	}
	if !first {
		return list
	}
	add(pb.Step_STEP_PROLOG, queue.Prolog, settings.Prolog)
	add(pb.Step_STEP_EPILOG, queue.Epilog, settings.Epilog)
	add(pb.Step_STEP_SUSPEND, queue.Suspend)
	add(pb.Step_STEP_RESUME, queue.Resume)
	add(pb.Step_STEP_TERMINATE, queue.Terminate)
	if environment != nil {
		add(pb.Step_STEP_PARALLEL_START, environment.Start)
		add(pb.Step_STEP_PARALLEL_STOP, environment.Stop)
	}
	return list
}
