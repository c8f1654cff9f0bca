package submit

import (
	"context"
	"errors"
	"fmt"
	"os"

	"gridiron/client/cli"
	"gridiron/policy/options"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

// Qrsub sets slots aside for a time. Whatever goes wrong, its status is 1.
func (c Commands) Qrsub(args []string) int {
	return min(finish(options.Qrsub, c.qrsub(args)), exitFailure)
}

func (c Commands) qrsub(args []string) error {
	request, err := reservationRequest(args)
	if err != nil {
		return err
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
	switch refusal, refused := errors.AsType[*wire.Refusal](err); {
	case refused && refusal.Kind == pb.Problem_KIND_UNSUITABLE && !call.CheckOnly:
		return declined(append([]string{"advance_reservation: no suitable queues"}, obstacleLines(refusal.Obstacles)...)...)
	case refused:
		return declined(refusalLines(err, call.CheckOnly)...)
	case err != nil:
		return err
	case call.CheckOnly:
		fmt.Println(verified)
	default:
		fmt.Printf("Your advance reservation %d has been granted\n", response.Id)
	}
	return nil
}

func reservationRequest(args []string) (*request, error) {
	line, rest, err := commandLine(options.Qrsub, args)
	if err != nil {
		return nil, err
	}
	if len(rest) > 0 {
		return nil, usage(options.Qrsub, fmt.Errorf("invalid option argument %.60q", rest[0]))
	}
	defaults, err := readDefaults(options.Qrsub)
	if err != nil {
		return nil, usage(options.Qrsub, err)
	}
	request, err := newRequest(options.Qrsub, append(defaults, line)...)
	return request, usage(options.Qrsub, err)
}

// declined uses standard output, where scripts look for what qrsub refuses.
func declined(lines ...string) error {
	for _, line := range lines {
		cli.Say(os.Stdout, "%s", line)
	}
	return errReported
}
