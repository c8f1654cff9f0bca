package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"gridiron/client"
	"gridiron/client/cli"
	"gridiron/execd/host/filetransfer"
	"gridiron/proto/pb"
)

func bcastCommand() *cobra.Command {
	var job string
	command := &cobra.Command{
		Use:   "bcast FILE...",
		Short: "Copy files into $TMPDIR on every host of a running job",
		Long: "Copies files and folders, with their modes, into a running job's $TMPDIR on each of its hosts, and returns when all have them.\n" +
			"Inside a job, it is that job. Only its owner may.",
		Example: "  gridiron bcast mesh.dat tables/\n  gridiron bcast --job 7 mesh.dat",
		Args:    orUsage(cobra.MinimumNArgs(1)),
		RunE: withClient(func(command *cobra.Command, cluster *client.Client, paths []string) (err error) {
			if !command.Flags().Changed("job") {
				if job, err = enclosingJob(); err != nil {
					return err
				}
			}
			to := &pb.BroadcastRequest{}
			if to.Job, to.Task, err = parseTask(job); err != nil {
				return err
			}
			sources, err := listSources(paths)
			if err != nil {
				return err
			}
			response, err := cluster.Broadcast(command.Context(), to, func(send func(*pb.Piece) error) error {
				for _, source := range sources {
					if err := source.Send(send); err != nil {
						return errors.New(filetransfer.Explain(err, ""))
					}
				}
				return nil
			})
			if failed := len(response.GetProblems()); failed > 0 {
				return fmt.Errorf("the copy failed on %d of %d hosts\n%w", failed, response.Hosts, byHost(response.Problems))
			}
			return err
		}),
	}
	command.Flags().StringVarP(&job, "job", "j", "", "the `JOB` to copy to, from outside it")
	return command
}

// enclosingJob prefers Torque's variable, since a script of that dialect is free to use the name JOB_ID.
func enclosingJob() (string, error) {
	job, task := os.Getenv("JOB_ID"), os.Getenv("SGE_TASK_ID")
	switch torque := os.Getenv("PBS_JOBID"); {
	case torque != "" && os.Getenv("SGE_JOB_SPOOL_DIR") == "":
		return torque, nil
	case job == "":
		return "", errors.New("this is not inside a job: name one with --job")
	case task == "" || task == "undefined":
		return job, nil
	}
	return job + "." + task, nil
}

// listSources finds what is missing before anything is copied.
func listSources(paths []string) (sources []*filetransfer.Source, err error) {
	named := map[string]string{}
	for _, path := range paths {
		source, err := filetransfer.List(path)
		if err != nil {
			return nil, errors.New(cli.Printable(filetransfer.Explain(err, "")))
		}
		absolute, err := filepath.Abs(path)
		name := filepath.Base(absolute)
		switch other, taken := named[name]; {
		case err != nil:
			return nil, err
		case name == "/":
			return nil, errors.New("/ has no name to go under in $TMPDIR")
		case taken && other != absolute:
			return nil, errors.New(cli.Printable(fmt.Sprintf("%s and %s would both be $TMPDIR/%s", other, absolute, name)))
		case !taken:
			named[name], source.Entries[0].Base, sources = absolute, []byte(name), append(sources, source)
		}
	}
	return sources, nil
}
