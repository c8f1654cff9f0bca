package submit

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"gridiron/client/script"
	"gridiron/client/submission"
	"gridiron/deploy/seeded"
	"gridiron/policy/options"
	"gridiron/proto/pb"
)

// resolve lays a command line over the directives of a script.
func resolve(command options.Command, text string, args ...string) (*request, error) {
	file, err := script.Read("job.sh", strings.NewReader(text), 1<<20)
	if err != nil {
		return nil, err
	}
	directives, err := readDirectives(command, file, "#$")
	if err != nil {
		return nil, err
	}
	line, _, err := commandLine(command, args)
	if err != nil {
		return nil, err
	}
	return newRequest(command, directives, line)
}

func spell(variables []*pb.Variable) string {
	var text string
	for _, variable := range variables {
		text += fmt.Sprintf("[%s=%s]", variable.Name, variable.Value)
	}
	return text
}

func TestMerging(t *testing.T) {
	t.Chdir("/")
	for _, c := range []struct{ directives, line, want string }{
		{"-l a=1,b=2", "-l a=3", `hard{resources{name:"b" value:"2"} resources{name:"a" value:"3"}}`},
		{"-q a", "-q b -q c", `hard{queues:["b","c"]}`},
		{"-soft -q a\n#$ -q b", "", `soft{queues:"a"} hard{queues:"b"}`},
		{"-soft\n#$ -q a\n#$ -q b", "-q c", `soft{queues:["a","b"]} hard{queues:"c"}`},
		{"-m b -M a@x", "-m e -M b@x", `mail{on_begin:true on_end:true recipients:"b@x"}`},
		{"-m be", "-m n", ``},
		{"-hold_jid 1", "-hold_jid two,3", `dependencies:[{event:EVENT_ENDED jobs:"1"}, {event:EVENT_ENDED jobs:"two"}, {event:EVENT_ENDED jobs:"3"}]`},
		{"-N a -l b=1", "-A c -clear -j y", `files{merge:true}`},
		{"-ac a=1,b", "-dc a -ac c=2", `context{name:"b"} context{name:"c" value:"2"}`},
		{`-o "a b" -e "c d"`, "", `files{output{path:"a b"} error{path:"c d"}}`},
		{"-o n1:a,b -e /x,y/12:30 -i :a:b", "", `files{output{host:"n1" path:"a"} output{path:"b"} error{path:"/x,y/12:30"} input{path:"a:b"}}`},
		{"-wd sub", "", `files{directory:"/sub"}`},
		{"-cwd", "-wd ~/a", `files{directory:"~/a"}`},
		{"-t 1:10", "", `tasks{first:1 last:10 step:1}`},
		{"-t 1-2", "-t 3,010-20:5", `tasks{first:3 last:3 step:1} tasks{first:10 last:20 step:5}`},
		{"-pe m -3,8-", "", `parallelism{environment:"m" slots{first:1 last:3 step:1} slots{first:8 last:2147483647 step:1}}`},
		{"-ar 3 -js 5", "-ot 7", `reservation:3 share:5 override_tickets:7`},
		{"-c mx -c 1:0:0", "-ckpt own", `checkpointing{environment:"own" occasions:"mx" interval{seconds:3600}}`},
		{"-ckpt own -binding linear:2", "-ckpt none -binding none", ``},
		{"-binding linear:slots", "", `core_binding{}`},
		{"-binding linear:2:0,1", "", `core_binding{count:2 stride:1 start{core:1}}`},
		{"-binding linear:2", "-binding pe striding:2:4", `core_binding{effect:EFFECT_HOST_FILE count:2 stride:4}`},
		{"-binding env explicit:0,0:1,0", "", `core_binding{effect:EFFECT_VARIABLE cores{} cores{socket:1}}`},
		{"-nostdin -r yes -R Y -p -5", "", `rerunnable:true reserve:true priority:-5`},
	} {
		want, extra := options.New(options.Qsub, options.Submitter{}).Spec, new(pb.JobSpec)
		if err := prototext.Unmarshal([]byte(c.want), extra); err != nil {
			t.Fatal(err)
		}
		proto.Merge(want, extra)
		request, err := resolve(options.Qsub, "#$ "+c.directives, strings.Fields(c.line)...)
		if err != nil {
			t.Errorf("%q, %q: %v", c.directives, c.line, err)
		} else if !proto.Equal(request.Spec, want) {
			t.Errorf("%q, %q: got %v", c.directives, c.line, request.Spec)
		}
	}
}

func TestQalterReplacesLists(t *testing.T) {
	request, _ := resolve(options.Qsub, "#$ -l a=1 -m b -hold_jid 1 -soft -l s=1")
	line, _, _ := commandLine(options.Qalter, strings.Fields("-l b=2 -l c=3 -m e -hold_jid NONE"))
	request.Command, request.Changes = options.Qalter, nil
	err := request.apply(line)
	spec := request.Spec
	got := fmt.Sprintln(options.FormatResources(spec.Hard.Resources), options.FormatResources(spec.Soft.Resources), spec.Mail.OnBegin, spec.Dependencies, request.Changes, err)
	if want := "b=2,c=3 s=1 false [] [hard resource list mail options job id hold list] <nil>\n"; got != want {
		t.Errorf("got %s", got)
	}
}

