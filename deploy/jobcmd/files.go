package jobcmd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sync/errgroup"
	"golang.org/x/term"

	"gridiron/client"
	"gridiron/client/cli"
	"gridiron/execd/host/filetransfer"
	"gridiron/proto/pb"
)

// LogOptions say which of a job's streams Logs copies, and for how long.
type LogOptions struct{ Follow, OnlyOutput, OnlyError bool }

// Logs copies a job's standard output and error.
func Logs(ctx context.Context, cluster *client.Client, stdout, stderr *os.File, target Target, options LogOptions) error {
	streams, copying := errgroup.WithContext(ctx)
	if !options.Follow {
		streams.SetLimit(1)
	}
	show := func(kind pb.Output_Kind, file *os.File) {
		request := &pb.LogsRequest{Job: target.Job, Task: target.Task, Kind: kind, Follow: options.Follow, UnlessMerged: !options.OnlyError}
		streams.Go(func() error {
			if !term.IsTerminal(int(file.Fd())) {
				return cluster.Logs(copying, request, file)
			}
			screen := &cli.Screen{To: file}
			defer screen.Flush()
			return cluster.Logs(copying, request, screen)
		})
	}
	if options.OnlyError {
		stderr = stdout
	} else {
		show(pb.Output_KIND_STANDARD_OUTPUT, stdout)
	}
	if !options.OnlyOutput {
		show(pb.Output_KIND_STANDARD_ERROR, stderr)
	}
	if err := streams.Wait(); ctx.Err() == nil {
		return err
	}
	return nil // an interrupt is the usual way to stop following
}

// Broadcast copies files and folders into a running job's $TMPDIR, on each of its hosts.
func Broadcast(ctx context.Context, cluster *client.Client, job string, paths []string) error {
	target, err := ParseTarget(job)
	if err != nil {
		return err
	}
	sources, err := listSources(paths)
	if err != nil {
		return err
	}
	response, err := cluster.Broadcast(ctx, &pb.BroadcastRequest{Job: target.Job, Task: target.Task}, func(send func(*pb.Piece) error) error {
		for _, source := range sources {
			if err := source.Send(send); err != nil {
				return errors.New(filetransfer.Explain(err, ""))
			}
		}
		return nil
	})
	if failed := len(response.GetProblems()); failed > 0 {
		return fmt.Errorf("the copy failed on %d of %d hosts\n%w", failed, response.Hosts, groupProblems(response.Problems))
	}
	return err
}

// listSources lists all the paths first, so that a missing file or a clash of names is found before anything is copied.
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
