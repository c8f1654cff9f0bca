package drmaa

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"gridiron/client"
	"gridiron/client/cli"
	"gridiron/client/render"
	"gridiron/execd/host/hostfs"
	"gridiron/policy/id"
	"gridiron/policy/options"
	"gridiron/policy/taskset"
	"gridiron/proto/pb"
)

const (
	contactPrefix = "session="
	// sessionNote, in a job's context, is how a later session with the same contact finds it.
	sessionNote = "drmaa_session"
	maxContact  = 1023
)

// taskID is what DRMAA calls a job: a single job, whose task is 0, or one task of an array.
type taskID struct {
	job  id.Job
	task id.Task
}

func (t taskID) String() string {
	if t.task == 0 {
		return fmt.Sprint(t.job)
	}
	return fmt.Sprint(t.job, ".", t.task)
}

func parseID(text string) (taskID, error) {
	jobText, taskText, inArray := strings.Cut(text, ".")
	job, err := strconv.ParseUint(jobText, 10, 64)
	task, taskErr := strconv.ParseUint(taskText, 10, 31)
	if err != nil || inArray && (taskErr != nil || task == 0) {
		return taskID{}, fail(invalidArgument, "%.60q is not a job id", text)
	}
	return taskID{id.Job(job), id.Task(task)}, nil
}

// session is all that lies between drmaa_init and drmaa_exit.
type session struct {
	// alive ends with the session.
	alive      context.Context
	cluster    *client.Client
	name, user string
	// rejoined is set if the session continues an earlier one.
	rejoined bool
	tasks    *taskTable
	warned   sync.Map
}

// open begins the session, and gives its contact string.
func (s *session) open(contact string) (string, error) {
	name, named := strings.CutPrefix(contact, contactPrefix)
	if contact == "" {
		name = strings.ToLower(rand.Text())
	} else if !named || name == "" || len(contact) > maxContact {
		return "", fail(invalidContact, "%.60q is not a contact string: give none, or %sNAME", contact, contactPrefix)
	}
	// The socket is found once, here, since each submit replaces this process's variables.
	socket, err := hostfs.FindSocket()
	if err == nil {
		socket, err = filepath.Abs(socket)
	}
	if err == nil {
		s.cluster, err = client.DialSocket(socket)
	}
	if err = cmp.Or(err, os.Chdir("/")); err != nil {
		return "", fail(initFailed, "%v", err)
	}
	s.name, s.rejoined, s.tasks = name, named, newTaskTable(s.alive, s.cluster)
	request := &pb.StatusRequest{}
	if s.rejoined {
		request.Detail, request.WithoutRelatedJobs = pb.StatusRequest_DETAIL_SPEC, true
	}
	status, err := s.cluster.Status(s.alive, request)
	s.user = status.GetUser()
	for _, job := range status.GetJobs() {
		if slices.ContainsFunc(job.Spec.GetContext(), s.isOwnNote) {
			s.tasks.add(liveTasks(job)...)
		}
	}
	return contactPrefix + name, err
}

func (s *session) isOwnNote(note *pb.Variable) bool {
	return string(note.Name) == sessionNote && string(note.Value) == s.name
}

func liveTasks(job *pb.JobStatus) (tasks []taskID) {
	if !job.Array {
		return tasksIn(id.Job(job.Id), nil)
	}
	for _, run := range job.Runs {
		tasks = append(tasks, taskID{id.Job(job.Id), id.Task(run.Task)})
	}
	for _, group := range job.Waiting {
		tasks = append(tasks, tasksIn(id.Job(job.Id), group.Tasks)...)
	}
	return tasks
}

// tasksIn lists a job's tasks. The cluster has accepted the ranges, so they are valid.
func tasksIn(job id.Job, ranges []*pb.Range) (tasks []taskID) {
	if ranges == nil {
		return []taskID{{job, 0}}
	}
	set, _ := taskset.New(ranges)
	for task := range set.All() {
		tasks = append(tasks, taskID{job, task})
	}
	return tasks
}

// run submits a job, and gives the ids of its tasks.
func (s *session) run(t template) ([]string, error) {
	job, err := t.job()
	if err != nil {
		return nil, refusal(err)
	}
	job.Spec.Context = options.MergeVariables(job.Spec.Context, options.Variable(sessionNote, s.name))
	response, err := s.cluster.Submit(s.alive, job.SubmitRequest)
	if err != nil {
		return nil, refusal(err)
	}
	// As in Grid Engine, such a job has an id, and a wait finds it aborted.
	if response.Dropped {
		job.Warn("a job with -now y could not start at once, and was deleted")
	}
	// A workflow makes the same mistake in every job, and needs to hear of it once.
	for _, warning := range append(job.Warnings, response.Warnings...) {
		if _, repeated := s.warned.LoadOrStore(warning, true); !repeated {
			cli.Say(os.Stderr, "libdrmaa: warning: %s", warning)
		}
	}
	tasks := tasksIn(id.Job(response.Job), t.tasks)
	s.tasks.add(tasks...)
	return render.Map(tasks, taskID.String), nil
}

// find reads an id. Jobs that ended between two sessions have lost their session note, so
// a rejoined session takes up any ended job of the user's that it is asked about.
func (s *session) find(text string) (taskID, error) {
	t, err := parseID(text)
	if err != nil || !s.rejoined || t.job == 0 || s.tasks.knows(t) {
		return t, err
	}
	query := &pb.AccountingRequest{Job: uint64(t.job), Owners: []string{s.user}, Unstarted: true}
	for record, err := range s.cluster.Accounting(s.alive, query) {
		if err != nil {
			return t, err
		}
		if record.Array != (t.task > 0) || !client.Final(record) {
			continue
		}
		if !record.Array || id.Task(record.Task) == t.task || taskset.Contains(record.Unstarted, uint32(t.task)) {
			s.tasks.addEnded(t, record)
		}
	}
	return t, nil
}
