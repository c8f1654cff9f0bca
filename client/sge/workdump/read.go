package workdump

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/client/cli"
	"gridiron/client/render"
	"gridiron/client/script"
	"gridiron/client/sge/submit"
	"gridiron/client/takeover"
	"gridiron/policy/options"
	"gridiron/policy/pattern"
	"gridiron/policy/taskset"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

// Reader makes the names in a dump this cluster's.
type Reader struct {
	// Host spells a host as the cluster does.
	Host func(name string) string
	// User finds an account, with its groups.
	User func(ctx context.Context, name string) (*pb.User, error)
}

// Read reads the work in a dump. It gives nil if the dump has none.
func (r Reader) Read(ctx context.Context, dump string) (*takeover.Work, error) {
	dir := filepath.Join(dump, Folder)
	if _, err := os.Lstat(dir); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if _, err := os.ReadDir(dir); err != nil {
		return nil, fmt.Errorf("%s: %s", dir, cli.Reason(err))
	}
	in := &reading{Reader: r, Work: takeover.NewWork(), dir: dir, users: map[string]*pb.User{}}
	in.Taken = in.has(takenFile)
	return in.Work, errors.Join(in.eachLine(queuesFile, in.readQueueState), in.eachLine(usageFile, in.readUsage), in.readReservations(ctx), in.readJobs(ctx))
}

type reading struct {
	Reader
	*takeover.Work
	dir   string
	users map[string]*pb.User
	tasks taskTable
	// moved has the jobs that have waiting tasks, and whose files a manager has not removed.
	moved map[uint64]job
}

func (r *reading) has(name string) bool {
	_, err := os.Lstat(filepath.Join(r.dir, name))
	return !errors.Is(err, fs.ErrNotExist)
}

// eachLine takes a missing file for an empty one, since removing a file is how a manager leaves its part out.
func (r *reading) eachLine(name string, take func(line string) error) error {
	if !r.has(name) {
		return nil
	}
	return cli.EachLine(filepath.Join(r.dir, name), take)
}

func (r *reading) document(name string) (element, error) {
	path := filepath.Join(r.dir, name)
	text, err := os.ReadFile(path)
	document, malformed := parse(text)
	if err := cmp.Or(err, malformed); err != nil {
		return document, fmt.Errorf("%s: %s", path, cli.Reason(err))
	}
	return document, nil
}

func (r *reading) user(ctx context.Context, name string) (_ *pb.User, err error) {
	if r.users[name] == nil {
		r.users[name], err = r.User(ctx, name)
	}
	return r.users[name], err
}

// readQueueState leaves out the capital letters, which come from calendars and other queues.
func (r *reading) readQueueState(line string) error {
	words := append(strings.Fields(line), "")
	queue, host, found := strings.Cut(words[0], "@")
	if !found || len(words) > 3 {
		return errors.New("write QUEUE@HOST, and then d if it is disabled and s if it is suspended, as one word")
	}
	r.Queues = append(r.Queues, &pb.QueueState{Queue: queue, Host: r.Host(host), Disabled: strings.Contains(words[1], "d"), Suspended: strings.Contains(words[1], "s")})
	return nil
}

// readUsage reads one leaf of the share tree. Grid Engine does not count slots, so CPU time stands for those too.
func (r *reading) readUsage(line string) (err error) {
	values := map[string]string{}
	for item := range strings.SplitSeq(line, "\t") {
		name, value, _ := strings.Cut(item, "=")
		values[name] = value
	}
	number := func(name string) float64 {
		const most = 1e300
		n, malformed := strconv.ParseFloat(values[name], 64)
		if malformed != nil || !(n >= 0 && n < most) {
			err = fmt.Errorf("%s is not an amount", name)
		}
		return n
	}
	usage := &pb.Consumption{
		User: values["user_name"], Project: values["project_name"], SlotSeconds: number("cpu"),
		CpuSeconds: number("cpu"), MemoryGigabyteSeconds: number("mem"), IoGigabytes: number("io"),
	}
	counted, malformed := element{content: values["curr_time"]}.time()
	if usage.User+usage.Project != "" && usage.CpuSeconds+usage.MemoryGigabyteSeconds+usage.IoGigabytes > 0 {
		usage.Time, r.Usage = timestamppb.New(counted), append(r.Usage, usage)
	}
	return cmp.Or(err, malformed)
}

func (r *reading) readReservations(ctx context.Context) error {
	if !r.has(reservationsFile) {
		return nil
	}
	document, err := r.document(reservationsFile)
	for _, entry := range document.children() {
		number := uint64(entry.child("id").number())
		if reservation, err := r.reservation(ctx, entry); err != nil {
			r.Problems = append(r.Problems, &pb.ImportProblem{Subject: &pb.ImportProblem_Reservation{Reservation: number}, Message: err.Error()})
		} else {
			reservation.Id, r.Reservations = number, append(r.Reservations, reservation)
		}
	}
	return err
}

