package status

import (
	"bufio"
	"context"
	"fmt"

	"gridiron/client"
	"gridiron/client/sge/flags"
	"gridiron/client/sge/status/detail"
	"gridiron/proto/pb"
)

// Qselect names the queue instances that pass its options, and exits 1 if there is none.
func Qselect(args []string) int {
	var q query
	table := q.selectTable()
	return run(table, table.Parse(args), func(ctx context.Context, cluster *client.Client, out *bufio.Writer) error {
		status, err := q.fetch(ctx, cluster, &pb.StatusRequest{Queues: true})
		if err != nil {
			return err
		}
		if len(status.Queues) == 0 {
			return errSilent
		}
		for _, queue := range status.Queues {
			fmt.Fprintln(out, detail.Instance(queue))
		}
		return nil
	})
}

func (q *query) selectTable() flags.Command {
	return flags.Command{Name: "qselect", Options: q.queueOptions()}
}
