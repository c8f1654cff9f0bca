package main

import (
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"gridiron/client"
	"gridiron/client/jsonview"
	"gridiron/client/why"
	"gridiron/policy/id"
	"gridiron/proto/pb"
)

func whyCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:   "why JOB",
		Short: "Say why a job waits, how it is doing, or how it ended",
		Long: "Says why a job waits, how it is doing, or how it ended, however long ago, and what to do next.\n" +
			"An array is summed up by outcome; name one task to see all about it.",
		Example: "  gridiron why 7\n  gridiron why 7.2\n  gridiron why 7 --json | jq -r .reason",
		Args:    orUsage(cobra.ExactArgs(1)),
		RunE: withClient(func(command *cobra.Command, cluster *client.Client, args []string) error {
			job, task, err := parseTask(args[0])
			if err != nil {
				return err
			}
			answer, err := why.Ask(command.Context(), cluster, id.Job(job), task)
			if err != nil {
				return err
			} else if asJSON {
				return jsonview.Write(os.Stdout, jsonview.WhyOf(answer, time.Now()))
			}
			return answer.Report(time.Now()).Write(os.Stdout)
		}),
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print the answer as JSON")
	return command
}

func retryCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "retry JOB",
		Short: "Run a job's failed tasks again",
		Long: "Queues again, under the same number and with the same request, the tasks that have failed, were deleted or are in the error state.\n" +
			"That is possible for a week after the job has ended. Only its owner and operators may.",
		Example: "  gridiron retry 7\n  gridiron retry 7.2",
		Args:    orUsage(cobra.ExactArgs(1)),
		RunE: withClient(func(command *cobra.Command, cluster *client.Client, args []string) error {
			job, task, err := parseTask(args[0])
			if err != nil {
				return err
			}
			response, err := cluster.Retry(command.Context(), &pb.RetryRequest{Job: job, Task: task})
			switch {
			case err != nil:
				return err
			case response.Tasks == nil:
				return fmt.Errorf("nothing of %s has failed, so there is nothing to retry", args[0])
			case response.Array:
				_, err = fmt.Printf("Job %d is queued again, for %s.\n", job, why.Tasks(response.Tasks))
			default:
				_, err = fmt.Printf("Job %d is queued again.\n", job)
			}
			return err
		}),
	}
}
