package mauicfg

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"gridiron/client/cli"
	"gridiron/policy/config"
	"gridiron/proto/pb"
)

// Write prints the objects as a file that Read takes back. With defaults, it also has the parameters that are not set.
func Write(out io.Writer, objects config.Objects, defaults bool) {
	if objects[parameters] == nil {
		cli.Say(out, "# No maui.cfg has been imported, so `qconf -ssconf` has the whole policy.")
		return
	}
	for _, attribute := range config.Attributes(parameters.Kind) {
		if setting := config.Find(objects[parameters], attribute.Name); setting != nil || defaults {
			cli.Say(out, "%-22s %s", attribute.Name, cmp.Or(setting.GetValue(), attribute.Default))
		}
	}
	for _, kind := range config.MauiKinds[1:] {
		form := map[pb.Kind]string{pb.Kind_KIND_NODE_POLICY: "NODECFG[%s]", pb.Kind_KIND_STANDING_RESERVATION: "SRCFG[%s]"}[kind]
		for _, object := range objects.All(kind) {
			var pairs []string
			for _, setting := range object.Settings {
				pairs = append(pairs, setting.Name+"="+setting.Value)
			}
			cli.Say(out, "%-22s %s", fmt.Sprintf(cmp.Or(form, "%s"), object.Name), strings.Join(pairs, " "))
		}
	}
}
