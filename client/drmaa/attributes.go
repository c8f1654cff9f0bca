package drmaa

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/client/dialect"
	"gridiron/client/render"
	"gridiron/client/submission"
	"gridiron/policy/options"
	"gridiron/policy/pattern"
	"gridiron/policy/reslist"
	"gridiron/proto/pb"
)

// The attributes that are read by name.
const (
	remoteCommand       = "drmaa_remote_command"
	arguments           = "drmaa_v_argv"
	workingDirectory    = "drmaa_wd"
	jobCategory         = "drmaa_job_category"
	nativeSpecification = "drmaa_native_specification"
)

type shape string

const (
	scalar shape = "scalar"
	vector shape = "vector"
)

// draft is a job that attributes are being laid over.
type draft struct {
	*submission.Job
	// transfers holds the letters of the streams that belong on another host.
	transfers string
	// limits are the time limits that attributes have set so far.
	limits map[string]time.Duration
}

type attribute struct {
	name  string
	shape shape
	// apply is nil for the attributes from which the draft is made.
	apply func(d *draft, values []string) error
}

// attributes are applied in this order, over whatever options have said.
var attributes = []attribute{
	{remoteCommand, scalar, nil},
	{jobCategory, scalar, nil},
	{nativeSpecification, scalar, nil},
	{"drmaa_js_state", scalar, choice("drmaa_hold", "drmaa_active", setHold)},
	{workingDirectory, scalar, text(setDirectory)},
	{"drmaa_job_name", scalar, text(func(d *draft, name string) error { d.Spec.Name, d.Spec.DefaultName = []byte(name), false; return nil })},
	{"drmaa_transfer_files", scalar, text(setTransfers)},
	{"drmaa_input_path", scalar, text(setInput)},
	{"drmaa_output_path", scalar, text(func(d *draft, path string) error {
		return d.direct("o", path, &d.Spec.Files.Output, &d.Spec.Files.DeliverOutput)
	})},
	{"drmaa_error_path", scalar, text(func(d *draft, path string) error {
		return d.direct("e", path, &d.Spec.Files.Error, &d.Spec.Files.DeliverError)
	})},
	{"drmaa_join_files", scalar, choice("y", "n", func(d *draft, join bool) { d.Spec.Files.Merge, d.Spec.Files.MergeIntoError = join, false })},
	{"drmaa_block_email", scalar, text(blockMail)},
	{"drmaa_start_time", scalar, moment(func(d *draft, at *timestamppb.Timestamp) { d.Spec.NotBefore = at })},
	{"drmaa_deadline_time", scalar, moment(setDeadline)},
	{"drmaa_wct_hlimit", scalar, limit("h_rt")},
	{"drmaa_wct_slimit", scalar, limit("s_rt")},
	{"drmaa_duration_hlimit", scalar, limit("h_rt")},
	{"drmaa_duration_slimit", scalar, limit("s_rt")},
	{arguments, vector, nil},
	{"drmaa_v_env", vector, addVariables},
	{"drmaa_v_email", vector, func(d *draft, addresses []string) error { d.Spec.Mail.Recipients = addresses; return nil }},
}

func attributeNames(of shape) []string {
	fitting := render.Filter(attributes, func(a attribute) bool { return a.shape == of })
	return render.Map(fitting, func(a attribute) string { return a.name })
}

// checkedLate lists the attributes that may hold anything until the job is run, as in Grid Engine's library.
// Programs keep unfinished values in them.
var checkedLate = []string{workingDirectory, "drmaa_input_path", "drmaa_output_path", "drmaa_error_path", "drmaa_start_time", "drmaa_v_env"}

// check tries values on a blank array, so that the call that sets a bad value reports it.
func check(of shape, name string, values []string) error {
	i := slices.IndexFunc(attributes, func(a attribute) bool { return a.name == name && a.shape == of })
	if i < 0 {
		return fail(invalidArgument, "there is no %s attribute %.60q", of, name)
	}
	if slices.Contains(checkedLate, name) {
		return nil
	}
	blank := &pb.JobSpec{Files: &pb.Files{}, Mail: &pb.Mail{}, Hard: &pb.ResourceRequest{}, Tasks: []*pb.Range{{}}}
	return attributes[i].set(&draft{Job: submission.NewJob(blank), limits: map[string]time.Duration{}}, values)
}

func (a attribute) set(d *draft, values []string) error {
	if a.apply == nil || len(values) == 0 {
		return nil
	}
	err := a.apply(d, values)
	if err == nil {
		return nil
	}
	code := invalidFormat
	if known, ok := errors.AsType[*failure](err); ok {
		code = known.code
	}
	return fail(code, "%s: %v", a.name, err)
}

