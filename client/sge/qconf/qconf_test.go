package qconf

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"gridiron/policy/config"
	"gridiron/proto/pb"
)

func TestCommandLine(t *testing.T) {
	for line, want := range map[string]string{
		"-sq -sql":       "-sq[] -sql[]",
		"-sq a.q -sconf": "-sq[a.q] -sconf[]",
		"-mattr queue priority -5 a.q b.q -sp mpi": "-mattr[queue priority -5 a.q b.q] -sp[mpi]",
		"-au alice,bob team -purge queue * a.q@n1": "-au[alice,bob team] -purge[queue * a.q@n1]",
		"-mattr queue slots 4":                     `no option argument provided to "-mattr"`,
		"-dq ,":                                    `no option argument provided to "-dq"`,
		"-dq a.q b.q":                              `invalid option argument "b.q"`,
		"-Mrqs file a,b -Mrqs file -srqs":          "-Mrqs[file a,b] -Mrqs[file] -srqs[]",
		"-sql -km":                                 "-km is not supported",
	} {
		steps, err := parse(options(), strings.Fields(line))
		var got []string
		for _, step := range steps {
			got = append(got, fmt.Sprint(step.name, step.args))
		}
		if err != nil && !strings.HasPrefix(err.Error(), want) || err == nil && strings.Join(got, " ") != want {
			t.Errorf("%s gives %q, %v; want %s", line, got, err, want)
		}
	}
}

func TestEachOptionIsDeclaredOnce(t *testing.T) {
	seen := map[string]bool{}
	for _, o := range options() {
		if seen[o.name] {
			t.Errorf("%s is declared twice", o.name)
		}
		seen[o.name] = true
	}
}

func TestManualHasEveryAttribute(t *testing.T) {
	manual, err := os.ReadFile("../../../docs/reference/configuration.md")
	if err != nil {
		t.Fatal(err)
	}
	for kind := range pb.Kind_KIND_ADMISSION {
		if kind == config.Tree.Kind { // its file has a layout of its own
			continue
		}
		for _, a := range config.Attributes(kind) {
			want := "`" + a.Name + "`"
			if a.Support == config.Honoured {
				want = fmt.Sprintf("| %s | `%s` | %s |", want, a.Default, strings.ReplaceAll(a.Help, "$", `\$`))
			}
			if !strings.Contains(string(manual), want) {
				t.Errorf("the manual lacks, for %v:\n%s", kind, want)
			}
		}
	}
}
