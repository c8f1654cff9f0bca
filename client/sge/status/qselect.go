package status

import (
	"bufio"
	"cmp"
	"context"
	"fmt"

	"gridiron/client"
	"gridiron/client/render"
	"gridiron/client/sge/flags"
	"gridiron/client/sge/status/detail"
	"gridiron/proto/pb"
)

type qselect struct{ query }

// Qselect names the queue instances that pass its options, and exits 1 if there is none.
func Qselect(args []string) int { return run(new(qselect), args) }

func (q *qselect) table() flags.Command {
	return flags.Command{Name: "qselect", Options: q.queueOptions()}
}

func (q *qselect) list(ctx context.Context, cluster *client.Client, out *bufio.Writer) error {
	status, err := q.fetch(ctx, cluster, &pb.StatusRequest{Queues: true})
	for _, queue := range status.GetQueues() {
		fmt.Fprintln(out, detail.Instance(queue))
	}
	return cmp.Or(err, render.If(len(status.GetQueues()) == 0, errSilent))
}
