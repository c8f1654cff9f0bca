package maui

import (
	"cmp"
	"fmt"
	"iter"
	"math"
	"slices"
	"strings"
	"time"

	"gridiron/client/jobinfo"
	"gridiron/client/render"
	"gridiron/client/torque/pbs"
	"gridiron/client/torque/status"
	"gridiron/client/why"
	"gridiron/policy/config"
	"gridiron/policy/explain"
	"gridiron/policy/id"
	"gridiron/policy/jobattr"
	"gridiron/policy/jobattr/exitstatus"
	"gridiron/policy/taskset"
	"gridiron/proto/pb"
)

// job is a job, or those of an array's members that are in the same state. Ten million members cost no more than one until they are printed.
type job struct{ status.Row }

// list is one of showq's lists, by its name in XML.
type list string

const (
	active    list = "active"
	eligible  list = "eligible"
	blocked   list = "blocked"
	completed list = "completed"
)

// name is the job's id without the server.
func (j job) name() string {
	j.ID.Server = ""
	return j.ID.String()
}

func (j job) count() int {
	if j.Members == nil {
		return 1
	}
	return taskset.Count(j.Members)
}

func total(jobs []job) (n int) {
	for _, j := range jobs {
		n += j.count()
	}
	return n
}

// each gives every member by itself.
func each(jobs []job) iter.Seq[job] {
	return func(yield func(job) bool) {
		for _, j := range jobs {
			for i := range uint32(j.count()) {
				member := j
				if j.Members != nil {
					member = j.member(j.Members.First + i*j.Members.Step)
				}
				if !yield(member) {
					return
				}
			}
		}
	}
}

func (j job) member(task uint32) job {
	j.ID, j.Members = j.ID.WithMember(task), taskset.Single(task)
	return j
}

// first is the first member, or the job itself.
func (j job) first() job {
	if j.Members == nil {
		return j
	}
	return j.member(j.Members.First)
}

// goesNext reports whether a waiting job is no array, or begins with the member that is next to start. Estimates are for that one.
func (j job) goesNext() bool {
	return j.Members == nil || !slices.ContainsFunc(j.Waiting, func(w *pb.WaitingTasks) bool {
		return explain.Ineligible(w, false, false) == "" && w.Tasks[0].First < j.Members.First
	})
}

// reason is empty for a job that does not wait.
func (j job) reason() explain.Reason {
	if j.Wait == nil {
		return ""
	}
	ineligible := explain.Ineligible(j.Wait, j.Never || explain.Reason(j.Reason) == explain.Never, false)
	return cmp.Or(ineligible, render.If(j.Throttled, explain.Quota), explain.Reason(j.Reason))
}

// blockReasons has Moab's word for each reason that keeps a job out of the idle list.
var blockReasons = map[explain.Reason]string{
	explain.Hold: "Hold", explain.Dependency: "Dependency", explain.StartTime: "StartDate",
	explain.Quota: "ActivePolicy", explain.Never: "NoResources", explain.Error: "RMFailure",
}

func (j job) list() list {
	switch {
	case j.Run != nil:
		return active
	case j.Record != nil:
		return completed
	case blockReasons[j.reason()] != "":
		return blocked
	}
	return eligible
}

// holdNames gives the holds Maui's names. An operator's hold stands for its batch hold.
var holdNames = map[pb.Hold]string{pb.Hold_HOLD_USER: "User", pb.Hold_HOLD_OPERATOR: "Batch", pb.Hold_HOLD_SYSTEM: "System"}

func (j job) holds() []pb.Hold { return slices.Concat(j.Run.GetHolds(), j.Wait.GetHolds()) }