// reservation asks for the queue instances that were granted, since qrstat does not show what -q said.
func (r *reading) reservation(ctx context.Context, entry element) (*pb.Reservation, error) {
	parallel := entry.child("granted_parallel_environment")
	slots := &pb.Allocation{ParallelEnvironment: parallel.child("parallel_environment").text()}
	for _, granted := range append(entry.child("granted_slots_list").children(), entry.child("exec_queue_list").children()...) {
		queue, host, _ := strings.Cut(granted.attribute("queue_instance"), "@")
		count := element{content: granted.attribute("slots")}.number()
		slots.Shares = append(slots.Shares, &pb.Share{Queue: queue, Host: r.Host(host), Slots: uint32(count)})
	}
	words := render.If(slots.ParallelEnvironment != "", []string{"-pe", slots.ParallelEnvironment, parallel.child("slots").text()})
	users := func(list, prefix string) []string {
		return render.Map(entry.child(list).children(), func(acl element) string { return prefix + acl.attribute("user") })
	}
	for option, value := range map[string]string{
		"-N": entry.child("name").text(), "-A": entry.child("account").text(), "-masterq": entry.child("master").text(),
		"-q": render.Commas(slots.Shares, func(share *pb.Share) string { return share.Queue + "@" + share.Host }),
		"-l": render.Commas(entry.child("resource_list").children(), func(e element) string { return e.attribute("name") + "=" + e.attribute("type") }),
		"-u": strings.Join(append(users("acl_list", ""), users("xacl_list", "!")...), ","),
	} {
		words = append(words, render.If(value != "", []string{option, value})...)
	}
	submitted, badSubmission := entry.child("submission_time").time()
	start, badStart := entry.child("start_time").time()
	end, badEnd := entry.child("end_time").time()
	owner, unknown := r.user(ctx, entry.child("owner").text())
	reservation, err := submit.RebuildReservation(words, start, end)
	if err := cmp.Or(badSubmission, badStart, badEnd, unknown, err); err != nil {
		return nil, err
	}
	reservation.Owner, reservation.Submitted, reservation.Allocation = owner, timestamppb.New(submitted), slots
	return reservation, nil
}

func (r *reading) readJobs(ctx context.Context) (err error) {
	if r.tasks, err = readTaskTable(filepath.Join(r.dir, tasksFile)); err != nil {
		return err
	}
	r.moved = map[uint64]job{}
	numbers := slices.Sorted(maps.Keys(r.tasks))
	for _, number := range numbers {
		r.LastJob = number
		if name := (job{number: number}).file(xmlSuffix); r.tasks[number][waiting] != nil && r.has(name) {
			r.Note(number, r.open(number, name))
		}
		if !r.unfinished(number).Empty() {
			r.Staying = append(r.Staying, number)
		}
	}
	// After qalter, or once numbers have wrapped, a job may wait for one with a higher number.
	var add func(number uint64)
	added := map[uint64]bool{}
	add = func(number uint64) {
		if j, moved := r.moved[number]; moved && !added[number] {
			added[number] = true
			for _, other := range append(j.predecessors(predecessorsField), j.predecessors(taskPredecessorsField)...) {
				add(other)
			}
			r.Note(number, r.addJob(ctx, j))
		}
	}
	for _, number := range numbers {
		add(number)
	}
	return nil
}

func (r *reading) open(number uint64, name string) error {
	entry, err := r.document(name)
	if err != nil {
		return err
	}
	j, err := newJob(entry)
	if err != nil || j.number != number {
		return fmt.Errorf("%s does not describe it", filepath.Join(r.dir, name))
	}
	r.moved[number] = j
	return nil
}

// unfinished gives the tasks of a job that Grid Engine has still to finish.
func (r *reading) unfinished(number uint64) taskset.Set {
	_, moved := r.moved[number]
	tasks, _ := taskset.New(slices.Concat(r.tasks[number][staying], render.If(!moved, r.tasks[number][waiting]))) // ParseTasks has checked them
	return tasks
}

// blocked gives a job's tasks that wait for work in Grid Engine.
func (r *reading) blocked(j job) (tasks taskset.Set) {
	own := r.tasks.of(j, waiting)
	if slices.ContainsFunc(j.predecessors(predecessorsField), func(other uint64) bool { return !r.unfinished(other).Empty() }) {
		return own
	}
	for _, other := range j.predecessors(taskPredecessorsField) {
		tasks = tasks.Union(own.Covering(r.unfinished(other)))
	}
	return tasks
}

