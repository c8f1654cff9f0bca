package submit

import (
	"errors"
	"os"
	"sync"

	"gridiron/client/cli"
)

// command is a set of the commands that share the table.
type command uint8

const (
	qsub command = 1 << iota
	msub
	qalter
	submits = qsub | msub
	all     = submits | qalter
)

func (c command) String() string {
	return map[command]string{qsub: "qsub", msub: "msub", qalter: "qalter"}[c]
}

// option is one row of the table.
type option struct {
	letter   byte
	argument string
	takenBy  command
	help     string
	apply    func(r *request, value string) error
}

// table lists every option of qsub, msub, their directives and qalter. To add an option, add an entry.
var table = sync.OnceValue(func() []option {
	return []option{
		{'a', "[[[[CC]YY]MM]DD]hhmm[.SS]", all, "start no sooner than this", setStart},
		{'A', "ACCOUNT", all, "a label for the accounting", text(setAccount)},
		{'b', "SECONDS", submits, "how long to wait for a server that does not answer", setTimeout},
		{'c', "CHECKPOINTS", all, "n, none or u; any other draws a warning", setCheckpoints},
		{'C', "PREFIX", submits, "what begins a directive, in place of #PBS; empty for none", setPrefix},
		{'d', "FOLDER", submits, "start there, and take relative paths from there", setDirectory},
		{'D', "FOLDER", submits, "refused: a job cannot have a root folder of its own", refuse("a job cannot have a root folder of its own")},
		{'e', "[HOST:]PATH", all, "where standard error goes", func(r *request, value string) error { return r.error.name(value) }},
		{'E', "", qsub, "the same as -n", setExclusive},
		{'E', "", msub, "give the job Moab's variables, which it has in any case", func(*request, string) error { return nil }},
		ineffective('f', "", hostLoss),
		{'F', "ARGUMENTS", submits, "the script's arguments", setArguments},
		{'h', "", submits, "hold the job until qrls", func(r *request, _ string) error { return setHolds(r, "u") }},
		{'h', "u|o|s|n", qalter, "the holds that the job is to have", setHolds},
		ineffective('i', "COUNT", "an array's waiting members cost nothing"),
		{'I', "", submits, "a shell on the first host, joined to this terminal", flag(func(r *request) *bool { return &r.interactive })},
		{'j', "oe|eo|n", all, "send both streams to the output, both to the error file, or each to its own", setJoin},
		{'J', "FIRST-LAST[:STEP][%N]", submits, "an array, as PBS Pro writes it", setSteppedArray},
		{'k', "o|e|oe|n[d]", all, "write these streams as the job runs: in the home folder, or with d at their paths", setKeep},
		ineffective('K', "SECONDS", "the queue's kill_delay holds"),
		{'l', "RESOURCE=VALUE,...", all, "ask for hosts, time and memory", addResources},
		{'L', "tasks=N[:lprocs=M]...", all, "N chunks of M processors, with memory=, gpus= and feature=", addTasks},
		{'m', "a|b|e|f|n|p", all, "mail at an abort, the beginning, the end or a failure; n only if the cluster steps in; p never", setMailEvents},
		{'M', "ADDRESS,...", all, "who gets the mail", text(func(r *request, addresses string) { r.Spec.Mail.Recipients = list(addresses) })},
		{'n', "", all, "share no host with another job", setExclusive},
		{'N', "NAME", all, "the job's name", setName},
		{'o', "[HOST:]PATH", all, "where standard output goes", func(r *request, value string) error { return r.output.name(value) }},
		{'p', "PRIORITY", all, "the order among your own jobs, from -1024 to 1023", setPreference},
		{'P', "PROJECT", all, "the job's project, as in PBS Pro", text(func(r *request, name string) { r.Spec.Project = name })},
		{'q', "QUEUE[@SERVER]", all, "the queue to enter", text(setDestination)},
		{'r', "y|n", all, "whether the job may start again from the top", setRerunnable},
		ineffective('R', "o|e|oe", "output files are always kept"),
		{'S', "SHELL[@HOST],...", all, "the shell that takes the place of your login shell", setShell},
		{'t', "N,FIRST-LAST,...[%N]", qsub, "an array, of which at most N members run at once", setArray},
		{'t', "NAME[N,FIRST-LAST:STEP,...]%N", msub, "an array, as Moab writes it; all but its members may be left out", setMoabArray},
		{'t', "%N", qalter, "how many members of the array may run at once", setSlotLimit},
		{'T', "NAME", submits, "refused: name a program with -l prologue=", refuse("there are no named prologues; write -l prologue=PATH")},
		{'u', "USER[@HOST],...", all, "only your own name is taken", checkUser},
		{'v', "NAME[=VALUE],...", all, "give the job these variables", func(r *request, list string) error { return r.Export(list, os.Getenv) }},
		{'V', "", submits, "give the job all of your variables", flag(func(r *request) *bool { return &r.ExportAll })},
		{'w', "FOLDER", submits, "set PBS_O_WORKDIR, and take relative paths from there", setWorkdir},
		{'W', "ATTRIBUTE=VALUE,...", all, attributeNames(), addAttributes},
		{'x', "", submits, "with -I, run the command and not a shell", flag(func(r *request) *bool { return &r.execute })},
		{'X', "", submits, "with -I, show the job's windows on your display", flag(func(r *request) *bool { return &r.forwardX11 })},
		{'z', "", submits, "do not print the job's id", flag(func(r *request) *bool { return &r.quiet })},
	}
})

func flag(field func(*request) *bool) func(*request, string) error {
	return func(r *request, _ string) error { *field(r) = true; return nil }
}

func warn(remark string) func(*request, string) error {
	return func(r *request, _ string) error { r.warn(remark); return nil }
}

// text is an option that takes any UTF-8 text.
func text(set func(*request, string)) func(*request, string) error {
	return func(r *request, value string) error { set(r, value); return checkText(value) }
}

func ineffective(letter byte, argument, why string) option {
	return option{letter, argument, submits, "has no effect: " + why, warn("-" + string(letter) + " has no effect: " + why)}
}

func refuse(reason string) func(*request, string) error {
	return func(*request, string) error { return errors.New(reason) }
}

func Synopses() []cli.Synopsis {
	return []cli.Synopsis{
		qsub.getopt().Synopsis("qsub", "[SCRIPT]"),
		msub.getopt().Synopsis("msub", "[SCRIPT]"),
		qalter.getopt().Synopsis("qalter", "JOB..."),
		{Name: "qmove", Operands: "QUEUE[@SERVER] JOB..."},
	}
}
