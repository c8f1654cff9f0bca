package jsv

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"gridiron/policy/options"
	"gridiron/proto/pb"
)

// correction is what a verifier wants changed.
type correction struct {
	parameters options.Values
	variables  []variableChange
}

type variableChange struct {
	name, value string
	remove      bool
}

// family replaces the number that ends a parameter's name by #.
func family(name string) string {
	if stem := strings.TrimRight(name, "0123456789"); stem != name {
		return stem + "#"
	}
	return name
}

// request is the job as the table of options sees it.
func (s Submission) request() *options.Request {
	options.FillIn(s.SubmitRequest)
	return &options.Request{Job: options.Job{SubmitRequest: s.SubmitRequest, Command: s.Client}, Submitter: options.Submitter{User: s.User.GetName(), Host: s.Host}}
}

// origin is the read-only parameters, as names and values.
func (s Submission) origin() [][2]string {
	context, client, number := "server", "qmaster", ""
	if s.Client != 0 {
		context, client = "client", s.Client.String()
	}
	if s.Job != 0 {
		number = fmt.Sprint(s.Job)
	}
	return [][2]string{
		{"VERSION", "1.0"}, {"CONTEXT", context}, {"CLIENT", client}, {"USER", s.User.GetName()}, {"GROUP", s.User.GetGroup()}, {"JOB_ID", number},
	}
}

// parameters yields the job's parameters in the order of telling. Empty ones are left out, unless they are arguments.
func (s Submission) parameters() iter.Seq2[string, string] {
	return func(yield func(name, value string) bool) {
		more := true
		tell := func(name, value string) {
			more = more && (value == "" && family(name) != options.Argument || yield(name, value))
		}
		for _, fixed := range s.origin() {
			tell(fixed[0], fixed[1])
		}
		request := s.request()
		for _, parameter := range options.Parameters() {
			parameter.Tell(request, tell)
		}
	}
}

// apply only warns of an unknown parameter. Grid Engine ignores one, so verifiers that work there may set some.
func (c correction) apply(job Submission, log func(level, message string)) error {
	if len(c.parameters)+len(c.variables) == 0 {
		return nil
	}
	values, parameters, changed := maps.Collect(job.parameters()), options.Parameters(), map[*options.Parameter]bool{}
	for _, name := range slices.Sorted(maps.Keys(c.parameters)) {
		value := unescape(c.parameters[name], values[name])
		if value == values[name] {
			continue
		}
		switch i := slices.IndexFunc(parameters, func(p *options.Parameter) bool { return slices.Contains(p.Names, family(name)) }); {
		case i >= 0:
			values[name], changed[parameters[i]] = value, true
		case slices.ContainsFunc(job.origin(), func(fixed [2]string) bool { return fixed[0] == name }):
			return reject("the verifier changes the read-only parameter %q", name)
		default:
			log("WARNING", fmt.Sprintf("the verifier sets the unknown parameter %.60q, which has no effect", name))
		}
	}
	request := job.request()
	for _, parameter := range parameters {
		if !changed[parameter] {
			continue
		}
		if err := parameter.Correct(request, values); err != nil {
			return reject("the verifier's value for %s: %v", strings.Join(parameter.Names[:min(3, len(parameter.Names))], ", "), err)
		}
	}
	for _, change := range c.variables {
		change.apply(job.Environment)
	}
	if _, err := proto.Marshal(job.Spec); err != nil {
		return reject("the verifier sets a name that is not UTF-8 text")
	}
	return nil
}

func (c variableChange) apply(e *pb.Environment) {
	old, _ := options.LookupVariable(e.Exported, c.name)
	e.Exported = options.WithoutVariables(e.Exported, c.name)
	if !c.remove {
		e.Exported = append(e.Exported, options.Variable(c.name, unescape(c.value, old)))
	}
}

// Differences names the parameters in which two specs differ, in order.
func Differences(before, after *pb.JobSpec) []string {
	collect := func(spec *pb.JobSpec) options.Values {
		return maps.Collect(Submission{SubmitRequest: &pb.SubmitRequest{Spec: proto.CloneOf(spec)}}.parameters())
	}
	var names []string
	old, altered := collect(before), collect(after)
	for _, name := range slices.Concat(slices.Collect(maps.Keys(old)), slices.Collect(maps.Keys(altered))) {
		if old[name] == altered[name] {
			continue
		}
		if family(name) == options.Argument {
			name = "CMDARGS"
		}
		names = append(names, name)
	}
	if checkLegible(after) != nil {
		names = append(names, "l_hard", "l_soft")
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// checkLegible refuses a resource with a comma, which a verifier would read as two. No command sends such a resource.
func checkLegible(spec *pb.JobSpec) error {
	for _, r := range slices.Concat(spec.GetHard().GetResources(), spec.GetSoft().GetResources()) {
		if strings.Contains(r.Name+r.Value, ",") {
			return reject("the request for resource %.60q holds a comma", r.Name)
		}
	}
	return nil
}
