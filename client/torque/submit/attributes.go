package submit

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"gridiron/client/torque/pbs"
	"gridiron/execd/host/passwd"
	"gridiron/policy/pattern"
	"gridiron/policy/reslist"
	"gridiron/proto/pb"
)

// attributes are the attributes of -W. To add one, add an entry.
var attributes = map[string]struct {
	takenBy command
	apply   func(r *request, value string) error
}{
	"block":       {submits, func(r *request, value string) (err error) { r.Sync, err = parseTruth(value); return err }},
	"depend":      {all, addDependencies},
	"group_list":  {all, setGroup},
	"interactive": {submits, func(r *request, value string) (err error) { r.interactive, err = parseTruth(value); return err }},
	"stagein":     {all, func(r *request, value string) error { return r.stage("stagein", &r.Spec.Files.StageIn, value) }},
	"stageout":    {all, func(r *request, value string) error { return r.stage("stageout", &r.Spec.Files.StageOut, value) }},
	"umask":       {all, setUmask},
	"x":           {all, setExtension},
}

// ineffectiveAttributes are those of Torque and PBS Pro that can mean nothing here, each with the reason.
var ineffectiveAttributes = map[string]string{
	"fault_tolerant":         hostLoss,
	"tolerate_node_failures": hostLoss,
	"job_radix":              "the server starts a job on all of its hosts",
	"run_count":              "the server counts a job's runs",
	"sandbox":                "the job starts at home, and has a private folder in $TMPDIR",
}

const hostLoss = "a job ends when one of its hosts is lost"

func attributeNames() string {
	names := slices.Sorted(maps.Keys(attributes))
	return strings.Join(names[:len(names)-1], ", ") + " or " + names[len(names)-1]
}

// nextAttribute finds the end of a value, which may itself be a list.
var nextAttribute = pattern.LazyRegexp(`,\s*\w+\s*=|$`)

// bareExtension is a request for Maui without the x= before it, which Torque supplies.
var bareExtension = pattern.LazyRegexp(`^\w+:`)

func addAttributes(r *request, text string) error {
	if bareExtension().MatchString(text) {
		text = "x=" + text
	}
	for text != "" {
		end := nextAttribute().FindStringIndex(text)[0]
		name, value, _ := strings.Cut(text[:end], "=")
		name, text = strings.TrimSpace(name), strings.TrimPrefix(text[end:], ",")
		attribute := attributes[name]
		if why, known := ineffectiveAttributes[name]; known {
			attribute.apply = warn(fmt.Sprintf("-W %s has no effect: %s", name, why))
		} else if attribute.takenBy&r.command == 0 {
			return pbs.UnknownAttribute.With(fmt.Sprintf("detected presence of an unknown attribute: %.60s", name))
		}
		if err := attribute.apply(r, strings.Trim(value, `"' `)); err != nil {
			return err
		}
	}
	return nil
}

// withoutHost reads GROUP[@HOST]. Only the name service can tell a host from the domain in a group such as lab@ad.example.com.
func withoutHost(entry string) (string, error) {
	if strings.Count(entry, "@") == 1 {
		if whole, err := passwd.IsGroup(context.Background(), entry); whole || err != nil {
			return entry, err
		}
	}
	group, _ := pattern.SplitUser(entry)
	return group, nil
}

func setGroup(r *request, value string) error {
	groups := pattern.List(value)
	if len(groups) != 1 {
		return errors.New("name one group")
	}
	group, err := withoutHost(pattern.Unescape(groups[0]))
	if err != nil {
		return err
	}
	r.Spec.Group = group
	r.places[r.Spec.Group] = r.place
	return checkText(value)
}

func setUmask(r *request, value string) error {
	mask, err := strconv.ParseUint(value, 8, 9)
	if err != nil {
		return errors.New("write a umask in octal, such as 027")
	}
	r.Spec.Files.Umask = new(uint32(mask))
	return nil
}

// setExtension reads NAME:VALUE;NAME:VALUE, which is Maui's way to ask for what Moab also takes with -l.
func setExtension(r *request, value string) error {
	for extension := range strings.FieldsFuncSeq(value, func(r rune) bool { return r == ';' }) {
		name, asked := extension, ""
		if i := strings.IndexAny(extension, ":="); i >= 0 {
			name, asked = extension[:i], strings.Join(pattern.List(extension[i+1:]), "+")
		}
		name = strings.ToLower(strings.TrimSpace(name))
		if name == "naccesspolicy" {
			asked = strings.ToLower(asked)
		} else if name == reslist.AdvRes && asked == "" {
			name, asked = "flags", reslist.AdvRes
		}
		keyword := reslist.Lookup(name)
		if asked == "" || keyword == nil || keyword.Form != reslist.Extension && !slices.Contains([]string{"naccesspolicy", reslist.Signal}, name) {
			r.warn(fmt.Sprintf("-W x=%.60s has no effect", extension))
		} else if err := r.ask(name, asked); err != nil {
			return err
		}
	}
	return nil
}

