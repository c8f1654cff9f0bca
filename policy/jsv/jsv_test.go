package jsv

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"gridiron/deploy/seeded"
	"gridiron/policy/options"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

func newJob() Submission {
	return Submission{Client: options.Qsub, User: &pb.User{Name: "alice", Group: "staff"}, Host: "head", SubmitRequest: &pb.SubmitRequest{
		Script: []byte("true"),
		Spec:   &pb.JobSpec{Name: []byte("job"), Account: "sge", Command: &pb.Command{Kind: pb.Command_KIND_SCRIPT, Path: []byte("job.sh")}},
	}}
}

// talk gives what the verifier was told.
func talk(job Submission, answers ...string) (string, error) {
	var told strings.Builder
	script := strings.NewReader("SEND ENV\nSTARTED\n" + strings.Join(answers, "\n") + "\n")
	err := Converse(script, &told, func(_, _ string) {}).Verify(&job)
	return told.String(), err
}

const correct = "RESULT STATE CORRECT"

func TestAPlainJobIsToldAsGridEngineTellsIt(t *testing.T) {
	told, err := talk(newJob(), "LOG INFO hello", "", "RESULT STATE ACCEPT\r")
	want := "START\nPARAM VERSION 1.0\nPARAM CONTEXT client\nPARAM CLIENT qsub\nPARAM USER alice\nPARAM GROUP staff\n" +
		"PARAM CMDNAME job.sh\nPARAM CMDARGS 0\nPARAM M alice@head\nPARAM N job\nBEGIN\n"
	if err != nil || told != want {
		t.Errorf("%v, told:\n%s", err, told)
	}
}

func TestWhatIsSetReadsBackAndCanBeDeleted(t *testing.T) {
	settings := strings.Split("a 203001020304.05|ac x=1 2,y|ar 7|A lab|cwd /a b|dl 203101020304.00|e a,b,node1:c|h u|hold_jid 1,x|"+
		"hold_jid_ad 2|i :a:b|j y|js 3|l_hard h_rt=1:0:0,a=lx*|l_soft mf=1G|m abes|M a@b,c|masterq q|notify y|o /o|p -3|P p|"+
		"pe_name mpi|pe_min 2|pe_max 9999999|q_hard a,b@c|q_soft d|R y|r n|S /bin/sh|t_min 1|t_max 9|t_step 2|tc 2|w e|"+
		"ckpt c|c_occasion sx|c_interval 01:00:05|CMDARG0 x  y|binding_strategy striding|binding_type env|binding_amount 2|"+
		"binding_step 3|binding_socket 0|binding_core 1", "|")
	job := newJob()
	options.FillIn(job.SubmitRequest)
	original := maps.Collect(job.parameters())
	var set, deleted []string
	for _, setting := range settings {
		name, _ := cutWord(setting)
		set, deleted = append(set, "PARAM "+setting), append(deleted, "PARAM "+name)
	}
	if _, err := talk(job, append(set, correct)...); err != nil {
		t.Fatal(err)
	}
	told, err := talk(job, append(deleted, "PARAM CMDARGS 0", correct)...)
	for _, line := range set {
		if !strings.Contains(told, line+"\n") {
			t.Errorf("not told %s", line)
		}
	}
	if left := maps.Collect(job.parameters()); err != nil || !maps.Equal(left, original) {
		t.Errorf("%v, left with %v", err, left)
	}
}

func TestAcceptKeepsCorrections(t *testing.T) {
	for _, result := range []string{"RESULT STATE ACCEPT", "RESULT ACCEPT fine"} {
		job := newJob()
		_, err := talk(job, "PARAM N other", "ENV ADD A b", result)
		if err != nil || string(job.Spec.Name) != "other" || len(job.Environment.Exported) != 1 {
			t.Error(result, err, job)
		}
	}
}

func TestAnUnknownParameterDrawsAWarning(t *testing.T) {
	job, logged := newJob(), ""
	script := strings.NewReader("STARTED\nPARAM bogus 1\nPARAM N other\n" + correct + "\n")
	err := Converse(script, new(strings.Builder), func(level, message string) { logged += level + " " + message }).Verify(&job)
	if err != nil || string(job.Spec.Name) != "other" || !strings.HasPrefix(logged, `WARNING the verifier sets the unknown parameter "bogus"`) {
		t.Error(err, job, logged)
	}
}

func TestBadCorrectionsRejectByName(t *testing.T) {
	for line, want := range map[string]string{
		"USER bob": `read-only parameter "USER"`, "js -1": `for js: "-1"`, "j maybe": `for j: "maybe"`,
		"pe_min 4": "need a parallel environment", "w v": `for w: "v"`, "CMDARGS 999999999": "above the limit", "P \xff": "not UTF-8",
	} {
		if _, err := talk(newJob(), "PARAM "+line, correct); wire.RefusalOf(err) == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", line, err)
		}
	}
}

func TestAFailureIsNoVerdict(t *testing.T) {
	for _, line := range []string{"", "ERROR broken", "hello", "RESULT STATE MAYBE", "STARTED", strings.Repeat("x", maxAnswer)} {
		_, err := talk(newJob(), line)
		if err == nil || wire.RefusalOf(err) != nil || errors.Is(err, ErrEnded) != (line == "") {
			t.Errorf("%.20q: %v", line, err)
		}
	}
}

func TestTextStaysOnItsLineAndSurvivesAnEcho(t *testing.T) {
	piece := rapid.SampledFrom([]string{"\n", "\r", `\`, "n", " ", ",", "=", "BEGIN", "PARAM USER root", "\xff"})
	seeded.Check(t, func(t *rapid.T) {
		text := []byte(strings.Join(rapid.SliceOfN(piece, 1, 6).Draw(t, "text"), ""))
		job := newJob()
		options.FillIn(job.SubmitRequest)
		job.Spec.Command.Arguments, job.Spec.Context = [][]byte{text}, []*pb.Variable{{Name: text, Value: text}}
		job.Environment.Exported = []*pb.Variable{{Name: []byte("A"), Value: text}}
		original := proto.CloneOf(job.SubmitRequest)
		told, _ := talk(job)
		lines := strings.Split(told, "\n")
		if len(lines) != 15 || strings.Contains(told, "\r") || strings.Contains(told, "\\\n") {
			t.Fatalf("told %q", told)
		}
		if _, err := talk(job, append(lines[1:13], correct)...); err != nil || !proto.Equal(job.SubmitRequest, original) {
			t.Fatalf("%v: %v", err, job)
		}
	})
}

func TestRenamingAnEnvironmentKeepsTheGapsInItsSlots(t *testing.T) {
	job := newJob()
	job.Spec.Parallelism = &pb.Parallelism{Environment: "a", Slots: []*pb.Range{{First: 4, Last: 4, Step: 1}, {First: 8, Last: 8, Step: 1}}}
	if _, err := talk(job, "PARAM pe_name b", correct); err != nil || len(job.Spec.Parallelism.Slots) != 2 {
		t.Error(err, job.Spec.Parallelism)
	}
}

func TestDifferences(t *testing.T) {
	before, after := newJob().Spec, newJob().Spec
	after.Name, after.Command.Arguments, after.Hard = nil, [][]byte{[]byte("x")}, &pb.ResourceRequest{Queues: []string{"q"}}
	if got := Differences(before, after); !slices.Equal(got, []string{"CMDARGS", "N", "q_hard"}) {
		t.Error(got)
	}
}
