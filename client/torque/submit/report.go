package submit

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"gridiron/client/cli"
	"gridiron/client/script"
	"gridiron/client/session"
	"gridiron/client/submission"
	"gridiron/client/torque/pbs"
	"gridiron/proto/pb"
)

// The exit statuses that do not come from one of the server's errors.
const (
	exitFailure  = 1
	exitUsage    = 2
	exitNoFolder = 3
)

// exit ends a command with a status and, unless it is empty, a message.
type exit struct {
	status  int
	message string
}

func (e exit) Error() string { return e.message }

// misuse is a mistake in the options.
type misuse struct{ error }

func (m misuse) Unwrap() error { return m.error }

// complain prints how a command failed, and gives its exit status. frame gives the command's words around one of Torque's errors.
func complain(name, usage string, err error, frame func(*pbs.Error) string) int {
	if submission.Succeeded(err) {
		return 0
	}
	result, own := errors.AsType[exit](err)
	mistake, placed := errors.AsType[*script.Mistake](err)
	_, misused := errors.AsType[misuse](err)
	if placed {
		err = mistake.Cause
	}
	if misused {
		result = exit{exitUsage, err.Error()}
	} else if !own {
		known := pbs.Explain(err)
		result = exit{known.Status, frame(known)}
	}
	if placed {
		cli.Say(os.Stderr, "%s: %v", name, mistake.Blame(result))
	} else if result.message != "" {
		cli.Say(os.Stderr, "%s: %v", name, result)
	}
	if misused && !placed {
		fmt.Fprint(os.Stderr, usage)
	}
	return result.status
}

func remark(name string, warnings []string) {
	for _, warning := range warnings {
		cli.Say(os.Stderr, "%s: warning: %s", name, warning)
	}
}

// CheckServer refuses what is meant for another cluster. A name may have a port.
func CheckServer(cluster session.Cluster, name string) error {
	if name == "" {
		return nil
	}
	status, err := cluster.Status(context.Background(), &pb.StatusRequest{})
	if host, _, _ := strings.Cut(name, ":"); err == nil && !pbs.IsServer(host, status.Head) {
		return pbs.NoServer.With(fmt.Sprintf("this cluster's server is %s, not %.100s", status.Head, name))
	}
	return err
}
