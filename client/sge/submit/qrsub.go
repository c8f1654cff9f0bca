package submit

import (
	"context"
	"fmt"
	"os"

	"gridiron/client/cli"
	"gridiron/client/render"
	"gridiron/policy/options"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

// Qrsub sets slots aside for a time. Whatever goes wrong, its status is 1.
func (c Commands) Qrsub(args []string) int {
	status := finish(options.Qrsub, c.qrsub(args))
	return render.IfElse(status == exitTryAgain, status, min(status, exitFailure))
}

func (c Commands) qrsub(args []string) error {
	line, rest, err := commandLine(options.Qrsub, args)
	if err != nil {
		return err
	}
	if len(rest) > 0 {
		return usage(options.Qrsub, fmt.Errorf("invalid option argument %.60q", rest[0]))
	}
	request, err := (&stack{command: options.Qrsub, given: []source{line}}).load()
	if err != nil {
		return usage(options.Qrsub, err)
	}
	call, err := request.Reservation()
	if err != nil {
		return declined(err.Error())
	}
	cluster, err := c.Dial()
	if err != nil {
		return err
	}
	request.warn(noAdvice)
	response, err := cluster.Reserve(context.Background(), call)
	switch refusal := wire.RefusalOf(err); {
	case wire.KindOf(err) == pb.Problem_KIND_UNSUITABLE && !call.CheckOnly:
		return declined(append([]string{"advance_reservation: no suitable queues"}, obstacleLines(refusal.Obstacles)...)...)
	case IsTemporary(err):
		_ = declined(RefusalLines(err, call.CheckOnly)...) // only the status differs
		return &exit{status: exitTryAgain}
	case refusal != nil:
		return declined(RefusalLines(err, call.CheckOnly)...)
	case err != nil:
		return err
	case call.CheckOnly:
		fmt.Println(verified)
	default:
		fmt.Printf("Your advance reservation %d has been granted\n", response.Id)
	}
	return nil
}

// declined uses standard output, where scripts look for what qrsub, qalter and qresub refuse.
func declined(lines ...string) error {
	for _, line := range lines {
		cli.Say(os.Stdout, "%s", line)
	}
	return errReported
}
