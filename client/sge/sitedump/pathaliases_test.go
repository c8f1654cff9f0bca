package sitedump

import (
	"strings"
	"testing"

	"gridiron/policy/pathalias"
)

func TestTheCellsPathAliasesBecomeASetting(t *testing.T) {
	_, cluster, err := load(edited(t, edit{"sge_aliases", "", "# comment\n/tmp_mnt/ * * /\n/a,b login node1 /c\n"}))
	must(t, err)
	if got := cluster.Hosts["node6"].Settings.PathAliases; len(got) != 2 || pathalias.Line(got[1]) != "/a,b login node1 /c" {
		t.Error("got", got)
	}
	if _, _, err := load(edited(t, edit{"sge_aliases", "", "/a /b\n"})); err == nil || !strings.Contains(err.Error(), `sge_aliases: "/a /b"`) {
		t.Error("got", err)
	}
}
