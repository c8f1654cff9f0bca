package submit

import (
	"fmt"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"gridiron/client/script"
	"gridiron/client/submission"
	"gridiron/deploy/seeded"
	"gridiron/policy/reslist"
	"gridiron/proto/pb"
)

func jobOf(text string, args ...string) (*submission.Job, error) {
	file, err := script.Read("job.sh", strings.NewReader(text), 1<<20)
	if err != nil {
		return nil, err
	}
	q := new(Qsub)
	if q.line, _, err = qsub.commandLine(args); err != nil {
		return nil, err
	}
	return q.Job(file)
}

// spell prints a message with single blanks, which prototext varies on purpose.
func spell(message proto.Message) string {
	return strings.Join(strings.Fields(prototext.MarshalOptions{}.Format(message)), " ")
}

// stated prints the resources that the user has written.
func stated(spec *pb.JobSpec) string { return fmt.Sprintf(" stated:%q", reslist.Of(spec).Stated()) }

func TestOptionsReachTheSpec(t *testing.T) {
	t.Chdir("/usr")
	t.Setenv("HOME", "/var")
	for _, c := range []struct{ directives, line, want string }{
		{"-l walltime=5:00,mem=1G", "-lwalltime=90", `stated:"walltime=00:01:30,mem=1gb"`},
		{"-l select=2", "-l nodes=3", `stated:"nodes=3"`},
		{"-L tasks=2:lprocs=4:memory=1gb -L tasks=1", "", `stated:"select=2:ncpus=4:mem=1gb+1"`},
		{"-W x=NACCESSPOLICY:SINGLEJOB", "", `stated:"naccesspolicy=singlejob"`},
		{"-W NACCESSPOLICY:SINGLEJOB", "", `stated:"naccesspolicy=singlejob"`},
		{"-l prologue=pro", "", `prologue:"/usr/pro"`},
		{"-t 0,3-5%2", "", `tasks:{step:1} tasks:{first:3 last:5 step:1} task_concurrency:2`},
		{"-J 1-9:2%3", "", `tasks:{first:1 last:9 step:2} task_concurrency:3`},
		{"-o out -d /etc", "", `deliver_output:{path:"/etc/out"} deliver_error:{path:"/etc/"}`},
		{"-o bin -e far:log", "", `deliver_output:{path:"/usr/bin/"} deliver_error:{host:"far" path:"/var/log"}`},
		{"-o /dev/null -k e", "", `output:{path:"/dev/null"} error:{path:"~/"} task_suffix`},
		{"-J 1-2 -o ~/o.^array_index^", "", `deliver_output:{path:"/var/o.${PBS_ARRAY_INDEX}"} deliver_error:{path:"/usr/"} umask`},
		{`-F "a 'b c' d\ e"`, "", `arguments:"a" arguments:"b c" arguments:"d e"`},
		{"-W depend=afterok::1.head:2[3],afteranyarray:4[].head[2]", "",
			`dependencies:{event:EVENT_SUCCEEDED job:1} dependencies:{event:EVENT_SUCCEEDED job:2 task:3} dependencies:{event:EVENT_ENDED job:4 count:2}`},
		{"-W depend=after:1", "-W depend=beforenotok:2 -W depend=on:3", `dependants:{event:EVENT_FAILED job:2} awaited:3`},
		{"-W stagein=a@far:b,c@localhost:d,stageout=e@far:f,umask=027", "",
			`umask:23 stage_in:{local:"a" remote:{host:"far" path:"b"}} stage_in:{local:"c" remote:{path:"d"}} stage_out:{local:"e"`},
		{"-o $PBS_O_WORKDIR/$PBS_JOBID -e ${LOGS}/$USER", "-v LOGS=/etc", `deliver_output:{path:"/usr/$PBS_JOBID"} deliver_error:{path:"/etc/$USER"}`},
		{"-o ${LOGS%/*}/${TAG:-$PBS_JOBID} -e a//${PBS_JOBID//./_}", "-v LOGS=/etc/x", `deliver_output:{path:"/etc/${PBS_JOBID}"} deliver_error:{path:"/usr/a/${PBS_JOBID//./_}"}`},
		{`-o my\ run#2 -e "\"a\""`, "", `deliver_output:{path:"/usr/my run#2"} deliver_error:{path:"/usr/\"a\""}`},
		{"-N a:b/c", "", `name:"a_b_c"`},
	} {
		j, err := jobOf("#PBS "+c.directives, strings.Fields(c.line)...)
		if err != nil {
			t.Errorf("%s: %v", c.directives, err)
		} else if got := spell(j.Spec) + stated(j.Spec); !strings.Contains(got, c.want) {
			t.Errorf("%s:\n got %s\nwant %s", c.directives, got, c.want)
		}
	}
}

func TestBadDirectivesNameTheirLine(t *testing.T) {
	for directive, cause := range map[string]string{
		"-N x \\\necho hi": `"echo" is not an option`, "-N bob's": "never closed", "-N “a”": "curly quote", "–N x": "long dash", "-Y": "invalid option", "-p 1024": "illegal -p value",
		"-l walltime=soon": "write a time", "-l nodes=2,procs=2": "cannot be asked for together", "-t 1-9:2": "no step", "-J 1-9:0": "step above 0",
		"-W depend=afterok:": "names no job", "-W depend=syncwith:1": "is not on:COUNT", "-W umask=8": "octal", "-W foo=1": "unknown attribute",
		"-W stagein=a": "LOCAL@HOST:REMOTE", `-F "it's"`: "never closed", "-a 02300000": "write a time", "-o": "requires an argument",
		"-N a\x00\n#PBS -l nodes=2\ntrue": "NUL byte",
	} {
		_, err := jobOf("#!/bin/sh\n#PBS -A x \\\n  -r n\n#PBS " + directive)
		if text := fmt.Sprint(err); !strings.HasPrefix(text, "job.sh:4: ") || !strings.Contains(text, cause) {
			t.Errorf("%s: %v", directive, err)
		}
	}
}

