package core

import (
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"gridiron/policy/sched"
	"gridiron/policy/site"
	"gridiron/proto/pb"
	"gridiron/server/state"
)

// request reads a live job's wishes. Configure keeps every one of them readable.
func (c *Core) request(job *state.Job) *sched.Request {
	request, err := sched.NewRequest(c.Site(), job.Owner, job.Spec)
	if err != nil {
		panic("the configuration has lost something that a job names: " + err.Error())
	}
	return request
}

// grant gathers what one host needs to know of a run.
func (c *Core) grant(run *state.Run, host string) *pb.Grant {
	job, s := run.Job, c.Site()
	var queue *site.Instance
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
		Owner: job.Owner, Spec: job.Spec, Script: job.Script, Environment: run.Environment,
		Allocation: run.Allocation, Limits: c.Cluster.Limits(c.request(job), run.Allocation, host),
		ScratchParent: queue.ScratchParent, Shell: queue.Shell, HonourShebang: queue.HonourShebang,
		LoginShells: settings.LoginShells, Nice: int32(queue.Nice), Notice: durationpb.New(queue.Notice),
	}

	if job.Spec.Session != nil {
		grant.SubmitHost = c.contact(job.Host)
	}
	first := host == run.First().Host
	environment := s.Environment(run.Allocation.ParallelEnvironment)
	if first {
		grant.Hooks = hooks(queue, settings, environment)
	}
	if environment != nil && environment.Launches || len(job.Spec.Parallelism.GetChunks()) > 0 {
		if first && c.scriptTakesSlot(run) {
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

func (c *Core) scriptTakesSlot(run *state.Run) bool {
	environment := c.Site().Environment(run.Allocation.ParallelEnvironment)
	return run.Job.Spec.Parallelism == nil || environment != nil && environment.ScriptTakesSlot
}

func hooks(queue *site.Instance, settings *site.Settings, environment *site.ParallelEnvironment) []*pb.Hook {
	var list []*pb.Hook
	add := func(step pb.Step, choices ...site.Hook) {
		for _, hook := range choices {
			if len(hook.Words) > 0 {
				list = append(list, &pb.Hook{Step: step, User: hook.User, Words: hook.Words})
				return
			}
		}
	}
	add(pb.Step_STEP_PROLOG, queue.Prolog, settings.Prolog)
	if environment != nil {
		add(pb.Step_STEP_PARALLEL_START, environment.Start)
		add(pb.Step_STEP_PARALLEL_STOP, environment.Stop)
	}
	add(pb.Step_STEP_EPILOG, queue.Epilog, settings.Epilog)
	return list
}
