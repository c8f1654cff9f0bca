package status

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"gridiron/client/cli"
	"gridiron/client/jobinfo"
	"gridiron/client/render"
	"gridiron/client/torque"
	"gridiron/client/torque/pbs"
	"gridiron/policy/id"
	"gridiron/policy/taskset"
	"gridiron/proto/pb"
)

// session is one call of a command, and what it has fetched.
type session struct {
	*torque.Call
	// snapshot is the status that was last fetched, and now is when that was.
	snapshot *pb.StatusResponse
	now      time.Time
}

func Synopses() []cli.Synopsis {
	return []cli.Synopsis{qstat.Synopsis(), qselect.Synopsis(), tracejob.Synopsis()}
}

// fetch takes a new snapshot, which includes the jobs that are still listed as complete, unless the request asks for more of them.
func (sess *session) fetch(request *pb.StatusRequest) (err error) {
	request.Ended, request.AllUsers = cmp.Or(request.Ended, pb.StatusRequest_ENDED_LATELY), len(request.Users) == 0
	sess.snapshot, err = sess.Cluster.Status(sess.Ctx, request)
	sess.now = time.Now()
	return err
}

// find returns the job, array or member that an id names in the snapshot.
func (sess *session) find(name pbs.ID) (entry, error) {
	i, found := slices.BinarySearchFunc(sess.snapshot.Jobs, uint64(name.Job), func(job *pb.JobStatus, number uint64) int { return cmp.Compare(job.Id, number) })
	ours := name.At(sess.snapshot.Head)
	if ours {
		name.Server = sess.snapshot.Head
	}
	unknown := &pbs.Error{Code: pbs.UnknownJob, Detail: " " + name.String()}
	switch {
	case ours && slices.Contains(sess.snapshot.HiddenJobs, uint64(name.Job)):
		return entry{}, &pbs.Error{Code: pbs.Unauthorized, Detail: " " + name.String()}
	case !ours || !found || name.Array && !sess.snapshot.Jobs[i].Array:
		return entry{}, unknown
	}
	job := entryOf(sess.snapshot.Jobs[i], sess.snapshot.Head)
	if !name.Member {
		return job, nil
	}
	records, err := sess.endedMembers(job.JobStatus, name.Selector().Tasks)
	if err != nil {
		return entry{}, err
	}
	for _, s := range memberRanges(job, records) {
		if taskset.Contains([]*pb.Range{s.tasks}, uint32(name.Task)) {
			s.id = name
			return s.entry, nil
		}
	}
	return entry{}, unknown
}

// memberRange is members of an array that are in the same state. Without tasks, it is a job that is no array.
type memberRange struct {
	entry
	tasks *pb.Range
}

// memberRanges lists an array's members in order. Those that have ended are known only from the records.
func memberRanges(array entry, records []*pb.AccountingRecord) (all []memberRange) {
	if !array.Array {
		return []memberRange{{entry: array}}
	}
	blank := entry{JobStatus: array.JobStatus, id: array.id}
	for _, run := range array.Runs {
		all = append(all, memberRange{blank.asRunning(run), taskset.Single(run.Task)})
	}
	for _, w := range array.Waiting {
		for _, tasks := range w.Tasks {
			all = append(all, memberRange{blank.asWaiting(w), tasks})
		}
	}
	for _, record := range records {
		for _, tasks := range jobinfo.Tasks(record) {
			all = append(all, memberRange{blank.asEnded(record), tasks})
		}
	}
	slices.SortFunc(all, func(a, b memberRange) int { return cmp.Compare(a.tasks.First, b.tasks.First) })
	return throttle(all, array.JobStatus)
}

// throttle shows as held the queued members for which the array's slot limit leaves no room.
func throttle(all []memberRange, array *pb.JobStatus) (shown []memberRange) {
	limit := array.Spec.GetTaskConcurrency()
	if limit == 0 {
		return all
	}
	room := limit - min(limit, uint32(len(array.Runs)))
	for _, s := range all {
		if s.state == queued {
			count := uint32(taskset.Count(s.tasks))
			within := min(room, count)
			beyond := s.tasks.First + within*s.tasks.Step
			room -= within
			if within == count {
				shown = append(shown, s)
				continue
			} else if within > 0 {
				shown = append(shown, memberRange{s.entry, &pb.Range{First: s.tasks.First, Last: beyond - s.tasks.Step, Step: s.tasks.Step}})
			}
			s.state, s.throttled, s.tasks = held, true, &pb.Range{First: beyond, Last: s.tasks.Last, Step: s.tasks.Step}
		}
		shown = append(shown, s)
	}
	return shown
}

