package sitedump

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"gridiron/client/render"
	"gridiron/client/sge/qconf/conffile"
	"gridiron/deploy/seeded"
	"gridiron/policy/accounting"
	"gridiron/policy/config"
	"gridiron/proto/pb"
)

// Both dumps in testdata are as Son of Grid Engine 8.1.9 printed them: site of an invented site, exported of the testbed.

// An edit replaces the first old in a file by new. Without old, it writes the file.
type edit struct{ file, old, new string }

func edited(t *testing.T, edits ...edit) string {
	t.Helper()
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS("testdata/site")))
	for _, e := range edits {
		path, text := filepath.Join(dir, e.file), e.new
		if e.old != "" {
			content, err := os.ReadFile(path)
			must(t, err)
			if !strings.Contains(string(content), e.old) {
				t.Fatalf("%s lacks %q", e.file, e.old)
			}
			text = strings.Replace(string(content), e.old, e.new, 1)
		}
		must(t, os.WriteFile(path, []byte(text), 0o644))
	}
	return dir
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// load imports into a new cluster that the hosts have joined.
func load(dir string, hosts ...string) (*Plan, *config.Cluster, error) {
	current := config.Objects{}.With(config.Initial("head", "ann"))
	for _, host := range hosts {
		current = current.With(config.AddHost(current, host, 4))
	}
	dump, err := Read(dir)
	if err == nil {
		_, err = dump.History(time.Time{}, 100)
	}
	if err != nil {
		return nil, nil, err
	}
	plan, err := dump.Plan(current, "head", "ann")
	if err != nil {
		return nil, nil, err
	}
	_, s, _, err := config.Validate(current, plan.Changes)
	return plan, s, err
}

func requireLine(t *testing.T, lines []string, part string) {
	t.Helper()
	if !slices.ContainsFunc(lines, func(line string) bool { return strings.Contains(line, part) }) {
		t.Errorf("no %q in %q", part, lines)
	}
}

func TestAWholeSiteIsCarriedOver(t *testing.T) {
	plan, s, err := load("testdata/site", "node1")
	must(t, err)
	if len(plan.Omitted) > 0 || len(plan.AdminHosts) != 6 {
		t.Errorf("omitted %q, admin hosts %q", plan.Omitted, plan.AdminHosts)
	}
	if len(s.Queues) != 5 || len(s.Hosts) != 6 || len(s.Environments) != 7 || len(s.Quotas) != 3 || len(s.ShareTree.Children) != 4 {
		t.Errorf("got %+v", s)
	}
	if q := s.Instance(config.InstanceName{Queue: "all.q", Host: "node2"}); q.Slots != 10 || q.Calendar == nil || len(q.Subordinates) != 1 {
		t.Errorf("all.q@node2 is %+v", q)
	}
}

func TestAnExportFromGridEngineImports(t *testing.T) {
	_, s, err := load("testdata/exported")
	must(t, err)
	if len(s.Instances) != 2 || s.Users["alice"] == nil {
		t.Errorf("got %+v", s)
	}
	h, err := (&Dump{dir: "testdata/exported"}).History(time.Time{}, 4)
	must(t, err)
	if len(h.Records) != 4 || h.LastJob != 4 {
		t.Errorf("%d records up to job %d; job 4 was still waiting", len(h.Records), h.LastJob)
	}
}

func TestTheDumpReplacesAllButTheEssentials(t *testing.T) {
	dir := edited(t, edit{"managers", "", "carol\n"}, edit{"admin-hosts", "", "old-head\n"}, edit{"submit-hosts", "", ""}, edit{"share-tree", "", ""},
		edit{"queues/gpu.q~", "", "an editor's copy"}, edit{"sge_request", "", "-cwd"})
	must(t, os.RemoveAll(filepath.Join(dir, "queues")))
	must(t, os.Mkdir(filepath.Join(dir, "queues"), 0o755))
	must(t, os.Remove(filepath.Join(dir, "quotas")))
	must(t, os.Remove(filepath.Join(dir, "parallel-environments/smp")))
	plan, s, err := load(dir, "node9")
	must(t, err)
	if len(s.Queues) > 0 || s.Environment("smp") != nil {
		t.Errorf("what the new cluster had has stayed: %v", s.Queues)
	}
	if !s.Managers["root"] || !s.Managers["ann"] || !s.AdminHosts["head"] || !s.SubmitHosts["head"] || s.Hosts["node9"] == nil || s.Resources["h_maxproc"] == nil {
		t.Errorf("something essential has gone: %+v", s)
	}
	requireLine(t, plan.Notes, `host "node9" stays`)
	requireLine(t, plan.Omitted, "sge_request is no part of a dump")
}

