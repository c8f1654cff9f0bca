package submit

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"gridiron/policy/reslist"
	"gridiron/proto/pb"
)

// rows gives the cells of the table in a section of the manual.
func rows(t *testing.T, heading string) (cells [][]string) {
	t.Helper()
	manual, err := os.ReadFile("../../../docs/reference/torque-submitting.md")
	if err != nil {
		t.Fatal(err)
	}
	_, section, _ := strings.Cut(string(manual), "\n## "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	for line := range strings.Lines(section) {
		if row, found := strings.CutPrefix(line, "| `"); found {
			cells = append(cells, strings.Split(strings.NewReplacer("`", "", `\|`, "|").Replace(row), " | "))
		}
	}
	return cells
}

func (c command) initials() string {
	return map[command]string{submits: "s", qsub: "q", msub: "m", qalter: "a", all: "s a"}[c]
}

func inStep(t *testing.T, documented, declared []string) {
	t.Helper()
	for _, entry := range slices.Concat(documented, declared) {
		if !slices.Contains(documented, entry) {
			t.Errorf("the manual lacks %q", entry)
		} else if !slices.Contains(declared, entry) {
			t.Errorf("only the manual has %q", entry)
		}
	}
}

func firstNames(t *testing.T, heading string) (names []string) {
	for _, row := range rows(t, heading) {
		names = append(names, strings.Split(row[0], ", ")...)
	}
	return names
}

func TestManualListsTheOptions(t *testing.T) {
	var documented, declared []string
	for _, row := range rows(t, "Options") {
		documented = append(documented, row[0]+" for "+row[1])
	}
	for _, row := range table() {
		declared = append(declared, strings.TrimSpace(fmt.Sprintf("-%c %s", row.letter, row.argument))+" for "+row.takenBy.initials())
	}
	for _, row := range rows(t, "Attributes")[1:] {
		name, _, _ := strings.Cut(row[0], "=")
		documented = append(documented, name+" for "+row[1])
	}
	for name, attribute := range attributes {
		declared = append(declared, name+" for "+attribute.takenBy.initials())
	}
	inStep(t, documented, declared)
}

func TestManualListsTheResources(t *testing.T) {
	var declared []string
	for _, resource := range reslist.Keywords {
		declared = append(declared, resource.Name)
	}
	inStep(t, firstNames(t, "Resources"), declared)
}

func TestManualListsTheVariables(t *testing.T) {
	declared := []string{"HOME", "USER", "LOGNAME", "SHELL", "TMPDIR"} // every job has these
	e := environment(&pb.JobSpec{Files: &pb.Files{}}, "/")
	for _, binding := range slices.Concat(e.Defaults, e.Identity) {
		declared = append(declared, binding.Name)
	}
	inStep(t, firstNames(t, "A job's variables"), declared)

	declared, e = nil, new(pb.Environment)
	addMoabVariables(e, new(pb.JobSpec))
	for _, binding := range e.Identity {
		declared = append(declared, binding.Name)
	}
	inStep(t, firstNames(t, "msub"), declared)
}
