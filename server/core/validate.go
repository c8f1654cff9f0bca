package core

import (
	"bytes"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"google.golang.org/protobuf/proto"

	"gridiron/policy/config"
	"gridiron/policy/pattern"
	"gridiron/policy/resource"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
	"gridiron/server/mail"
)

const (
	maxName       = 512
	maxRecipients = 32
	maxWishes     = 4096
	minPriority   = -1023
	maxPriority   = 1024
)

// checkSpec applies the rules that need no configuration.
func checkSpec(spec *pb.JobSpec) error {
	command := spec.GetCommand()
	switch {
	case proto.Size(spec) > wire.MaxSpec:
		return pastLimit("the job's options and arguments are larger than the limit of %d MiB", wire.MaxSpec>>20)
	case pb.Command_Kind_name[int32(command.GetKind())] == "" || command.GetKind() == pb.Command_KIND_UNSPECIFIED ||
		len(command.Path) == 0 && command.Kind != pb.Command_KIND_LOGIN:
		return invalid("the job has no command")
	case spec.Priority < minPriority || spec.Priority > maxPriority:
		return invalid("invalid priority %d: it must lie from %d to %d", spec.Priority, minPriority, maxPriority)
	case spec.TaskConcurrency > 0 && len(spec.Tasks) == 0:
		return invalid("invalid \"task concurrency\" value in job request: only an array job has one")
	case spec.Session != nil && len(spec.Tasks) > 0:
		return invalid("an interactive job cannot be an array")
	case spec.NotBefore != nil && !spec.NotBefore.IsValid() || spec.Deadline != nil && !spec.Deadline.IsValid():
		return invalid("the start time or the deadline is out of range")
	case strings.Trim(spec.Checkpointing.GetOccasions(), "nsmxr") != "":
		return invalid("checkpoint occasions are letters from n, s, m, x and r")
	case strings.ContainsFunc(spec.Account, unicode.IsControl) || strings.Contains(spec.Account, ":"):
		return invalid("colons and control characters are not allowed in an account")
	case len(spec.GetMail().GetRecipients()) > maxRecipients:
		return pastLimit("a job may have at most %d mail addresses", maxRecipients)
	case len(spec.Hard.GetQueues())+len(spec.Soft.GetQueues())+len(spec.MasterQueues) > maxWishes:
		return pastLimit("a job may name at most %d queues", maxWishes)
	}
	for _, address := range spec.GetMail().GetRecipients() {
		if err := mail.CheckAddress(address); err != nil {
			return invalid("%v", err)
		}
	}
	if err := checkName(spec.Name); err != nil {
		return err
	}
	words := append([][]byte{command.Path, spec.Files.GetDirectory()}, command.Arguments...)
	for _, path := range hostPaths(spec) {
		words = append(words, path.Path)
	}
	return checkWords("a path or argument", words...)
}

// checkOwnTerms applies those that few jobs are concerned with.
func checkOwnTerms(owner *pb.User, spec *pb.JobSpec) error {
	files := spec.Files
	switch {
	case spec.Group != "" && !slices.Contains(owner.Groups, spec.Group):
		return refuse(pb.Problem_KIND_DENIED, pb.Problem_RULE_GROUP, spec.Group, "user %s is not a member of group %.100s", owner.Name, spec.Group)
	case spec.QueueRequest == nil && (spec.Limits != nil || spec.Nice != 0):
		return invalid("limits and nice follow from a requisition")
	case spec.Preference < -1024 || spec.Preference > 1023:
		return invalid("invalid priority %d: it must lie from -1024 to 1023", spec.Preference)
	case files.GetUmask() > 0o777:
		return invalid("a umask is at most 0777")
	case strings.Contains(files.GetTaskSuffix(), "/"):
		return invalid("a task suffix cannot hold a slash")
	}
	words := [][]byte{spec.Command.GetPrologue(), spec.Command.GetEpilogue(), files.GetDeliverOutput().GetPath(), files.GetDeliverError().GetPath()}
	for _, transfer := range slices.Concat(files.GetStageIn(), files.GetStageOut()) {
		if words = append(words, transfer.Local, transfer.Remote.GetPath()); len(transfer.Local) == 0 || len(transfer.Remote.GetPath()) == 0 {
			return invalid("a file to stage needs a path on either side")
		}
	}
	return checkWords("a path", words...)
}

func hostPaths(spec *pb.JobSpec) []*pb.HostPath {
	return slices.Concat(spec.Command.Shell, spec.Files.GetInput(), spec.Files.GetOutput(), spec.Files.GetError())
}

// checkName keeps out what would break a file's name, a pattern or a line of the accounting.
func checkName(name []byte) error {
	forbidden := func(r rune) bool { return unicode.IsControl(r) || strings.ContainsRune(`/\:@*?`, r) }
	switch i := bytes.IndexFunc(name, forbidden); {
	case len(name) == 0:
		return invalid("the job has no name")
	case len(name) > maxName:
		return pastLimit("a job name may have at most %d bytes", maxName)
	case i >= 0:
		return invalid("%q is not allowed in a job name", bytes.Runes(name[i:])[0])
	}
	return nil
}

func checkWords(what string, words ...[]byte) error {
	for _, word := range words {
		if fault := faultOf(word); fault != nil {
			return fault(what)
		}
	}
	return nil
}