func TestWhatGridironLacksIsLeftAtItsDefault(t *testing.T) {
	capped := func(host string) edit {
		return edit{"configurations/" + host, "", "stat_log_time 48:00:00\nmax_jobs 5"}
	}
	plan, s, err := load(edited(t, capped("node1"), capped("node2"),
		edit{"queues/all.q", "scavenge.q=8", "all.q"},
		edit{"configurations/retired", "", "mailer /bin/mail"},
	))
	must(t, err)
	for _, omission := range []string{
		"node1:1: unknown attribute", "node1:2: ", "as in 1 more", "all.q:31: ", "retired: the site has no such host",
	} {
		requireLine(t, plan.Omitted, omission)
	}
	if q := s.Instance(config.InstanceName{Queue: "all.q", Host: "node2"}); q.Subordinates != nil || q.Slots != 10 {
		t.Errorf("all.q@node2 is %+v", q)
	}
}

func TestHostsTakeTheNamesThatTheyJoinedUnder(t *testing.T) {
	plan, s, err := load(edited(t, edit{"host-groups/@gpu", "node6", "node6 Spare"}), "node2.example.org")
	must(t, err)
	if q := s.Instance(config.InstanceName{Queue: "all.q", Host: "node2.example.org"}); q == nil || q.Slots != 10 || s.Hosts["node2"] != nil {
		t.Errorf("all.q there is %+v", q)
	}
	requireLine(t, plan.Notes, "host node2 is called node2.example.org here")
	requireLine(t, plan.Notes, `host "spare" is added`)
}

func TestMistakesHaveAPlace(t *testing.T) {
	for place, mistake := range map[string]edit{
		"queues/all.q:17: ":             {"queues/all.q", "12,[", "twelve,["},
		"queues/all.q:30: ":             {"queues/all.q", "banned", "nobody"},
		"queues/all.q:3: ":              {"queues/all.q", "@rack2=21", "@rack3=21"},
		"queues/gpu.q:2: ":              {"queues/gpu.q", "hostlist", "hostlost"},
		"queues/gpu.q.old: ":            {"queues/gpu.q.old", "", "qname gpu.q"},
		"complexes:11: ":                {"complexes", "gpu        INT", "gpu        WHOLE"},
		"configurations/global:13: ":    {"configurations/global", "banned", "nobody"},
		"calendars/maintenance:2: ":     {"calendars/maintenance", "15.3.", "15.13."},
		"quotas:12: ":                   {"quotas", "gpu=2", "gpu=two"},
		"managers:2: ":                  {"managers", "root", "root admin"},
		"accounting:5: ":                {"accounting", "grant-17:0:", "grant-17:"},
		"accounting:6: field 6":         {"accounting", "align:2", "align:-2"},
		"accounting:1: a line ends in ": {"accounting", "\n", "\r"},
		"jobseqnum:1: ":                 {"jobseqnum", "", "many"},
	} {
		if _, _, err := load(edited(t, mistake)); err == nil || !strings.Contains(err.Error(), "/"+place) {
			t.Errorf("%q: got %v, want %s", mistake, err, place)
		}
	}
	if _, _, err := load(t.TempDir()); err == nil {
		t.Error("an empty folder passes for a dump")
	}
}

func TestHistory(t *testing.T) {
	dump := &Dump{dir: edited(t, edit{"accounting", "grant-17", "caf\xe9"}, edit{"accounting", ":0.017688:", ":90:"}, edit{"accounting", "\n", "\r\n"})}
	h, err := dump.History(time.Time{}, 13)
	must(t, err)
	if first := accounting.RecordOf(h.Records[0]); len(h.Records) != 13 || h.LastJob != 8 || first.Account != "caf?" || first.CPU != 90 {
		t.Errorf("%d records up to job %d, beginning with %+v", len(h.Records), h.LastJob, first)
	}
	if _, err := dump.History(time.Time{}, 2); !strings.Contains(cmp.Or(err, os.ErrInvalid).Error(), "accounting:7: an import takes at most 2") {
		t.Errorf("past the limit: %v", err)
	}
	h, err = dump.History(time.Unix(1798709643, 0), 2)
	must(t, err)
	if !slices.EqualFunc(h.Records, []uint64{7}, func(e *pb.AccountingRecord, job uint64) bool { return e.Job == job }) || h.Older != 12 || h.LastJob != 8 {
		t.Errorf("the newest: %+v", h)
	}
}

