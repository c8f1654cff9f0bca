package submit

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"gridiron/client/cli"
	"gridiron/client/script"
	"gridiron/client/sge/environment"
	"gridiron/client/sge/options"
	"gridiron/client/submission"
	syntax "gridiron/policy/options"
	"gridiron/proto/pb"
)

// job is a new job, as all its sources together ask for it.
type job struct {
	*options.Request
	script []byte
	// seal is set for a job of the other dialect.
	seal func(submission.Order) (*pb.SubmitRequest, error)
}

// gather reads the request files and the script, and lays the command line over them. The other dialect may be nil.
func gather(command options.Command, line options.Source, words []string,
	read func(words []string) (*script.File, error), other submission.Dialect,
) (*job, error) {
	defaults, err := options.Defaults(command)
	if err != nil {
		return nil, usage(command, err)
	}
	resolve := func(directives options.Source) (*options.Request, error) {
		request := options.New(command)
		return request, usage(command, request.Apply(append(slices.Clone(defaults), directives, line)...))
	}
	// A first pass tells whether there is a script, and what its directives look like.
	request, err := resolve(nil)
	if err != nil {
		return nil, err
	}
	if len(words) > 0 && words[0] == "--" {
		words = append([]string{"-"}, words[1:]...)
	}
	var content []byte
	if !request.Binary {
		file, err := read(words)
		if err != nil {
			return nil, err
		}
		if other != nil && request.Prefix == "#$" && submission.WrittenFor(other, Dialect{}, file) {
			return adopt(other, file, line, words, request.Verifiers)
		}
		directives, err := options.Directives(command, file, request.Prefix)
		if err != nil {
			return nil, usage(command, err)
		}
		if request, err = resolve(directives); err != nil {
			return nil, err
		}
		content = file.Content
	}
	j := &job{Request: request}
	return j, usage(command, j.complete(command, words, content))
}

func fromInput(words []string) bool { return len(words) == 0 || words[0] == "-" }

func readScript(words []string) (file *script.File, err error) {
	const unreadable = "Unable to read script file because of error: "
	if fromInput(words) {
		file, err = submission.Read("-")
	} else {
		file, err = submission.Read(words[0])
	}
	switch pathError, unopened := errors.AsType[*fs.PathError](err); {
	case unopened:
		return nil, fail(exitNoFile, unreadable+"error opening %s: %s", pathError.Path, cli.Reason(err))
	case errors.Is(err, script.ErrBinary):
		return nil, fail(exitFailure, "%v; submit a program with -b y", err)
	case err != nil:
		return nil, fail(exitFailure, "%v", err)
	case len(file.Content) > 0:
		return file, nil
	case fromInput(words):
		return nil, fail(exitNoInput, unreadable+"no input read from stdin")
	}
	return nil, rejected(new(options.Request), fmt.Errorf("job rejected: no script in your request: %s is empty", file.Name))
}

// complete fills in what no option says.
func (j *job) complete(command options.Command, words []string, content []byte) error {
	spec := j.Spec
	var name string
	switch {
	case !j.Binary:
		j.script = content
		if fromInput(words) {
			words = append([]string{submission.StandardInput}, words[min(1, len(words)):]...)
		}
		setCommand(spec.Command, pb.Command_KIND_SCRIPT, words)
		name = words[0]
	case !fromInput(words):
		name = words[0]
		if !j.NoShell {
			name = strings.TrimLeft(name, " \t\n(")
			name = name[:strings.IndexAny(name+";", "; \t\n")]
		}
		setProgram(spec.Command, command, j.NoShell, words)
	case command == options.Qsub:
		return errors.New("command required for a binary job")
	default:
		spec.Command.Kind = pb.Command_KIND_LOGIN
		name = map[options.Command]string{options.Qrsh: "QRLOGIN", options.Qlogin: "QLOGIN"}[command]
	}
	if spec.Name == nil {
		spec.Name = submission.JobName(name)
	}
	if err := j.Settle(); err != nil {
		return err
	}
	spec.Category = category(spec)
	origin, err := submission.WorkingFolder()
	spec.Origin = []byte(origin)
	return err
}

func setCommand(command *pb.Command, kind pb.Command_Kind, words []string) {
	command.Kind, command.Path, command.Arguments = kind, []byte(words[0]), submission.Words(words[1:])
}

// setProgram describes a command that is not copied. A wrapper of qrsh takes the shell's place.
func setProgram(command *pb.Command, caller options.Command, noShell bool, words []string) {
	kind := pb.Command_KIND_SHELL_LINE
	if wrapper := os.Getenv("QRSH_WRAPPER"); wrapper != "" && caller != options.Qsub {
		words, noShell = append([]string{wrapper}, words...), true
	}
	if noShell {
		kind = pb.Command_KIND_PROGRAM
	}
	setCommand(command, kind, words)
}

// category spells the request for the accounting.
func category(spec *pb.JobSpec) string {
	var words []string
	add := func(option, value string) {
		if value != "" {
			words = append(words, option, value)
		}
	}
	addWish := func(wish *pb.ResourceRequest) {
		add("-q", strings.Join(wish.GetQueues(), ","))
		add("-l", syntax.FormatResources(wish.GetResources()))
	}
	add("-masterq", strings.Join(spec.MasterQueues, ","))
	addWish(spec.Hard)
	if len(spec.Soft.GetQueues())+len(spec.Soft.GetResources()) > 0 {
		words = append(words, "-soft")
		addWish(spec.Soft)
	}
	if spec.Parallelism.GetEnvironment() != "" {
		add("-pe", options.FormatParallelism(spec.Parallelism))
	}
	add("-ckpt", spec.Checkpointing.GetEnvironment())
	add("-P", spec.Project)
	if spec.Reservation != 0 {
		add("-ar", fmt.Sprint(spec.Reservation))
	}
	return strings.Join(words, " ")
}

// request is the call that submits the job.
func (j *job) request() (*pb.SubmitRequest, error) {
	if j.seal != nil {
		request, err := j.seal(j.Order)
		request.Check, request.Immediate = cmp.Or(j.Check, request.Check), j.Immediate
		request.Environment.Placeholders = append(request.Environment.Placeholders, environment.Placeholders()...)
		return request, err
	}
	exported := j.Exported()
	if j.Spec.Session != nil {
		exported = submission.WithTerminalType(exported)
	}
	return &pb.SubmitRequest{
		Spec: j.Spec, Script: j.script, Environment: environment.For(j.Spec, exported),
		Holds: j.Holds, Check: j.Check, Immediate: j.Immediate,
	}, submission.CheckWords(j.Spec.Command, exported)
}
