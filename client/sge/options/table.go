package options

import (
	"fmt"
	"strings"
	"sync"

	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/client/cli"
	"gridiron/client/sge"
	syntax "gridiron/policy/options"
	"gridiron/proto/pb"
)

// Option is one row of the table.
type Option struct {
	Name string
	// Value has a word for each word that the option takes.
	Value string
	For   Command
	Help  string

	// before is the words of which one may come before the value.
	before []string
	apply  func(r *Request, value string) error
	// reset empties a list that repeats add to. qalter always starts afresh;
	// with replaces, so does each source.
	reset    func(r *Request)
	replaces bool
	// wish says that -hard and -soft each have such a list.
	wish bool
	// changes is what qalter says it has modified.
	changes string
	// nouns are what the cluster calls the words of the value when it refuses one.
	nouns []string
	// harmless is the other commands that take the option, with a warning.
	harmless Command
}

const (
	sessions = Qrsh | Qlogin
	fresh    = Qsub | sessions
	batch    = Qsub | Qalter
	jobs     = fresh | Qalter

	yesNo        = "y|n"
	pathList     = "[HOST:]PATH,..."
	variableList = "NAME[=VALUE],..."
	dateTime     = "[[CC]YY]MMDDhhmm[.SS]"
)

// The attributes that qalter treats apart from the rest.
const (
	ChangesEnvironment = "environment"
	ChangesPriority    = "scheduling priority"
	ChangesReservation = "job advance reservation"
	ChangesShare       = "job share"
	ChangesTickets     = "override tickets"
	ChangesParallelism = "parallel environment"
	ChangesAfter       = "job id hold list"
	ChangesAfterTasks  = "job id hold array list"
)

