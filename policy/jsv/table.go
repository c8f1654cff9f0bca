package jsv

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"sync"

	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/policy/pattern"
	"gridiron/proto/pb"
)

// row is a parameter, or several that make up one part of a job.
type row struct {
	// names end in # where a number follows.
	names []string
	get   func(s Submission, tell func(name, value string))
	// set is nil for what cannot be changed.
	set func(s Submission, v values) error
}

// family replaces the number that ends a name by #.
func family(name string) string {
	if stem := strings.TrimRight(name, "0123456789"); stem != name {
		return stem + "#"
	}
	return name
}

const (
	argument       = "CMDARG#"
	defaultAccount = "sge"
)

var table = sync.OnceValue(func() []*row {
	type job = Submission
	return []*row{
		single("VERSION", func(job) string { return "1.0" }, nil),
		single("CONTEXT", func(s job) string { return cmp.Or(when(s.Client != "", "client"), "server") }, nil),
		single("CLIENT", func(s job) string { return cmp.Or(s.Client, "qmaster") }, nil),
		single("USER", func(s job) string { return s.User.GetName() }, nil),
		single("GROUP", func(s job) string { return s.User.GetGroup() }, nil),
		single("JOB_ID", func(s job) string { return number[uint64]().format(s.Job) }, nil),
		single("CMDNAME", func(s job) string { return cmp.Or(string(s.Spec.Command.Path), "NONE") }, setCommandName),
		{[]string{"CMDARGS", argument}, getArguments, setArguments},
		field("a", dateTime, func(j *pb.JobSpec) **timestamppb.Timestamp { return &j.NotBefore }),
		field("ac", list(note), func(j *pb.JobSpec) *[]*pb.Variable { return &j.Context }),
		field("ar", number[uint64](), func(j *pb.JobSpec) *uint64 { return &j.Reservation }),
		single("A", getAccount, func(s job, value string) error { s.Spec.Account = cmp.Or(value, defaultAccount); return nil }),
		single("b", func(s job) string { return when(binary(s), "y") }, setBinary),
		{[]string{"binding_strategy", "binding_type", "binding_amount", "binding_step", "binding_socket", "binding_core",
			"binding_exp_n", "binding_exp_socket#", "binding_exp_core#"}, getBinding, setBinding},
		{[]string{"ckpt", "c_occasion", "c_interval"}, getCheckpointing, setCheckpointing},
		field("cwd", word, func(j *pb.JobSpec) *[]byte { return &j.Files.Directory }),
		single("display", getDisplay, setDisplay),
		field("dl", dateTime, func(j *pb.JobSpec) **timestamppb.Timestamp { return &j.Deadline }),
		field("e", paths, func(j *pb.JobSpec) *[]*pb.HostPath { return &j.Files.Error }),
		single("h", func(s job) string { return when(slices.Contains(s.Holds, pb.Hold_HOLD_USER), "u") }, setHold),
		field("hold_jid", list(word), func(j *pb.JobSpec) *[][]byte { return &j.After }),
		field("hold_jid_ad", list(word), func(j *pb.JobSpec) *[][]byte { return &j.AfterTasks }),
		field("i", paths, func(j *pb.JobSpec) *[]*pb.HostPath { return &j.Files.Input }),
		field("j", flag, func(j *pb.JobSpec) *bool { return &j.Files.Merge }),
		field("js", number[uint32](), func(j *pb.JobSpec) *uint32 { return &j.Share }),
		field("l_hard", list(request), func(j *pb.JobSpec) *[]*pb.Resource { return &j.Hard.Resources }),
		field("l_soft", list(request), func(j *pb.JobSpec) *[]*pb.Resource { return &j.Soft.Resources }),
		single("m", getMailEvents, setMailEvents),
		single("M", getRecipients, func(s job, value string) error { return list(text).read(value, &s.Spec.Mail.Recipients) }),
		field("masterq", list(text), func(j *pb.JobSpec) *[]string { return &j.MasterQueues }),
		field("notify", flag, func(j *pb.JobSpec) *bool { return &j.Notify }),
		field("N", word, func(j *pb.JobSpec) *[]byte { return &j.Name }),
		field("o", paths, func(j *pb.JobSpec) *[]*pb.HostPath { return &j.Files.Output }),
		field("p", number[int32](), func(j *pb.JobSpec) *int32 { return &j.Priority }),
		field("P", text, func(j *pb.JobSpec) *string { return &j.Project }),
		{[]string{"pe_name", "pe_min", "pe_max"}, getParallelism, setParallelism},
		field("q_hard", list(text), func(j *pb.JobSpec) *[]string { return &j.Hard.Queues }),
		field("q_soft", list(text), func(j *pb.JobSpec) *[]string { return &j.Soft.Queues }),
		field("R", flag, func(j *pb.JobSpec) *bool { return &j.Reserve }),
		field("r", choice, func(j *pb.JobSpec) **bool { return &j.Rerunnable }),
		single("shell", func(s job) string { return when(s.Spec.Command.Kind == pb.Command_KIND_PROGRAM, "n") }, setShell),
		field("S", paths, func(j *pb.JobSpec) *[]*pb.HostPath { return &j.Command.Shell }),
		{[]string{"t_min", "t_max", "t_step"}, getTasks, setTasks},
		field("tc", number[uint32](), func(j *pb.JobSpec) *uint32 { return &j.TaskConcurrency }),
		single("w", getCheck, setCheck),
	}
})

