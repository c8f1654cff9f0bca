package torque

import (
	"testing"

	"gridiron/client/clienttest"
	"gridiron/client/reach"
	"gridiron/client/torque/pbs"
)

func TestTheLastFailureDecidesTheExitStatus(t *testing.T) {
	command := func(args []string) int {
		return Run(pbs.Command[struct{}]{Name: "qx"}, nil, args, func(call *Call, operands []string) error {
			call.Out.WriteString(operands[0] + "\n")
			call.Fail(&pbs.Error{Code: pbs.UnknownJob})
			call.Fail(&pbs.Error{Code: pbs.UnknownQueue})
			call.Fail(nil)
			return nil
		})
	}
	clienttest.Expect(t, command, "7", "7\n! qx: Unknown Job Id Error\n! qx: Unknown queue\nexit 172")
	t.Setenv(reach.TimeoutVariable, "soon")
	clienttest.ExpectParts(t, command, "7", "! qx: Request failed MSG="+reach.TimeoutVariable, "exit 1")
}
