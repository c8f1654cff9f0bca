package e2e

import (
	"encoding/xml"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

// tool plays a workflow tool that cannot be installed for the tests: it runs that tool's
// commands on a new cluster, and the test reads the answers by that tool's rules.
type tool struct {
	*testing.T
	*cluster
	folder, dialect string
}

func newTool(t *testing.T, dialect string) *tool {
	t.Parallel()
	c, err := newCluster()
	t.Cleanup(func() {
		if err := c.stop(t.Log); err != nil {
			t.Error(err)
		}
	})
	if err != nil {
		t.Fatal(err)
	}
	played := &tool{t, c, t.TempDir(), dialect}
	// Tools ask for mail, which must not leave the test.
	played.run("echo mailer /bin/true >global && qconf -Mconf global 2>&1")
	return played
}

// defineProject gives the cluster the project lab.
func (t *tool) defineProject() { t.run("echo name lab >lab && qconf -Aprj lab 2>&1") }

type reply struct {
	stdout, stderr string
	status         int
}

// try runs a shell line in the tool's folder, where settings.sh has been sourced.
func (t *tool) try(line string, args ...string) reply {
	t.Helper()
	var stdout, stderr strings.Builder
	command := exec.Command("bash", append([]string{"-c", ". " + prefix + "/lib/gridiron/default/common/settings.sh\n" + line, "bash"}, args...)...)
	command.Dir, command.Stdout, command.Stderr = t.folder, &stdout, &stderr
	command.Env = append(t.variables(), "HOME="+t.folder, "GRIDIRON_DIALECT="+t.dialect)
	if err := command.Run(); command.ProcessState == nil {
		t.Fatal(err)
	}
	t.Logf("$ %s %s\n%s%s", line, args, &stdout, &stderr)
	return reply{stdout.String(), stderr.String(), command.ProcessState.ExitCode()}
}

// run requires success and no warning, and gives the output without its last newline.
func (t *tool) run(line string, args ...string) string {
	t.Helper()
	r := t.try(line, args...)
	t.equal(r.stderr, "")
	t.equal(r.status, 0)
	return strings.TrimSuffix(r.stdout, "\n")
}

// write makes an executable file, in which @ stands for the tool's folder if a slash follows.
func (t *tool) write(name string, lines ...string) {
	text := strings.ReplaceAll(strings.Join(lines, "\n"), "@/", t.folder+"/")
	if err := os.WriteFile(filepath.Join(t.folder, name), []byte(text+"\n"), 0o755); err != nil {
		t.Fatal(err)
	}
}

// gated is a line of a job that lasts until the test calls finish.
const gated = "until [ -e @/gate ]; do sleep 0.05; done"

func (t *tool) finish() { t.write("gate"); t.drain() }

func (t *tool) drain() {
	t.Helper()
	t.until(func() bool { return t.run("GRIDIRON_DIALECT=sge qstat") == "" })
}

func (t *tool) until(holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("it never came true")
		}
	}
}

func (t *tool) equal(got, want any) {
	t.Helper()
	if got != want {
		t.Fatalf("got %#v, want %#v", got, want)
	}
}

// match gives the last group of a pattern that must be in the text.
func (t *tool) match(pattern, text string) string {
	t.Helper()
	groups := regexp.MustCompile(pattern).FindStringSubmatch(text)
	if groups == nil {
		t.Fatalf("no %s in %q", pattern, text)
	}
	return groups[len(groups)-1]
}

func (t *tool) parseTime(layout, text string) {
	if _, err := time.Parse(layout, text); err != nil {
		t.Fatal(err)
	}
}

// element is any piece of XML.
type element struct {
	XMLName  xml.Name
	Name     string    `xml:"name,attr"`
	Text     string    `xml:",chardata"`
	Children []element `xml:",any"`
}

func (t *tool) xml(line string, args ...string) (root element) {
	t.Helper()
	if xml.Unmarshal([]byte(t.run(line, args...)), &root) != nil {
		t.Fatal("that is not XML")
	}
	return root
}

// all finds elements at any depth.
func (e element) all(tag string) (found []element) {
	for _, child := range e.Children {
		if child.XMLName.Local == tag {
			found = append(found, child)
		}
		found = append(found, child.all(tag)...)
	}
	return found
}

// texts joins the texts of the first element with each tag.
func (e element) texts(tags ...string) string {
	texts := slices.Repeat([]string{"(none)"}, len(tags))
	for i, tag := range tags {
		if found := e.all(tag); found != nil {
			texts[i] = strings.TrimSpace(found[0].Text)
		}
	}
	return strings.Join(texts, " ")
}

func (e element) childTags() string {
	var tags []string
	for _, child := range e.Children {
		tags = append(tags, child.XMLName.Local)
	}
	return strings.Join(tags, " ")
}
