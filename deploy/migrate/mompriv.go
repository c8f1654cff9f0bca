package migrate

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"

	"gridiron/execd/mompriv"
)

// aboutMomPriv says what nodes will do with their mom_priv, from the copy of one in a dump. Each node reads its own, so nothing is sent.
func aboutMomPriv(dump string) (omitted, notes []string, _ error) {
	folder, err := mompriv.Read(filepath.Join(dump, "mom_priv"))
	where := "each node goes on using the scripts and the health check in its own " + mompriv.Default
	if folder.Path == "" {
		return nil, []string{where + "; put a copy of that folder in the dump to learn what of it is left out"}, err
	}
	var names []string
	for _, script := range folder.Scripts {
		names = append(names, script.Name)
	}
	found := fmt.Sprintf("the dump's mom_priv has these scripts: %s; and this health check: %s", cmp.Or(strings.Join(names, " "), "none"), cmp.Or(folder.CheckScript, "none"))
	return folder.Ignored, []string{where + ", so keep that folder; for another, set execd_params MOM_PRIV=PATH", found}, err
}