func TestEveryMistakeIsReportedOnceAndNothingThatFollows(t *testing.T) {
	_, _, err := load(edited(t,
		edit{"complexes", "gpu        INT", "gpu        WHOLE"}, // hosts, queues and quotas name it
		edit{"complexes", "cpu_type ", "cpu_type three more words "},
		edit{"user-sets/banned", "", "\xff\xfen\x00"},
		edit{"parallel-environments/smp", "pe_name", "pe_nmae"},
		edit{"queues/all.q", "12,[", "twelve,["},
		edit{"queues/all.q", "banned", "banned nobody noone"},
		edit{"queues/gpu.q", "seq_no", "seq_on"},
		edit{"quotas", "", "{\nname a\nlimit to slots=x\nlimit to slots=1\nlimit users\nlimit to nosuch=1\n}\n{\nname b\nlimit to slots=y\n}\n{\nname c\nlimt to slots=1\n}"},
		edit{"share-tree", "", "id=0\nname=Root\nshares=1\nchildnodes=2,1\nid=1\nname=ghost\nshares=1\nid=2\nname=spook\nshares=1"},
	))
	want := []string{
		`complexes:\d+: write eight columns`, `complexes:11: .*"WHOLE"`,
		`smp: required attribute "pe_name"`, `smp:1: unknown attribute name "pe_nmae"`,
		`all.q:17: .*"twelve"`, `all.q:30: .*"nobody" does not exist`, `all.q:30: .*"noone" does not exist`, `gpu.q:\d+: unknown attribute name "seq_on"`,
		`quotas:3: .*"x"`, `quotas:5: .*"users" is not a rule`, `quotas:6: .*"nosuch"`, `quotas:10: .*"y"`, `quotas:14: unknown attribute name "limt"`,
		`share-tree:5: .*"ghost"`, `share-tree:8: .*"spook"`, `banned:1: the file is saved as UTF-16`,
	}
	matches := func(line, pattern string) bool { return regexp.MustCompile(pattern).MatchString(line) }
	if !slices.EqualFunc(strings.Split(fmt.Sprint(err), "\n"), want, matches) {
		t.Errorf("got\n%v\nwant\n%s", err, strings.Join(want, "\n"))
	}
}

func TestHostAliasesComeAlong(t *testing.T) {
	// One host has joined under an alias before the import, and the other has not joined yet.
	plan, s, err := load(edited(t, edit{"host_aliases", "", "# two networks\nnode1, eth1;eth1.example.org\nnode2 ETH2\n"}), "eth2")
	must(t, err)
	if q := s.Instance(config.InstanceName{Queue: "all.q", Host: "eth2"}); q == nil || q.Slots != 10 || s.Hosts["node2"] != nil || plan.Omitted != nil {
		t.Errorf("all.q@eth2 is %+v; omitted %q", q, plan.Omitted)
	}
	for name, want := range map[string]string{"eth1": "node1", "Eth1.example.org": "node1", "node2": "eth2", "node1.example.org": "node1.example.org", "other": "other"} {
		if got := s.Unalias(name); got != want {
			t.Errorf("%s stands for %s, want %s", name, got, want)
		}
	}
}

func TestABuiltInLeavesItsShortcutToTheSite(t *testing.T) {
	_, s, err := load(edited(t, edit{"complexes", "cpu_type ", "memfree mfree MEMORY <= YES YES 0 0\ndefault_rt d_rt TIME <= YES NO 0 0\ncpu_type "}))
	must(t, err)
	if s.Resources["mfree"].Name != "memfree" || s.Resources["d_rt"].Name != "default_rt" || s.Resources["m_mem_free"] == nil {
		t.Errorf("got %v", s.Resources)
	}
}

// However a dump is damaged, it is either refused with a place for each mistake, or planned so that the server takes it.
func TestAnyDamageHasAPlaceOrDoesNoHarm(t *testing.T) {
	sound, err := Read("testdata/site")
	must(t, err)
	words := rapid.SampledFrom([]string{"NONE", "x", "-1", "7", "slots", "gpu=1", "@gpu", "node1", "all.q", "alice", "STRING", "to slots=$x+"})
	seeded.Check(t, func(t *rapid.T) {
		dump := &Dump{files: map[*pb.Object]*conffile.File{}}
		for _, object := range sound.objects {
			dump.objects = append(dump.objects, proto.CloneOf(object))
			dump.files[dump.objects[len(dump.objects)-1]] = sound.files[object]
		}
		for range 4 {
			kind := rapid.SampledFrom(parts).Draw(t, "part").kind
			if ofKind := render.Filter(dump.objects, func(o *pb.Object) bool { return o.Kind == kind && o.Settings != nil }); len(ofKind) > 0 {
				rapid.SampledFrom(rapid.SampledFrom(ofKind).Draw(t, "object").Settings).Draw(t, "setting").Value = words.Draw(t, "word")
			}
		}
		plan, err := dump.Plan(nil, "head", "ann")
		if err == nil {
			_, _, _, err = config.Validate(nil, plan.Changes)
		}
		for _, mistake := range config.Split(err) {
			if !strings.HasPrefix(mistake.Error(), "testdata/site/") {
				t.Fatalf("%v has no place", mistake)
			}
		}
	})
}
