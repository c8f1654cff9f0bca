package conffile

import (
	"fmt"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"gridiron/deploy/seeded"
	"gridiron/policy/config"
	"gridiron/proto/pb"
)

func read(text string, kind pb.Kind) (*pb.Object, error) {
	if kind == pb.Kind_KIND_RESOURCE {
		file, err := Parse("f", []byte(text))
		if err != nil {
			return nil, err
		}
		return file.Object(kind)
	}
	all, err := objects(text, kind)
	if err != nil {
		return nil, err
	}
	if kind == pb.Kind_KIND_SETTINGS {
		all[0].Name = config.Global
	}
	return all[0], nil
}

// store gives an object as the cluster keeps it, or nil if it is refused.
func store(stored config.Objects, object *pb.Object) *pb.Object {
	changes, _, _, err := config.Validate(stored, []*pb.Change{{New: object}})
	if err != nil {
		return nil
	}
	return changes[0].New
}

func TestQuotaSetRoundTrip(t *testing.T) {
	const names = `!?([a-z*]{1,30}|[#\\@=" ]{1,2})`
	rules := rapid.StringMatching(`((users|queues|hosts) (\{` + names + `(, ?` + names + `)*\}|` + names + `) ){0,3}to (s=1|mf=1G,p=2|arch=[a#\\=]+)`)
	seeded.Check(t, func(t *rapid.T) {
		set := store(nil, config.Template(config.Key{Kind: pb.Kind_KIND_QUOTA_SET, Name: "a"},
			config.Description, rapid.StringMatching(`"?([a-z]{1,40}|[ #\\,]){1,9}"?`).Draw(t, "description"),
			config.Limit, strings.Join(rapid.SliceOfN(rules, 1, 2).Draw(t, "rules"), "\n")))
		if set == nil {
			return
		}
		text := Format(set, true)
		if back, err := read(text, set.Kind); err != nil || !proto.Equal(store(nil, back), set) {
			t.Fatalf("%s\nreads back as %v, %v", text, back, err)
		}
	})
}

// Whatever the cluster accepts is printed so that it reads back the same.
func TestRoundTrip(t *testing.T) {
	stored := config.Objects{}.With(config.Initial("head", "root"))
	stored = stored.With(config.AddHost(stored, "node1", 4))
	words := rapid.OneOf(rapid.StringMatching(`[a-z/$@=.é]{1,30}`), rapid.StringMatching(`[a#,\\\[\]= ]{1,4}`),
		rapid.SampledFrom([]string{"NONE", "7", "true", "1:0:0", "mpi", "node1", "@allhosts", "arusers", "mf=1G"}))
	values := rapid.Custom(func(t *rapid.T) string {
		return rapid.SampledFrom([]string{"", "/bin/x "}).Draw(t, "start") +
			strings.Join(rapid.SliceOfN(words, 1, 8).Draw(t, "words"), rapid.SampledFrom([]string{" ", ",", ", "}).Draw(t, "separator"))
	})
	var objects []*pb.Object
	for kind := range pb.Kind(len(pb.Kind_name)) {
		if _, printed := layouts[kind]; printed {
			objects = append(objects, stored.All(kind)...)
		}
	}
	seeded.Check(t, func(t *rapid.T) {
		object := rapid.SampledFrom(objects).Draw(t, "object")
		for range 6 {
			edited := proto.CloneOf(object)
			setting := rapid.SampledFrom(edited.Settings).Draw(t, "setting")
			if target := rapid.SampledFrom([]string{"", "node1", "@allhosts"}).Draw(t, "target"); target == "" || object.Kind != pb.Kind_KIND_QUEUE {
				setting.Value = values.Draw(t, "value")
			} else {
				setting.Overrides = append(setting.Overrides, &pb.Override{Target: target, Value: values.Draw(t, "value")})
			}
			if stored := store(stored, edited); stored != nil {
				object = stored
			}
		}
		text := Format(object, rapid.Bool().Draw(t, "fold"))
		if back, err := read(text, object.Kind); err != nil || !proto.Equal(store(stored, back), object) {
			t.Fatalf("%s\nreads back as %v, %v", text, back, err)
		}
	})
}

func TestResourcesRoundTrip(t *testing.T) {
	resources := config.Objects{}.With(config.Initial("head", "root")).All(pb.Kind_KIND_RESOURCE)
	resources = append(resources, config.Template(config.Key{Kind: pb.Kind_KIND_RESOURCE, Name: strings.Repeat("long", 9)}, "default", "123456789012"))
	file, err := Parse("f", []byte(FormatResources(resources)))
	if err != nil {
		t.Fatal(err)
	}
	if back, err := file.Resources(); err != nil || fmt.Sprint(back) != fmt.Sprint(resources) {
		t.Errorf("got %v, %v", back, err)
	}
}

