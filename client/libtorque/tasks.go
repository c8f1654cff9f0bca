package libtorque

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"gridiron/client"
	"gridiron/client/agent"
	"gridiron/client/cli"
	"gridiron/client/torque/launch"
	"gridiron/proto/pb"
)

// TaskAgentName is the name under which the library starts the task manager.
const TaskAgentName = "gridiron-tm"

// TaskAgent is the command of that name. Its tasks are launches, as those of pbsdsh are.
// A launch ends with the command that is attached to it, so the agent stays until the last task has ended.
func TaskAgent(args []string) int {
	return agent.Agent[*taskManager]{
		Name: TaskAgentName, KeepsOutput: true, Calls: taskCalls(),
		Begin:   func(alive context.Context) *taskManager { return &taskManager{events: newEventQueue(alive)} },
		End:     func(m *taskManager) { m.running.Wait() },
		Explain: func(_ *taskManager, err error) (int, string) { return int(taskErrnoOf(err)), err.Error() },
	}.Main(args)
}

// taskCalls have their arguments in the order of c/tasks.c. Those that an event answers end with its number.
func taskCalls() map[string]agent.Call[*taskManager] {
	return map[string]agent.Call[*taskManager]{
		"init":     {Arguments: 1, Run: (*taskManager).init},
		"atnode":   {Arguments: 1, Run: (*taskManager).nodeOfTask},
		"spawn":    {Arguments: 3, Run: (*taskManager).spawn},
		"obit":     {Arguments: 2, Run: (*taskManager).obit},
		"kill":     {Arguments: 3, Run: (*taskManager).kill},
		"taskinfo": {Arguments: 2, Run: (*taskManager).tasksOnNode},
		"rescinfo": {Arguments: 2, Run: (*taskManager).describeNode},
		"poll":     {Arguments: 1, Run: func(m *taskManager, args []string) ([]string, error) { return m.events.poll(args[0] != "0") }},
	}
}

// taskErrno is one of the numbers of include/tm.h.
type taskErrno int

const (
	errSystem         taskErrno = 17000
	errNotConnected   taskErrno = 17002
	errNotImplemented taskErrno = 17004
	errEnvironment    taskErrno = 17005
	errNotFound       taskErrno = 17006
)

func (e taskErrno) Error() string { return fmt.Sprint("the task manager's error ", int(e)) }

func taskErrnoOf(err error) taskErrno {
	if number, numbered := errors.AsType[taskErrno](err); numbered || err == nil {
		return number
	}
	return errSystem
}

// taskManager is all that lies between tm_init and tm_finalize. Its nodes are the lines of the machine file.
type taskManager struct {
	job     *launch.Job
	cluster *client.Client
	events  *eventQueue
	running sync.WaitGroup

	mu sync.Mutex
	// tasks begins with the caller itself, and their numbers go up by one from there.
	tasks []*task
}

type task struct {
	number, node int
	// signals is nil for the caller itself.
	signals chan uint8
	// ended is closed once status and err are set.
	ended  chan struct{}
	status int
	err    error
}

func (t *task) hasEnded() bool {
	select {
	case <-t.ended:
		return true
	default:
		return false
	}
}

func numberIn(variable string) int { return int(agent.Number(os.Getenv(variable))) }

// init takes the caller's session, and gives the caller's number and the number of nodes.
func (m *taskManager) init(args []string) (_ []string, err error) {
	m.job, err = launch.EnclosingJob()
	if err != nil {
		return nil, errEnvironment
	}
	m.cluster, err = agent.Dial()
	if err != nil {
		return nil, err
	}
	for _, stream := range []int{unix.Stdout, unix.Stderr} {
		redirect(stream, fmt.Sprintf("/proc/%s/fd/%d", args[0], stream))
	}
	self := &task{number: cmp.Or(numberIn("PBS_TASKNUM"), 1), node: numberIn("PBS_VNODENUM")}
	m.tasks = []*task{self}
	return numbers(self.number, m.job.Ranks()), nil
}

