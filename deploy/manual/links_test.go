package manual

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

var (
	repository = os.DirFS("../..")

	codeBlock   = regexp.MustCompile("(?ms)^ *```.*?^ *```")
	codeSpan    = regexp.MustCompile("`[^`]*`")
	link        = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	punctuation = regexp.MustCompile(`[^\w -]`)
)

func read(t *testing.T, file string) string {
	t.Helper()
	text, err := fs.ReadFile(repository, file)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// filesBelow lists the plain files in some folders of the repository, at any depth.
func filesBelow(t *testing.T, folders ...string) (files []string) {
	t.Helper()
	for _, folder := range folders {
		err := fs.WalkDir(repository, folder, func(file string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() {
				files = append(files, file)
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	return files
}

func markdownPages(t *testing.T) []string {
	return slices.DeleteFunc(filesBelow(t, "README.md", "docs"), func(file string) bool { return path.Ext(file) != ".md" })
}

// anchors gives the names under which GitHub links to the headings of a page.
func anchors(page string) (names []string) {
	seen := map[string]int{}
	for _, match := range heading.FindAllStringSubmatch(codeBlock.ReplaceAllString(page, ""), -1) {
		name := strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-")
		names = append(names, strings.TrimSuffix(fmt.Sprintf("%s-%d", name, seen[name]), "-0"))
		seen[name]++
	}
	return names
}

// target is where a link leads. The file is relative to the repository, and the anchor may be empty.
type target struct{ file, anchor string }

func relativeLinks(t *testing.T, page string) (targets []target) {
	prose := codeSpan.ReplaceAllString(codeBlock.ReplaceAllString(read(t, page), ""), "")
	for _, match := range link.FindAllStringSubmatch(prose, -1) {
		switch file, anchor, _ := strings.Cut(match[1], "#"); {
		case file == "":
			targets = append(targets, target{page, anchor})
		case !strings.Contains(file, "://"):
			targets = append(targets, target{path.Join(path.Dir(page), file), anchor})
		}
	}
	return targets
}

func (to target) check(t *testing.T, from string) {
	t.Helper()
	if _, err := fs.Stat(repository, to.file); err != nil {
		t.Errorf("%s: %v", from, err)
	} else if to.anchor != "" && !slices.Contains(anchors(read(t, to.file)), to.anchor) {
		t.Errorf("%s: %s has no heading #%s", from, to.file, to.anchor)
	}
}

func TestEveryLinkResolves(t *testing.T) {
	for _, page := range markdownPages(t) {
		for _, to := range relativeLinks(t, page) {
			to.check(t, page)
		}
	}
}

func TestTheIndexListsEveryPage(t *testing.T) {
	const index = "docs/README.md"
	listed := relativeLinks(t, index)
	for _, page := range markdownPages(t) {
		if path.Base(page) != "README.md" && !slices.Contains(listed, target{file: page}) {
			t.Errorf("%s does not list %s", index, page)
		}
	}
}

func TestEveryPageNamedInCodeExists(t *testing.T) {
	named := regexp.MustCompile(`\b(docs/[\w/-]+\.md)(?:#([\w-]+))?`)
	for _, file := range filesBelow(t, "Makefile", "client", "deploy", "execd", "policy", "proto", "server") {
		for _, match := range named.FindAllStringSubmatch(read(t, file), -1) {
			target{match[1], match[2]}.check(t, file)
		}
	}
}

func TestEveryPageNamedInAManPageExists(t *testing.T) {
	files, err := generate(&cobra.Command{Use: "gridiron", Short: "A scheduler"})
	if err != nil {
		t.Fatal(err)
	}
	named := regexp.MustCompile(`[\w/-]+\.md`)
	for file, text := range files {
		pages := named.FindAllString(strings.ReplaceAll(text, `\-`, "-"), -1)
		if strings.HasPrefix(file, "share/man/") && len(pages) == 0 {
			t.Errorf("%s points to no page of the manual", file)
		}
		for _, page := range pages {
			target{file: "docs/" + page}.check(t, file)
		}
	}
}
