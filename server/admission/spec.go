package admission

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"unicode"

	"google.golang.org/protobuf/proto"

	"gridiron/policy/options"
	"gridiron/policy/reslist"
	"gridiron/policy/resource"
	"gridiron/policy/sched"
	"gridiron/policy/taskset"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
	"gridiron/server/mail"
)

const (
	maxName       = 512
	maxRecipients = 32
	// maxListed bounds a job's queues, and its resources.
	maxListed   = 4096
	minPriority = -1023
	maxPriority = 1024
)

// checkSpec applies the rules for what a caller may ask for at all.
func (c *Candidate) checkSpec() error {
	if !c.isEdited() {
		return nil
	}
	if err := cmp.Or(checkOptions(c.spec), checkScopes(c.spec), c.checkTogether(), c.checkBinding()); err != nil {
		return err
	}
	c.spec.Omissions = nil
	if group := c.spec.Group; group != "" && !slices.Contains(c.job.Owner.Groups, group) {
		return wire.Refuse(pb.Problem_KIND_DENIED, "user %s is not a member of group %.100s", c.job.Owner.Name, group).Under(pb.Problem_RULE_GROUP, group)
	}
	c.warnOfOddValues()
	return cmp.Or(c.checkRecipients(), checkPaths(c.spec))
}

// checkRecipients lets a job run even if its address is a template's blank, such as [netid]@site. The sender never uses such an address.
// It refuses one that a mailer would take for an option, a file or a pipe.
func (c *Candidate) checkRecipients() error {
	for _, written := range c.spec.GetMail().GetRecipients() {
		_, err := mail.Resolve(written, c.job.Owner.Name)
		switch {
		case err == nil:
		case written == "" || len(written) > maxName || strings.ContainsAny(written[:1], "-/|") || strings.ContainsFunc(written, unicode.IsControl):
			return wire.Invalid("%v", err)
		default:
			c.warn("%v, so no mail goes there", err)
		}
	}
	return nil
}

// warnOfOddValues tells how a request is read, where its author has most likely meant something else.
func (c *Candidate) warnOfOddValues() {
	for _, asked := range reslist.Of(c.spec).Plain() {
		definition := c.state.Config().Resource(asked.Name)
		if definition == nil {
			continue
		}
		unit := map[resource.Type]string{resource.Time: "seconds", resource.Memory: "bytes"}[definition.Type]
		odd := strings.EqualFold(asked.Value, "true") || definition.Type == resource.Time && strings.ContainsAny(asked.Value, "kKmMgG")
		if value, err := definition.Request(asked.Value); odd && unit != "" && err == nil {
			c.warn("%s=%s is read as %.0f, in %s", asked.Name, asked.Value, value.Number, unit)
		}
	}
}

func checkOptions(spec *pb.JobSpec) error {
	command := spec.GetCommand()
	switch {
	case proto.Size(spec) > wire.MaxSpec:
		return wire.PastLimit("the job's options and arguments are larger than the limit of %d MiB", wire.MaxSpec>>20)
	case pb.Command_Kind_name[int32(command.GetKind())] == "" || command.GetKind() == pb.Command_KIND_UNSPECIFIED ||
		len(command.Path) == 0 && command.Kind != pb.Command_KIND_LOGIN:
		return wire.Invalid("the job has no command")
	case spec.Priority < minPriority || spec.Priority > maxPriority:
		return wire.Invalid("invalid priority %d: it must lie from %d to %d", spec.Priority, minPriority, maxPriority)
	case spec.Preference < -1024 || spec.Preference > 1023:
		return wire.Invalid("invalid priority %d: it must lie from -1024 to 1023", spec.Preference)
	case spec.Nice > reslist.MaxNice:
		return wire.Invalid("nice is from 0 to %d", reslist.MaxNice)
	case spec.TaskConcurrency > 0 && len(spec.Tasks) == 0:
		return wire.Invalid("invalid \"task concurrency\" value in job request: only an array job has one")
	case spec.Session != nil && len(spec.Tasks) > 0:
		return wire.Invalid("an interactive job cannot be an array")
	case spec.NotBefore != nil && !spec.NotBefore.IsValid() || spec.Deadline != nil && !spec.Deadline.IsValid():
		return wire.Invalid("the start time or the deadline is out of range")
	case strings.Trim(spec.Checkpointing.GetOccasions(), "nsmxr") != "":
		return wire.Invalid("checkpoint occasions are letters from n, s, m, x and r")
	case strings.ContainsFunc(spec.Account, unicode.IsControl) || strings.Contains(spec.Account, ":"):
		return wire.Invalid("colons and control characters are not allowed in an account")
	case len(spec.GetMail().GetRecipients()) > maxRecipients:
		return wire.PastLimit("a job may have at most %d mail addresses", maxRecipients)
	case len(spec.MasterResources)+len(spec.SlaveResources)+len(spec.Omissions) > maxListed:
		return wire.PastLimit("a job may name at most %d resources", maxListed)
	case len(spec.Hard.GetQueues())+len(spec.Soft.GetQueues())+len(spec.MasterQueues)+len(spec.SlaveQueues) > maxListed:
		return wire.PastLimit("a job may name at most %d queues", maxListed)
	}
	return CheckName(spec.Name)
}

