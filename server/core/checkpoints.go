package core

import (
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"gridiron/policy/config"
	"gridiron/proto/pb"
	"gridiron/server/state"
)

// This file tells a run's hosts what its checkpoint environment asks of them.

// checkpointsOn tests for one of the letters that say when a job is checkpointed.
func checkpointsOn(cluster *config.Cluster, job *state.Job, occasion string) bool {
	asked := job.SchedSpec.Checkpointing
	if asked == nil || asked.Occasions != nil {
		return strings.Contains(asked.GetOccasions(), occasion)
	}
	return strings.Contains(cluster.Checkpoints[asked.Environment].When, occasion)
}

func checkpointGrant(cluster *config.Cluster, run *state.Run, queue *config.Instance) *pb.CheckpointGrant {
	asked := run.Job.SchedSpec.Checkpointing
	if asked == nil {
		return nil
	}
	environment := cluster.Checkpoints[asked.Environment]
	g := &pb.CheckpointGrant{Environment: asked.Environment, Directory: environment.Directory, Signal: environment.Signal, Saved: run.Job.Checkpointed.Has(run.Task)}
	if checkpointsOn(cluster, run.Job, "m") || asked.Interval != nil {
		g.Interval = durationpb.New(max(asked.Interval.AsDuration(), queue.CheckpointInterval, time.Second))
	}
	return g
}

// checkpointHooks gives an environment's commands, which are lines for a shell. Only a task that is saved can be restarted.
func checkpointHooks(environment *config.Checkpoint, saved bool) (list []*pb.Hook) {
	for step := pb.Step_STEP_CHECKPOINT; step <= pb.Step_STEP_CLEAN; step++ {
		if line := environment.Command(step); line != "" && (saved || step != pb.Step_STEP_RESTART) {
			list = append(list, &pb.Hook{Step: step, Words: []string{"/bin/sh", "-c", line}})
		}
	}
	return list
}

// checkpointFate is what becomes of the checkpoint of a run that has a verdict.
func checkpointFate(cluster *config.Cluster, run *state.Run) pb.Order_Checkpoint {
	switch {
	case run.Verdict.Migrates:
		return pb.Order_CHECKPOINT_MIGRATE
	case run.Verdict.Preempted, run.Verdict.Cause == pb.Cause_CAUSE_HOST_LOST && rerunnable(cluster, run):
		return pb.Order_CHECKPOINT_KEEP
	}
	return pb.Order_CHECKPOINT_UNSPECIFIED
}

// beingSaved reports whether a migr_command is at work on the run's first host. It needs the ranks on the other hosts alive.
func beingSaved(cluster *config.Cluster, run *state.Run) bool {
	_, firstRuns := run.Parts[run.First().Host]
	asked := run.Job.SchedSpec.Checkpointing
	return run.Verdict.GetMigrates() && firstRuns && asked != nil && cluster.Checkpoints[asked.Environment].Command(pb.Step_STEP_MIGRATE) != ""
}
