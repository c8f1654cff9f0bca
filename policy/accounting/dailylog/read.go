package dailylog

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/policy/accounting"
	"gridiron/policy/jobattr"
	"gridiron/policy/jobattr/exitstatus"
	"gridiron/policy/pattern"
	"gridiron/policy/reslist"
	"gridiron/policy/taskset"
	"gridiron/proto/pb"
)

var (
	lineForm = pattern.LazyRegexp(`^\d\d/\d\d/\d{4} \d\d:\d\d:\d\d;`)
	// Before version 2.5, Torque wrote a member as 7-2.
	idForm = pattern.LazyRegexp(`^(\d+)(?:\[(\d+)\]|-(\d+)|(\[\]))?(?:\.|$)`)
)

// IsLine tells a line of the daily log from one of Grid Engine's accounting.
func IsLine(line string) bool { return lineForm().MatchString(line) }

// A Reader takes the lines of a log in order. The zero value is ready.
type Reader struct {
	// deleters has who asked for the deletion of a job, until the job ends.
	deleters map[string]string
	// seen has the runs so far, since Torque may write an end twice.
	seen map[run]bool
}

type run struct {
	job, task  uint32
	start, end int64
}

// Read gives the run that a line tells the end of, or nil for any other line.
func (r *Reader) Read(line string) (*pb.AccountingRecord, error) {
	fields := strings.SplitN(line, ";", 4)
	if len(fields) < 4 || len(fields[1]) != 1 || !IsLine(line) {
		return nil, errors.New("it does not have the form MM/DD/YYYY HH:MM:SS;TYPE;JOB;ATTRIBUTES")
	}
	if r.seen == nil {
		r.deleters, r.seen = map[string]string{}, map[run]bool{}
	}
	job := fields[2]
	switch kind(fields[1][0]) {
	case deleted:
		r.deleters[strings.Clone(job)] = readAttributes(fields[3]).text("requestor")
	case ended:
		e, err := readEnd(job, readAttributes(fields[3]), r.deleters[job])
		delete(r.deleters, job)
		key := run{uint32(e.GetJob()), e.GetTask(), e.GetStarted().GetSeconds(), e.GetEnded().GetSeconds()}
		if e == nil || r.seen[key] {
			return nil, err
		}
		r.seen[key] = true
		return e, nil
	}
	return nil, nil
}

// attributes are those of one line. Their methods keep the first mistake in err.
type attributes struct {
	list   []jobattr.Attribute
	values map[string]string
	err    error
}

// readAttributes takes a word without = for the rest of the value before it, since Torque quotes nothing.
func readAttributes(text string) *attributes {
	a := &attributes{values: map[string]string{}}
	for word := range strings.FieldsSeq(text) {
		if name, value, found := strings.Cut(word, "="); found {
			a.list = append(a.list, jobattr.Attribute{Name: name, Value: accounting.Unescape(value)})
		} else if len(a.list) > 0 && word != "-L" {
			a.list[len(a.list)-1].Value += " " + word
		}
	}
	for _, attribute := range a.list {
		a.values[attribute.Name] = attribute.Value
	}
	return a
}

// text copies the value, so that a record does not keep its whole line in memory.
func (a *attributes) text(name string) string {
	return strings.Clone(strings.ToValidUTF8(a.values[name], "?"))
}

func (a *attributes) check(name string, sound bool) {
	if !sound && a.err == nil {
		a.err = fmt.Errorf("%s cannot be %.60q", name, a.values[name])
	}
}

func (a *attributes) number(name string, least, most int64) int64 {
	n, err := strconv.ParseInt(cmp.Or(a.values[name], "0"), 10, 64)
	a.check(name, err == nil && least <= n && n <= most)
	return n
}

// time gives nil for 0, which is the start of a job that never began.
func (a *attributes) time(name string) *timestamppb.Timestamp {
	if seconds := a.number(name, 0, math.MaxUint32); seconds != 0 {
		return &timestamppb.Timestamp{Seconds: seconds}
	}
	return nil
}

func (a *attributes) amount(name string, form reslist.Form) uint64 {
	n, err := form.Amount(cmp.Or(a.values[name], "0"))
	a.check(name, err == nil)
	return n
}

