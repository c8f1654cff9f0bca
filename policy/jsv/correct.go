package jsv

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"gridiron/proto/pb"
)

// values are parameters by name. One that is absent is empty.
type values map[string]string

// correction is what a verifier wants changed.
type correction struct {
	parameters values
	variables  []variableChange
}

type variableChange struct {
	name, value string
	remove      bool
}

// parameters yields the job's, in the order of the table. Of empty ones, only arguments are told.
func (s Submission) parameters() iter.Seq2[string, string] {
	return func(yield func(name, value string) bool) {
		more := true
		for _, row := range table() {
			row.get(s, func(name, value string) {
				more = more && (value == "" && family(name) != argument || yield(name, value))
			})
		}
	}
}

func (c correction) apply(job Submission) error {
	v, stale := values(maps.Collect(job.parameters())), map[*row]bool{}
	for _, name := range slices.Sorted(maps.Keys(c.parameters)) {
		value := unescape(c.parameters[name], v[name])
		if value == v[name] {
			continue
		}
		switch i := slices.IndexFunc(table(), func(r *row) bool { return slices.Contains(r.names, family(name)) }); {
		case i < 0:
			return reject("the verifier sets the unknown parameter %.60q", name)
		case table()[i].set == nil:
			return reject("the verifier changes the read-only parameter %q", name)
		default:
			v[name], stale[table()[i]] = value, true
		}
	}
	for _, row := range table() {
		if !stale[row] {
			continue
		}
		if err := row.set(job, v); err != nil {
			return reject("the verifier's value for %s: %v", strings.Join(row.names[:min(3, len(row.names))], ", "), err)
		}
	}
	for _, change := range c.variables {
		job.Environment.Exported = change.apply(job.Environment.Exported)
	}
	job.Spec.Category = category(maps.Collect(job.parameters()))
	if _, err := proto.Marshal(job.Spec); err != nil {
		return reject("the verifier sets a name that is not UTF-8 text")
	}
	return nil
}

// fillIn makes the parts that the table takes for granted.
func (s Submission) fillIn() {
	proto.Merge(s.SubmitRequest, &pb.SubmitRequest{
		Environment: &pb.Environment{},
		Spec:        &pb.JobSpec{Command: &pb.Command{}, Files: &pb.Files{}, Hard: &pb.ResourceRequest{}, Soft: &pb.ResourceRequest{}, Mail: &pb.Mail{}},
	})
}

func (c variableChange) apply(variables []*pb.Variable) []*pb.Variable {
	value := unescape(c.value, lookUp(variables, c.name))
	variables = slices.DeleteFunc(variables, func(v *pb.Variable) bool { return string(v.Name) == c.name })
	if c.remove {
		return variables
	}
	return append(variables, &pb.Variable{Name: []byte(c.name), Value: []byte(value)})
}

func lookUp(variables []*pb.Variable, name string) string {
	for _, v := range slices.Backward(variables) {
		if string(v.Name) == name {
			return string(v.Value)
		}
	}
	return ""
}

// category spells a corrected request for the accounting, as qsub spelt the original.
func category(v values) string {
	option := func(name, value string) string {
		if value == "" {
			return ""
		}
		return " " + name + " " + value
	}
	text := option("-masterq", v["masterq"]) + option("-q", v["q_hard"]) + option("-l", v["l_hard"])
	if soft := option("-q", v["q_soft"]) + option("-l", v["l_soft"]); soft != "" {
		text += " -soft" + soft
	}
	if name, slots := v["pe_name"], v["pe_min"]; name != "" {
		if most := v["pe_max"]; most != slots {
			slots += "-" + strings.TrimPrefix(most, fmt.Sprint(unbounded))
		}
		text += option("-pe", name+" "+slots)
	}
	return strings.TrimPrefix(text+option("-ckpt", v["ckpt"])+option("-P", v["P"])+option("-ar", v["ar"]), " ")
}

// Differences names the parameters in which two specs differ, in order.
func Differences(before, after *pb.JobSpec) []string {
	collect := func(spec *pb.JobSpec) values {
		job := Submission{SubmitRequest: &pb.SubmitRequest{Spec: proto.CloneOf(spec)}}
		job.fillIn()
		return maps.Collect(job.parameters())
	}
	var names []string
	old, altered := collect(before), collect(after)
	for _, name := range slices.Concat(slices.Collect(maps.Keys(old)), slices.Collect(maps.Keys(altered))) {
		if old[name] == altered[name] {
			continue
		}
		if family(name) == argument {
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

// checkLegible refuses a request that a verifier would take for another. No command makes one.
func checkLegible(spec *pb.JobSpec) error {
	for _, r := range slices.Concat(spec.GetHard().GetResources(), spec.GetSoft().GetResources()) {
		if strings.Contains(r.Name+r.Value, ",") {
			return reject("the request for resource %.60q holds a comma", r.Name)
		}
	}
	return nil
}
