package workdump

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"gridiron/client/render"
	"gridiron/client/script"
	"gridiron/client/sge/submit"
	"gridiron/client/takeover"
	"gridiron/policy/options"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

// The files in testdata are as Son of Grid Engine 8.1.9 printed them on the testbed. Job 2 runs, 3 is an array, 4 has failed,
// 6 waits for 2 and 4, 8 to 10 use every option, 12 is a qrsh, and 15 waits for 14 task by task.

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// row is a task as qstat lists it. Holds has the letters of its holds.
type row struct {
	job, task    uint32
	state, holds string
}

// master stands in for the part of Grid Engine that changes, so that a test can say when a task starts.
type master struct {
	spool string
	rows  []*row
	// beforeHold is called as qhold begins, and may make it fail.
	beforeHold func() error
}

func newMaster(t *testing.T) *master {
	m := &master{spool: t.TempDir(), beforeHold: func() error { return nil }, rows: []*row{
		{2, 1, "r", ""}, {3, 1, "r", ""}, {3, 3, "Rq", ""}, {3, 5, "qw", ""}, {3, 7, "hqw", "uo"}, {3, 9, "hqw", "s"}, {4, 1, "Eqw", ""}, {6, 1, "hqw", ""},
		{8, 1, "qw", ""}, {9, 1, "qw", ""}, {10, 1, "qw", ""}, {12, 1, "qw", ""}, {14, 1, "r", ""}, {14, 2, "qw", ""}, {15, 1, "hqw", ""}, {15, 2, "hqw", ""},
	}}
	must(0, os.Mkdir(m.spool+"/job_scripts", 0o755))
	for _, job := range []string{"4", "6", "8", "10"} {
		must(0, os.WriteFile(m.spool+"/job_scripts/"+job, []byte("#$ -l nonsense\r\necho "+job+"\r\n"), 0o644))
	}
	return m
}

func (m *master) row(job, task uint32) *row {
	return render.Find(m.rows, func(r *row) bool { return r.job == job && r.task == task })
}

func (m *master) run(_ context.Context, program string, args ...string) ([]byte, error) {
	switch call := program + " " + strings.Join(args, " "); {
	case program == "qrstat":
		return os.ReadFile("testdata/qrstat-ar.xml")
	case program == "sge_share_mon":
		return []byte("curr_time=1700000000\tuser_name=alice\tproject_name=p1\tcpu=7.5\tmem=2.0\tio=0.5\t\n"), nil
	case call == "qstat -j * -xml":
		return os.ReadFile("testdata/qstat-j.xml")
	case strings.HasPrefix(call, "qstat -f"):
		return []byte("<job_info><queue_info><Queue-List><name>a.q@Node1</name><state>dS</state></Queue-List></queue_info></job_info>"), nil
	case program == "qstat":
		var text []byte
		for _, r := range m.rows {
			if filter := args[3]; filter == "a" || strings.Contains(r.holds, filter[1:]) {
				text = fmt.Appendf(text, "<job_list><JB_job_number>%d</JB_job_number><state>%s</state><tasks>%d</tasks></job_list>", r.job, r.state, r.task)
			}
		}
		return fmt.Appendf(nil, "<job_info><queue_info/><job_info>%s</job_info></job_info>", text), nil
	case program == "qhold":
		if err := m.beforeHold(); err != nil {
			return nil, err
		}
	}
	for _, name := range args[2:] {
		var job, first, last, step uint32
		must(fmt.Sscanf(name, "%d.%d-%d:%d", &job, &first, &last, &step))
		for task := first; task <= last; task += step {
			m.row(job, task).holds = strings.ReplaceAll(m.row(job, task).holds, "s", "") + render.If(program == "qhold", "s")
		}
	}
	return nil, nil
}

func (m *master) export(t *testing.T, take bool) (dump string, warnings []string, err error) {
	dump = t.TempDir()
	readScript := func(_ context.Context, job uint64) ([]byte, error) {
		return os.ReadFile(fmt.Sprint(m.spool, "/job_scripts/", job))
	}
	warnings, err = Source{Run: m.run, Script: readScript, Spool: m.spool, ShareTree: true}.Export(t.Context(), filepath.Join(dump, Folder), take)
	return dump, warnings, err
}