func readEnd(job string, a *attributes, deleter string) (*pb.AccountingRecord, error) {
	parts := idForm().FindStringSubmatch(job)
	if parts == nil {
		return nil, fmt.Errorf("%.60q is not a job's id", job)
	} else if parts[4] != "" {
		return nil, nil // the members of an array have their own lines
	}
	number, badNumber := strconv.ParseUint(parts[1], 10, 32)
	task, badTask := strconv.ParseUint(cmp.Or(parts[2], parts[3], "0"), 10, 32)
	if badNumber != nil || badTask != nil || task > taskset.MaxTask {
		return nil, fmt.Errorf("%.60q is not a job's id", job)
	}
	for _, name := range []string{"user", "end", "Exit_status"} {
		if a.values[name] == "" {
			return nil, fmt.Errorf("the line has no %s; it may be cut short", name)
		}
	}
	_, submitHost, _ := strings.Cut(a.text("owner"), "@")
	e := &pb.AccountingRecord{
		Job: number, Task: uint32(task), Array: parts[2]+parts[3] != "", Name: []byte(a.values["jobname"]),
		Owner: a.text("user"), Group: a.text("group"), Account: a.text("account"), Queue: a.text("queue"), SubmitHost: submitHost,
		Submitted: a.time("ctime"), Started: a.time("start"), Ended: a.time("end"), Disposition: pb.Disposition_DISPOSITION_DONE,
		Starts: uint32(a.number("start_count", 0, math.MaxUint32)), Pid: uint32(a.number("session", math.MinInt32, math.MaxUint32)),
		Verdict: exitstatus.Verdict(int(a.number("Exit_status", math.MinInt32, math.MaxInt32))),
	}
	a.check("end", e.Ended != nil)
	if e.Array {
		e.Name = []byte(strings.TrimSuffix(string(e.Name), fmt.Sprint("-", task)))
	}
	if deleter != "" {
		e.Verdict.Cause, e.Verdict.Requester, e.Verdict.Detail = pb.Cause_CAUSE_DELETED, deleter, "deleted by "+deleter
	}
	a.readHosts(e)
	a.readGPUs(e)
	a.readRequest(e)
	a.readUsage(e)
	if a.err != nil {
		return nil, a.err
	}
	return e, nil
}

// readHosts reads exec_host in each of its forms: node1/0+node1/1, node1/0-1,5 and node1/0*2.
func (a *attributes) readHosts(e *pb.AccountingRecord) {
	var shares []*pb.Share
	for term := range strings.FieldsFuncSeq(a.text("exec_host"), func(r rune) bool { return r == '+' }) {
		host, processors, _ := strings.Cut(strings.ToLower(term), "/")
		if len(shares) == 0 || shares[len(shares)-1].Host != host {
			shares = append(shares, &pb.Share{Queue: e.Queue, Host: strings.Clone(host)})
		}
		for piece := range strings.SplitSeq(processors, ",") {
			count, sound := countProcessors(piece)
			a.check("exec_host", sound && host != "")
			shares[len(shares)-1].Slots += count
			e.Slots += count
		}
	}
	if len(shares) > 0 {
		e.Host = shares[0].Host
	}
	if len(shares) > 1 {
		e.Allocation = &pb.Allocation{Shares: shares}
	}
}

// readGPUs reads exec_gpus, such as node1-gpu/0+node1-gpu/1. It passes over a term of another form.
func (a *attributes) readGPUs(e *pb.AccountingRecord) {
	for term := range strings.SplitSeq(strings.ToLower(a.text("exec_gpus")), "+") {
		host, digits, _ := strings.Cut(term, "-gpu/")
		number, err := strconv.ParseUint(digits, 10, 16)
		if err != nil || e.Host == "" {
			continue
		}
		e.Allocation = jobattr.Allocation(e)
		if devices := e.Allocation.Devices; devices == nil || devices[len(devices)-1].Host != host {
			e.Allocation.Devices = append(e.Allocation.Devices, &pb.Devices{Host: host})
		}
		last := e.Allocation.Devices[len(e.Allocation.Devices)-1]
		last.Gpus = append(last.Gpus, uint32(number))
	}
}

func countProcessors(piece string) (count uint32, sound bool) {
	first, last, spans := strings.Cut(piece, "-")
	if _, times, repeated := strings.Cut(piece, "*"); repeated {
		first, last = "1", times
	} else if !spans {
		last = first
	}
	from, badFirst := strconv.ParseUint(first, 10, 20)
	to, badLast := strconv.ParseUint(last, 10, 20)
	return uint32(to - from + 1), badFirst == nil && badLast == nil && from <= to+1
}

// readRequest passes over a value that no job here could ask for, since the run has happened all the same.
func (a *attributes) readRequest(e *pb.AccountingRecord) {
	e.EnteredQueue, e.Category = e.Queue, "-q "+e.Queue
	for _, attribute := range a.list {
		name, asked := strings.CutPrefix(attribute.Name, resourcePrefix)
		if !asked || name == reslist.Nodect || name == reslist.NeedNodes {
			continue
		}
		if entry, err := reslist.Translate(strings.Clone(strings.ToValidUTF8(name, "?")), a.text(attribute.Name)); err == nil {
			e.Asked = append(e.Asked, entry)
		}
	}
	if seconds, err := reslist.Time.Amount(a.values[resourcePrefix+reslist.Walltime]); err == nil && seconds > 0 {
		e.Category += fmt.Sprintf(" -l %s=%d", reslist.RunTime, seconds)
	}
}

func (a *attributes) readUsage(e *pb.AccountingRecord) {
	memory := a.amount("resources_used.mem", reslist.Size)
	e.Usage = &pb.Usage{
		UserTime:        &durationpb.Duration{Seconds: int64(min(a.amount("resources_used.cput", reslist.Time), uint64(math.MaxInt64/time.Second)))},
		PeakMemoryBytes: memory, MaxRssBytes: memory,
	}
}
