package submit

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"gridiron/client/dialect"
	"gridiron/policy/options"
	"gridiron/policy/pattern"
	"gridiron/policy/shellword"
	"gridiron/proto/pb"
)

// stream is the value of -o or -e. The path is empty if the option was not given.
type stream struct{ host, path string }

var hostPrefix = pattern.LazyRegexp(`^([A-Za-z0-9][\w.-]*)?:`)

func (s *stream) name(value string) error {
	prefix := hostPrefix().FindString(value)
	s.host, s.path = strings.TrimSuffix(prefix, ":"), value[len(prefix):]
	if s.path == "" {
		return errEmpty
	}
	return nil
}

// keptStreams is the value of -k: the streams that are written as the job runs.
type keptStreams struct{ output, error, direct bool }

func setKeep(r *request, value string) error {
	if value != "n" && (value == "" || strings.Trim(value, "oed") != "") {
		return errors.New("write o, e, oe or n")
	}
	r.keep = &keptStreams{strings.Contains(value, "o"), strings.Contains(value, "e"), strings.Contains(value, "d")}
	return nil
}

func setJoin(r *request, value string) error {
	if value != "oe" && value != "eo" && value != "n" {
		return errors.New("write oe, eo or n")
	}
	r.Spec.Files.Merge, r.Spec.Files.MergeIntoError = value != "n", value == "eo"
	return nil
}

const (
	home = "~/"
	// memberMark is PBS Pro's place for a member's number in a path.
	memberMark = "^array_index^"
)

// streamFields are a spec's fields for one of the two streams. The stream is either written where it belongs, or delivered there afterwards.
type streamFields struct {
	letter    string
	written   *[]*pb.HostPath
	delivered **pb.HostPath
}

func bothStreams(files *pb.Files) [2]streamFields {
	return [2]streamFields{{"o", &files.Output, &files.DeliverOutput}, {"e", &files.Error, &files.DeliverError}}
}

func (r *request) finishStreams() {
	files, keep := r.Spec.Files, cmp.Or(r.keep, &keptStreams{})
	if r.Spec.Session != nil {
		if r.output.path+r.error.path != "" || r.keep != nil {
			r.warn("-o, -e and -k have no effect on an interactive job")
		}
		return
	}
	r.direct(bothStreams(files)[0], r.output, keep.output)
	r.direct(bothStreams(files)[1], r.error, keep.error)
	// If each named path holds memberMark, the member's number need not be added as a suffix.
	marks := func(s stream) bool { return s.path == "" || strings.Contains(s.path, memberMark) }
	if r.command != qalter && r.output.path+r.error.path != "" && marks(r.output) && marks(r.error) {
		files.TaskSuffix = ""
	}
}

// direct decides where one stream goes. It leaves a stream as it is if no option speaks of it.
func (r *request) direct(out streamFields, named stream, kept bool) {
	target := *out.delivered
	atHome := len(*out.written) == 1 && string((*out.written)[0].Path) == home
	if named.path != "" {
		target = r.resolve(named)
	} else if len(*out.written) == 1 && !atHome {
		target = (*out.written)[0]
	}
	blank := dialect.IsTorque(r.Spec) && target == nil && *out.written == nil
	if named.path == "" && r.keep == nil && !blank {
		return
	}
	target = cmp.Or(target, &pb.HostPath{Path: []byte(strings.TrimSuffix(cmp.Or(r.workdir, string(r.Spec.Origin)), "/") + "/")})
	switch {
	case kept && !r.keep.direct || atHome && r.keep == nil:
		if named.path != "" {
			r.warn("-" + out.letter + " has no effect on a stream that -k keeps in the home folder")
		}
		*out.written, *out.delivered = []*pb.HostPath{{Path: []byte(home)}}, nil
	case kept || string(target.Path) == os.DevNull || !dialect.IsTorque(r.Spec):
		if named.path != "" && target.Host != "" && string(target.Path) != os.DevNull {
			r.warn("the host in -" + out.letter + " has no effect on a stream that is written while the job runs")
		}
		*out.written, *out.delivered = []*pb.HostPath{{Path: target.Path}}, nil
	default:
		*out.written, *out.delivered = nil, target
	}
}

var variableUse = pattern.LazyRegexp(`\$(\w+|\{\w+\})`)

// known gives a variable of the job if its value is known by now, and otherwise "".
func (r *request) known(name string) string {
	if value, _ := options.LookupVariable(r.Exported(), name); value != "" && !isLate(name) && !strings.HasPrefix(name, "PBS_") {
		return value
	}
	return map[string]string{
		"PBS_O_WORKDIR": cmp.Or(r.workdir, string(r.Spec.Origin)), "PBS_O_HOME": os.Getenv("HOME"), "HOME": os.Getenv("HOME"),
	}[name]
}

// isLate reports whether only the executing host knows a variable, whatever -V brings along.
func isLate(name string) bool {
	return name == "HOSTNAME" || name == "USER" || name == "LOGNAME" || strings.HasPrefix(name, "MOAB_") ||
		strings.HasPrefix(name, "PBS_") && name != "PBS_O_WORKDIR" && name != "PBS_O_HOME"
}

// expand fills in the variables that are known by now, since one of them may make the path absolute. The executing host does the rest.
func (r *request) expand(path string) string {
	plain := func(text string) string {
		return variableUse().ReplaceAllStringFunc(text, func(use string) string { return cmp.Or(r.known(strings.Trim(use, "${}")), use) })
	}
	return shellword.ReplaceForms(path, func(form shellword.Form) string {
		if isLate(form.Name) || r.known(form.Name) == "" && !form.Chooses() {
			return plain(form.Text)
		}
		return form.Expand(func(name string) string {
			if name == form.Name {
				return r.known(name)
			}
			return plain("${" + name + "}") // the default in ${TAG:-$PBS_JOBID} has to wait
		})
	}, plain)
}

// resolve gives the whole path. With a host, a relative one starts at the home folder there.
func (r *request) resolve(s stream) *pb.HostPath {
	path := fromHome(r.expand(strings.ReplaceAll(s.path, memberMark, "${PBS_ARRAY_INDEX}")))
	path = cmp.Or(path, "./") // a form may come to nothing
	if s.host != "" && path[0] != '/' && path[0] != '~' {
		path = fromHome(home + path)
	}
	if strings.Contains(path, "$(") || strings.Contains(path, "`") {
		r.warn("no command is run for a path, so the file is called " + path)
	}
	path, host := r.absolute(path), remoteHost(s.host)
	if host == "" && !strings.ContainsAny(path, "~") {
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			path = strings.TrimSuffix(path, "/") + "/"
		} else if _, err := os.Stat(filepath.Dir(path)); errors.Is(err, fs.ErrNotExist) && !strings.Contains(filepath.Dir(path), "$") {
			r.warn("there is no folder " + filepath.Dir(path) + ", so the job's output cannot go there until you make it")
		}
	}
	return &pb.HostPath{Host: host, Path: []byte(path)}
}

// remoteHost gives "" for a name of this host. Either name may lack the domain.
func remoteHost(name string) string {
	own, _ := os.Hostname() // Linux always has one
	given, own := strings.ToLower(name)+".", strings.ToLower(own)+"."
	if given == "localhost." || strings.HasPrefix(given, own) || strings.HasPrefix(own, given) {
		return ""
	}
	return name
}