// faultOf checks a word that is given in parts. The fault takes the word's description, which few words need.
func faultOf(parts ...[]byte) func(what string) error {
	length := 0
	for _, part := range parts {
		if length += len(part); length > wire.MaxWord {
			return func(what string) error {
				return pastLimit("%s is longer than %d bytes, the most that Linux passes to a program", what, wire.MaxWord)
			}
		}
		if bytes.IndexByte(part, 0) >= 0 {
			return func(what string) error { return invalid("%s holds a NUL byte", what) }
		}
	}
	return nil
}

func checkEnvironment(environment *pb.Environment) error {
	if proto.Size(environment) > wire.MaxEnvironment {
		return pastLimit("the job's variables are larger than the limit of %d MiB", wire.MaxEnvironment>>20)
	}
	variables := slices.Clone(environment.GetExported())
	for _, binding := range slices.Concat(environment.GetDefaults(), environment.GetIdentity(), environment.GetPlaceholders()) {
		value := slices.Clone(binding.Otherwise)
		for _, part := range binding.Parts {
			value = append(value, part.Otherwise...)
		}
		variables = append(variables, &pb.Variable{Name: []byte(binding.Name), Value: value})
	}
	for _, v := range variables {
		if len(v.Name) == 0 || bytes.ContainsRune(v.Name, '=') {
			return invalid("%q is not the name of a variable", v.Name)
		}
		if fault := faultOf(v.Name, []byte("="), v.Value); fault != nil {
			return fault("variable " + strconv.Quote(string(v.Name)))
		}
	}
	return nil
}

func checkHolds(holds []pb.Hold) error {
	if slices.ContainsFunc(holds, func(hold pb.Hold) bool { return hold < pb.Hold_HOLD_USER || hold > pb.Hold_HOLD_SYSTEM }) {
		return invalid("an unknown kind of hold")
	}
	return nil
}

// checkNames makes sure that all that a spec names exists and is open to the user, and spells resources in full.
func (c *Core) checkNames(user *pb.User, spec *pb.JobSpec) error {
	s := c.Site()
	if err := c.checkPlaces(spec); err != nil {
		return err
	}
	for _, path := range hostPaths(spec) {
		if path.Host != "" && !c.hasExecHost(path.Host) {
			return invalid("can't resolve hostname %q: there is no such execution host (write :PATH for a path that holds a colon)", path.Host)
		}
	}
	switch project := s.Projects[spec.Project]; {
	case spec.Project == "" && (s.Settings.RequireProject || !s.Settings.Access.AdmitsProject("")):
		return invalid("job rejected: no project assigned to job")
	case spec.Project == "":
		return nil
	case project == nil:
		return invalid("job rejected: the requested project %q does not exist", spec.Project)
	case !project.Access.AdmitsUser(user) || !s.Settings.Access.AdmitsProject(spec.Project):
		return denied("user %q has no access to project %q", user.Name, spec.Project)
	}
	return nil
}

// checkPlaces does that for its queues and resources.
func (c *Core) checkPlaces(spec *pb.JobSpec) error {
	for _, text := range slices.Concat(spec.Hard.GetQueues(), spec.Soft.GetQueues(), spec.MasterQueues) {
		if parsed, err := config.ParseQueuePattern(text); err != nil || !c.Site().Knows(parsed) {
			return invalid("Job was rejected because job requests unknown queue %q", text)
		}
	}
	for _, wish := range []*pb.ResourceRequest{spec.Hard, spec.Soft} {
		if err := c.tidyResources(wish); err != nil {
			return err
		}
	}
	return nil
}

// tidyResources leaves one entry for each resource: the last, in the place of the first.
func (c *Core) tidyResources(wish *pb.ResourceRequest) error {
	var tidy []*pb.Resource
	for _, asked := range wish.GetResources() {
		definition := c.Site().Resources[asked.Name]
		switch {
		case definition == nil:
			return invalid("unknown resource %q", asked.Name)
		case definition.Name == config.Slots:
			return invalid("use parallel environments instead of requesting slots explicitly")
		case definition.Requestable == resource.Unrequestable:
			return invalid("resource %q configured as non requestable", definition.Name)
		case definition.Name == config.Hostname && pattern.Plain(asked.Value) && !c.hasExecHost(asked.Value):
			return invalid("can't resolve hostname %q: there is no such execution host", asked.Value)
		}
		entry := &pb.Resource{Name: definition.Name, Value: asked.Value}
		if value, err := definition.Request(asked.Value); err != nil {
			return invalid("%v", err)
		} else if definition.Type == resource.Time && !math.IsInf(value.Number, 0) {
			entry.Value = resource.Int.Format(value.Number)
		}
		if i := slices.IndexFunc(tidy, func(r *pb.Resource) bool { return r.Name == entry.Name }); i >= 0 {
			tidy[i] = entry
		} else {
			tidy = append(tidy, entry)
		}
	}
	if wish != nil {
		wish.Resources = tidy
	}
	return nil
}

func (c *Core) hasExecHost(name string) bool {
	for host := range c.Site().Hosts {
		if pattern.HostMatches(name, host) {
			return true
		}
	}
	return false
}
