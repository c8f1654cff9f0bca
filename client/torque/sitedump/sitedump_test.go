package sitedump_test

import (
	"bufio"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gridiron/client/remote"
	"gridiron/client/torque/directive"
	"gridiron/client/torque/objects"
	"gridiron/client/torque/sitedump"
	"gridiron/policy/config"
	"gridiron/proto/pb"
)

const sample = "../../../deploy/conformance/torque/site"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// load imports the sample into a new cluster, after edit has had each file. It gives the queues, the server and the nodes as printed.
func load(t *testing.T, edit func(name, text string) string) (printed string, plan *sitedump.Plan, err error) {
	dir := t.TempDir()
	files, err := os.ReadDir(sample)
	must(t, err)
	for _, file := range files {
		text, err := os.ReadFile(filepath.Join(sample, file.Name()))
		must(t, err)
		must(t, os.WriteFile(filepath.Join(dir, file.Name()), []byte(edit(file.Name(), string(text))), 0o600))
	}
	fresh := config.Objects{}.With(config.Initial("head", "root"))
	cluster := &objects.Cluster{Snapshot: remote.Snapshot{Config: fresh.With(nil), Head: "head", Caller: &pb.Caller{User: &pb.User{Name: "root"}}}}
	if plan, err = sitedump.Read(dir, cluster); err != nil {
		return "", nil, err
	}
	changes, _, _, err := config.Validate(fresh, plan.Changes())
	must(t, err)
	cluster.Config = fresh.With(changes)
	var text strings.Builder
	out := bufio.NewWriter(&text)
	directive.Write(out, cluster, directive.Directive{Kind: objects.Server}, nil)
	directive.Write(out, cluster, directive.Directive{Kind: objects.Node}, cluster.Nodes())
	must(t, out.Flush())
	return text.String(), plan, nil
}

func replacing(pairs ...string) func(_, text string) string {
	return func(_, text string) string { return strings.NewReplacer(pairs...).Replace(text) }
}

func TestASiteIsPrintedBackHoweverItWasSaved(t *testing.T) {
	want, plan, err := load(t, replacing())
	must(t, err)
	original, err := os.ReadFile(filepath.Join(sample, "print-server.txt"))
	must(t, err)
	if !strings.HasPrefix(want, string(original)) || !strings.Contains(want, `node5 note = "fan failed, part ordered"`) || plan.Omitted != nil {
		t.Fatalf("omitted %q, and printed:\n%s", plan.Omitted, want)
	}
	for name, edit := range map[string]func(_, text string) string{
		"CRLF":                 replacing("\n", "\r\n"),
		"CR":                   replacing("\n", "\r"),
		"tabs and blank lines": replacing(" ", "\t", "\n", " \n\n"),
		"mark, no final end":   func(_, text string) string { return "\uFEFF" + strings.TrimSpace(text) },
		"at the prompt":        replacing("#\n# Create queues", "Max open servers: 9\nQmgr: p s\n# Create queues"),
		"ranges and remarks":   replacing("node1 np=16 ib rack1\nnode2 np=16 ib rack1", "# rack 1\nNode[1-2] ib np = 16 rack1 # new"),
	} {
		if got, _, err := load(t, edit); got != want {
			t.Errorf("%s: %v\n%s", name, err, got)
		}
	}
}

func TestWhatGridironLacksIsListedAndLeftOut(t *testing.T) {
	for _, line := range []string{
		"set queue batch required_login_property = big", "set queue batch resources_max.matlab = 2", "set server newer_thing = 1",
		"set queue batch route_destinations = far@away", "set server operators += *@head",
	} {
		printed, plan, err := load(t, replacing("set server nppcu", line+"\nset server nppcu"))
		must(t, err)
		if len(plan.Omitted) != 1 || !strings.Contains(plan.Omitted[0], "print-server.txt:") || strings.Contains(printed, line) {
			t.Errorf("%s: omitted %q", line, plan.Omitted)
		}
	}
}

func TestAMistakeNamesItsLine(t *testing.T) {
	for _, c := range []struct{ old, new, want string }{
		{"max_user_run = 64", "max_user_run = lots", "print-server.txt:14: Illegal attribute or resource value for max_user_run"},
		{"create queue debug\n", "", "print-server.txt:20: no line before this creates the queue debug"},
		{"set server", "# set server", "is not the whole"},
		{"node8", "node7", `nodes:8: node "node7" is defined twice`},
		{"np=8 old", "np=", "nodes:5: np has no value"},
		{"node5    ", "node55   ", "pbsnodes-l-n.txt:1: node55 is the name of 0"},
		{"offline", "", `pbsnodes-l-n.txt:1: "fan" is not the state`},
	} {
		if _, _, err := load(t, replacing(c.old, c.new)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q as %q: %v", c.old, c.new, err)
		}
	}
}

func TestANoteKeepsJoinersAndFixedSpaces(t *testing.T) {
	const note = "77\u00a0℃ 👩\u200d🔧"
	if printed, _, err := load(t, replacing("part ordered", note)); !strings.Contains(printed, note) {
		t.Errorf("%v\n%s", err, printed)
	}
}
