package mail

import (
	"bytes"
	"log/slog"
	"mime"
	netmail "net/mail"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode"

	"gridiron/proto/pb"
)

// mailer writes a script, and gives a way to read what it printed.
func mailer(t *testing.T, commands string) (path string, output func() string) {
	t.Helper()
	path = filepath.Join(t.TempDir(), "mailer")
	if err := os.WriteFile(path, []byte("#!/bin/sh\nexec >>\"$0.out\"\n"+commands+"\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	return path, func() string {
		text, _ := os.ReadFile(path + ".out")
		return string(text)
	}
}

const recording = `printf '[%s]' "$@"; echo; cat`

// deliver sends the notices and gives the log.
func deliver(adjust func(*Sender), notices ...Notice) string {
	var log bytes.Buffer
	sender := NewSender(slog.New(slog.NewTextHandler(&log, nil)))
	if adjust != nil {
		adjust(sender)
	}
	for _, notice := range notices {
		sender.Send(notice)
	}
	sender.Close()
	return log.String()
}

func TestMailerRunsOncePerRecipient(t *testing.T) {
	path, output := mailer(t, recording)
	record := &pb.AccountingRecord{Job: 38, Task: 2, Array: true, Name: []byte("fit"), Owner: "ann", Queue: "all.q", Host: "n1"}
	log := deliver(nil, Notice{Event: Began, Mailer: path, Recipients: []string{"ann", "-oQ/tmp", "bob@example.org"}, Record: record})
	const subject = "Job-array task 38.2 (fit) Started"
	body := subject + "\n User       = ann\n Queue      = all.q\n Host       = n1\n Start Time = <unknown>\n"
	if want := "[-s][" + subject + "][ann]\n" + body + "[-s][" + subject + "][bob@example.org]\n" + body; output() != want {
		t.Errorf("got:\n%swant:\n%s", output(), want)
	}
	if !strings.Contains(log, "-oQ/tmp") {
		t.Errorf("the bad address is not in the log: %s", log)
	}
}

func TestBodiesSayWhy(t *testing.T) {
	killed := &pb.Verdict{Cause: pb.Cause_CAUSE_TIME_LIMIT, ExitStatus: 137, Signal: 9, Detail: "ran past h_rt"}
	unopened := &pb.Verdict{Cause: pb.Cause_CAUSE_STEP_FAILED, Step: pb.Step_STEP_FILES, Detail: "no /x"}
	for _, c := range []struct {
		event   Event
		verdict *pb.Verdict
		want    []string
	}{
		{Ended, &pb.Verdict{ExitStatus: 3}, []string{"Job 1 (j) Complete\n", " Exit Status      = 3\n", " Wallclock Time   = 00:00:00\n"}},
		{Aborted, killed, []string{" Signal           = KILL\n", "limit because:\njob 1.1 died through signal KILL (9): ran past h_rt\n"}},
		{InError, unopened, []string{"Set in error state\n Exit Status      = -1\n", "failed opening input/output file because:\njob 1.1: no /x\n", "qmod -cj 1"}},
	} {
		body := Notice{Event: c.event, Record: &pb.AccountingRecord{Job: 1, Name: []byte("j"), Verdict: c.verdict}}.body()
		for _, want := range c.want {
			if !strings.Contains(body, want) {
				t.Errorf("no %q in:\n%s", want, body)
			}
		}
	}
}

func TestUsersTextStaysText(t *testing.T) {
	path, output := mailer(t, recording)
	hostile := "~!date\r\nBcc: eve\n~!date\n.\n\x1b[2J\xff\x00" + strings.Repeat("é", 500)
	record := &pb.AccountingRecord{Job: 1, Name: []byte(hostile), Verdict: &pb.Verdict{Detail: hostile}}
	deliver(func(s *Sender) { s.sendmail = path }, Notice{Event: Aborted, Mailer: "", Recipients: []string{"ann@example.org"}, Record: record})

	arguments, text, _ := strings.Cut(output(), "\n")
	message, err := netmail.ReadMessage(strings.NewReader(text))
	if err != nil || arguments != "[-oi][--][ann@example.org]" {
		t.Fatalf("%v in %s", err, output())
	}
	subject, err := new(mime.WordDecoder).DecodeHeader(message.Header.Get("Subject"))
	if err != nil || !strings.HasPrefix(subject, "Job 1 (~!date??Bcc: eve?") || !strings.HasSuffix(subject, "éé) Aborted") || message.Header.Get("Bcc") != "" {
		t.Errorf("%v in headers %q", err, message.Header)
	}
	for line := range strings.SplitSeq(text, "\n") {
		if strings.HasPrefix(line, "~") || line == "." || strings.ContainsFunc(line, unicode.IsControl) {
			t.Errorf("unsafe line %q", line)
		}
	}
}

func TestBadMailersAreLoggedAndPassed(t *testing.T) {
	failing, _ := mailer(t, "echo no route >&2; exit 75")
	good, output := mailer(t, recording)
	notice := func(path string) Notice {
		return Notice{Event: Ended, Mailer: path, Recipients: []string{"ann"}, Record: &pb.AccountingRecord{Job: 1}}
	}
	log := deliver(nil, notice(failing), notice(good+".missing"), notice(good))
	if !strings.Contains(log, "exit status 75 no route") || !strings.Contains(log, "mailer.missing") || output() == "" {
		t.Errorf("log %s, mail %q", log, output())
	}
	hanging, _ := mailer(t, "sleep 600")
	if log := deliver(func(s *Sender) { s.timeout = 50 * time.Millisecond }, notice(hanging)); !strings.Contains(log, "deadline exceeded") {
		t.Errorf("log %s", log)
	}
}

func TestSendNeverBlocks(t *testing.T) {
	var log bytes.Buffer
	stalled := &Sender{log: slog.New(slog.NewTextHandler(&log, nil))}
	stalled.Send(Notice{Record: &pb.AccountingRecord{Job: 7}})
	if !strings.Contains(log.String(), "job=7") {
		t.Errorf("log %s", &log)
	}
}

func TestCheckAddress(t *testing.T) {
	for _, good := range []string{"ann", "ann@head", "o'neil+jobs@lab-1.example.org", "_svc", "zoë@example.org", `"AD\\ann lee"@head`} {
		if err := CheckAddress(good); err != nil {
			t.Error(err)
		}
	}
	for _, bad := range []string{"", "-a", "a b", "a\nb", "a\x7f", "|sh", "/etc/x", "a/b", "./x", "+folder", "~x", ":include:x", "a,b", "<a>", `"|sh"@head`, `"a -b"`, `"-a"@head`, `"a\"@head`, "\xff", strings.Repeat("a", 255)} {
		if CheckAddress(bad) == nil {
			t.Errorf("accepted %q", bad)
		}
	}
}

func attributesNotice(event Event, verdict *pb.Verdict) Notice {
	home := &pb.HostPath{Path: []byte("/home/ann/")}
	return Notice{
		Event: event, Server: "head", From: "adm", Recipients: []string{"one@example.org", "-bad", "two@example.org"},
		Spec: &pb.JobSpec{
			Name: []byte("r"), Mail: &pb.Mail{Layout: pb.Mail_LAYOUT_ATTRIBUTES}, Files: &pb.Files{DeliverOutput: home, DeliverError: home, TaskSuffix: "-"},
		},
		Record: &pb.AccountingRecord{Job: 7, Array: true, Task: 0, Name: []byte("r"), SubmitHost: "login", Host: "n1", Slots: 2, Verdict: verdict},
	}
}

func TestAttributesGoToAllInOneMessage(t *testing.T) {
	path, output := mailer(t, recording)
	deliver(func(s *Sender) { s.sendmail = path }, attributesNotice(Aborted, &pb.Verdict{Cause: pb.Cause_CAUSE_EXITED, ExitStatus: 138, Signal: 10}))
	head, body, _ := strings.Cut(output(), "\n\n")
	const wantHead = "[-f][adm][one@example.org][two@example.org]\nTo: one@example.org,two@example.org\nSubject: PBS JOB 7[0].head\nPrecedence: bulk\n"
	const wantBody = `PBS Job Id: 7[0].head
Job Name:   r-0
Exec host:  n1/0-1
Execution terminated
Exit_status=266
resources_used.cput=00:00:00
resources_used.vmem=0kb
resources_used.walltime=00:00:00
resources_used.mem=0kb
resources_used.energy_used=0
Error_Path: login:/home/ann/r.e7-0
Output_Path: login:/home/ann/r.o7-0
`
	if !strings.HasPrefix(head, wantHead) || body != wantBody {
		t.Errorf("got:\n%s", output())
	}
}

func TestAttributesSayWhy(t *testing.T) {
	deleted := func(remark string) *pb.Verdict {
		return &pb.Verdict{Cause: pb.Cause_CAUSE_DELETED, Requester: "root@head", Detail: "deleted by root@head: " + remark}
	}
	for want, notice := range map[string]Notice{
		"job deleted\nJob deleted at request of root@head\nbye\nExit_status=271\n": attributesNotice(Aborted, deleted("bye")),
		"root@head\n .\n":         attributesNotice(Aborted, deleted(".")),
		"root@head\n ~!date?~q\n": attributesNotice(Aborted, deleted("~!date\n~q")),
		"Aborted by PBS Server \nJob exceeded its walltime limit. Job was aborted\nlate\nExit_status=-11\n": attributesNotice(
			Aborted, &pb.Verdict{Cause: pb.Cause_CAUSE_TIME_LIMIT, Detail: "late"}),
		"File stage in failed, see below.\nno /data/in\n": attributesNotice(
			InError, &pb.Verdict{Cause: pb.Cause_CAUSE_STEP_FAILED, Step: pb.Step_STEP_STAGE_IN, Detail: "no /data/in"}),
	} {
		if !strings.Contains(notice.body(), want) {
			t.Errorf("no %q in:\n%s", want, notice.body())
		}
	}
}

func TestUndeliveredFilesAreNamedInBothLayouts(t *testing.T) {
	notice := attributesNotice(Undelivered, &pb.Verdict{Cause: pb.Cause_CAUSE_EXITED})
	notice.Record.Outputs = []*pb.Output{{Host: "login", Path: []byte("/gone/out"), Problem: "no such folder"}, {Host: "login", Path: []byte("/arrived")}}
	for _, notice.Spec.Mail.Layout = range []pb.Mail_Layout{pb.Mail_LAYOUT_ATTRIBUTES, pb.Mail_LAYOUT_UNSPECIFIED} {
		body := notice.body()
		if !strings.Contains(body, "login:/gone/out: no such folder\n") || !strings.Contains(body, "gridiron logs 7.0") || strings.Contains(body, "/arrived") {
			t.Errorf("got:\n%s", body)
		}
	}
}

func TestBothLayoutsNameTheCrash(t *testing.T) {
	record := &pb.AccountingRecord{
		Job: 4, Verdict: &pb.Verdict{Cause: pb.Cause_CAUSE_EXITED, ExitStatus: 1},
		Crashes: []*pb.Crash{{Host: "n2", Program: []byte("a\n~!b"), Rank: new(uint32(6)), Signal: 11, Fault: true}},
	}
	for _, layout := range []pb.Mail_Layout{pb.Mail_LAYOUT_UNSPECIFIED, pb.Mail_LAYOUT_ATTRIBUTES} {
		body := Notice{Event: Aborted, Record: record, Spec: &pb.JobSpec{Mail: &pb.Mail{Layout: layout}}}.body()
		if want := "\nCrash: rank 6 (a?~!b) on n2 died of SIGSEGV\n\"gridiron why 4\""; !strings.Contains(body, want) {
			t.Errorf("%q is not in:\n%s", want, body)
		}
	}
}

func TestAddressesAsTemplatesWriteThem(t *testing.T) {
	for written, want := range map[string]string{"$USER@site": "ann@site", "${USER}": "ann", "$LOGNAME@site": "ann@site", "<bea@site>": "bea@site", "$OTHER@site": ""} {
		if got, err := Resolve(written, "ann"); err == nil != (want != "") || err == nil && got != want {
			t.Errorf("%s: got %q, %v; want %q", written, got, err, want)
		}
	}
}
