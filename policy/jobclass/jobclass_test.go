package jobclass_test

import (
	"fmt"
	"strings"
	"testing"

	"gridiron/policy/jobclass"
	"gridiron/policy/options"
	"gridiron/policy/resource"
	"gridiron/proto/pb"
)

var runTime = &resource.Definition{Name: "h_rt", Type: resource.Time}

// submitted reads options that are parted by "; ".
func submitted(t *testing.T, line string) jobclass.Job {
	r := options.New(options.Qsub, options.Submitter{})
	r.Spec.Name, r.Spec.DefaultName, r.Spec.Command = []byte("job.sh"), true, &pb.Command{Kind: pb.Command_KIND_SCRIPT, Path: []byte("job.sh")}
	for given := range strings.SplitSeq(line, "; ") {
		name, value, _ := strings.Cut(given, " ")
		if option, err := options.Find(options.Qsub, name, false); given != "" && (err != nil || r.Set(option, value) != nil) {
			t.Fatalf("%s is refused", given)
		}
	}
	if err := r.Finish(); err != nil {
		t.Fatal(err)
	}
	return jobclass.Job{Request: r, Resource: func(name string) *resource.Definition {
		return map[string]*resource.Definition{"h_rt": runTime, "rt": runTime}[name]
	}}
}

func template(t *testing.T, line string) jobclass.Template {
	name, value, _ := strings.Cut(line, " ")
	rule, err := jobclass.ParseRule(name, value)
	if err != nil {
		t.Fatal(err)
	}
	return jobclass.Template{rule}
}

func TestAClassFillsInAndHoldsAJobToItsPrefixes(t *testing.T) {
	for _, try := range [][3]string{
		{"l_hard h_rt=600", "", "[h_rt=600]"},
		{"l_hard h_rt=600", "-l rt=0:10:0", "[rt=0:10:0]"},
		{"l_hard h_rt=600", "-l rt=601", "fixes l_hard at h_rt=600"},
		{"l_hard h_rt=600", "-l big", "lets no job add big to l_hard"},
		{"l_hard h_rt=600", "-masterl h_rt=601", "fixes l_hard at h_rt=600"},
		{"l_hard h_rt=600", "-clears l_hard rt", "lets no job remove h_rt=600 from l_hard"},
		{"l_hard {+}h_rt=600", "-adds l_hard big 1", "[h_rt=600 big=1]"},
		{"l_hard {~}h_rt=600", "-mods l_hard h_rt 5", "[h_rt=5]"},
		{"l_hard {~}h_rt=600", "-clearp l_hard", "lets no job remove h_rt=600 from l_hard"},
		{"l_hard {~+}{~}h_rt=600,a=1", "-l h_rt=5,b=2", "[a=1 h_rt=5 b=2]"},
		{"l_hard {~+}{~}h_rt=600,a=1", "-l a=2", "fixes l_hard at a=1"},
		{"l_hard {-}{-}h_rt=600,a=1", "-clears l_hard h_rt", "[a=1]"},
		{"N sleeper", "", "[sleeper]"},
		{"N sleeper", "-N mine", "fixes N at sleeper"},
		{"N {~}sleeper", "-N mine", "[mine]"},
		{"P UNSPECIFIED", "-P mine", "lets no job set P"},
		{"A UNSPECIFIED", "", "[]"},
		{"j y", "-j n", "lets no job remove y from j"},
		{"j {~}yes", "-j n", "[]"},
		{"j {~}n", "-j y", "[y]"},
		{"j n", "-j y", "lets no job set j"},
		{"m {~}ea", "", "[ae]"},
		{"pe_name smp", "", "[smp]"},
		{"pe_range 2-4", "-pe smp 8", "fixes pe_range at 2-4"},
		{"v {+}A=1", "-v B=2", "[A=1 B=2]"},
		{"o {~}/logs", "-o here", "[here]"},
		{"binding linear:2", "-binding set linear:2", "[set linear:2]"},
		{"CMDNAME /bin/sleep", "", "fixes CMDNAME at /bin/sleep"},
	} {
		class, job := template(t, try[0]), submitted(t, try[1])
		got := fmt.Sprint(class.Fill(job))
		if got == "<nil>" {
			got = fmt.Sprint(class[0].Get(job.Request))
		}
		if got != try[2] {
			t.Errorf("%q with %q gives %q, want %q", try[0], try[1], got, try[2])
		}
	}
}

func TestAChangeIsJudgedOnlyByWhatItChanges(t *testing.T) {
	class := template(t, "l_hard {+}{~}h_rt=600,a=1")
	for after, want := range map[string]string{
		"-l h_rt=5,a=7": "<nil>", "-l h_rt=9,a=7,b=1": "<nil>", "-l h_rt=5,a=1": "<nil>",
		"-l h_rt=5,a=8": "fixes l_hard at a=1", "-l a=7": "lets no job remove h_rt=600 from l_hard",
	} {
		if got := fmt.Sprint(class.CheckChange(submitted(t, "-l h_rt=5,a=7").Request, submitted(t, after))); got != want {
			t.Errorf("%s gives %q, want %q", after, got, want)
		}
	}
}

func TestAJobThatLeavesItsClassKeepsOnlyItsOwnValues(t *testing.T) {
	class, job := template(t, "l_hard {+}{~}h_rt=600,{~}a=1"), submitted(t, "-l h_rt=0:10:0,a=2,b=3")
	if err := class.Strip(job); err != nil || options.FormatResources(job.Spec.Hard.Resources) != "a=2,b=3" {
		t.Errorf("got %v, %v", job.Spec.Hard, err)
	}
}

func TestVariantsAreSplitAndBadValuesRefused(t *testing.T) {
	if got, err := jobclass.SplitVariants("{~}a=1,b=2, [big=a=3,b=4],[none=UNSPECIFIED]"); fmt.Sprint(got, err) != "map[big:a=3,b=4 default:{~}a=1,b=2 none:UNSPECIFIED] <nil>" {
		t.Errorf("got %v, %v", got, err)
	}
	for _, text := range []string{"1,[a=2", "1,[a]", "1,[a=2],[a=3]"} {
		if _, err := jobclass.SplitVariants(text); err == nil {
			t.Errorf("%s is taken", text)
		}
	}
	for name, value := range map[string]string{"p": "high", "j": "maybe", "cwd": "y", "t": "0-3", "pe_range": "0", "binding": "round"} {
		if _, err := jobclass.ParseRule(name, value); err == nil {
			t.Errorf("%s %s is taken", name, value)
		}
	}
}