// each visits every member of the range.
func (s memberRange) each(visit func(entry)) {
	if s.tasks == nil {
		visit(s.entry)
		return
	}
	for i := range uint32(taskset.Count(s.tasks)) {
		s.id = s.id.WithMember(s.tasks.First + i*s.tasks.Step)
		visit(s.entry)
	}
}

// endedMembers returns the last record of each member that the snapshot shows as ended.
// A member that has ended since then is left out, so that it is listed only once.
func (sess *session) endedMembers(array *pb.JobStatus, tasks []*pb.Range) (records []*pb.AccountingRecord, err error) {
	if !array.Array || array.Counts.GetSucceeded()+array.Counts.GetFailed() == 0 {
		return nil, nil
	}
	ranges := render.Map(array.Runs, func(run *pb.RunStatus) *pb.Range { return taskset.Single(run.Task) })
	for _, w := range array.Waiting {
		ranges = append(ranges, w.Tasks...)
	}
	all, err := taskset.New(array.Spec.Tasks)
	if err != nil {
		return nil, err
	}
	live, err := all.Select(ranges)
	if err != nil {
		return nil, err
	}
	for record, err := range sess.Cluster.Accounting(sess.Ctx, &pb.AccountingRequest{Job: array.Id, Tasks: tasks, Unstarted: true}) {
		if err != nil {
			return nil, err
		}
		sample := jobinfo.Tasks(record)[0].First
		if record.Launch == "" && record.Disposition == pb.Disposition_DISPOSITION_DONE && !live.Has(id.Task(sample)) {
			records = append(records, record)
		}
	}
	return records, nil
}

// members visits the members of an array that pass, or the job itself if it is no array.
// A range of members is tested as one, so that ten million cost no more than one.
func (sess *session) members(job entry, withEnded bool, passes func(entry) bool, visit func(entry)) {
	var records []*pb.AccountingRecord
	if withEnded {
		var err error
		records, err = sess.endedMembers(job.JobStatus, nil)
		sess.Fail(err)
	}
	for _, r := range memberRanges(job, records) {
		if passes(r.entry) {
			r.each(visit)
		}
	}
}

// resolve returns the job that a word names. For a destination it returns all jobs, and the queue if the word has one.
func (sess *session) resolve(word string) (jobs []entry, queue string, err error) {
	if name, isJob := pbs.ParseID(word); isJob {
		job, err := sess.find(name)
		return render.If(err == nil, []entry{job}), "", err
	}
	if queue, err = sess.destination(word); err != nil {
		return nil, "", err
	}
	return render.Map(sess.snapshot.Jobs, func(job *pb.JobStatus) entry { return entryOf(job, sess.snapshot.Head) }), queue, nil
}

// destination reads QUEUE, @SERVER or QUEUE@SERVER.
func (sess *session) destination(word string) (queue string, err error) {
	queue, server, _ := strings.Cut(word, "@")
	if err := checkServer(server, sess.snapshot.Head); err != nil || queue == "" {
		return "", err
	}
	config, err := sess.Cluster.GetConfig(sess.Ctx, &pb.GetConfigRequest{Kinds: []pb.Kind{pb.Kind_KIND_QUEUE, pb.Kind_KIND_ADMISSION}})
	if err != nil || slices.ContainsFunc(config.Objects, func(object *pb.Object) bool { return object.Name == queue }) {
		return queue, err
	} else if '0' <= word[0] && word[0] <= '9' {
		return "", &pbs.Error{Code: pbs.MalformedID, Detail: " " + word}
	}
	return "", &pbs.Error{Code: pbs.UnknownQueue, Detail: " destination " + word}
}

func checkServer(name, head string) error {
	if host, _, _ := strings.Cut(name, ":"); !pbs.IsServer(host, head) {
		return pbs.NoServer.With("this cluster's server is " + head + ", and not " + name)
	}
	return nil
}