// Table lists every option, in the order of the help text.
var Table = sync.OnceValue(func() []*Option {
	return append([]*Option{
		{Name: "-@", Value: "FILE", For: jobs | Qrsub, Help: "read more options from a file"},
		{Name: "-a", Value: dateTime, For: jobs, Help: "start no sooner than this", changes: "start time",
			apply: field(func(r *Request) **timestamppb.Timestamp { return &r.Spec.NotBefore }, parseMoment)},
		{Name: "-A", Value: "ACCOUNT", For: jobs | Qrsub, Help: "a label for the accounting", changes: "account",
			apply: field(func(r *Request) *string { return &r.Spec.Account }, parseText)},
		{Name: "-ac", Value: variableList, For: jobs, Help: "add notes to the job's context", changes: "context", apply: addContext},
		{Name: "-ar", Value: "NUMBER", For: jobs, Help: "run in this advance reservation; 0 for none", changes: ChangesReservation,
			apply: field(func(r *Request) *uint64 { return &r.Spec.Reservation }, syntax.ParseReservation)},
		{Name: "-b", Value: yesNo, For: Qsub | Qrsh, Help: "the command is a program on the node, not a script to copy",
			apply: field(func(r *Request) *bool { return &r.Binary }, parseYesNo)},
		{Name: "-binding", Value: "STRATEGY", before: syntax.BindingEffects, For: jobs, changes: "binding",
			Help:  "cores of its own: linear:N, striding:N:STEP or explicit:SOCKET,CORE; after env or pe, only name them",
			apply: field(func(r *Request) **pb.CoreBinding { return &r.Spec.CoreBinding }, syntax.ParseBinding)},
		{Name: "-c", Value: "n|s|m|x|r|INTERVAL", For: batch, Help: "with -ckpt, when the job saves its work or moves", changes: "checkpoint attributes", apply: setOccasions},
		{Name: "-C", Value: "PREFIX", For: Qsub | Qrsh, Help: "what begins a directive, in place of #$; empty for none",
			apply: field(func(r *Request) *string { return &r.Prefix }, parseText)},
		{Name: "-ckpt", Value: "NAME", For: batch, Help: "a checkpoint environment", changes: "checkpointing environment",
			nouns: []string{"checkpointing environment"}, apply: setCheckpoint},
		{Name: "-clear", For: fresh, Help: "forget every option so far", apply: do(func(r *Request) { *r = *New(r.command) })},
		{Name: "-cwd", For: jobs | Inherit, Help: "run in the current folder", changes: "working directory",
			apply: func(r *Request, _ string) error { return setDirectory(r, ".") }},
		{Name: "-dc", Value: "NAME,...", For: jobs, Help: "drop notes from the job's context", changes: "context", apply: dropContext},
		{Name: "-display", Value: "DISPLAY", For: sessions | Inherit, Help: "set DISPLAY for the job", apply: setDisplay},
		{Name: "-dl", Value: dateTime, For: jobs, Help: "grow more urgent as this time nears", changes: "deadline time",
			apply: field(func(r *Request) **timestamppb.Timestamp { return &r.Spec.Deadline }, parseMoment)},
		paths("-e", "where standard error goes", "stderr path list", func(r *Request) *[]*pb.HostPath { return &r.Spec.Files.Error }),
		{Name: "-h", For: Qsub | Qrsh, Help: "hold the job until qrls", apply: func(r *Request, _ string) error { return setHolds(r, "u") }},
		{Name: "-h", Value: "u|o|s|n|U|O|S", For: Qalter | Qresub, Help: "set a user, operator or system hold; capitals release one, n all", apply: setHolds},
		{Name: "-hard", For: jobs, Help: "the -l and -q that follow must be met", apply: do(func(r *Request) { r.soft = false })},
		{Name: "-help", For: jobs | Qrsub | Qresub | Inherit, Help: "print this text", apply: do(func(*Request) {})},
		list(Option{Name: "-hold_jid", Value: "JOB,...", For: jobs, Help: "wait until these jobs have ended", changes: ChangesAfter},
			func(r *Request) *[][]byte { return &r.Spec.After }, parseJobs),
		list(Option{Name: "-hold_jid_ad", Value: "JOB,...", For: batch, Help: "each task waits for its counterpart in these arrays", changes: ChangesAfterTasks},
			func(r *Request) *[][]byte { return &r.Spec.AfterTasks }, parseJobs),
		paths("-i", "where standard input comes from", "stdin path list", func(r *Request) *[]*pb.HostPath { return &r.Spec.Files.Input }),
		{Name: "-inherit", For: Qrsh | Inherit, Help: "run HOST COMMAND inside the parallel job $JOB_ID", apply: do(func(*Request) {})},
		{Name: "-j", Value: yesNo, For: batch, harmless: sessions, Help: "send standard error with standard output", changes: "output merge behaviour",
			apply: field(func(r *Request) *bool { return &r.Spec.Files.Merge }, parseYesNo)},
		{Name: "-js", Value: "SHARE", For: jobs, Help: "the job's share of the functional tickets", changes: ChangesShare,
			apply: field(func(r *Request) *uint32 { return &r.Spec.Share }, parseCount)},
		{Name: "-jsv", Value: "[script:]PATH", For: fresh, Help: "a program that may correct or reject the job",
			apply: func(r *Request, url string) error { r.Verifiers = append(r.Verifiers, url); return nil }},
		{Name: "-l", Value: "RESOURCE[=VALUE],...", For: jobs | Qrsub, Help: "ask for resources and limits", changes: "resource list", wish: true,
			nouns: []string{"resource", "attribute", "hostname"}, apply: addResources, reset: func(r *Request) { r.wish().Resources = nil }},
		{Name: "-m", Value: "b|e|a|s|n", For: jobs, harmless: Qrsub, Help: "mail at the beginning, end, abort or suspension, or never", changes: "mail options",
			apply: addMailEvents, reset: noMail},
		list(Option{Name: "-M", Value: "ADDRESS,...", For: jobs, harmless: Qrsub, Help: "who gets the mail", changes: "mail list", replaces: true,
			nouns: []string{"address"}},
			func(r *Request) *[]string { return &r.Spec.Mail.Recipients }, parseNames),
		list(Option{Name: "-masterq", Value: "QUEUE,...", For: jobs | Qrsub, Help: "where a parallel job's script may run", changes: "master hard queue list", replaces: true,
			nouns: []string{"queue"}},
			func(r *Request) *[]string { return &r.Spec.MasterQueues }, parseNames),
		{Name: "-N", Value: "NAME", For: jobs | Qrsub, Help: "a name for listings", changes: "job name",
			apply: field(func(r *Request) *[]byte { return &r.Spec.Name }, parseJobName)},
		{Name: "-noshell", For: Qrsh | Inherit, Help: "execute the command without a shell", apply: do(func(r *Request) { r.NoShell = true })},
		{Name: "-nostdin", For: Qrsh | Inherit, Help: "give the command no input", apply: do(func(r *Request) { r.NoInput = true })},
		{Name: "-notify", For: jobs, Help: "send SIGUSR1 before a suspension and SIGUSR2 before a kill", changes: "notify behaviour",
			apply: do(func(r *Request) { r.Spec.Notify = true })},
		{Name: "-now", Value: yesNo, For: fresh, Help: "start at once or not at all",
			apply: field(func(r *Request) *bool { return &r.Immediate }, parseYesNo)},
		paths("-o", "where standard output goes", "stdout path list", func(r *Request) *[]*pb.HostPath { return &r.Spec.Files.Output }),
		{Name: "-ot", Value: "TICKETS", For: jobs, Help: "override tickets, which only operators give", changes: ChangesTickets,
			apply: field(func(r *Request) *uint32 { return &r.Spec.OverrideTickets }, parseCount)},
		{Name: "-p", Value: "PRIORITY", For: jobs, Help: "from -1023 to 1024; only operators go above 0", changes: ChangesPriority,
			apply: field(func(r *Request) *int32 { return &r.Spec.Priority }, parsePriority)},
		{Name: "-P", Value: "PROJECT", For: jobs, Help: "the job's project", changes: "project",
			nouns: []string{"project"}, apply: field(func(r *Request) *string { return &r.Spec.Project }, parseText)},
		{Name: "-pe", Value: "NAME SLOTS", For: jobs | Qrsub, Help: "a parallel environment and N, N-M, N- or -M slots", changes: ChangesParallelism,
			nouns: []string{"environment"}, apply: field(func(r *Request) **pb.Parallelism { return &r.Spec.Parallelism }, parseParallelism)},
		{Name: "-pty", Value: yesNo, For: fresh | Inherit, Help: "give the command a terminal",
			apply: field(func(r *Request) **bool { return &r.Terminal }, parseChoice)},
		list(Option{Name: "-q", Value: "QUEUE,...", For: jobs | Qrsub, Help: "the queues that will do", changes: "queue list", wish: true, replaces: true,
			nouns: []string{"queue"}},
			func(r *Request) *[]string { return &r.wish().Queues }, parseNames),
		{Name: "-r", Value: yesNo, For: batch, harmless: sessions, Help: "the job may start again after its host is lost", changes: "restart behaviour",
			apply: field(func(r *Request) **bool { return &r.Spec.Rerunnable }, parseChoice)},
		{Name: "-R", Value: yesNo, For: jobs, Help: "ask for a reservation", changes: "reservation behaviour",
			apply: field(func(r *Request) *bool { return &r.Spec.Reserve }, parseYesNo)},
		paths("-S", "the shell, in place of the queue's", "shell list", func(r *Request) *[]*pb.HostPath { return &r.Spec.Command.Shell }),
		{Name: "-sc", Value: variableList, For: jobs, Help: "replace the job's context", changes: "context",
			apply: field(func(r *Request) *[]*pb.Variable { return &r.Spec.Context }, parseContext)},
		{Name: "-shell", Value: yesNo, For: Qsub, Help: "with -b y, give the command line to a shell",
			apply: field(func(r *Request) *bool { return &r.NoShell }, parseNoYes)},
		{Name: "-soft", For: jobs, Help: "the -l and -q that follow are only wishes", apply: do(func(r *Request) { r.soft = true })},
		{Name: "-sync", Value: yesNo, For: Qsub, Help: "wait for the job, and exit with its status",
			apply: field(func(r *Request) *bool { return &r.Sync }, parseYesNo)},
		{Name: "-t", Value: "N[-M[:STEP]],...", For: batch, Help: "the tasks of an array; in qalter, those that -h is for",
			apply: field(func(r *Request) *[]*pb.Range { return &r.Spec.Tasks }, parseTasks)},
		{Name: "-tc", Value: "N", For: batch, Help: "how many tasks may run at once", changes: "task concurrency",
			apply: field(func(r *Request) *uint32 { return &r.Spec.TaskConcurrency }, parseCount)},
		{Name: "-terse", For: Qsub, Help: "print only the job's number", apply: do(func(r *Request) { r.Terse = true })},
		list(Option{Name: "-u", Value: "USER,...", For: Qalter, Help: "pick the jobs of these users"},
			func(r *Request) *[]string { return &r.Users }, parseNames),
		{Name: "-v", Value: variableList, For: jobs | Inherit, Help: "export variables to the job", changes: ChangesEnvironment, apply: addVariables},
		{Name: "-V", For: jobs | Inherit, Help: "export every variable", changes: ChangesEnvironment, apply: do(func(r *Request) { r.ExportAll = true })},
		{Name: "-verbose", For: sessions | Inherit, Help: "tell how the session gets on", apply: do(func(r *Request) { r.Verbose = true })},
		{Name: "-verify", For: jobs, Help: "print the job, and change nothing", apply: do(func(r *Request) { r.Verify = true })},
		{Name: "-w", Value: "e|w|n|v|p", For: jobs, Help: "if it can never run: refuse, warn, say nothing; or only check: ever, now", apply: setCheck},
		{Name: "-wd", Value: "FOLDER", For: jobs | Inherit, Help: "run in this folder", changes: "working directory", apply: setDirectory},
	}, reservationOptions()...)
})

