package dailylog

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"
	"pgregory.net/rapid"

	"gridiron/deploy/seeded"
	"gridiron/policy/accounting"
	"gridiron/policy/jobattr"
	"gridiron/proto/pb"
)

// As Torque 6.1.3 wrote them.
const (
	deletion = "01/01/2027 23:26:57;D;9.head;requestor=root@head"
	end      = "01/01/2027 23:26:57;E;9.head;user=alice group=alice account=physics jobname=solver queue=batch ctime=1798845856 qtime=1798845856 " +
		"etime=1798845856 start_count=1 start=1798845857 owner=alice@head exec_host=node3/0-3+node2/0-3 Resource_List.nodes=2:ppn=4 " +
		"Resource_List.walltime=02:00:00 Resource_List.nodect=2 Resource_List.neednodes=2:ppn=4 session=49 total_execution_slots=8 unique_node_count=2 " +
		"end=1798846017 Exit_status=271 resources_used.cput=0 resources_used.vmem=10792kb resources_used.walltime=00:02:40 resources_used.mem=10792kb " +
		"resources_used.energy_used=0"
)

func read(t rapid.TB, lines ...string) (e *pb.AccountingRecord) {
	var r Reader
	for _, line := range lines {
		var err error
		if e, err = r.Read(line); err != nil {
			t.Fatal(err)
		}
	}
	return e
}

func write(e *pb.AccountingRecord, event pb.LogEntry_Event, tasks ...*pb.Range) string {
	e.LogEntry = &pb.LogEntry{Event: event, Time: timestamppb.New(time.Unix(1798846017-3600, 0)), UtcOffset: 3600, Cluster: "head", Tasks: tasks}
	return string(AppendLines(nil, e))
}

func TestTorquesLinesAreWrittenAsTheyWereRead(t *testing.T) {
	if got, want := write(read(t, deletion, end), 0), deletion+"\n"+end+"\n"; got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestGPUsAreWrittenAsTheyWereRead(t *testing.T) {
	for _, hosts := range []string{"node3/0-3+node2/0-3 exec_gpus=node3-gpu/1+node3-gpu/0+node2-gpu/0 ", "node3/0-7 exec_gpus=node3-gpu/2 "} {
		if got := write(read(t, strings.Replace(end, "node3/0-3+node2/0-3 ", hosts, 1)), 0); !strings.Contains(got, hosts) {
			t.Errorf("got %s", got)
		}
	}
}

func TestWhichLinesARecordHas(t *testing.T) {
	const done = pb.Disposition_DISPOSITION_DONE
	two, deleted := []*pb.Range{{First: 0, Last: 4, Step: 4}}, &pb.Verdict{Cause: pb.Cause_CAUSE_DELETED, Requester: "bob@head"}
	for want, lines := range map[string]string{
		"Q;7.head;queue=route Q;7.head;queue=long": write(&pb.AccountingRecord{Job: 7, FirstQueue: "route", EnteredQueue: "long"}, pb.LogEntry_EVENT_QUEUED),
		"Q;7[0].head;queue=* Q;7[4].head;queue=*":  write(&pb.AccountingRecord{Job: 7, Array: true}, pb.LogEntry_EVENT_QUEUED, two...),
		"Q;7[].head;queue=*":                       write(&pb.AccountingRecord{Job: 7, Array: true}, pb.LogEntry_EVENT_QUEUED, &pb.Range{Last: maxMembers, Step: 1}),
		"R;7.head;":                                write(&pb.AccountingRecord{Job: 7, Disposition: pb.Disposition_DISPOSITION_REQUEUED}, 0),
		"D;7.head;requestor=bob@head":              write(&pb.AccountingRecord{Job: 7, Disposition: done, Unstarted: two, Verdict: deleted}, 0),
		"A;7[0].head; A;7[4].head;":                write(&pb.AccountingRecord{Job: 7, Array: true, Disposition: done, Unstarted: two}, 0),
	} {
		if got := strings.Join(strings.Fields(strings.ReplaceAll(lines, "01/01/2027 23:26:57;", "")), " "); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAUsersTextStaysOneValue(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		text := rapid.StringMatching(`([ ;=\n\t\\\x00\x{a0}\x{2028}é]|\\x20|user=|[a-z]){1,9}`)
		e := read(t, end)
		e.Name, e.Account = []byte(text.Draw(t, "name")), text.Draw(t, "account")
		line := strings.TrimSuffix(write(e, 0), "\n")
		if back := read(t, line); string(back.Name) != string(e.Name) || back.Account != e.Account || back.Owner != "alice" ||
			len(strings.Fields(line)) != len(strings.Fields(end)) || strings.Count(line, ";") != 3 {
			t.Fatalf("%q is read as %v", line, back)
		}
	})
}

func TestTheFormsOfOtherVersions(t *testing.T) {
	for _, c := range []struct{ old, new, want string }{
		{"", "", "9.0 solver 8 on node3: 100 143"},
		{"node3/0-3+node2/0-3", "N1/3+N1/2+n2/0", "9.0 solver 3 on n1: 100 143"},
		{"node3/0-3+node2/0-3", "n1/0*16+n2/1,4-5", "9.0 solver 19 on n1: 100 143"},
		{"9.head;user=alice group=alice account=physics jobname=solver", "9[3].head.example.org;user=alice jobname=a b-3", "9.3 a b 8 on node3: 100 143"},
		{"9.head", "9-12.head", "9.12 solver 8 on node3: 100 143"},
		{"9.head", "9", "9.0 solver 8 on node3: 100 143"},
		{"=271", "=3", "9.0 solver 8 on node3: 0 3"},
		{"=271", "=-11", "9.0 solver 8 on node3: 37 0"},
		{"exec_host=node3/0-3+node2/0-3", "-L tasks=2 -L tasks=1", "9.0 solver 0 on : 100 143"},
	} {
		r := accounting.RecordOf(read(t, strings.Replace(end, c.old, c.new, 1)))
		if got := fmt.Sprintf("%d.%d %s %d on %s: %d %d", r.Job, r.Task, r.Name, r.Slots, r.Host, r.Failed, r.ExitStatus); got != c.want {
			t.Errorf("with %s: got %q, want %q", c.new, got, c.want)
		}
	}
	if e := read(t, strings.Replace(end, "cput=0", "cput=100:00:05", 1)); jobattr.CPUTime(e.Usage) != 360005 || e.Category != "-q batch -l h_rt=7200" {
		t.Errorf("got %v", e)
	}
	for _, lines := range [][]string{{end, end}, {strings.Replace(end, "9.head", "9[].head", 1)}, {"01/01/2027 23:26:57;L;license;floating license hour:0"}} {
		if e := read(t, lines...); e != nil {
			t.Errorf("%q tell of the run %v", lines, e)
		}
	}
}

func TestDamagedLines(t *testing.T) {
	for line, want := range map[string]string{
		end[:300]: "the line has no end", end[5:]: "does not have the form",
		strings.Replace(end, "9.head", "x.head", 1):       "not a job's id",
		strings.Replace(end, "/0-3+", "/7-3+", 1):         "exec_host cannot be",
		strings.Replace(end, "start=1", "start=x", 1):     "start cannot be",
		strings.Replace(end, ".mem=1", ".mem=-1", 1):      "resources_used.mem cannot be",
		strings.Replace(end, "=1798846017", "=0", 1):      "end cannot be",
		strings.Replace(end, "9.head", "99999999999.", 1): "not a job's id",
	} {
		if e, err := new(Reader).Read(line); e != nil || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", line, err, want)
		}
	}
}
