package admin

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"testing"

	"gridiron/client/torque/directive"
	"gridiron/client/torque/objects"
	"gridiron/client/torque/pbs"
	"gridiron/policy/config"
)

func optionRows[T any](table pbs.Options[T]) (rows string) {
	for _, o := range table {
		rows += fmt.Sprintf("| `%s` | %s |\n", strings.TrimSpace(fmt.Sprintf("-%c %s", o.Letter, o.Argument)), o.Help)
	}
	return rows
}

func TestManualHasEveryOptionAndAttribute(t *testing.T) {
	text, err := os.ReadFile("../../../docs/reference/torque-administering.md")
	if err != nil {
		t.Fatal(err)
	}
	wanted := map[string]string{"QMGR": optionRows(qmgrCommand.Options), "PBSNODES": optionRows(pbsnodesCommand.Options)}
	for kind, noun := range directive.Nouns {
		others := map[config.Support][]string{}
		for _, a := range objects.Table(kind) {
			others[a.Support] = append(others[a.Support], "`"+a.Name+"`")
			if a.Support == config.Honoured {
				wanted[noun] += fmt.Sprintf("| `%s` | `%s` | %s |\n", a.Name, cmp.Or(a.Default, config.None), a.Help)
			}
		}
		for support, label := range map[config.Support]string{config.Ignored: "No effect", config.Refused: "Refused"} {
			if others[support] != nil {
				wanted[noun+" "+label] = label + ": " + strings.Join(others[support], ", ") + "."
			}
		}
	}
	manual := strings.Join(strings.Fields(string(text)), " ")
	for part, want := range wanted {
		if !strings.Contains(manual, strings.Join(strings.Fields(want), " ")) {
			t.Errorf("the manual lacks <%s>\n%s\n</>", part, want)
		}
	}
}
