package workdump

import (
	"context"
	"errors"
	"fmt"
	"html"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"gridiron/client/render"
	"gridiron/client/takeover"
	"gridiron/deploy/seeded"
	"gridiron/policy/options"
	"gridiron/policy/reslist"
	"gridiron/proto/pb"
)

// torque stands for a pbs_server: it keeps a spool, and has qhold and qrls.
type torque struct {
	*testing.T
	dir string
	// beforeHold is what happens between an export's look at the spool and its qhold.
	beforeHold func()
}

func newTorque(t *testing.T) *torque { return &torque{T: t, dir: t.TempDir(), beforeHold: func() {}} }

func (q *torque) check(err error) {
	q.Helper()
	if err != nil {
		q.Fatal(err)
	}
}

func (q *torque) path(id, suffix string) string {
	name := strings.NewReplacer("[]", "", "[", "-", "]", "").Replace(strings.TrimSuffix(id, ".old"))
	return filepath.Join(q.dir, render.IfElse(suffix == arraySuffix, "arrays", "jobs"), name[:1], name+".old"+suffix)
}

func (q *torque) write(path, text string) {
	q.check(errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)))
}

func elements(pairs ...string) (xml string) {
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		xml += fmt.Sprintf("    <%s flags=\"1\">%s</%[1]s>\n", name, value)
	}
	return xml
}

// job writes a job's file. Of two attributes with one name, the first counts.
func (q *torque) job(id string, state int, holds holdBits, attributes ...string) {
	attributes = append(attributes, "Job_Owner=alice@login.example.org", "queue=batch", "ctime=1700000000", fmt.Sprint("Hold_Types=", holds))
	q.write(q.path(id, render.IfElse(strings.HasSuffix(id, "[]"), templateSuffix, jobSuffix)), fmt.Sprintf(
		"<?xml version=\"1.0\"?>\n<job>\n  <state>%d</state>\n  <jobid>%s.old</jobid>\n  <destination_queue/>\n  <attributes>\n%s  </attributes>\n</job>\n",
		state, id, elements(attributes...)))
	if !regexp.MustCompile(`\[\d`).MatchString(id) {
		q.write(q.path(id, scriptSuffix), "#PBS -N unread\ntrue\n")
	}
}

func (q *torque) array(number int, request string, counts ...string) {
	q.job(fmt.Sprint(number, "[]"), 1, 0, "job_array_request="+request)
	q.write(q.path(fmt.Sprint(number), arraySuffix), "<array>\n"+elements(append(counts, "slot_limit=-1")...)+"</array>\n")
}

func (q *torque) run(_ context.Context, program string, args ...string) ([]byte, error) {
	if program == "qstat" {
		return q.listing(), nil
	}
	q.beforeHold()
	q.beforeHold = func() {}
	for _, id := range args[2:] {
		d, err := readDocument(q.path(id, jobSuffix))
		q.check(err)
		text, _ := os.ReadFile(q.path(id, jobSuffix))
		old := task{document: d}.holds()
		changed := render.IfElse(program == "qhold", old|operatorHold, old&^operatorHold)
		q.write(q.path(id, jobSuffix), strings.Replace(string(text), fmt.Sprint(">", old, "</Hold"), fmt.Sprint(">", changed, "</Hold"), 1))
	}
	return nil, nil
}

func (q *torque) listing() (xml []byte) {
	jobs, err := readSpool(q.dir)
	q.check(err)
	for _, j := range jobs {
		for _, t := range j.tasks {
			xml = fmt.Appendf(xml, "<Job><Job_Id>%s</Job_Id><Variable_List>%s</Variable_List></Job>", t.id, html.EscapeString(t.attributes.text("Variable_List")))
		}
	}
	return xml
}

func (q *torque) export(take bool) (*takeover.Work, []string) {
	q.Helper()
	dump := q.TempDir()
	warnings, err := Server{Spool: q.dir, Run: q.run}.Export(q.Context(), dump, take)
	q.check(err)
	work, err := Reader{
		Host: func(name string) string { return strings.TrimSuffix(name, ".example.org") },
		User: func(_ context.Context, name string) (*pb.User, error) {
			return &pb.User{Name: name}, render.If(name == "gone", errors.New("no such user"))
		},
	}.Read(q.Context(), dump)
	q.check(err)
	return work, warnings
}

