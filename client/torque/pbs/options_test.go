package pbs_test

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"gridiron/client/torque/pbs"
	"gridiron/deploy/seeded"
	"gridiron/policy/id"
)

func TestOptionsAreReadAsGetoptReadsThem(t *testing.T) {
	table := pbs.Options[string]{
		pbs.Flag('a', "all", func(seen *string) { *seen += "a " }),
		pbs.Text('u', "USER", "whose", func(seen *string, user string) { *seen += "u=" + user + " " }),
	}
	for line, want := range map[string]string{
		"-au ann 7": "a u=ann [7] <nil>", "7 -uann - -a": "u=ann a [7 -] <nil>", "-u -a -- -a": "u=-a [-a] <nil>",
		"-u": "[] option requires an argument -- 'u'", "-aé": "a [] invalid option -- 'é'", "--all": "[] unrecognized option '--all'",
	} {
		var seen string
		operands, err := table.Parse(&seen, strings.Fields(line))
		if got := fmt.Sprintf("%s%v %v", seen, operands, err); got != want {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
	if operands, err := table.ParseLeading(new(string), strings.Fields("-a ls -l")); err != nil || len(operands) != 2 {
		t.Errorf("another command's words: got %q, %v", operands, err)
	}
}

func TestIDsReadBackAsWritten(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		job := pbs.ID{
			Job: id.Job(rapid.Uint64Max(1e17).Draw(t, "job")), Array: rapid.Bool().Draw(t, "array"),
			Server: rapid.SampledFrom([]string{"", "head", "head-2.example.org"}).Draw(t, "server"),
		}
		if rapid.Bool().Draw(t, "member") {
			job = job.WithMember(rapid.Uint32Max(1e8).Draw(t, "task"))
		}
		if again, ok := pbs.ParseID(job.String()); !ok || again != job {
			t.Fatalf("%v came back as %v", job, again)
		}
	})
}

func TestAServersNameMayBeCutShortOrHaveADomain(t *testing.T) {
	for name, want := range map[string]bool{"HEADNODE": true, "head": true, "headnode.example.org": true, "localhost": true, "headnode2": false} {
		if pbs.IsServer(name, "headnode") != want {
			t.Errorf("%s: want %v", name, want)
		}
	}
}