func TestVariables(t *testing.T) {
	t.Setenv("MINE", "a,b\n\xff")
	t.Setenv("BOTH", "inherited")
	t.Setenv("SGE_JOB_SPOOL_DIR", "/spool/1")
	t.Setenv(submission.HostFileVariable, "/spool/1/machines")
	request, err := resolve(options.Qsub, `#$ -v A="x,y",B=2 -v "C=3,D=4"`, "-v", "B=x=y z,MINE,BOTH=given", "-V")
	if got, want := spell(request.Environment.Exported), "[A=x,y][C=3][D=4][B=x=y z][MINE=a,b\n\xff][BOTH=given]"; got != want || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
	all := spell(request.exported())
	if !strings.Contains(all, "[PATH=") || strings.Contains(all, "[SGE_JOB_SPOOL_DIR=") || strings.Contains(all, "inherited") || strings.Contains(all, submission.HostFileVariable) {
		t.Errorf("-V gave %q", all)
	}
	t.Setenv(submission.HostFileVariable, "/home/mine")
	if !strings.Contains(spell(request.exported()), submission.HostFileVariable) {
		t.Error("the user's own host file was dropped")
	}
}

func TestRefusals(t *testing.T) {
	for directive, cause := range map[string]string{
		"-bogus": `invalid option argument "-bogus"`, "-N": "-N option must have argument", "-N a (b)": `"(b)" is not an option`,
		"-l a=1, b=2": `"b=2" is not an option`, "-j maybe": `"-j maybe"`, "-m x": "-m option", "-p 1025": "invalid priority",
		"-t 5-x": "task range", "-pe m 2.0": "slot range", "-pe m 0": "slot range", "-tc -1": "whole number",
		"-a 99": "date/time", "-w x": "write e", "-v =1": "no name", "-o ''": "empty", "-o :a,:b": "same host", "-A \xe9": "UTF-8",
		"-ar x": "unsigned integer", "-c q": "write n", "-c 0": "write n", "-binding linear:0": "from 1", "-binding explicit:0,1:0,1": "twice", "-js -1": "whole number",
		"-binding pe tight": "write linear", "-binding pe": "must have argument", "-@ /no/such": "No such file",
	} {
		_, err := resolve(options.Qsub, "#!/bin/sh\n#$ "+directive)
		if err == nil || !strings.HasPrefix(err.Error(), "job.sh:2: ") || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q: got %v, want %s", directive, err, cause)
		}
	}
	if _, err := resolve(options.Qsub, "", "-nostdin"); err == nil {
		t.Error("qsub took an option of qrsh")
	}
}

func TestWarnings(t *testing.T) {
	for _, c := range []struct {
		command               options.Command
		directive, line, want string
	}{
		{options.Qsub, "-c sx", "", "-c s has no effect"},
		{options.Qsub, "-C x", "", "job.sh:1: -C has no effect"},
		{options.Qsub, "-N run#2", "", "job.sh:1: # begins a remark"},
		{options.Qrsh, "-j y", "-o out", "-o has no effect on qrsh"},
		{options.Inherit, "", "-now no", "-now has no effect on qrsh -inherit"},
	} {
		request, err := resolve(c.command, "#$ "+c.directive, strings.Fields(c.line)...)
		if err != nil || len(request.Warnings) != 1 || !strings.HasPrefix(request.Warnings[0], c.want) {
			t.Errorf("%v: got %v, %v", c, request, err)
		}
	}
}

func write(t *testing.T, path, text string) {
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
		t.Fatal(err)
	}
}

func TestRequestFiles(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv("SGE_ROOT", "root")
	t.Setenv("SGE_CELL", "")
	t.Setenv("HOME", "home")
	write(t, "root/default/common/sge_request", "-v A=site,B=site,C=site")
	write(t, "home/.sge_request", "\uFEFF# caf\xe9\r\n-v B=home,C=home\r\n")
	write(t, ".sge_request", "-@ more")
	write(t, "more", "-v C=folder")
	sources, err := readDefaults(options.Qsub)
	request, applyErr := newRequest(options.Qsub, sources...)
	if err := errors.Join(err, applyErr); err != nil || spell(request.Environment.Exported) != "[A=site][B=home][C=folder]" {
		t.Errorf("got %s, %v", spell(request.Environment.Exported), err)
	}
	write(t, "more", "\n-@ .sge_request")
	if _, err := readDefaults(options.Qsub); err == nil || !strings.Contains(err.Error(), "include itself") {
		t.Errorf("a circle of files: %v", err)
	}
}

// sound checks that any script gives a job that can be sent, or a mistake with its place.
func sound(t interface{ Fatalf(string, ...any) }, text string) {
	if strings.Contains(text, "@") {
		return // it might name a file of this machine
	}
	request, err := resolve(options.Qsub, text)
	if err == nil {
		_, err = proto.Marshal(request.Spec)
	}
	if err != nil && !strings.HasPrefix(err.Error(), "job.sh") {
		t.Fatalf("%q: %v", text, err)
	}
}

func TestAnyDirectiveIsTakenOrBlamed(t *testing.T) {
	words := []string{"y", "1-3", "a=b,c", "\xe9", `""`, "h:p,", "-1", "#", "\n#$", "\r\n#$"}
	for _, option := range options.Table() {
		words = append(words, option.Name)
	}
	seeded.Check(t, func(t *rapid.T) {
		sound(t, "#$ "+strings.Join(rapid.SliceOfN(rapid.SampledFrom(words), 1, 4).Draw(t, "words"), " "))
	})
}

func FuzzDirectives(f *testing.F) {
	f.Add("\uFEFF#!/bin/sh\r\n#$ -N 'a b' -pe mpi 2-,-8 -t 1-9:2,4 # note\r\ncat <<E\nE\nexit\nE\n\x00")
	for _, option := range options.Table() {
		f.Add(fmt.Sprintf("#$ %s %s\n#$ -v A=\"x,y\",B", option.Name, option.Value))
	}
	f.Fuzz(func(t *testing.T, text string) { sound(t, text) })
}