var transferForm = pattern.LazyRegexp(`^(.+?)@([\w.-]+):(.+)$`)

// stage reads LOCAL@HOST:REMOTE,... A relative path starts at the job's folder on the node, and at the home folder on the host.
func (r *request) stage(name string, transfers *[]*pb.Transfer, value string) error {
	if r.first(name) {
		*transfers = nil
	}
	for piece := range strings.FieldsFuncSeq(value, func(r rune) bool { return r == ',' }) {
		parts := transferForm().FindStringSubmatch(strings.TrimSpace(piece))
		if parts == nil {
			return fmt.Errorf("write each file of %s as LOCAL@HOST:REMOTE", name)
		}
		*transfers = append(*transfers, &pb.Transfer{Local: []byte(parts[1]), Remote: &pb.HostPath{Host: remoteHost(parts[2]), Path: []byte(parts[3])}})
	}
	return nil
}

var (
	dependencyKind = pattern.LazyRegexp(`^(after|before)(start|ok|notok|any|)(array)?$`)
	// memberCount is the [2] of 7[][2], 7[][2].head and 7[].head[2].
	memberCount = pattern.LazyRegexp(`^(\d+\[\][^\[]*)\[(\d{1,9})\](.*)$`)

	events = map[string]pb.Dependency_Event{
		"": pb.Dependency_EVENT_STARTED, "start": pb.Dependency_EVENT_STARTED,
		"ok": pb.Dependency_EVENT_SUCCEEDED, "notok": pb.Dependency_EVENT_FAILED, "any": pb.Dependency_EVENT_ENDED,
	}
)

// addDependencies reads KIND:JOB:JOB,KIND:JOB. With qalter, an empty value takes all of them away.
func addDependencies(r *request, value string) error {
	spec := r.Spec
	if r.first("depend") {
		byName := slices.DeleteFunc(spec.Dependencies, func(d *pb.Dependency) bool { return len(d.Jobs) == 0 })
		spec.Dependencies, spec.Dependants, spec.Awaited = byName, nil, 0
	}
	if value == "" && r.command == qalter {
		return nil
	}
	for term := range strings.SplitSeq(strings.Trim(value, ", "), ",") {
		kind, jobs, _ := strings.Cut(strings.TrimSpace(term), ":")
		if err := r.depend(kind, jobs); err != nil {
			return pbs.BadDependency.With(err.Error())
		}
	}
	return nil
}

func (r *request) depend(kind, jobs string) error {
	// A list that a loop has built may have a colon to spare.
	names, parts := strings.FieldsFunc(jobs, func(r rune) bool { return r == ':' || r == ' ' }), dependencyKind().FindStringSubmatch(kind)
	switch count, err := strconv.ParseUint(jobs, 10, 31); {
	case kind == "on" && err == nil:
		r.Spec.Awaited = uint32(count)
		return nil
	case parts == nil:
		return fmt.Errorf("%.60q is not on:COUNT, nor after, afterok, afternotok, afterany or one of their before and array forms", kind)
	case len(names) == 0:
		return fmt.Errorf("%s names no job", kind)
	}
	into := &r.Spec.Dependencies
	if parts[1] == "before" {
		into = &r.Spec.Dependants
	}
	for _, name := range names {
		dependency := &pb.Dependency{Event: events[parts[2]]}
		if counted := memberCount().FindStringSubmatch(name); counted != nil {
			count, _ := strconv.ParseUint(counted[2], 10, 32) // nine digits fit
			name, dependency.Count = counted[1]+counted[3], uint32(count)
		}
		job, ok := pbs.ParseID(name)
		if !ok {
			return fmt.Errorf("%.60q is not a job's id", name)
		}
		dependency.Job = uint64(job.Job)
		if job.Member {
			dependency.Task = new(uint32(job.Task))
		}
		*into, r.places[fmt.Sprint(job.Job)] = append(*into, dependency), r.place
	}
	return nil
}
