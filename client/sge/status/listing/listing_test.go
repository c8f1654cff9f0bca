package listing

import (
	"bufio"
	"cmp"
	"encoding/xml"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/client/sge/layout"
	"gridiron/policy/taskset"
	"gridiron/proto/pb"
)

// scene is a parallel job, a running task, and an array that waits in three ways.
func scene(form Options) Hosts {
	at := timestamppb.New(time.Date(2026, 12, 31, 11, 5, 24, 0, time.Local))
	share := func(host string, slots uint32) *pb.Share { return &pb.Share{Queue: "all.q", Host: host, Slots: slots} }
	queue := func(host string, used uint32) *pb.QueueStatus {
		return &pb.QueueStatus{Queue: "all.q", Host: host, Batch: true, Interactive: true, Parallel: true, Slots: 4, Used: used,
			Arch: "lx-amd64", Load: new(0.56), LoadPerProcessor: new(0.28), Disabled: host == "node1"}
	}
	form.Layout = cmp.Or(form.Layout, layout.Stock())
	l := Hosts{Options: form, Queues: []*pb.QueueStatus{queue("node1", 3), queue("node2", 1)}, Hosts: []*pb.HostStatus{
		{Name: "global"},
		{Name: "node2", Offers: []*pb.Offer{
			{Name: "arch", Value: &pb.Offer_Text{Text: "lx-amd64"}}, {Name: "num_proc", Value: &pb.Offer_Integer{Integer: 2}},
			{Name: "load_avg", Value: &pb.Offer_Number{Number: 0.563}}, {Name: "mem_total", Value: &pb.Offer_Bytes{Bytes: 23.5 * (1 << 30)}},
		}},
	}, Jobs: []*pb.JobStatus{
		{Id: 1, Name: []byte("a_rather_long_name"), Runs: []*pb.RunStatus{{Task: 1, Started: at, Usage: &pb.Usage{},
			Allocation: &pb.Allocation{ParallelEnvironment: "mpi", Shares: []*pb.Share{share("node2", 1), share("node1", 2)}}}}},
		{Id: 2, Name: []byte("arr"), Array: true, Slots: 1,
			Runs: []*pb.RunStatus{{Task: 1, Started: at, Allocation: &pb.Allocation{Shares: []*pb.Share{share("node1", 1)}}}},
			Waiting: []*pb.WaitingTasks{
				{Tasks: []*pb.Range{taskset.Single(3)}, Holds: []pb.Hold{pb.Hold_HOLD_USER}},
				{Tasks: []*pb.Range{{First: 4, Last: 5, Step: 1}}, WaitsForTasks: true},
				{Tasks: []*pb.Range{taskset.Single(2)}, Failed: true},
			}},
	}}
	for _, job := range l.Jobs {
		job.Owner, job.Department, job.Submitted = "alice", "defaultdepartment", at
		job.Priorities = &pb.JobPriority{Place: 1, Score: 0.5, RelativePriority: 0.5}
	}
	if l.QueueWidth == 0 {
		l.QueueWidth = 30
	}
	return l
}

func jobsOf(l Hosts) Jobs { return Jobs{Options: l.Options, Live: l.Jobs, Queues: l.Queues} }

func printed(write func(*bufio.Writer)) string {
	var text strings.Builder
	out := bufio.NewWriter(&text)
	write(out)
	out.Flush()
	return text.String()
}