// redirect sends one of the tasks' streams to the job's output, as in Torque. That is a pipe or a terminal of the session's leader.
// Otherwise the stream stays the caller's: a plain file that is opened twice has two positions, and one writer would overwrite the other.
func redirect(stream int, path string) {
	if info, err := os.Stat(path); err != nil || info.Mode().IsRegular() {
		return
	}
	// Without O_NONBLOCK, a pipe that has lost its reader would never open.
	opened, err := unix.Open(path, unix.O_WRONLY|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	if err == nil {
		_, _, _ = unix.SetNonblock(opened, false), unix.Dup3(opened, stream, 0), unix.Close(opened)
	}
}

func numbers(all ...int) (words []string) {
	for _, number := range all {
		words = append(words, strconv.Itoa(number))
	}
	return words
}

// spawned finds a task that this agent has started.
func (m *taskManager) spawned(word string) (*task, error) {
	t, err := m.find(word)
	if err == nil && t.signals == nil {
		return nil, errNotImplemented
	}
	return t, err
}

func (m *taskManager) find(word string) (*task, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	i := int(agent.Number(word)) - m.tasks[0].number
	if i < 0 || i >= len(m.tasks) {
		return nil, errNotFound
	}
	return m.tasks[i], nil
}

func (m *taskManager) node(word string) (int, error) {
	node := int(agent.Number(word))
	if node < 0 || node >= m.job.Ranks() {
		return 0, errNotFound
	}
	return node, nil
}

func (m *taskManager) nodeOfTask(args []string) ([]string, error) {
	t, err := m.find(args[0])
	if err != nil {
		return nil, err
	}
	return numbers(t.node), nil
}

// spawn takes the node, the number of words, the words, and the variables. Its event has the new task's number.
func (m *taskManager) spawn(args []string) ([]string, error) {
	count, rest := int(agent.Number(args[1])), args[2:len(args)-1]
	if count < 1 || count > len(rest) || rest[0] == "" {
		return nil, errNotFound
	}
	node, err := m.node(args[0])
	started := make(chan struct{})
	var t *task
	if err == nil {
		t = m.start(node, rest[:count], launch.Variables(rest[count:]), func() { close(started) })
	}
	m.events.post(args[len(args)-1], func() ([]string, error) {
		if err != nil {
			return nil, err
		}
		select {
		case <-started:
			return numbers(t.number), nil
		case <-t.ended:
			return numbers(t.number), t.err
		}
	})
	return nil, nil
}

func (m *taskManager) start(node int, words []string, variables []*pb.Variable, started func()) *task {
	m.mu.Lock()
	defer m.mu.Unlock()
	t := &task{number: m.tasks[0].number + len(m.tasks), node: node, signals: make(chan uint8), ended: make(chan struct{})}
	m.tasks = append(m.tasks, t)
	target := m.job.Task(node, t.number, words, variables)
	target.Launch.ReportsSignal = true
	m.running.Go(func() {
		defer close(t.ended)
		t.status, t.err = m.cluster.Attach(context.Background(), target, client.Streams{Output: os.Stdout, Error: os.Stderr, Signals: t.signals, Started: started})
		if t.err != nil { // the caller gets only a number
			cli.Say(os.Stderr, "libtorque: task %d on %s: %v", t.number, target.Launch.Host, t.err)
		}
	})
	return t
}

// obit has an event with the task's exit status.
func (m *taskManager) obit(args []string) ([]string, error) {
	t, err := m.spawned(args[0])
	if err != nil {
		return nil, err
	}
	m.events.post(args[1], func() ([]string, error) {
		<-t.ended
		return numbers(t.status), t.err
	})
	return nil, nil
}

// kill takes the task and the signal. As in Torque, it is no error if the task has ended.
func (m *taskManager) kill(args []string) ([]string, error) {
	const lastSignal = 64
	t, err := m.spawned(args[0])
	signal := agent.Number(args[1])
	if err != nil || signal < 0 || signal > lastSignal {
		return nil, cmp.Or(err, error(errEnvironment))
	}
	// The call itself waits, so that signals keep their order.
	select {
	case t.signals <- uint8(signal):
	case <-t.ended:
	}
	m.events.post(args[2], func() ([]string, error) { return nil, nil })
	return nil, nil
}

// tasksOnNode has an event with how many tasks run on a node, and their numbers.
func (m *taskManager) tasksOnNode(args []string) ([]string, error) {
	node, err := m.node(args[0])
	m.mu.Lock()
	there := slices.DeleteFunc(slices.Clone(m.tasks), func(t *task) bool { return t.node != node || t.hasEnded() })
	m.mu.Unlock()
	values := numbers(len(there))
	for _, t := range there {
		values = append(values, strconv.Itoa(t.number))
	}
	m.events.post(args[1], func() ([]string, error) { return values, err })
	return nil, nil
}

// describeNode has an event with a number that is not used, and the text.
func (m *taskManager) describeNode(args []string) ([]string, error) {
	m.events.post(args[1], func() ([]string, error) {
		node, err := m.node(args[0])
		if err != nil {
			return nil, err
		}
		var text bytes.Buffer
		target := m.job.Task(node, 0, []string{"uname", "-snrvm"}, nil)
		status, err := m.cluster.Attach(context.Background(), target, client.Streams{Output: &text, Error: os.Stderr})
		if status != 0 {
			err = errSystem
		}
		return []string{"0", strings.TrimSpace(text.String()) + ":"}, err
	})
	return nil, nil
}
