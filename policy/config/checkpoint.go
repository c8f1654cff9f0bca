package config

import (
	"errors"
	"fmt"
	"strings"

	"gridiron/proto/pb"
)

// Checkpoint is a checkpoint environment: how a job's work is saved, and when.
type Checkpoint struct {
	Directory string
	Signal    uint32
	// When has letters: m to save the job at intervals, x to move it when it is
	// suspended, r to start it again if its host is lost.
	When string

	saver    saver
	commands [pb.Step_STEP_CLEAN - pb.Step_STEP_CHECKPOINT + 1]string
}

// saver is a checkpoint environment's interface.
type saver uint8

// With the first two a job is only signalled. Those after applicationLevel stand for a kernel that saves and restores it.
const (
	userDefined saver = iota
	transparent
	applicationLevel
)

var savers = []string{"userdefined", "transparent", "application-level", "hibernator", "cpr", "cray-ckpt"}

func (s saver) uses(step pb.Step) bool {
	return s > applicationLevel || s == applicationLevel && step != pb.Step_STEP_RESTART
}

// Command gives the shell line for one of the steps from STEP_CHECKPOINT to STEP_CLEAN, or "".
func (c *Checkpoint) Command(step pb.Step) string {
	if !c.saver.uses(step) {
		return ""
	}
	return c.commands[step-pb.Step_STEP_CHECKPOINT]
}

func checkpointAttributes(c *Checkpoint) []Attribute {
	const none = "none"
	command := func(name string, step pb.Step, help string) Attribute {
		return Attribute{name, none, word(&c.commands[step-pb.Step_STEP_CHECKPOINT]).then(func(compiler *compiler, line string) error {
			switch {
			case IsNone(line):
			case !c.saver.uses(step):
				compiler.warn("%s: the interface %s does not use %s", compiler.owner, savers[c.saver], name)
			case step == pb.Step_STEP_RESTART && strings.Contains(line, "$job_pid"):
				compiler.warn("%s: $job_pid is 0 in %s, and not the process id that the job had", compiler.owner, name)
			}
			return nil
		}), help}
	}
	return []Attribute{
		{"interface", savers[userDefined], enum(&c.saver, savers...), "With userdefined or transparent, a job is sent the signal. With application-level, hibernator, cpr or cray-ckpt, the commands are run."},
		command("ckpt_command", pb.Step_STEP_CHECKPOINT, "A shell line that saves a running job."),
		command("migr_command", pb.Step_STEP_MIGRATE, "A shell line that saves a job and ends it, so that it can move."),
		command("restart_command", pb.Step_STEP_RESTART, "A shell line that runs in place of a job that has been saved. With application-level the job's script runs again instead."),
		command("clean_command", pb.Step_STEP_CLEAN, "A shell line that removes what was saved of a job that has ended."),
		{"ckpt_dir", "/tmp", optionalPath(&c.Directory), "The directory that jobs find in $SGE_CKPT_DIR."},
		{"signal", none, scalar(&c.Signal, parseSignal).then(c.checkSignal), "The signal that tells a job to save its work."},
		{"when", "x", word(&c.When).then(c.checkWhen), "Letters: m saves the job each min_cpu_interval, x moves it when it is suspended, r reruns it when its host is lost."},
	}
}

func (c *Checkpoint) checkSignal(*compiler, string) error {
	if c.saver == transparent && c.Signal == 0 {
		return errors.New("the interface transparent needs one")
	}
	return nil
}

func (c *Checkpoint) checkWhen(compiler *compiler, text string) error {
	if strings.Trim(c.When, "smxr") != "" {
		return fmt.Errorf("%q is not made of the letters s, m, x and r", text)
	}
	if strings.Contains(c.When, "s") {
		compiler.warn("%s: the s in when has no effect in Gridiron, where jobs outlive their exec daemon", compiler.owner)
	}
	return nil
}