func TestDirectivesEndAtTheFirstCommand(t *testing.T) {
	j, err := jobOf(":\n\t#PBS -l mem=1gb,\\\r\n#PBS walltime=9 # why\n#PBS_O_WORKDIR is set\n##PBS -h\n\ntrue\n#PBS -N late")
	if err != nil {
		t.Fatal(err)
	}
	if got := fmt.Sprintf("%s %s %v %v", j.Spec.Name, reslist.Of(j.Spec).Stated(), j.Holds, j.Warnings); got !=
		"job.sh mem=1gb,walltime=00:00:09 [] [job.sh:8: directives after the first command have no effect]" {
		t.Error(got)
	}
	if j, err := jobOf("cat <<END | qsub\n#PBS -N inner\nEND"); err != nil || j.Warnings != nil {
		t.Errorf("a here-document: %v, %v", j.Warnings, err)
	}
}

func TestContinuedLinesAreReadAndNotRun(t *testing.T) {
	for text, want := range map[string]string{
		"#PBS -A a \\\n  -N b\ntrue\n":          "a b #PBS -A a \\\n#  -N b\ntrue\n",
		"#PBS -A a\\\n\t-N b\\\nc\n":            "a bc #PBS -A a\\\n#\t-N b\\\n#c\n",
		"#PBS -N b -A a,\\\n#PBS  z \\\n\ntrue": "a,z b #PBS -N b -A a,\\\n#PBS  z \\\n\ntrue\n",
		"#PBS -A a # see \\\ntrue\n":            "a job.sh #PBS -A a # see \\\ntrue\n",
		"#PBS -A a\\\\\ntrue\n":                 "a\\ job.sh #PBS -A a\\\\\ntrue\n",
		"# for tclsh \\\nexec tclsh\n":          " job.sh # for tclsh \\\nexec tclsh\n",
	} {
		j, err := jobOf(text)
		if err != nil {
			t.Errorf("%q: %v", text, err)
		} else if got := fmt.Sprintf("%s %s %s", j.Spec.Account, j.Spec.Name, j.Script); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestWordsThatAreNoOptionsArePassedOver(t *testing.T) {
	for line, want := range map[string]string{
		"settings for this job":    "job.sh []",
		"options don't nest":       "job.sh []",
		"-N a ;not -N b":           "a []",
		"-W sandbox=PRIVATE -N a":  "a [job.sh:1: -W sandbox has no effect: " + ineffectiveAttributes["sandbox"] + "]",
		"-M # your address":        "job.sh [job.sh:1: -M names no address, and has no effect]",
		"needs -Y here":            "job.sh [job.sh:1: this line does not begin with an option, and has no effect]",
		"walltime=1:00":            `job.sh [job.sh:1: "walltime=1:00" is not an option, and has no effect]`,
		"-N my job":                `my [job.sh:1: "job" is not an option, and has no effect]`,
		"-M <your address> -N new": `new [job.sh:1: "address>" is not an option, and has no effect]`,
	} {
		j, err := jobOf("#PBS " + line)
		if err != nil {
			t.Errorf("%s: %v", line, err)
		} else if got := fmt.Sprintf("%s %v", j.Spec.Name, j.Warnings); got != want {
			t.Errorf("%s: got %s", line, got)
		}
	}
}

func TestQuotesKeepACommaInAVariable(t *testing.T) {
	for _, list := range []string{`A="x,y",B=z`, `A="'x,y'",B=z`, `"A='x,y',B=z"`, `A=\"x,y\",B="z"`} {
		j, err := jobOf("#PBS -v " + list)
		if err != nil {
			t.Errorf("%s: %v", list, err)
		} else if got := spell(&pb.Environment{Exported: j.Exported()}); got != `exported:{name:"A" value:"x,y"} exported:{name:"B" value:"z"}` {
			t.Errorf("%s: got %s", list, got)
		}
	}
}

func TestAnyOptionsGiveAJobThatCanBeSentOrAnError(t *testing.T) {
	pieces := strings.Split(`1|0|-|,|:|=|%|@|[]|[2]|"|'|\|/|~| |o|d|n|é|`+"\xff"+`|nodes|mem|${A:-|${PBS_JOBID%|}|prologue|tasks=|depend=|afterok|stagein=|x=|group_list=`, "|")
	seeded.Check(t, func(t *rapid.T) {
		var args []string
		for range rapid.IntRange(1, 3).Draw(t, "options") {
			row := rapid.SampledFrom(table()).Draw(t, "option")
			args = append(args, "-"+string(row.letter))
			if row.argument != "" {
				args = append(args, strings.Join(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 5).Draw(t, "value"), ""))
			}
		}
		j, err := jobOf("true", args...)
		if err != nil {
			return
		}
		if err = new(Qsub).Seal(j); err == nil {
			_, err = proto.Marshal(j.SubmitRequest)
		}
		if err != nil {
			t.Fatalf("%q: %v", args, err)
		}
	})
}
