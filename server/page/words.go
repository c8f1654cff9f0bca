package page

import (
	"gridiron/policy/explain"
	"gridiron/server/summary"
)

// tone is a class of the style sheet.
type tone string

const (
	toneGood tone = "good"
	toneBusy tone = "busy"
	toneWait tone = "wait"
	toneIdle tone = "idle"
	toneBad  tone = "bad"
)

// wording is the label of a state or a reason, and its tooltip.
type wording struct {
	Short string
	Tone  tone
	Long  string
	// Start stands for the expected start of a job that the scheduler does not consider.
	Start string
}

var wordings = map[explain.Reason]wording{
	explain.Resources:        {"Resources", toneWait, "What it asks for is not free.", ""},
	explain.Priority:         {"Priority", toneWait, "The free slots are kept for a job that is ahead of it.", ""},
	explain.Quota:            {"Quota", toneWait, "A limit on the job or its owner has been reached.", ""},
	explain.Hold:             {"Held", toneIdle, "It is on hold.", "once it is released"},
	explain.Dependency:       {"Dependency", toneIdle, "It waits for another job.", "after the jobs that it waits for"},
	explain.StartTime:        {"Start time", toneIdle, "Its start time has not come.", ""},
	explain.Never:            {"Can never run", toneBad, "The cluster, as it is configured, could never run it.", "never, unless it is changed"},
	explain.Error:            {"Error", toneBad, "It is in the error state until somebody clears that.", "once its error is cleared"},
	explain.DependencyFailed: {"Dependency failed", toneBad, "A job that it depends on has failed.", "once the other job's error is cleared"},
	summary.Unjudged:         waitingWording,
	explain.Running:          {"Running", toneBusy, "It has its slots.", ""},
	explain.Suspended:        {"Suspended", toneWait, "It has its slots, and stands still.", ""},
	explain.Completed:        {"Completed", toneGood, "It ended with status 0.", ""},
	explain.ExitStatus:       {"Failed", toneBad, "It ended with a status other than 0.", ""},
	explain.Signal:           {"Signal", toneBad, "It died by a signal.", ""},
	explain.TimeLimit:        {"Time limit", toneBad, "It ran past its time limit.", ""},
	explain.MemoryLimit:      {"Memory limit", toneBad, "It went past its memory limit.", ""},
	explain.CPULimit:         {"CPU limit", toneBad, "It went past its limit on CPU time.", ""},
	explain.ScratchLimit:     {"Scratch limit", toneBad, "It went past its limit on scratch space.", ""},
	explain.Deleted:          {"Deleted", toneIdle, "It was deleted.", ""},
	explain.Preempted:        {"Preempted", toneIdle, "It made way for another job, and was put back in the queue.", ""},
	explain.HostLost:         {"Host lost", toneBad, "One of its hosts was lost.", ""},
	explain.StartFailed:      {"Start failed", toneBad, "It could not be started.", ""},
	explain.SpoolFailed:      {"Spool failed", toneBad, "Its node's spool could not hold or keep its files.", ""},
	explain.EpilogFailed:     {"Epilog failed", toneBad, "It ended with status 0, but a hook after it failed.", ""},
}

var (
	waitingWording   = wording{Short: "Waiting", Tone: toneIdle, Long: "It has not started."}
	taskLimitWording = wording{Short: "Task limit", Tone: toneIdle, Long: "As many of the array's tasks run as may run at once."}
)

var healthWordings = map[summary.Health]wording{
	summary.Up:       {Short: "up", Tone: toneGood, Long: "It takes jobs."},
	summary.Closed:   {Short: "closed", Tone: toneWait, Long: "None of its queues takes jobs."},
	summary.Off:      {Short: "powered off", Tone: toneIdle, Long: "It is off until a job needs it."},
	summary.Starting: {Short: "starting", Tone: toneBusy, Long: "It is being powered on."},
	summary.Sick:     {Short: "sick", Tone: toneBad, Long: "It has a fault, or a queue in the error state."},
	summary.Down:     {Short: "down", Tone: toneBad, Long: "The server cannot reach it."},
}