func (m *master) dump(t *testing.T, take bool) string {
	dump, _, err := m.export(t, take)
	return must(dump, err)
}

func read(t *testing.T, dump string) (*takeover.Work, error) {
	return Reader{Host: strings.ToLower, User: func(_ context.Context, name string) (*pb.User, error) {
		return &pb.User{Name: name, Uid: render.If[uint32](name == "alice", 2001)}, nil
	}}.Read(t.Context(), dump)
}

func jobOf(work *takeover.Work, number uint64) *pb.ImportedJob {
	return render.Find(work.Jobs, func(j *pb.ImportedJob) bool { return j.Job == number })
}

// tasksOf spells what is waiting, blocked, failed, restarted, and under each of the holds.
func tasksOf(j *pb.ImportedJob) string {
	past := j.GetInheritance()
	return strings.Join(render.Map([][]*pb.Range{
		past.GetWaiting(), past.GetBlocked(), past.GetFailed(), past.GetRestarted(), j.GetUserHold(), j.GetOperatorHold(), j.GetSystemHold(),
	}, options.FormatTasks), "|")
}

func equal(t *testing.T, got any, want string) {
	t.Helper()
	if fmt.Sprint(got) != want {
		t.Errorf("got %v, want %s", got, want)
	}
}

func edit(dump, name, old, replacement string) {
	path := filepath.Join(dump, Folder, name)
	must(0, os.WriteFile(path, []byte(strings.Replace(string(must(os.ReadFile(path))), old, replacement, 1)), 0o600))
}

func TestEachTaskBelongsToOneSystem(t *testing.T) {
	m := newMaster(t)
	m.beforeHold = func() error { m.row(3, 5).state = "r"; return nil }
	for range 2 { // the second export must tell its own holds from the site's
		work := must(read(t, m.dump(t, true)))
		equal(t, []any{work.Taken, work.Staying, work.Blocked, work.Problems, work.Unknown}, "[true [2 3 12 14] [6 15] [] map[]]")
		for number, want := range map[uint64]string{3: "3,7,9|||3|7|7|9", 4: "1||1||||", 6: "1|1|||||", 12: "||||||", 14: "2||||||", 15: "1,2|1|||||"} {
			equal(t, tasksOf(jobOf(work, number)), want)
		}
		for _, r := range m.rows {
			if held := strings.Contains(r.holds, "s"); held != (r.state != "r" && r.job != 12) {
				t.Errorf("in Grid Engine, %+v", r)
			}
		}
	}

	// Job 2 ends, and a task of job 3 comes back too late.
	m.rows, m.row(3, 1).state = m.rows[1:], "Rq"
	dump, warnings, err := m.export(t, true)
	work := must(read(t, must(dump, err)))
	equal(t, []any{work.Blocked, tasksOf(jobOf(work, 3)), m.row(3, 1).holds}, "[[15] 3,7,9|||3|7|7|9 ]")
	equal(t, warnings, "[3.1 went back to waiting after its job was read, and stays in Grid Engine]")
}

func TestAnExportHoldsNothingUnlessItIsToldToAndCan(t *testing.T) {
	m := newMaster(t)
	dump := m.dump(t, false)
	equal(t, []any{must(read(t, dump)).Taken, must(os.Stat(filepath.Join(dump, Folder))).Mode().Perm()}, "[false -rwx------]")

	m.beforeHold = func() error { return errors.New("must be manager") }
	if _, _, err := m.export(t, true); err == nil || !strings.Contains(err.Error(), "must be manager") {
		t.Errorf("where qhold fails: %v", err)
	}
	m.beforeHold = func() error { return nil }
	must(0, os.Remove(m.spool+"/job_scripts/8"))
	if _, _, err := m.export(t, true); err == nil || !strings.Contains(err.Error(), "script of job 8") {
		t.Errorf("without a script: %v", err)
	}
	equal(t, m.row(4, 1).holds, "")
}

