package libtorque

import "gridiron/client/torque/pbs"

// errno is one of the numbers of include/pbs_error.h.
type errno int

// The errors that no command gives.
var (
	invalidRequest = pbs.Code{Status: 156, Text: "Invalid request"}
	badHost        = pbs.Code{Status: 162, Text: "Access from host not allowed, or unknown host"}
	noSupport      = pbs.Code{Status: 183, Text: "No support for requested service"}
	badScript      = pbs.Code{Status: 196, Text: "(qsub) cannot access script file"}
)

// irregular are the errors whose exit status is not their number's last byte.
var irregular = map[string]errno{
	pbs.MalformedID.Text: 15001, pbs.ReadOnly.Text: 15003, pbs.Unauthorized.Text: 15007, pbs.Failure.Text: 15012,
	pbs.QueueExists.Text: 15027, pbs.UnknownNode.Text: 15064, pbs.NodeExists.Text: 15068,
}

func errnoOf(err error) errno {
	const first = 15000
	code := pbs.Explain(err).Code
	if number, listed := irregular[code.Text]; listed {
		return number
	}
	return first + errno(uint8(code.Status-first))
}
