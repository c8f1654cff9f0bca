package maui

import (
	"gridiron/client/remote"
	"gridiron/client/torque/mauicfg"
	"gridiron/client/torque/pbs"
)

var showconfig = command[bool]{
	name:    "showconfig",
	options: pbs.Options[bool]{pbs.Flag('v', "Also show the parameters that have their defaults.", func(defaults *bool) { *defaults = true })},
	check:   atMost[bool](0),
	body: func(defaults *bool, s *session, _ []string) error {
		snapshot, err := remote.ReadConfig(s.Ctx, s.Cluster)
		if err == nil {
			mauicfg.Write(s.Out, snapshot.Config, *defaults)
		}
		return err
	},
}