func TestAJobThatGridEngineHasMislaidIsNamed(t *testing.T) {
	m := newMaster(t)
	m.rows = slices.DeleteFunc(m.rows, func(r *row) bool { return r.job == 15 })
	if _, warnings, err := m.export(t, true); err != nil || !strings.Contains(fmt.Sprint(warnings), "no task of job 15") {
		t.Errorf("got %q and %v", warnings, err)
	}
}

func TestAJobIsWhatItsOptionsWouldHaveMade(t *testing.T) {
	work := must(read(t, newMaster(t).dump(t, true)))
	date := func(seconds int64) string { return time.Unix(seconds, 0).Format(dateLayout) }
	for number, typed := range map[uint64]string{
		8: "-N s.sh -cwd -a " + date(1893499200) + " -dl " + date(1925035200) + " -A acct -binding env striding:2:2:0,0 -ckpt ck -c x -c 1:0:0 " +
			"-e node1:/tmp/e,/tmp/f -i /dev/null -j y -js 3 -l h_rt=3600,arch=lx* -soft -l mem_free=1G -q all.q@node1 -hard -q all.q,*@node2 " +
			"-m bea -M a@b.c,bob -masterq all.q@node1 -notify -p -5 -P p1 -pe mpi 1-3 -R y -r y -S /bin/bash",
		9:  "-N echo -M alice@head -b y -shell n -r n -binding explicit:0,0:0,1 -wd /tmp",
		10: "-N s.sh -M alice@head -cwd -binding linear:slots",
		3:  "-N sleep -M alice@head -cwd -b y -t 1-9:2 -tc 1",
		6:  "-N dep -M alice@head -cwd -hold_jid 2,4",
	} {
		got := jobOf(work, number).Request
		command := got.Spec.Command
		call := submit.Call{
			Options: strings.Fields(strings.Replace(typed, "-cwd", "-wd /home/alice/work", 1)), Script: new(script.File),
			Command: append([]string{string(command.Path)}, render.Strings(command.Arguments)...), Originals: map[string]string{"WORKDIR": "/home/alice/work"},
		}
		want := must(call.Rebuild()).Spec
		want.Context = got.Spec.Context
		if !proto.Equal(got.Spec, want) {
			t.Errorf("job %d is\n%v, and not\n%v", number, got.Spec, want)
		}
	}

	request := jobOf(work, 8).Request
	spell := func(v *pb.Variable) string { return fmt.Sprintf("%s=%q", v.Name, v.Value) }
	equal(t, fmt.Sprintf("%q", request.Spec.Command.Arguments), `["a b" "" "<c>"]`)
	equal(t, render.Map(request.Environment.Exported, spell), `[A="x\ny<&>\"\x01\xe9,z\r" B="" C="" D="1"]`)
	equal(t, render.Map(request.Spec.Context, spell), `[k="v w" k2=""]`)
	equal(t, string(request.Script), "#$ -l nonsense\necho 8\n")
	equal(t, string(render.Find(request.Environment.Identity, func(b *pb.Binding) bool { return b.Name == "SGE_O_HOME" }).Otherwise), "/home/alice")
	equal(t, jobOf(work, 4).Inheritance.Errors[0].Verdict.Detail, `can't open output file "/nonexistent/x": No such file or directory (in Grid Engine)`)
}

func TestTheRestOfTheWorkIsRead(t *testing.T) {
	work := must(read(t, newMaster(t).dump(t, false)))
	queue, usage, r := work.Queues[0], work.Usage[0], work.Reservations[1]
	equal(t, []any{queue.Host, queue.Disabled, queue.Suspended}, "[node1 true false]")
	equal(t, []any{usage.User, usage.Project, usage.CpuSeconds, usage.MemoryGigabyteSeconds, usage.IoGigabytes}, "[alice p1 7.5 2 0.5]")
	equal(t, []any{r.Id, r.Start.AsTime(), r.Users, r.BarredUsers, len(r.Allocation.Shares), r.Spec.MasterQueues, options.FormatResources(r.Spec.Hard.Resources)},
		"[2 2030-01-01 12:00:00 +0000 UTC [bob alice @arusers] [root] 2 [all.q@node1] h_vmem=1G]")
}