// moabState is the state in XML. There a job that waits for another, or for its time, is idle.
func (j job) moabState() string {
	switch reason := j.reason(); {
	case j.Record != nil && j.cancelled():
		return "Removed"
	case j.Record != nil:
		return "Completed"
	case j.Run != nil && jobinfo.Suspended(j.Run):
		return "Suspended"
	case j.Run != nil:
		return "Running"
	case reason == explain.Error || reason == explain.Never:
		return "Deferred"
	case reason == explain.Hold:
		return holdNames[slices.Max(j.holds())] + "Hold"
	}
	return "Idle"
}

// state is the state in text. Maui has one word for whatever Torque itself holds back.
func (j job) state() string {
	if reason := j.reason(); j.moabState() == "UserHold" || reason == explain.Dependency || reason == explain.StartTime {
		return "Hold"
	}
	return j.moabState()
}

func (j job) cancelled() bool {
	return j.Record.Started == nil || explain.Verdict(j.Record.Verdict) == explain.Deleted
}

// completionCode is qstat's exit_status, or CNCLD.
func (j job) completionCode() string {
	code, has := exitstatus.Of(j.Record)
	if j.cancelled() {
		return "CNCLD" + render.If(has, fmt.Sprintf("(%d)", code))
	}
	return fmt.Sprint(code)
}

func (j job) group() string { return cmp.Or(j.Spec.GetGroup(), j.User.GetGroup()) }

func (j job) qos() string { return cmp.Or(j.Spec.Qos, config.DefaultName) }