// text makes an attribute that the empty string leaves unset.
func text(set func(*draft, string) error) func(*draft, []string) error {
	return func(d *draft, values []string) error {
		if values[0] == "" {
			return nil
		}
		return set(d, values[0])
	}
}

func choice(yes, no string, set func(*draft, bool)) func(*draft, []string) error {
	return text(func(d *draft, value string) error {
		if value != yes && value != no {
			return fail(invalidValue, "write %s or %s, not %.60q", yes, no, value)
		}
		set(d, value == yes)
		return nil
	})
}

func moment(set func(*draft, *timestamppb.Timestamp)) func(*draft, []string) error {
	return text(func(d *draft, value string) error {
		at, err := parseMoment(value, time.Now())
		set(d, timestamppb.New(at))
		return err
	})
}

// limit refuses the empty string, which is what python-drmaa 0.7 makes of a number.
func limit(resource string) func(*draft, []string) error {
	return func(d *draft, values []string) error {
		span, err := parseSpan(values[0])
		if err != nil {
			return err
		}
		d.limits[resource] = min(span, cmp.Or(d.limits[resource], span))
		if resource != reslist.RunTime && dialect.IsTorque(d.Spec) {
			return fail(denied, "a Torque job has no soft time limit")
		}
		return dialect.AskAsGridEngine(d.Spec, resource, fmt.Sprint(int64(d.limits[resource].Seconds())))
	}
}

func setHold(d *draft, held bool) { d.Holds = render.If(held, []pb.Hold{pb.Hold_HOLD_USER}) }

func blockMail(d *draft, value string) error {
	if strings.HasPrefix(value, "1") {
		d.Spec.Mail = &pb.Mail{Never: true}
	} else if value != "0" {
		d.Warn("drmaa_block_email is %.60q, and only 1 blocks mail", value)
	}
	return nil
}

func setDeadline(d *draft, at *timestamppb.Timestamp) {
	d.Spec.Deadline = at
	d.Warn("drmaa_deadline_time makes a job more urgent, as -dl does, but does not end it")
}

// addVariables gives the empty value to a name that stands alone.
func addVariables(d *draft, entries []string) error {
	variables, err := submission.Assignments(render.Map(entries, func(entry string) string {
		return entry + render.If(!strings.Contains(entry, "="), "=")
	}))
	d.Environment.Exported = options.MergeVariables(d.Environment.Exported, variables...)
	return err
}

func setTransfers(d *draft, letters string) error {
	d.transfers = letters
	if strings.Trim(letters, "ioe") != "" {
		return fail(invalidValue, "write some of the letters i, o and e")
	}
	return nil
}

const (
	homeMark    = "$drmaa_hd_ph$"
	workingMark = "$drmaa_wd_ph$"
	indexMark   = "$drmaa_incr_ph$"
)

// placeholders are what DRMAA's own placeholders in paths turn into. Neither dialect has these names.
func placeholders() []*pb.Binding {
	return []*pb.Binding{submission.Fact("DRMAA_INDEX", pb.Fact_FACT_TASK), submission.Fact("DRMAA_SCRATCH", pb.Fact_FACT_SCRATCH)}
}

const (
	home        = "${HOME}"
	index       = "${DRMAA_INDEX}"
	stagedInput = "${DRMAA_SCRATCH}/drmaa-input"
)

// expand leaves the home folder and the index for the executing host to fill in.
func (d *draft) expand(path string) (string, error) {
	if strings.Contains(path, indexMark) && len(d.Spec.Tasks) == 0 {
		return "", fail(denied, "%s is only for bulk jobs", indexMark)
	}
	for mark, folder := range map[string]string{homeMark: home, workingMark: "."} {
		if rest, found := strings.CutPrefix(path, mark); found {
			path = strings.TrimSuffix(folder+"/"+strings.TrimPrefix(rest, "/"), "/")
		}
	}
	if strings.Contains(path, homeMark) || strings.Contains(path, workingMark) {
		return "", errors.New("a placeholder for a folder can only begin a path")
	}
	return strings.ReplaceAll(path, indexMark, index), nil
}

func setDirectory(d *draft, path string) error {
	if strings.Contains(path, workingMark) {
		return fail(invalidValue, "it cannot depend on itself")
	}
	path, err := d.expand(path)
	d.Spec.Files.Directory = []byte(path)
	return err
}