func TestFoldsAsGridEngineDoes(t *testing.T) {
	const text = `qname                 all.q
pe_list               smp mpi mpich orte orte_rr,[@rack1=smp mpi mpich orte \
                      orte_rr mpi_rack1],[@rack2=smp mpi mpich orte orte_rr \
                      mpi_rack2]
complex_values        slots=12,h_vmem=46G,exclusive=true,infiniband=true, \
                      cpu_type=xeon-x5650
`
	object, err := read(text, pb.Kind_KIND_QUEUE)
	if err != nil {
		t.Fatal(err)
	}
	if got := Format(object, true); got != text {
		t.Errorf("got\n%s", got)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "qname a.q\npe_list mpi smp,[n1=mpi]\n"
	want, _ := read(clean, pb.Kind_KIND_QUEUE)
	for _, text := range []string{
		"\uFEFFqname a.q\r\npe_list mpi \\\r\n smp,[n1=mpi]\r\n",
		"qname a.q\rpe_list mpi smp,[n1=mpi]",
		"# caf\xe9 \\\n\n\tqname\ta.q  # ours\npe_list mpi \\  \n# old \\\n  smp , [ n1 = mpi ] \\",
	} {
		if got, err := read(text, pb.Kind_KIND_QUEUE); err != nil || !proto.Equal(got, want) {
			t.Errorf("%q gives %v, %v", text, got, err)
		}
	}
}

func TestMistakesNameTheirLine(t *testing.T) {
	for text, want := range map[string]string{
		"qname a\n\ncolour red":         `f:3: unknown attribute name "colour"`,
		"qname a\nslots 1\nslots 2":     "f:3: slots is given on line 2 too",
		"qname a\nslots":                "f:2: slots has no value",
		"qname a\nslots 1,\\\n[n1=2":    `f:2: slots: "[n1=2" is not a value for a host`,
		"qname a\nslots\u00a01":         `f:2: "slots\u00a01" holds a character`,
		"qname a\nprolog /home/ren\xe9": "f:2: ",
		"\xff\xfeq\x00":                 "f:1: the file is saved as UTF-16",
		"slots 1":                       `f: required attribute "qname" is missing`,
	} {
		if _, err := read(text, pb.Kind_KIND_QUEUE); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q gives %v, want %s", text, err, want)
		}
	}
}

func TestUnivasColumnsAreKeptAndPrintedForEveryRow(t *testing.T) {
	const stock, univa = "x x INT <= YES NO 0 0", "b b INT <= YES YES 0 0"
	for further, want := range map[string]string{"": "", " YES": " NO", " YES 0.5": " NO 0.000000", " true 0 NO YES": " NO 0.000000 YES NO"} {
		rows, err := objects(stock+"\n"+univa+further, pb.Kind_KIND_RESOURCE)
		if err != nil {
			t.Fatal(err)
		}
		lines := strings.Split(FormatResources([]*pb.Object{store(nil, rows[0]), store(nil, rows[1])}), "\n")
		if got := strings.Join(strings.Fields(lines[2]+" "+lines[3]), " "); !strings.EqualFold(got, stock+want+" "+univa+further) {
			t.Errorf("with %q: %s", further, got)
		}
	}
	if _, err := objects(univa+" YES 0 NO", pb.Kind_KIND_RESOURCE); err == nil {
		t.Error("no edition has eleven columns")
	}
}

func TestAnotherEditionsAttributeIsPrintedOnceGiven(t *testing.T) {
	for text, want := range map[string]bool{"maxujobs 1": false, "backfilling on": true} {
		object, _ := read(text, pb.Kind_KIND_SCHEDULER)
		if got := Format(store(nil, object), true); strings.Contains(got, "backfilling") != want || strings.Contains(got, "max_preemptees") {
			t.Errorf("%s prints as\n%s", text, got)
		}
	}
}

func TestValuesAsProgramsWriteThem(t *testing.T) {
	for _, test := range []struct {
		kind            pb.Kind
		text, attribute string
		want            string
	}{
		{pb.Kind_KIND_USER_SET, "name l\nentries  \ntype ACL", "entries", "NONE"},
		{pb.Kind_KIND_QUEUE, "qname q\nslots 8.0", "slots", "8"},
		{pb.Kind_KIND_QUEUE, "qname q\nrerun yes", "rerun", "TRUE"},
		{pb.Kind_KIND_QUEUE, "qname q\nnotify INFINITY", "notify", "INFINITY"},
		{pb.Kind_KIND_PARALLEL_ENVIRONMENT, "pe_name p\nstart_proc_args root@$sge_root/mpi/x $host", "start_proc_args", "root@$sge_root/mpi/x $host"},
		{pb.Kind_KIND_SETTINGS, "jsv_url $sge_root/x", "jsv_url", ""},
		{pb.Kind_KIND_SCHEDULER, "weight_tickets_share 1e+06", "weight_tickets_share", "1000000"},
		{pb.Kind_KIND_SETTINGS, "enforce_project 0", "enforce_project", "0"},
		{pb.Kind_KIND_RESOURCE, "name x\nrequestable f", "requestable", "FORCED"},
		{pb.Kind_KIND_QUEUE, "qname q\nslots 8.5", "slots", ""},
	} {
		object, err := read(test.text, test.kind)
		if err != nil {
			t.Fatal(err)
		}
		if got := config.Find(store(nil, object), test.attribute).GetValue(); got != test.want {
			t.Errorf("%q is stored as %q, want %q", test.text, got, test.want)
		}
	}
}

func TestASitesOwnRowReplacesOnlyASuppliedOne(t *testing.T) {
	table := FormatResources(config.Objects{}.With(config.Initial("head", "root")).All(pb.Kind_KIND_RESOURCE))
	rows, err := objects(table+"m_mem_free mmf MEMORY <= YES JOB 1G 0\nmine mused INT <= YES NO 0 0", pb.Kind_KIND_RESOURCE)
	if got := fmt.Sprint(rows); err != nil || strings.Count(got, `"m_mem_free"`) != 1 || !strings.Contains(got, `"mmf"`) || strings.Contains(got, "m_mem_used") {
		t.Errorf("got %s, %v", got, err)
	}
	if _, err := objects(table+"arch a STRING == YES NO NONE 0", pb.Kind_KIND_RESOURCE); err == nil {
		t.Error("arch may be there twice")
	}
}