func (r *reading) addJob(ctx context.Context, j job) error {
	owner, unknownOwner := r.user(ctx, j.field("JB_owner").text())
	if uid := j.field("JB_uid").number(); unknownOwner == nil && int64(owner.Uid) != uid {
		unknownOwner = fmt.Errorf("user %s has uid %d on this host, but had %d in Grid Engine", owner.Name, owner.Uid, uid)
	}
	submitted, badTime := j.field("JB_submission_time").time()
	request, host, err := r.request(j)
	if err := cmp.Or(unknownOwner, badTime, err); err != nil {
		return err
	}
	blocked := r.blocked(j)
	if !blocked.Empty() {
		r.Blocked = append(r.Blocked, j.number)
	}
	tasks := r.tasks[j.number]
	r.Jobs = append(r.Jobs, &pb.ImportedJob{
		Job: j.number, Owner: owner, Host: r.Host(strings.ToValidUTF8(host, "?")), Request: request,
		UserHold: tasks[userHold], OperatorHold: tasks[operatorHold], SystemHold: tasks[systemHold],
		Inheritance: &pb.Inheritance{
			Submitted: timestamppb.New(submitted), Waiting: tasks[waiting], Failed: tasks[failed], Errors: j.errors(r.tasks.of(j, failed)),
			Restarted: tasks[restarted], Blocked: blocked.Ranges(),
		},
	})
	return nil
}

// internalPrefix begins the variables in which Grid Engine notes things for itself, such as O_HOME for $SGE_O_HOME.
const internalPrefix = "__SGE_PREFIX"

// request is what qsub would have sent, had it been Gridiron's.
func (r *reading) request(j job) (_ *pb.SubmitRequest, host string, err error) {
	call := submit.Call{Command: append([]string{j.field("JB_script_file").text()}, j.field("JB_job_args").each("ST_name")...), Originals: map[string]string{}}
	var unknown []string
	if call.Options, unknown, err = j.options(); err != nil {
		return nil, "", err
	}
	for _, field := range unknown {
		r.Unknown[field] = append(r.Unknown[field], j.number)
	}
	for _, v := range variables(j.field("JB_env_list")) {
		switch name, original := strings.CutPrefix(string(v.Name), internalPrefix+"__O_"); {
		case original:
			call.Originals[name] = string(v.Value)
		case strings.HasPrefix(name, internalPrefix), name == "TERM" && len(v.Value) == 0:
		default:
			call.Exported = append(call.Exported, v)
		}
	}
	if call.Script, err = r.script(j); err != nil {
		return nil, "", err
	}
	request, err := call.Rebuild()
	if err == nil {
		request.Spec.Context = variables(j.field("JB_context"))
	}
	return request, call.Originals["HOST"], err
}

func (r *reading) script(j job) (*script.File, error) {
	switch {
	case j.binary():
		return nil, nil
	case !r.Taken: // the job is only checked
		return &script.File{Content: []byte("\n")}, nil
	}
	path := filepath.Join(r.dir, j.file(scriptSuffix))
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %s", path, cli.Reason(err))
	}
	return script.Read(path, bytes.NewReader(content), wire.MaxScript)
}

func variables(list element) []*pb.Variable {
	return render.Map(list.children(), func(v element) *pb.Variable {
		return options.Variable(v.child("VA_variable").text(), v.child("VA_value").text())
	})
}

// errorPrefix is the time, and the uid and process of a shepherd.
var errorPrefix = pattern.LazyRegexp(`^(\S+ \S+) \[\d+:\d+\]: (?:error: )?`)

// errors says why each of the failed tasks is in the error state.
func (j job) errors(failed taskset.Set) (list []*pb.TaskError) {
	for _, task := range j.field("JB_ja_tasks").children() {
		number, messages := uint32(task.child("JAT_task_number").number()), task.child("JAT_message_list").each("QIM_message")
		if !taskset.Contains(failed.Ranges(), number) || len(messages) == 0 {
			continue
		}
		message, at := messages[len(messages)-1], time.Now()
		if prefix := errorPrefix().FindStringSubmatch(message); prefix != nil {
			if written, err := time.ParseInLocation("01/02/2006 15:04:05", prefix[1], time.Local); err == nil {
				message, at = message[len(prefix[0]):], written
			}
		}
		verdict := &pb.Verdict{Cause: pb.Cause_CAUSE_STEP_FAILED, Detail: wire.Text(message) + " (in Grid Engine)"}
		list = append(list, &pb.TaskError{Task: number, Time: timestamppb.New(at), Verdict: verdict})
	}
	return list
}