func do(action func(*Request)) func(*Request, string) error {
	return func(r *Request, _ string) error {
		action(r)
		return nil
	}
}

// field makes an option whose last value counts.
func field[T any](at func(*Request) *T, parse func(string) (T, error)) func(*Request, string) error {
	return func(r *Request, value string) (err error) {
		*at(r), err = parse(value)
		return err
	}
}

// list makes an option whose repeats add up.
func list[T any](option Option, at func(*Request) *[]T, parse func(string) ([]T, error)) *Option {
	option.reset = func(r *Request) { *at(r) = nil }
	option.apply = func(r *Request, value string) error {
		items, err := parse(value)
		*at(r) = append(*at(r), items...)
		return err
	}
	return &option
}

func paths(name, help, changes string, at func(*Request) *[]*pb.HostPath) *Option {
	return &Option{Name: name, Value: pathList, For: batch, harmless: sessions, Help: help, changes: changes, apply: field(at, parsePaths)}
}

// Synopsis is a command's part of the table.
func Synopsis(command Command) cli.Synopsis {
	synopsis := cli.Synopsis{Name: command.String(), Operands: map[Command]string{
		Qsub: "[SCRIPT [ARGUMENT...]]", Qrsh: "[COMMAND...]", Inherit: "HOST COMMAND...",
		Qalter: "JOB... [-- ARGUMENT...]", Qresub: "JOB...",
	}[command]}
	for _, option := range Table() {
		if option.For&command != 0 {
			synopsis.Options = append(synopsis.Options, cli.Option{Name: option.Name, Argument: option.Value, Help: option.Help})
		}
	}
	return synopsis
}

// Usage is the text of -help.
func Usage(command Command) string {
	synopsis := Synopsis(command)
	var text strings.Builder
	fmt.Fprintf(&text, "%s\n%s\n", sge.Release, strings.TrimSpace("usage: "+synopsis.Name+" [options] "+synopsis.Operands))
	for _, option := range synopsis.Options {
		fmt.Fprintf(&text, "   %-30s %s\n", "["+strings.TrimSpace(option.Name+" "+option.Argument)+"]", option.Help)
	}
	return text.String()
}