func checkScopes(spec *pb.JobSpec) error {
	switch {
	case spec.Parallelism.GetEnvironment() != "":
	case spec.AllocationRule != "" || spec.MasterSlots > 0 || len(spec.SlaveResources)+len(spec.SlaveQueues) > 0:
		return wire.Invalid("only a job in a parallel environment has an allocation rule or slave tasks: add -pe")
	case len(spec.MasterResources) > 0 && hasLayout(spec):
		return wire.Invalid("a job that asks for nodes has no master task of its own")
	}
	if reslist.List(slices.Concat(spec.MasterResources, spec.SlaveResources)).NotPlain() != nil {
		return wire.Invalid("a request of the master or of the slaves has no further scope and no spelling")
	}
	return nil
}

func (c *Candidate) checkTogether() error {
	spec, most := c.spec, c.state.Config().Server.MaxArrayRunning
	low, high := options.Span(spec.Parallelism.GetSlots())
	switch tasks := taskset.Count(spec.Tasks...); {
	case !spec.TasksStartTogether:
	case tasks == 0 || spec.TaskConcurrency > 0:
		return wire.Invalid("only an array without a task concurrency can have its tasks start together")
	case tasks > sched.MaxTogether:
		return wire.PastLimit("at most %d tasks can start together", sched.MaxTogether)
	case most > 0 && tasks > most:
		return wire.Invalid("%d tasks cannot start together, since max_aj_instances is %d", tasks, most)
	case low != high:
		return wire.Invalid("tasks that start together need a fixed number of slots")
	}
	return nil
}

func (c *Candidate) checkBinding() error {
	if err := options.CheckBinding(c.spec.CoreBinding); err != nil {
		return wire.Invalid("%v", err)
	}
	if c.spec.CoreBinding != nil && c.state.Config().Settings.Binding.Disabled {
		c.warn("the binding has no effect, since the cluster's binding_params has enabled=false")
	}
	return nil
}

// CheckName keeps out what would break a file's name, a pattern or a line of the accounting.
func CheckName(name []byte) error {
	forbidden := func(r rune) bool { return unicode.IsControl(r) || strings.ContainsRune(`/\:@*?`, r) }
	switch i := bytes.IndexFunc(name, forbidden); {
	case len(name) == 0:
		return wire.Invalid("the job has no name")
	case len(name) > maxName:
		return wire.PastLimit("a job name may have at most %d bytes", maxName)
	case i >= 0:
		return wire.Invalid("%q is not allowed in a job name", bytes.Runes(name[i:])[0])
	}
	return nil
}

func checkPaths(spec *pb.JobSpec) error {
	command, files := spec.Command, spec.Files
	switch {
	case files.GetUmask() > 0o777:
		return wire.Invalid("a umask is at most 0777")
	case strings.Contains(files.GetTaskSuffix(), "/"):
		return wire.Invalid("a task suffix cannot hold a slash")
	}
	words := append([][]byte{
		command.Path, command.Prologue, command.Epilogue, files.GetDirectory(), files.GetDeliverOutput().GetPath(), files.GetDeliverError().GetPath(),
	}, command.Arguments...)
	for _, path := range hostPaths(spec) {
		words = append(words, path.Path)
	}
	for _, transfer := range slices.Concat(files.GetStageIn(), files.GetStageOut()) {
		if len(transfer.Local) == 0 || len(transfer.Remote.GetPath()) == 0 {
			return wire.Invalid("a file to stage needs a path on either side")
		}
		words = append(words, transfer.Local, transfer.Remote.Path)
	}
	for _, word := range words {
		if refusal := checkWord(word); refusal != nil {
			return wire.Refuse(refusal.Kind, "a path or argument %v", refusal)
		}
	}
	return nil
}

func hostPaths(spec *pb.JobSpec) []*pb.HostPath {
	return slices.Concat(spec.Command.Shell, spec.Files.GetInput(), spec.Files.GetOutput(), spec.Files.GetError())
}

// checkWord refuses what execve could not pass on. The word is given in parts, and the message lacks its subject.
func checkWord(parts ...[]byte) *wire.Refusal {
	length := 0
	for _, part := range parts {
		length += len(part)
		if length > wire.MaxWord {
			return wire.PastLimit("is longer than %d bytes, the most that Linux passes to a program", wire.MaxWord)
		}
		if bytes.IndexByte(part, 0) >= 0 {
			return wire.Invalid("holds a NUL byte")
		}
	}
	return nil
}
