package control

import (
	"gridiron/client/torque"
	"gridiron/client/torque/pbs"
)

// Action is what one of the commands does. It takes the command's options, and one job.
type Action func(call *torque.Call, options []string, job string) error

// The commands, as libtorque calls them.
var (
	Delete  = action(qdel, deletion)
	Hold    = action(qhold, holding)
	Release = action(qrls, releasing)
	Signal  = action(qsig, signalling)
	Rerun   = action(qrerun, rerunning)
	Start   = action(qrun, starting)
)

func action(c command, defaults func() settings) Action {
	return func(call *torque.Call, options []string, job string) error {
		s := &session{settings: defaults()}
		if _, err := c.Options.Parse(&s.settings, options); err != nil {
			return pbs.AsBadValue(err)
		}
		return s.execute(call, []string{job})
	}
}