// features lists the properties that the job asks of its hosts.
func (j job) features() []string {
	all := slices.Clone(j.Spec.GetParallelism().GetProperties())
	for _, chunk := range j.Spec.GetParallelism().GetChunks() {
		all = append(all, chunk.Properties...)
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// firstHost is empty for a job that has not started.
func (j job) firstHost() string { return cmp.Or(j.Allocation.GetShares()...).GetHost() }

// nodes lists HOST:SLOTS.
func (j job) nodes() []string {
	return render.Map(jobattr.Hosts(j.Allocation), func(host jobattr.Host) string { return fmt.Sprint(host.Name, ":", len(host.Slots)) })
}

// started is zero for a job that has not.
func (j job) started() time.Time { return timeOf(cmp.Or(j.Run.GetStarted(), j.Record.GetStarted())) }

// deadline is when a running job's walltime is up, and zero if it has none.
func (j job) deadline() time.Time {
	return cmp.Or(timeOf(j.Run.GetDeadline()), render.If(j.Walltime > 0, j.started().Add(j.Walltime)))
}

func (j job) elapsed(now time.Time) time.Duration {
	if j.Run != nil {
		return max(now.Sub(j.started()), 0)
	}
	return jobattr.Walltime(j.Record)
}

// remaining never exceeds the walltime, though the deadline may allow for a prologue.
func (j job) remaining(now time.Time) string {
	if j.deadline().IsZero() {
		return infinity
	}
	return span(min(j.deadline().Sub(now), cmp.Or(j.Walltime, longestSpan)))
}

func (j job) queued(now time.Time) time.Duration {
	return max(cmp.Or(j.started(), timeOf(j.Record.GetEnded()), now).Sub(j.Submitted.AsTime()), 0)
}

// expansion is XFactor: the wait and the walltime together, as a multiple of the walltime.
func (j job) expansion(now time.Time) float64 {
	return 1 + percent(j.queued(now).Seconds(), j.Walltime.Seconds())/100
}

// cpuTime and dedicated are the processor-seconds that the job has used, and that it has been given.
func (j job) cpuTime() float64 {
	return float64(jobattr.CPUTime(cmp.Or(j.Run.GetUsage(), jobattr.Usage(j.Record))))
}

func (j job) dedicated(now time.Time) float64 {
	return j.elapsed(now).Seconds() * float64(j.Processors)
}

// explanation completes "job 7 ..." in the words of gridiron why, for a job that waits.
func (j job) explanation(now time.Time) string {
	finding := why.OfWaiting(j.JobStatus, j.Wait, nil)
	switch reason := j.reason(); {
	case reason == explain.Quota && j.Throttled:
		return fmt.Sprintf("is held back by its array's slot limit of %d", j.Spec.TaskConcurrency)
	case reason == explain.Never && !j.Never: // its obstacles were not fetched
		return "can never run on the cluster as it is configured"
	case reason == explain.Quota:
		finding.Reason = reason
	}
	return finding.Describe(now.Local())
}

// listing is the request for the jobs of a list.
func listing() *pb.StatusRequest {
	return &pb.StatusRequest{Detail: pb.StatusRequest_DETAIL_SPEC, WithoutRelatedJobs: true, AllUsers: true, Reasons: true}
}

// jobs lists what waits or runs in the snapshot.
func (s *session) jobs() (jobs []job) {
	for _, described := range s.snapshot.Jobs {
		jobs = appendRows(jobs, status.Rows(described, s.snapshot.Head))
	}
	return slices.DeleteFunc(jobs, func(j job) bool { return !s.showsJob(j) })
}

func appendRows(jobs []job, rows []status.Row) []job {
	for _, row := range rows {
		jobs = append(jobs, job{row})
	}
	return jobs
}

// inLists sorts jobs into showq's lists: active ones by the time that they have left, and idle ones by their turn.
func inLists(jobs []job) map[list][]job {
	lists := render.GroupBy(jobs, job.list)
	slices.SortStableFunc(lists[active], func(a, b job) int { return compareTimes(a.deadline(), b.deadline()) })
	place := func(j job) uint32 { return cmp.Or(j.Priorities.GetPlace(), math.MaxUint32) }
	slices.SortStableFunc(lists[eligible], func(a, b job) int { return cmp.Compare(place(a), place(b)) })
	return lists
}

// maxExplained bounds the jobs of a list whose obstacles are fetched, since each costs the server a search.
const maxExplained = 200

// addObstacles fetches what keeps back the first of the jobs that a limit blocks, or that fit nowhere.
func (s *session) addObstacles(jobs []job) error {
	request, wanted := &pb.StatusRequest{Detail: pb.StatusRequest_DETAIL_FULL}, map[uint64]*pb.JobStatus{}
	for _, j := range jobs {
		if reason := j.reason(); len(wanted) < maxExplained && j.Obstacles == nil && wanted[j.Id] == nil && (reason == explain.Quota || reason == explain.Never || reason == explain.Error) {
			request.Jobs, wanted[j.Id] = append(request.Jobs, j.ID.Number()), j.JobStatus
		}
	}
	if len(wanted) == 0 {
		return nil
	}
	response, err := s.Cluster.Status(s.Ctx, request)
	for _, full := range response.GetJobs() {
		if brief := wanted[full.Id]; brief != nil {
			brief.Obstacles, brief.Never, brief.Errors = full.Obstacles, full.Never, full.Errors
		}
	}
	return err
}

// ended lists the jobs whose last records a request picks.
func (s *session) ended(request *pb.AccountingRequest) (jobs []job, _ error) {
	request.Unstarted = true
	for record, err := range s.Cluster.Accounting(s.Ctx, request) {
		if err != nil {
			return nil, err
		} else if explain.Final(record) {
			jobs = appendRows(jobs, status.EndedRows(record, s.snapshot.Head))
		}
	}
	return render.Filter(latest(jobs), s.showsJob), nil
}

// unknownJob is the error for a word that names no job which waits or runs.
type unknownJob string

func (word unknownJob) Error() string { return fmt.Sprintf("cannot locate job '%s'", string(word)) }

// fetchNamed fetches in full the jobs that some words name.
func (s *session) fetchNamed(request *pb.StatusRequest, words []string) error {
	request.Reasons = true
	for _, word := range words {
		if name, ok := pbs.ParseID(word); ok {
			request.Jobs, request.Detail = append(request.Jobs, name.Number()), pb.StatusRequest_DETAIL_FULL
		}
	}
	return s.fetch(request)
}

// find returns what waits or runs of the job, array or member that a word names. With XML it falls back on the accounting, as Moab's tools expect.
func (s *session) find(word string) ([]job, error) {
	name, ok := pbs.ParseID(word)
	switch {
	case !ok || !name.At(s.snapshot.Head) || name.Job == 0:
		return nil, unknownJob(word)
	case slices.Contains(s.snapshot.HiddenJobs, uint64(name.Job)):
		return nil, fmt.Errorf("user '%s' is not authorized to check job '%s'", s.snapshot.User, word)
	}
	var found []job
	var err error
	if described := render.Find(s.snapshot.Jobs, func(j *pb.JobStatus) bool { return id.Job(j.Id) == name.Job }); described != nil {
		found = narrow(appendRows(nil, status.Rows(described, s.snapshot.Head)), name)
	}
	if len(found) == 0 && s.xml {
		found, err = s.ended(&pb.AccountingRequest{Job: uint64(name.Job), Tasks: name.Selector().Tasks, Newest: maxEnded})
		found = narrow(found, name)
	}
	return found, cmp.Or(err, render.If[error](len(found) == 0, unknownJob(word)))
}

// maxEnded bounds the accounting records that one command reads.
const maxEnded = 20_000

// latest keeps only the last end of each job or member, since one that is retried ends again.
func latest(jobs []job) []job {
	type key struct {
		job  uint64
		task uint32
	}
	last := map[key]*pb.AccountingRecord{}
	for _, j := range jobs {
		last[key{j.Id, j.Members.GetFirst()}] = j.Record
	}
	return slices.DeleteFunc(jobs, func(j job) bool { return last[key{j.Id, j.Members.GetFirst()}] != j.Record })
}

// narrow keeps what an id names of a job's rows.
func narrow(jobs []job, name pbs.ID) []job {
	if !name.Member {
		return render.Filter(jobs, func(j job) bool { return j.Array || !name.Array })
	}
	for _, j := range jobs {
		if j.Members != nil && taskset.Contains([]*pb.Range{j.Members}, uint32(name.Task)) {
			return []job{j.member(uint32(name.Task))}
		}
	}
	return nil
}

// constraints are the values of -w. A job must have one of the values of each attribute that is given.
type constraints map[string][]string

var constrainable = map[string]func(job) string{
	"user": func(j job) string { return j.Owner }, "group": job.group, "class": func(j job) string { return j.Queue },
	"acct": func(j job) string { return j.Spec.Account }, "account": func(j job) string { return j.Spec.Account },
	"qos": job.qos, "jobname": job.JobName, "state": func(j job) string { return strings.ToLower(j.moabState()) },
}

func (c *constraints) add(text string) error {
	name, value, _ := strings.Cut(text, "=")
	name = strings.ToLower(name)
	if constrainable[name] == nil || value == "" {
		return fmt.Errorf("invalid constraint '%s': write user, group, acct, class, qos, jobname or state, and then =VALUE", text)
	} else if *c == nil {
		*c = constraints{}
	}
	(*c)[name] = append((*c)[name], render.IfElse(name == "state", strings.ToLower(value), value))
	return nil
}

func (c constraints) admit(j job) bool {
	for name, values := range c {
		if !slices.Contains(values, constrainable[name](j)) {
			return false
		}
	}
	return true
}

// listing asks only for the jobs of the users who are named, if any are.
func (c constraints) listing() *pb.StatusRequest {
	request := listing()
	request.Users, request.AllUsers = c["user"], c["user"] == nil
	return request
}

func whereOption[T any](field func(*T) *constraints) pbs.Option[T] {
	return pbs.Option[T]{
		Letter: 'w', Argument: "NAME=VALUE", Help: "Only the jobs with this user, group, acct, class, qos, jobname or state.",
		Set: func(settings *T, text string) error { return field(settings).add(text) },
	}
}
