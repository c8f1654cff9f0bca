package core

import (
	"cmp"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"gridiron/policy/config"
	"gridiron/policy/sched"
	"gridiron/proto/pb"
	"gridiron/server/state"
)

// request reads a live job's wishes. Configure keeps every one of them readable.
func (c *Core) request(job *state.Job) *sched.Request {
	if c.lastRead.spec == job.Outline && c.lastRead.owner == job.Owner && c.lastRead.site == c.Site() {
		return c.lastRead.request
	}
	request, err := sched.NewRequest(c.Site(), job.Owner, job.Outline)
	if err != nil {
		panic("the configuration has lost something that a job names: " + err.Error())
	}
	c.lastRead = reading{job.Outline, job.Owner, c.Site(), request}
	return request
}

// reading spares an array's tasks from reading the same spec again and again.
type reading struct {
	spec    *pb.JobSpec
	owner   *pb.User
	site    *config.Cluster
	request *sched.Request
}

// grant gathers what one host needs to know of a run.
func (c *Core) grant(run *state.Run, host string) *pb.Grant {
	job, s := run.Job, c.Site()
	var queue *config.Instance
	slots := uint32(0)
	for _, share := range run.Allocation.Shares {
		if share.Host == host {
			slots += share.Slots
			if queue == nil {
				queue = s.Instance(sched.InstanceOf(share))
			}
		}
	}
	settings := s.Hosts[host].Settings
	grant := &pb.Grant{
		Job: uint64(job.ID), Task: uint32(run.Task), Restarted: job.Restarted.Has(run.Task),
		Owner: job.Owner, Spec: job.Spec(), Script: job.Script, Environment: run.Environment,
		Allocation: run.Allocation, Limits: c.request(job).Limits(run.Allocation, host),
		ScratchParent: queue.ScratchParent, Shell: queue.Shell, HonourShebang: queue.HonourShebang,
		LoginShells: settings.LoginShells, Nice: min(int32(queue.Nice)+int32(job.Spec().Nice), max(int32(queue.Nice), 19)), Notice: durationpb.New(queue.Notice),
		HostHasGpus: sched.HasGPUs(c.Site(), host), Checkpoint: c.checkpointGrant(job, queue),
		KillDelay: c.killDelay(job), Server: c.ClusterName(), SubmittedFrom: job.Host, Private: s.Server.PrivateJobs,
	}

	if job.Outline.Session != nil {
		grant.SubmitHost = c.contact(job.Host)
	}
	first := host == run.First().Host
	environment := s.Environment(run.Allocation.ParallelEnvironment)
	grant.Hooks = hooks(queue, settings, environment, first)
	if environment != nil && environment.Launches || environment == nil && job.Outline.Parallelism != nil {
		if environment == nil {
			slots += spareLaunches
		} else if first && c.scriptTakesSlot(run) {
			slots--
		}
		grant.Launches = proto.Uint32(slots)
		grant.ItemiseLaunches = environment != nil && !environment.SumLaunches
		for peer := range run.Parts {
			grant.Peers = append(grant.Peers, c.contact(peer))
		}
	}
	return grant
}

// spareLaunches are for jobs outside parallel environments, whose scripts count on ssh taking any number.
const spareLaunches = 4096

func (c *Core) killDelay(job *state.Job) *durationpb.Duration {
	delay := c.Site().Server.KillDelay
	if queue := c.Site().Admissions[job.Outline.QueueRequest.GetQueue()]; queue != nil {
		delay = cmp.Or(queue.KillDelay, delay)
	}
	if job.Outline.QueueRequest == nil || delay == nil {
		return nil
	}
	return durationpb.New(*delay)
}

func (c *Core) scriptTakesSlot(run *state.Run) bool {
	environment := c.Site().Environment(run.Allocation.ParallelEnvironment)
	return run.Job.Outline.Parallelism == nil || environment != nil && environment.ScriptTakesSlot
}

func (c *Core) checkpointGrant(job *state.Job, queue *config.Instance) *pb.CheckpointGrant {
	asked := job.Outline.Checkpointing
	if asked == nil {
		return nil
	}
	environment := c.Site().Checkpoints[asked.Environment]
	grant := &pb.CheckpointGrant{Environment: environment.Name, Directory: environment.Directory, Signal: environment.Signal}
	if strings.Contains(c.occasions(job), "m") || asked.Interval != nil {
		grant.Interval = durationpb.New(max(asked.Interval.AsDuration(), queue.CheckpointInterval, time.Second))
	}
	return grant
}

// hooks gives the other hosts only the starter, for their launches.
func hooks(queue *config.Instance, settings *config.Settings, environment *config.ParallelEnvironment, first bool) []*pb.Hook {
	var list []*pb.Hook
	add := func(step pb.Step, choices ...config.Hook) {
		for _, hook := range choices {
			if len(hook.Words) > 0 || hook.Signal != 0 {
				list = append(list, &pb.Hook{Step: step, User: hook.User, Words: hook.Words, Signal: hook.Signal})
				return
			}
		}
	}
	if add(pb.Step_STEP_STARTER, queue.Starter); !first {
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
