package options

import (
	"slices"
	"sync"

	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/proto/pb"
)

const (
	sessions = Qrsh | Qlogin | Qsh
	newJobs  = Qsub | sessions
	batch    = Qsub | Qalter
	jobs     = newJobs | Qalter

	yesNo        = "y|n"
	dateFormat   = "[[CC]YY]MMDDhhmm[.SS]"
	resourceList = "RESOURCE[=VALUE],..."
	// VariableList is the Value of the options that set variables.
	VariableList = "NAME[=VALUE],..."
)

// The attributes that qalter treats apart from the rest.
const (
	ChangesEnvironment = "environment"
	ChangesParallelism = "parallel environment"
	ChangesClass       = "job class"
	ChangesAfter       = "job id hold list"
	ChangesAfterTasks  = "job id hold array list"
)

var resourceNouns = []string{"resource", "attribute", "hostname"}

// Table lists every option, in the order in which Grid Engine tells verifiers of them. To add an option, add an entry.
var Table = sync.OnceValue(func() []*Option {
	return slices.Concat([]*Option{
		{Name: "-@", Value: "FILE", For: jobs | Qrsub, Help: "read more options from a file"},
		{Name: "-a", Value: dateFormat, For: jobs, Help: "start no sooner than this", Changes: "start time", parameter: "a",
			is: moment(func(r *Request) **timestamppb.Timestamp { return &r.Spec.NotBefore })},
		{Name: "-ac", Value: VariableList, For: jobs, Help: "add notes to the job's context", Changes: "context", adds: true, parameter: "ac",
			is: merged(notes, variableName, func(r *Request) *[]*pb.Variable { return &r.Spec.Context })},
		{Name: "-ar", Value: "NUMBER", For: jobs, Help: "run in this advance reservation; 0 for none",
			Changes: "job advance reservation", echo: true, parameter: "ar",
			is: field(number(ParseReservation), func(r *Request) *uint64 { return &r.Spec.Reservation })},
		{Name: "-A", Value: "ACCOUNT", For: jobs | Qrsub, Help: "a label for the accounting", Changes: "account", parameter: "A",
			is: field(text, func(r *Request) *string { return &r.Spec.Account }).forVerifiers(writeAccount, correctAccount)},
		{Name: "-b", Value: yesNo, For: Qsub | Qrsh, Help: "the command is a program on the node, not a script to copy", parameter: "b",
			is: field(flag, func(r *Request) *bool { return &r.Binary }).forVerifiers(writeBinary, correctBinary)},
		{Name: "-binding", Value: "STRATEGY", Before: bindingEffects, For: jobs, Changes: "binding", group: bindingGroup,
			Help: "cores of its own: linear:N, striding:N:STEP or explicit:SOCKET,CORE; after env or pe, only name them",
			is:   parsed(ParseBinding, func(r *Request) **pb.CoreBinding { return &r.Spec.CoreBinding })},
		{Name: "-c", Value: "n|s|m|x|r|INTERVAL", For: batch, Help: "with -ckpt, when the job saves its work or moves", Changes: "checkpoint attributes",
			is: accessor{read: readOccasions}},
		{Name: "-C", Value: "PREFIX", For: Qsub | Qrsh, Help: "what begins a directive, in place of #$; empty for none",
			is: field(text, func(r *Request) *string { return &r.Prefix })},
		{Name: "-ckpt", Value: "NAME", For: batch, Help: "a checkpoint environment", Changes: "checkpointing environment",
			Nouns: []string{"checkpointing environment"}, group: checkpointGroup,
			is: accessor{read: readCheckpoint, write: func(r *Request) string { return r.Spec.Checkpointing.GetEnvironment() }}},
		{Name: "-clear", For: newJobs, Help: "forget every option so far", is: action(func(r *Request) { *r = *New(r.Command, r.Submitter) })},
		{Name: "-cwd", For: jobs | Inherit, Help: "run in the current folder", Changes: "working directory", parameter: "cwd",
			is: field(word, func(r *Request) *[]byte { return &r.Spec.Files.Directory }).readAs(readDirectory, ".")},
		{Name: "-dc", Value: "NAME,...", For: jobs, Help: "drop notes from the job's context", Changes: "context", is: accessor{read: dropNotes}},
		{Name: "-display", Value: "DISPLAY", For: sessions | Inherit, Help: "set DISPLAY for the job", parameter: "display",
			is: accessor{read: readDisplay, write: writeDisplay, correct: correctDisplay}},
		{Name: "-dl", Value: dateFormat, For: jobs, Help: "grow more urgent as this time nears", Changes: "deadline time", parameter: "dl",
			is: moment(func(r *Request) **timestamppb.Timestamp { return &r.Spec.Deadline })},
		pathOption("e", "where standard error goes", "stderr path list", func(r *Request) *[]*pb.HostPath { return &r.Spec.Files.Error }),
		{Name: "-h", For: Qsub | Qrsh, Help: "hold the job until qrls", parameter: "h",
			is: accessor{write: writeHold, correct: correctHold}.readAs(readHolds, "u")},
		{Name: "-h", Value: "u|o|s|n|U|O|S", For: Qalter | Qresub, Help: "set a user, operator or system hold; capitals release one, n all",
			is: accessor{read: readHolds}},
		{Name: "-hard", For: jobs, Help: "the -l and -q that follow must be met", is: action(func(r *Request) { r.soft = false })},
		{Name: "-help", For: jobs | Qrsub | Qresub | Inherit, Help: "print this text", is: action(func(*Request) {})},
		{Name: "-hold_jid", Value: "JOB,...", For: jobs, Help: "wait until these jobs have ended", Changes: ChangesAfter, parameter: "hold_jid",
			is: namedJobs(false)},
		{Name: "-hold_jid_ad", Value: "JOB,...", For: batch, Help: "each task waits for its counterpart in these arrays",
			Changes: ChangesAfterTasks, parameter: "hold_jid_ad",
			is: namedJobs(true)},
		pathOption("i", "where standard input comes from", "stdin path list", func(r *Request) *[]*pb.HostPath { return &r.Spec.Files.Input }),
		{Name: "-inherit", For: Qrsh | Inherit, Help: "run HOST COMMAND inside the parallel job $JOB_ID", is: action(func(*Request) {})},
		{Name: "-j", Value: yesNo, For: batch, ignoredBy: sessions, Help: "send standard error with standard output",
			Changes: "output merge behaviour", parameter: "j",
			is: field(flag, func(r *Request) *bool { return &r.Spec.Files.Merge })},
		{Name: "-jc", Value: "CLASS[.VARIANT]", For: jobs, Help: "start from a job class", Changes: ChangesClass, Nouns: []string{"job class"}, parameter: "jc",
			is: field(text, func(r *Request) *string { return &r.Spec.Class })},
		{Name: "-js", Value: "SHARE", For: jobs, Help: "the job's share of the functional tickets", Changes: "job share", echo: true, parameter: "js",
			is: field(number(parseCount), func(r *Request) *uint32 { return &r.Spec.Share })},
		{Name: "-jsv", Value: "[script:]PATH", For: newJobs, Help: "a program that may correct or reject the job",
			is: accessor{read: readVerifier}},
		{Name: "-l", Value: resourceList, For: jobs | Qrsub, Help: "ask for resources and limits", Changes: "resource list",
			Nouns: resourceNouns, scoped: true, parameter: "l",
			is: merged(resources, (*pb.Resource).GetName, func(r *Request) *[]*pb.Resource { return &r.scope().Resources })},
		{Name: "-m", Value: "b|e|a|s|n", For: jobs, ignoredBy: Qrsub, Help: "mail at the beginning, end, abort or suspension, or never",
			Changes: "mail options", parameter: "m",
			is: accessor{read: readMailEvents, reset: resetMailEvents, write: writeMailEvents, correct: correctMailEvents}},
		{Name: "-M", Value: "ADDRESS,...", For: jobs, ignoredBy: Qrsub, Help: "who gets the mail", Changes: "mail list",
			Nouns: []string{"address"}, replaces: true, parameter: "M",
			is: list(names, func(r *Request) *[]string { return &r.Spec.Mail.Recipients }).forVerifiers(writeRecipients, nil)},
		{Name: "-masterq", Value: "QUEUE,...", For: jobs | Qrsub, Help: "where a parallel job's script may run", Changes: "master hard queue list",
			Nouns: []string{"queue"}, replaces: true, parameter: "masterq",
			is: list(names, func(r *Request) *[]string { return &r.Spec.MasterQueues })},
		{Name: "-noshell", For: Qrsh | Inherit, Help: "execute the command without a shell", is: toggle(func(r *Request) *bool { return &r.NoShell })},
		{Name: "-nostdin", For: Qrsh | Inherit, Help: "give the command no input", is: toggle(func(r *Request) *bool { return &r.NoInput })},
		{Name: "-notify", For: jobs, Help: "send SIGUSR1 before a suspension and SIGUSR2 before a kill", Changes: "notify behaviour", parameter: "notify",
			is: toggle(func(r *Request) *bool { return &r.Spec.Notify })},
		{Name: "-now", Value: yesNo, For: newJobs, Help: "start at once or not at all", is: field(flag, func(r *Request) *bool { return &r.Immediate })},
		{Name: "-N", Value: "NAME", For: jobs | Qrsub, Help: "a name for listings", Changes: "job name", parameter: "N",
			is: field(word, func(r *Request) *[]byte { return &r.Spec.Name }).then(func(r *Request) { r.Spec.DefaultName = false })},
		pathOption("o", "where standard output goes", "stdout path list", func(r *Request) *[]*pb.HostPath { return &r.Spec.Files.Output }),
		{Name: "-ot", Value: "TICKETS", For: jobs, Help: "override tickets, which only operators give", Changes: "override tickets", echo: true,
			is: field(number(parseCount), func(r *Request) *uint32 { return &r.Spec.OverrideTickets })},
		{Name: "-p", Value: "PRIORITY", For: jobs, Help: "from -1023 to 1024; only operators go above 0",
			Changes: "scheduling priority", echo: true, parameter: "p",
			is: field(number(parsePriority), func(r *Request) *int32 { return &r.Spec.Priority })},
		{Name: "-P", Value: "PROJECT", For: jobs, Help: "the job's project", Changes: "project", Nouns: []string{"project"}, parameter: "P",
			is: field(text, func(r *Request) *string { return &r.Spec.Project })},
		{Name: "-pe", Value: "NAME SLOTS", For: jobs | Qrsub, Help: "a parallel environment and N, N-M, N- or -M slots", Changes: ChangesParallelism,
			Nouns: []string{"environment"}, group: parallelGroup,
			is: field(parallelism, func(r *Request) **pb.Parallelism { return &r.Spec.Parallelism })},
		{Name: "-pty", Value: yesNo, For: newJobs | Inherit, Help: "give the command a terminal",
			is: field(choice, func(r *Request) **bool { return &r.Terminal })},
		{Name: "-q", Value: "QUEUE,...", For: jobs | Qrsub, Help: "the queues that will do", Changes: "queue list",
			Nouns: []string{"queue"}, scoped: true, replaces: true, parameter: "q",
			is: list(names, func(r *Request) *[]string { return &r.scope().Queues })},
		withoutEffect("-rdi", yesNo, "gridiron why tells why any job waits"),
		withoutEffect("-rou", "NAME,...", "qstat -j shows the usage of any running job"),
		withoutEffect("-si", "SESSION", "every command sees all earlier changes"),
		{Name: "-R", Value: yesNo, For: jobs, Help: "ask for a reservation", Changes: "reservation behaviour", parameter: "R",
			is: field(flag, func(r *Request) *bool { return &r.Spec.Reserve })},
		{Name: "-r", Value: yesNo, For: batch, ignoredBy: sessions, Help: "the job may start again after its host is lost",
			Changes: "restart behaviour", parameter: "r",
			is: field(choice, func(r *Request) **bool { return &r.Spec.Rerunnable })},
		{Name: "-sc", Value: VariableList, For: jobs, Help: "replace the job's context", Changes: "context",
			is: field(notes, func(r *Request) *[]*pb.Variable { return &r.Spec.Context })},
		{Name: "-shell", Value: yesNo, For: Qsub, Help: "with -b y, give the command line to a shell", parameter: "shell",
			is: accessor{read: readShell, write: writeShell, correct: correctShell}},
		{Name: "-soft", For: jobs, Help: "the -l and -q that follow are only wishes", is: toggle(func(r *Request) *bool { return &r.soft })},
		{Name: "-sync", Value: "y|n|r|rx", For: Qsub, Help: "wait for the job, and exit with its status; with r, wait for its start", is: accessor{read: readSync}},
		pathOption("S", "the shell, in place of the queue's", "shell list", func(r *Request) *[]*pb.HostPath { return &r.Spec.Command.Shell }).alsoFor(Qsh),
		{Name: "-t", Value: "N[-M[:STEP]],...", For: batch, Help: "the tasks of an array; in qalter, those that -h is for", group: taskGroup,
			is: parsed(parseArray, func(r *Request) *[]*pb.Range { return &r.Spec.Tasks })},
		{Name: "-tc", Value: "N", For: batch, Help: "how many tasks may run at once", Changes: "task concurrency", parameter: "tc",
			is: field(number(parseCount), func(r *Request) *uint32 { return &r.Spec.TaskConcurrency })},
		{Name: "-tcon", Value: yesNo, For: batch, Help: "the tasks all start at once, or all wait", Changes: "task concurrency", parameter: "tcon",
			is: field(flag, func(r *Request) *bool { return &r.Spec.TasksStartTogether })},
		{Name: "-terse", For: Qsub, Help: "print only the job's number", is: toggle(func(r *Request) *bool { return &r.Terse })},
		{Name: "-u", Value: "USER,...", For: Qalter, Help: "pick the jobs of these users", is: list(names, func(r *Request) *[]string { return &r.Users })},
		{Name: "-umask", Value: "MASK", For: jobs, Help: "the job's umask, in octal", Changes: "umask", parameter: "umask",
			is: field(umask, func(r *Request) **uint32 { return &r.Spec.Files.Umask })},
		{Name: "-v", Value: VariableList, For: jobs | Inherit, Help: "export variables to the job", Changes: ChangesEnvironment,
			is: accessor{read: readVariables}},
		{Name: "-V", For: jobs | Inherit, Help: "export every variable", Changes: ChangesEnvironment,
			is: toggle(func(r *Request) *bool { return &r.ExportAll })},
		{Name: "-verbose", For: sessions | Inherit, Help: "tell how the session gets on", is: toggle(func(r *Request) *bool { return &r.Verbose })},
		{Name: "-verify", For: jobs, Help: "print the job, and change nothing", is: toggle(func(r *Request) *bool { return &r.DryRun })},
		{Name: "-w", Value: "e|w|n|v|p", For: jobs, Help: "if it can never run: refuse, warn, say nothing; or only check: ever, now", parameter: "w",
			is: accessor{read: readCheck, write: writeCheck, correct: correctCheck}},
		{Name: "-wd", Value: "FOLDER", For: jobs | Inherit, Help: "run in this folder", Changes: "working directory", is: accessor{read: readDirectory}},
	}, scopeOptions(), unitOptions(), editOptions(), reservationOptions())
})

func pathOption(name, help, changes string, at func(*Request) *[]*pb.HostPath) *Option {
	return &Option{
		Name: "-" + name, Value: "[HOST:]PATH,...", For: batch, ignoredBy: sessions, Help: help, Changes: changes, parameter: name,
		is: field(paths, at),
	}
}

func (o *Option) alsoFor(command Command) *Option {
	o.For, o.ignoredBy = o.For|command, o.ignoredBy&^command
	return o
}

// withoutEffect is an option of Univa's that asks for what Gridiron always does.
func withoutEffect(name, value, why string) *Option {
	return &Option{Name: name, Value: value, For: jobs, Help: "has no effect: " + why, is: action(func(r *Request) { r.Warn("%s has no effect: %s", name, why) })}
}