// The lines are laid out as Son of Grid Engine 8.1.9 prints them. A bar marks the end of each.
func TestColumns(t *testing.T) {
	dashes := func(n int) string { return strings.Repeat("-", n) + "|" }
	for name, c := range map[string]struct {
		write func(*bufio.Writer)
		want  string
	}{
		"plain": {jobsOf(scene(Options{})).Text, `
job-ID  prior   name       user         state submit/start at     queue                          slots ja-task-ID |
` + dashes(113) + `
      1 0.50000 a_rather_l alice        r     12/31/2026 11:05:24 all.q@node2                        3        |
      2 0.50000 arr        alice        r     12/31/2026 11:05:24 all.q@node1                        1 1|
      2 0.50000 arr        alice        Eqw   12/31/2026 11:05:24                                    1 2|
      2 0.00000 arr        alice        hqw   12/31/2026 11:05:24                                    1 3-5:1|`},
		"univa": {jobsOf(scene(Options{Layout: layout.Univa()})).Text, `
job-ID     prior   name       user         state submit/start at     queue                          jclass                         slots ja-task-ID |
------------------------------------------------------------------------------------------------------------------------------------------------|
         1 0.50000 a_rather_l alice        r     12/31/2026 11:05:24 all.q@node2                                                       3        |`},
		"-t": {jobsOf(scene(Options{EachSlot: true, SlotUsage: true})).Text, `
job-ID  prior   name       user         state submit/start at     queue                          master ja-task-ID task-ID state cpu        mem     io      stat failed |
` + dashes(167) + `
      1 0.50000 a_rather_l alice        r     12/31/2026 11:05:24 all.q@node1                    SLAVE         |
                                                                  all.q@node1                    SLAVE         |
      2 0.50000 arr        alice        r     12/31/2026 11:05:24 all.q@node1                    MASTER 1|
      1 0.50000 a_rather_l alice        r     12/31/2026 11:05:24 all.q@node2                    MASTER                        r     00:00:00 0.00000 0.00000 |
                                                                  all.q@node2                    SLAVE         |
      2 0.50000 arr        alice        Eqw   12/31/2026 11:05:24                                       2|`},
		"-ext": {jobsOf(scene(Options{Tickets: true})).Text, `
job-ID  prior   ntckts  name       user         project          department state cpu        mem     io      tckts ovrts otckt ftckt stckt share queue                          slots ja-task-ID |
` + dashes(192) + `
      1 0.50000 0.00000 a_rather_l alice        NA               defaultdep r     0:00:00:00 0.00000 0.00000     0     0     0     0     0 0.00  all.q@node2                        3        |
      2 0.50000 0.00000 arr        alice        NA               defaultdep r     NA         NA      NA          0     0     0     0     0 0.00  all.q@node1                        1 1|`},
		"-urg -pri": {jobsOf(scene(Options{Urgency: true, Priorities: true})).Text, `
job-ID  prior   nurg    npprior ntckts  urg      rrcontr  wtcontr  dlcontr   ppri name       user         state submit/start at      deadline           queue                          slots ja-task-ID |
` + dashes(212) + `
      1 0.50000 0.00000 0.50000 0.00000        0        0        0        0     0 a_rather_l alice        r     12/31/2026 11:05:24                     all.q@node2                        3        |`},
		"-f -g d": {jobsOf(scene(Options{ByQueue: true, EachTask: true})).Text, `
queuename                      qtype resv/used/tot. load_avg arch          states|
` + dashes(81) + `
all.q@node1                    BIP   0/3/4          0.56     lx-amd64      d|
      1 0.50000 a_rather_l alice        r     12/31/2026 11:05:24     2        |
      2 0.50000 arr        alice        r     12/31/2026 11:05:24     1 1|
` + dashes(81) + `
all.q@node2                    BIP   0/1/4          0.56     lx-amd64      |
      1 0.50000 a_rather_l alice        r     12/31/2026 11:05:24     1        |
|
############################################################################|
 - PENDING JOBS - PENDING JOBS - PENDING JOBS - PENDING JOBS - PENDING JOBS|
############################################################################|
      2 0.50000 arr        alice        Eqw   12/31/2026 11:05:24     1 2|
      2 0.00000 arr        alice        hqw   12/31/2026 11:05:24     1 3|
      2 0.00000 arr        alice        hqw   12/31/2026 11:05:24     1 4|`},
		"-g c -ext": {Summary{Options{Tickets: true, QueueWidth: 30}, scene(Options{}).Queues}.Text, `
CLUSTER QUEUE                   CQLOAD   USED    RES  AVAIL  TOTAL aoACDS  cdsuE      s     A     S     C     u     a     d     D     c     o     E|
` + dashes(146) + `
all.q                             0.28      4      0      3      8      0      4     0     0     0     0     0     0     4     0     0     0     0 |`},
		"qhost -j": {scene(Options{EachSlot: true, QueueWidth: 10}).Text, `
HOSTNAME                ARCH         NCPU NSOC NCOR NTHR  LOAD  MEMTOT  MEMUSE  SWAPTO  SWAPUS|
` + dashes(94) + `
global                  -               -    -    -    -     -       -       -       -       -|
node2                   lx-amd64        2    -    -    -  0.56   23.5G       -       -       -|
   job-ID  prior   name       user         state submit/start at     queue      master ja-task-ID |
   ` + dashes(94) + `
         1 0.50000 a_rather_l alice        r     12/31/2026 11:05:24 all.q@node MASTER        |
                                                                     all.q@node SLAVE         |`},
	} {
		if got := "\n" + strings.ReplaceAll(printed(c.write), "\n", "|\n"); !strings.HasPrefix(got, c.want) {
			t.Errorf("%s: got%swant it to start with%s", name, got, c.want)
		}
	}
}

func TestUsersTextStaysText(t *testing.T) {
	const odd = "\x1b[2J\x00\xff\u009b\uffff<&'\"\r"
	l := scene(Options{Requests: true, Tickets: true, EachSlot: true})
	l.Jobs[0].Name, l.Jobs[0].Project = []byte(odd), odd
	l.Jobs[0].Spec = &pb.JobSpec{Dependencies: []*pb.Dependency{{Jobs: []byte(odd)}}, Hard: &pb.ResourceRequest{Resources: []*pb.Resource{{Name: odd, Value: odd}}}}
	for _, write := range []func(*bufio.Writer){jobsOf(l).Text, l.Text, jobsOf(l).XML, l.XML} {
		text := printed(write)
		if strings.ContainsAny(text, "\x1b\x00\u009b\r") || !utf8.ValidString(text) {
			t.Errorf("control characters in %q", text)
		}
		if !strings.HasPrefix(text, "<?xml") {
			continue
		}
		if err := xml.Unmarshal([]byte(text), &struct{}{}); err != nil {
			t.Errorf("%v in %s", err, text)
		}
	}
}

func TestUnfoldingIsLazy(t *testing.T) {
	l := Options{EachTask: true}
	var seen []string
	for r := range l.lines([]row{{tasks: []*pb.Range{{First: 1, Last: 1<<31 - 1, Step: 2}}}}) {
		seen = append(seen, r.taskList())
		if len(seen) == 3 {
			break
		}
	}
	if got := strings.Join(seen, " "); got != "1 3 5" {
		t.Errorf("got %s", got)
	}
}

func TestQueueStates(t *testing.T) {
	q := &pb.QueueStatus{
		Queue: "all.q", Host: "n1", Batch: true, Checkpointing: true, Reserved: 1, Slots: 4, CalendarDisabled: true, CalendarSuspended: true, Subordinated: true,
		Alarms: []string{"heat=95 against a threshold of 80"}, SuspendAlarms: []string{"heat=95 against a threshold of 90"},
	}
	const want = "all.q@n1   BC    1/0/4          -NA-     -NA-          aACDS\n\talarm hl:heat=95 load-threshold=80\n\talarm hl:heat=95 suspend-threshold=90\n"
	if got := printed(func(out *bufio.Writer) { Options{QueueWidth: 10, Explain: "aA"}.queueText(out, q) }); got != want {
		t.Errorf("got %q", got)
	}
}