func TestOtherEditionsWriteTimesAndRequestsTheirOwnWay(t *testing.T) {
	for _, written := range []string{"1798916873", "1798916873123", "1798916873123456", "2027-01-02T19:07:53.123456"} {
		equal(t, must(element{content: written}.time()).Unix(), "1798916873")
	}
	dump := newMaster(t).dump(t, true)
	edit(dump, "jobs/9.xml", "<JB_ar>", "<JB_future>7</JB_future><JB_unset>0</JB_unset><JB_request_set_list><e><JRS_scope>0</JRS_scope>"+
		"<JRS_hard_resource_list><e><CE_name>gpu</CE_name><CE_stringval>2</CE_stringval></e></JRS_hard_resource_list></e></JB_request_set_list><JB_ar>")
	edit(dump, "jobs/8.xml", "<JB_ar>", "<JB_request_set_list><e><JRS_scope>2</JRS_scope>"+
		"<JRS_hard_resource_list><e><CE_name>ram</CE_name><CE_stringval>1G</CE_stringval></e></JRS_hard_resource_list></e></JB_request_set_list><JB_ar>")
	edit(dump, "jobs/8.xml", "<PN_host>node1", "<PN_host>")
	work := must(read(t, dump))
	equal(t, string(jobOf(work, 8).Request.Spec.Files.Error[0].Path), "/tmp/e")
	equal(t, options.FormatResources(jobOf(work, 8).Request.Spec.SlaveResources), "ram=1G")
	equal(t, []any{work.Unknown, options.FormatResources(jobOf(work, 9).Request.Spec.Hard.Resources)}, "[map[JB_future:[9]] gpu=2]")
}

func TestAJobComesAfterThoseItWaitsForOrIsBlockedByThem(t *testing.T) {
	m := newMaster(t)
	m.rows = m.rows[1:]
	dump := m.dump(t, true)
	edit(dump, "jobs/6.xml", "<JRE_job_number>4<", "<JRE_job_number>10<")
	work := must(read(t, dump))
	equal(t, render.Map(work.Jobs, (*pb.ImportedJob).GetJob), "[3 4 10 6 8 9 14 15]")
	equal(t, []any{work.Blocked, wire.NamedJobs(jobOf(work, 6).Request.Spec, false)}, "[[15] [2 10]]")
	must(0, os.Remove(filepath.Join(dump, Folder, "jobs/10.xml")))
	equal(t, must(read(t, dump)).Blocked, "[6 15]")
}

func TestEveryMistakeIsTold(t *testing.T) {
	dump := newMaster(t).dump(t, true)
	edit(dump, "jobs/3.xml", "</element>\n", "")
	edit(dump, "jobs/4.xml", "<JB_uid>2001", "<JB_uid>7")
	edit(dump, "jobs/9.xml", "<JB_priority>1024", "<JB_priority>9999")
	edit(dump, reservationsFile, "2030-01-02T12", "noon")
	must(0, os.Remove(filepath.Join(dump, Folder, "jobs/8.script")))
	problems := fmt.Sprint(must(read(t, dump)).Problems)
	for _, want := range []string{"3.xml: the XML is cut short", "but had 7 in Grid Engine", "invalid priority", "noon", "8.script: No such file"} {
		if !strings.Contains(problems, want) {
			t.Errorf("%q is missing from %s", want, problems)
		}
	}
	edit(dump, tasksFile, "waiting", "wanting")
	edit(dump, usageFile, "7.5", "NaN")
	edit(dump, queuesFile, "@", " ")
	_, err := read(t, dump)
	for _, want := range []string{"tasks:2: ", "usage:1: cpu", "queue-states:1: "} {
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q is missing from %v", want, err)
		}
	}
}