func single(name string, get func(Submission) string, set func(Submission, string) error) *row {
	r := &row{names: []string{name}, get: func(s Submission, tell func(name, value string)) { tell(name, get(s)) }}
	if set != nil {
		r.set = func(s Submission, v values) error { return set(s, v[name]) }
	}
	return r
}

// field is a parameter that is one field of the spec.
func field[T any](name string, n notation[T], at func(*pb.JobSpec) *T) *row {
	return single(name,
		func(s Submission) string { return n.format(*at(s.Spec)) },
		func(s Submission, value string) error { return n.read(value, at(s.Spec)) })
}

func when(condition bool, value string) string {
	if condition {
		return value
	}
	return ""
}

func setCommandName(s Submission, value string) error {
	if s.Spec.Command.Kind == pb.Command_KIND_LOGIN {
		return errors.New("a login has no command")
	}
	return word.read(value, &s.Spec.Command.Path)
}

// getAccount lets a verifier in the client see whether the user has named one.
func getAccount(s Submission) string {
	return when(s.Client == "" || s.Spec.Account != defaultAccount, s.Spec.Account)
}

func binary(s Submission) bool {
	kind := s.Spec.Command.Kind
	return kind == pb.Command_KIND_SHELL_LINE || kind == pb.Command_KIND_PROGRAM
}

func setBinary(s Submission, value string) error {
	switch wanted, err := flag.parse(value); {
	case err != nil || wanted == binary(s):
		return err
	case s.Spec.Command.Kind != pb.Command_KIND_SCRIPT:
		return errors.New("the job came without a script")
	}
	s.Spec.Command.Kind, s.Script = pb.Command_KIND_SHELL_LINE, nil
	return nil
}

// setShell, like -shell, says nothing about a script.
func setShell(s Submission, value string) error {
	shell, err := flag.parse(cmp.Or(value, "y"))
	if binary(s) {
		s.Spec.Command.Kind = map[bool]pb.Command_Kind{true: pb.Command_KIND_SHELL_LINE, false: pb.Command_KIND_PROGRAM}[shell]
	}
	return err
}

func getDisplay(s Submission) string {
	return when(s.Spec.Session != nil, lookUp(s.Environment.GetExported(), "DISPLAY"))
}

func setDisplay(s Submission, value string) error {
	s.Environment.Exported = variableChange{"DISPLAY", value, value == ""}.apply(s.Environment.Exported)
	return nil
}

func setHold(s Submission, value string) error {
	s.Holds = slices.DeleteFunc(s.Holds, func(hold pb.Hold) bool { return hold == pb.Hold_HOLD_USER })
	switch value {
	case "u":
		s.Holds = append(s.Holds, pb.Hold_HOLD_USER)
	case "n", "":
	default:
		return notA(value, "u or n")
	}
	return nil
}

func getMailEvents(s Submission) string {
	m := s.Spec.Mail
	return when(m.OnAbort, "a") + when(m.OnBegin, "b") + when(m.OnEnd, "e") + when(m.OnSuspend, "s")
}

func setMailEvents(s Submission, value string) error {
	if strings.Trim(value, "abesn,") != "" {
		return notA(value, "made of a, b, e, s and n")
	}
	m, has := s.Spec.Mail, func(letter string) bool { return strings.Contains(value, letter) }
	m.OnAbort, m.OnBegin, m.OnEnd, m.OnSuspend = has("a"), has("b"), has("e"), has("s")
	return nil
}

func getRecipients(s Submission) string {
	return cmp.Or(list(text).format(s.Spec.Mail.Recipients), pattern.MailAddress(s.User.GetName(), s.Host))
}

func getCheck(s Submission) string {
	return map[pb.Check]string{pb.Check_CHECK_REFUSE: "e", pb.Check_CHECK_ONLY: "v", pb.Check_CHECK_ONLY_NOW: "p"}[s.Check]
}

// setCheck never turns a trial into a job, nor a job into a trial: the command waits for the one or the other.
func setCheck(s Submission, value string) error {
	switch {
	case !slices.Contains([]string{"e", "w", "n", ""}, value):
		return notA(value, "e, w or n")
	case s.Check == pb.Check_CHECK_ONLY || s.Check == pb.Check_CHECK_ONLY_NOW:
	case value == "e":
		s.Check = pb.Check_CHECK_REFUSE
	default:
		s.Check = pb.Check_CHECK_UNSPECIFIED
	}
	return nil
}