// want compares each job's number, waiting tasks, holds and dependencies, and the jobs that stay.
func (q *torque) want(work *takeover.Work, want string) {
	q.Helper()
	var words []string
	for _, j := range work.Jobs {
		word := fmt.Sprint(j.Job, render.If(j.Request.Spec.Tasks != nil, "["+options.FormatArray(j.Inheritance.Waiting)+"]"))
		for i, held := range [][]*pb.Range{j.UserHold, j.OperatorHold, j.SystemHold} {
			word += render.If(held != nil, "uos"[i:i+1]+options.FormatArray(held))
		}
		for _, d := range j.Request.Spec.Dependencies {
			word += fmt.Sprint(">", d.Job, ":", strings.ToLower(d.Event.String()[6:]), render.If(d.Count > 0, fmt.Sprint("*", d.Count)))
		}
		words = append(words, strings.NewReplacer("1-1:1", "1", ":1", "").Replace(word))
	}
	if got := fmt.Sprint(words, work.Staying, work.Problems); got != want {
		q.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestAJobKeepsItsRequest(t *testing.T) {
	t.Setenv("HOME", "/importer")
	q := newTorque(t)
	q.job("7", 3, 0, "Job_Name=a&amp;b", "Output_Path=login:$PBS_O_HOME/out", "Error_Path=store:/err", "Execution_Time=2000000000", "umask=18",
		"job_arguments=one 'two three'", "Rerunable=0", "job_radix=0", "proxy_user=bob", "Priority=-5", "Checkpoint=u", "Mail_Points=ae",
		"Variable_List=PBS_O_HOME=/home/alice,PBS_O_WORKDIR=/w,PBS_O_INITDIR=/d,LIST=a\\,b,PS1=\x1b&#x1b;&lt;",
		"Resource_List=\n"+elements("nodes=1", "neednodes=1", "nodect=1", "procs=8", "walltime=01:00:00"))
	work, _ := q.export(false)
	q.want(work, "[7] [] []")
	j := work.Jobs[0]
	spec, e := j.Request.Spec, j.Request.Environment
	home := render.Find(e.Identity, func(b *pb.Binding) bool { return b.Name == "PBS_O_HOME" })
	got := fmt.Sprintf("%s %s %s %s:%s %s:%s %s %s %o %s %v %d %d %s %q %v", spec.Name, j.Host, spec.Queue, spec.Files.DeliverOutput.Host, spec.Files.DeliverOutput.Path,
		spec.Files.DeliverError.Host, spec.Files.DeliverError.Path, spec.Origin, spec.Files.Directory, spec.Files.GetUmask(), spec.Command.Arguments,
		spec.GetRerunnable(), spec.NotBefore.Seconds, spec.Preference, home.Otherwise, render.Map(e.Exported, func(v *pb.Variable) []byte { return v.Value }), work.Unknown)
	want := `a&b login batch :/home/alice/out store:/err /w /d 22 [one two three] false 2000000000 -5 /home/alice ["a,b" "\x1b\x1b<"] map[proxy_user:[7]]`
	if asked := reslist.Of(spec).Shown().String(); got != want || asked != "procs=8,walltime=01:00:00" {
		t.Errorf("got  %s, with %s\nwant %s", got, asked, want)
	}
}

func TestOnlyWhatTorqueHoldsIsTaken(t *testing.T) {
	q := newTorque(t)
	q.job("1", 4, 0)
	q.job("2", 6, 0)
	q.job("3", 1, 0, "interactive=4711")
	q.job("4", 2, userHold|systemHold)
	q.job("5", 2, operatorHold)
	q.job("6", 1, 0)
	q.job("7", 1, 0)
	q.beforeHold = func() {
		q.job("7", 4, 0)
		q.job("8", 1, 0)
	}
	work, _ := q.export(true)
	q.want(work, "[4u1s1 5o1 6] [1 3 7 8] []")
	if list, _ := os.ReadFile(filepath.Join(q.dir, heldFile)); string(list) != "4.old\n6.old\n" || work.LastJob != 8 {
		t.Errorf("the holds are %q, and the last job is %d", list, work.LastJob)
	}

	q.job("7", 1, 0, "start_count=1")
	q.check(os.Remove(q.path("6", jobSuffix)))
	work, _ = q.export(true)
	q.want(work, "[4u1s1 5o1 7 8] [1 3] []")
	if got := fmt.Sprint(work.Remarks); !strings.Contains(got, "stays here until qdel:[6]") {
		t.Errorf("the remarks are %s", got)
	}
}

func TestAHoldThatFailsStopsTheExport(t *testing.T) {
	q := newTorque(t)
	q.job("1", 1, 0)
	refuse := func(_ context.Context, program string, _ ...string) ([]byte, error) {
		return nil, render.If(program == "qhold", errors.New("Unauthorized Request"))
	}
	_, err := Server{Spool: q.dir, Run: refuse}.Export(t.Context(), t.TempDir(), true)
	if text := fmt.Sprint(err); !strings.Contains(text, "has not held 1.old\nUnauthorized") || !strings.Contains(text, "xargs qrls -h o") {
		t.Error(err)
	}
}

func TestAnArrayMovesOnceWithTheMembersToCome(t *testing.T) {
	q := newTorque(t)
	q.array(1, "0-9%2", "highest_id_created=3", "idle_slot_limit=2", "slot_limit=2")
	q.job("1[1]", 4, 0, "start_count=1")
	q.job("1[2]", 1, 0, "Job_Name=sweep-2", "Output_Path=login:/w/out-2")
	q.job("1[3]", 2, userHold|16)
	q.array(2, "0-9", "highest_id_created=0", "idle_slot_limit=2")
	q.job("2[0]", 2, arrayHold)
	work, _ := q.export(true)
	q.want(work, "[1[2-9]u3-3] [1 2] []")
	if spec := work.Jobs[0].Request.Spec; fmt.Sprintf("%s %s %d", spec.Name, spec.Files.DeliverOutput.Path, spec.TaskConcurrency) != "sweep /w/out 2" {
		t.Errorf("got %v", spec)
	}

	q.job("1[1]", 1, 0, "start_count=1")
	q.job("2[1]", 1, 0)
	work, warnings := q.export(true)
	q.want(work, "[1[2-9]u3-3 2[0-9]] [1] []")
	if len(warnings) != 1 || !strings.HasPrefix(warnings[0], "1[1].old has come back") {
		t.Errorf("the warnings are %q", warnings)
	}
}

func TestDependencies(t *testing.T) {
	q := newTorque(t)
	waits := func(id, list string) { q.job(id, 2, systemHold, "depend="+list) }
	q.job("1", 4, 0, "depend=beforeok:2.old")
	waits("2", "afterok:1.old@old,beforeany:3.old")
	waits("3", "afterany:2.old")
	waits("4", "afternotok:5.old")
	q.job("5", 1, 0, "depend=beforenotok:4.old")
	waits("6", "afterok:5.old:99.old")
	q.job("7", 1, 0, "depend=afterok:1.old")
	q.array(8, "1-4", "jobs_done=2", "number_started=2", "number_successful=1")
	q.job("8[3]", 1, 0)
	q.job("8[4]", 1, 0)
	waits("10", "afterokarray:8[].old")
	waits("11", "afterokarray:8[][2].old")
	waits("12", "afternotokarray:8[].old")
	waits("13", "afterstartarray:8[][2].old")
	work, _ := q.export(true)
	q.want(work, "[5 4>5:failed 6s1>5:succeeded 7 8[3-4] 10s1 11>8:succeeded*1 12>8:ended 13] [1] []")
	if got := fmt.Sprint(render.Map(slices.Sorted(maps.Keys(work.Remarks)), func(text string) []uint64 { return work.Remarks[text] })); got != "[[6 10] [2 3]]" {
		t.Errorf("the remarks are %v", work.Remarks)
	}
}

func TestEachProblemNamesItsCause(t *testing.T) {
	q := newTorque(t)
	for _, id := range []string{"0", "1", "2", "3"} {
		q.job(id, 1, 0)
	}
	q.write(q.path("1", jobSuffix), "\x02\x03\x02\x00binary")
	q.write(q.path("2", jobSuffix), "<job><state>1</state><attributes><queue>ba")
	q.check(os.Remove(q.path("3", scriptSuffix)))
	q.job("4", 1, 0, "euser=gone")
	q.job("5", 2, systemHold, "depend=syncwith:4.old")
	q.job("6[1]", 1, 0)
	q.write(q.path("6", scriptSuffix), "true")
	work, _ := q.export(false)
	for i, want := range []string{"the number 0", "not XML", "cut short", "lacks its script", "no such user", "syncwith", "lacks its .TA"} {
		if len(work.Problems) != 7 || !strings.Contains(work.Problems[i].Message, want) {
			t.Fatalf("job %d should fail with %q, among %v", i, want, work.Problems)
		}
	}
	if _, err := (Server{Spool: q.dir, Run: q.run}).Export(t.Context(), t.TempDir(), true); !strings.HasPrefix(fmt.Sprint(err), "no job is taken") {
		t.Error(err)
	}
}

func TestAnyValueIsReadAsItWasWritten(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		value := rapid.StringMatching(`([a-z <>&"',\n\x01\x1bé/=\\]|&amp;|</job>){0,12}`).Draw(t, "value")
		list := "A=1,PBS_O_HOME=/h,V=" + strings.NewReplacer(`\`, `\\`, ",", `\,`, "\n", "\\\n").Replace(value) + ",Z=2"
		d, err := parse("<job><state>1</state><attributes>" + elements("Variable_List="+html.EscapeString(list)) + "</attributes></job>")
		variables := splitVariables(d.attributes.text("Variable_List"))
		if got, _ := options.LookupVariable(variables, "V"); err != nil || got != value || len(variables) != 4 {
			t.Fatalf("got %v and %v", variables, err)
		}
	})
}
