package conffile

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"gridiron/policy/config"
	"gridiron/proto/pb"
)

// dump is the unedited output of a Grid Engine's qconf.
const dump = "../../sitedump/testdata/site"

// unconfigured matches what the daemons report, and the comment that ends the resources.
var unconfigured = regexp.MustCompile(`(?m)^(load_values (.*\\\n)*.*\nprocessors|# ).*\n`)

func TestRealSitePrintsBack(t *testing.T) {
	var changes []*pb.Change
	files := map[string][]*pb.Object{}
	for pattern, kind := range map[string]pb.Kind{
		"queues/*": pb.Kind_KIND_QUEUE, "parallel-environments/*": pb.Kind_KIND_PARALLEL_ENVIRONMENT, "host-groups/*": pb.Kind_KIND_HOST_GROUP,
		"exec-hosts/*": pb.Kind_KIND_EXEC_HOST, "user-sets/*": pb.Kind_KIND_USER_SET, "projects/*": pb.Kind_KIND_PROJECT,
		"users/*": pb.Kind_KIND_USER, "calendars/*": pb.Kind_KIND_CALENDAR, "checkpoints/*": pb.Kind_KIND_CHECKPOINT,
		"configurations/*": pb.Kind_KIND_SETTINGS, "complexes": pb.Kind_KIND_RESOURCE, "scheduler": pb.Kind_KIND_SCHEDULER,
		"quotas": pb.Kind_KIND_QUOTA_SET, "share-tree": pb.Kind_KIND_SHARE_TREE,
	} {
		paths, _ := filepath.Glob(filepath.Join(dump, pattern))
		if len(paths) == 0 {
			t.Fatalf("the dump has no %s", pattern)
		}
		for _, path := range paths {
			file, err := Open(path)
			if err == nil {
				files[path], err = file.Objects(kind)
			}
			if err != nil {
				t.Fatal(err)
			}
			for _, object := range files[path] {
				changes = append(changes, &pb.Change{New: object})
			}
		}
	}
	changes, compiled, _, err := config.Validate(nil, changes)
	if err != nil {
		t.Fatal(err)
	}
	if len(compiled.Quotas) != 3 || len(compiled.ShareTree.Children) != 4 || len(compiled.Instances) != 14 {
		t.Errorf("got %+v", compiled)
	}
	stored := config.Objects{}.With(changes)
	for path, objects := range files {
		var printed string
		for i, object := range objects {
			objects[i] = stored[config.KeyOf(object)]
			printed += Format(objects[i], true)
		}
		switch objects[0].Kind {
		case pb.Kind_KIND_RESOURCE:
			printed = FormatResources(objects)
		case pb.Kind_KIND_SETTINGS:
			printed += "\n"
		}
		original, _ := os.ReadFile(path)
		if unconfigured.ReplaceAllString(printed, "") != unconfigured.ReplaceAllString(string(original), "") {
			t.Errorf("%s prints as\n%s", path, printed)
		}
	}
}

func objects(text string, kind pb.Kind) ([]*pb.Object, error) {
	file, err := Parse("f", []byte(text))
	if err != nil {
		return nil, err
	}
	return file.Objects(kind)
}

func TestDescriptionKeepsItsHash(t *testing.T) {
	want := `"` + strings.Join(slices.Repeat([]string{"see #12"}, 30), " ") + `"`
	text := "{\nname a\ndescription " + want + " # why\nlimit to slots=1\n}"
	for range 2 {
		sets, err := objects(text, pb.Kind_KIND_QUOTA_SET)
		if err != nil || config.Find(sets[0], config.Description).Value != want {
			t.Fatalf("%s gives %v, %v", text, sets, err)
		}
		text = Format(sets[0], true)
	}
}

func TestMistakesInSetsAndTreesNameTheirLine(t *testing.T) {
	const root = "id=0\nname=Root\nshares=1\n"
	for _, test := range []struct {
		kind       pb.Kind
		text, want string
	}{
		{pb.Kind_KIND_QUOTA_SET, "name a", "f:1: a resource quota set stands between"},
		{pb.Kind_KIND_QUOTA_SET, "}", "f:1: a resource quota set stands between"},
		{pb.Kind_KIND_QUOTA_SET, "{\nname a\n{\nname b\n}", "f:1: a resource quota set stands between"},
		{pb.Kind_KIND_QUOTA_SET, "{\nname a\n}\n{\nname a\n}", `f:4: resource quota set "a" already exists on line 1`},
		{pb.Kind_KIND_SHARE_TREE, "", "f: the file has no nodes"},
		{pb.Kind_KIND_SHARE_TREE, "name=Root", `f:1: "name" is out of place`},
		{pb.Kind_KIND_SHARE_TREE, "id=0\nname=Root\nshares=-1", "f:1: the shares of"},
		{pb.Kind_KIND_SHARE_TREE, root + "childnodes=0", "f:1: the child 0"},
		{pb.Kind_KIND_SHARE_TREE, root + "childnodes=7", "f:1: the child 7"},
		{pb.Kind_KIND_SHARE_TREE, root + "id=1", "f:4: this node is not below"},
	} {
		if _, err := objects(test.text, test.kind); err == nil || !strings.HasPrefix(err.Error(), test.want) {
			t.Errorf("%q gives %v, want %s", test.text, err, test.want)
		}
	}
}

func TestATreeWithoutNumbersIsReadInItsOrder(t *testing.T) {
	node := func(name, children string) string {
		return "id=0\nname=" + name + "\nshares=1\nchildnodes=" + children + "\n"
	}
	read, err := objects(node("Root", "0,0")+node("lab", "0,0")+node("ann", "NONE")+node("bob", "NONE")+node("default", "NONE"), pb.Kind_KIND_SHARE_TREE)
	if err != nil {
		t.Fatal(err)
	}
	if text := formatTree(read[0]); !strings.Contains(text, "childnodes=1,4\n") || !strings.Contains(text, "name=lab\ntype=0\nshares=1\nchildnodes=2,3\n") {
		t.Errorf("got %s", text)
	}
}