// locate reads [HOST]:PATH. The host counts only for a stream that is transferred. Without a path it gives nil, for the default.
func (d *draft) locate(letter, value string) (at *pb.HostPath, transferred bool, err error) {
	host, path, found := strings.Cut(value, ":")
	switch plain := !found || strings.Contains(host, "/"); {
	case plain && dialect.IsTorque(d.Spec):
		host, path = "", value // Torque's library takes a path alone
	case plain:
		return nil, false, fail(invalidArgument, "write :PATH or HOST:PATH")
	case path == "":
		return nil, false, nil
	}
	path, err = d.expand(path)
	if err != nil || !strings.Contains(d.transfers, letter) {
		return &pb.HostPath{Path: []byte(path)}, false, err
	}
	if !absolute(path) {
		folder := string(d.Spec.Files.Directory)
		if !absolute(folder) {
			folder = home + "/" + folder
		}
		path = strings.TrimSuffix(folder, "/") + "/" + strings.TrimPrefix(path, "./")
	}
	return &pb.HostPath{Host: host, Path: []byte(path)}, true, nil
}

func absolute(path string) bool { return strings.HasPrefix(path, "/") || strings.HasPrefix(path, home) }

func setInput(d *draft, value string) error {
	at, transferred, err := d.locate("i", value)
	if at == nil {
		return err
	}
	if transferred {
		d.Spec.Files.StageIn = append(d.Spec.Files.StageIn, &pb.Transfer{Local: []byte(stagedInput), Remote: at})
		at = &pb.HostPath{Path: []byte(stagedInput)}
	}
	d.Spec.Files.Input = []*pb.HostPath{at}
	return err
}

func (d *draft) direct(letter, value string, written *[]*pb.HostPath, delivered **pb.HostPath) error {
	at, transferred, err := d.locate(letter, value)
	if at == nil {
		return err
	}
	*written, *delivered = []*pb.HostPath{at}, nil
	if transferred {
		*written, *delivered = nil, at
	}
	return err
}

var momentForm = pattern.LazyRegexp(`^(?:(?:(?:(\d\d)?(\d\d)/)?(\d\d)/)?(\d\d) +)?(\d\d):(\d\d)(?::(\d\d))?(?: +([-+])(\d\d):(\d\d))?$`)

// parseMoment reads [[[[CC]YY/]MM/]DD] hh:mm[:ss] [{-|+}UU:uu]. The fields that are
// left out are today's. If that time has passed, the result is the next day, month or year that fits.
func parseMoment(text string, now time.Time) (time.Time, error) {
	const century, year, month, day, hour, minute, second, sign, zoneHours, zoneMinutes = 1, 2, 3, 4, 5, 6, 7, 8, 9, 10
	bad := fmt.Errorf("%.60q is not a time: write [[[[CC]YY/]MM/]DD] hh:mm[:ss] [{-|+}UU:uu]", text)
	fields := momentForm().FindStringSubmatch(strings.TrimSpace(text))
	if fields == nil {
		return time.Time{}, bad
	}
	or := func(field, otherwise int) int {
		if n, err := strconv.Atoi(fields[field]); err == nil {
			return n
		}
		return otherwise
	}
	if or(hour, 0) > 23 || or(minute, 0) > 59 || or(second, 0) > 61 || or(zoneHours, 0) > 14 || or(zoneMinutes, 0) > 59 {
		return time.Time{}, bad
	}
	if fields[sign] != "" {
		offset := or(zoneHours, 0)*3600 + or(zoneMinutes, 0)*60
		if fields[sign] == "-" {
			offset = -offset
		}
		now = now.In(time.FixedZone("", offset))
	}
	// The 29th of February may be eight years away.
	for step := range 9 {
		y, m, d := or(century, now.Year()/100)*100+or(year, now.Year()%100), time.Month(or(month, int(now.Month()))), or(day, now.Day())
		switch {
		case fields[day] == "":
			y, m, d = time.Date(y, m, d+step, 0, 0, 0, 0, time.UTC).Date()
		case fields[month] == "":
			y, m, _ = time.Date(y, m+time.Month(step), 1, 0, 0, 0, 0, time.UTC).Date()
		case fields[year] == "":
			y += step
		}
		date := time.Date(y, m, d, 0, 0, 0, 0, time.UTC)
		at := time.Date(y, m, d, or(hour, 0), or(minute, 0), or(second, 0), 0, now.Location())
		// A program that writes the present minute does not mean tomorrow.
		if date.Month() == m && date.Day() == d && (fields[year] != "" || at.After(now.Add(-time.Minute))) {
			return at, nil
		}
	}
	return time.Time{}, bad
}

// parseSpan reads [[h:]m:]s.
func parseSpan(text string) (time.Duration, error) {
	const longest = 100 * 365 * 24 * 3600
	pieces := strings.Split(text, ":")
	seconds, valid := uint64(0), len(pieces) <= 3
	for _, piece := range pieces {
		n, err := strconv.ParseUint(piece, 10, 32)
		seconds, valid = seconds*60+n, valid && err == nil
	}
	if !valid || seconds == 0 || seconds > longest {
		return 0, fmt.Errorf("%.60q is not a length of time: write [[h:]m:]s, from a second to a century", text)
	}
	return time.Duration(seconds) * time.Second, nil
}
