package gpu

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"gridiron/execd/spawn"
)

// smiTimeout allows for a driver that must first wake every card.
const smiTimeout = 30 * time.Second

// The exit statuses of nvidia-smi that are told apart.
const (
	statusBadArgument = 2
	statusNoDevices   = 6
	statusNoDriver    = 9
	// A damaged infoROM is warned of at every call, but the card computes as before.
	statusInfoROM = 14
)

var errHung = errors.New("nvidia-smi does not answer")

// smi runs nvidia-smi.
type smi struct {
	timeout time.Duration
	// abandoned was killed for taking too long. It may be stuck in the driver, where another would only join it.
	abandoned *os.Process
}

// run gives all that nvidia-smi has printed, even if it failed: it lists the cards that are well beside one that is not.
func (s *smi) run(ctx context.Context, arguments ...string) (string, error) {
	if s.abandoned != nil && s.abandoned.Signal(syscall.Signal(0)) == nil {
		return "", errHung
	}
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	command := exec.Command("nvidia-smi", arguments...)
	output, stderr, err := spawn.Output(ctx, command)
	if ctx.Err() != nil {
		s.abandoned = command.Process
		return "", errHung
	} else if err != nil && exitStatus(err) != statusInfoROM {
		return output + "\n" + stderr, fmt.Errorf("nvidia-smi: %w", err)
	}
	return output, nil
}

// row is a line of a query's answer, by the names of the fields. Those that the line lacks are empty.
type row map[string]string

// query asks about a subject, such as "gpu". A line that is no row, such as an error message, has only the first field.
func (s *smi) query(ctx context.Context, subject string, fields []string, options ...string) (rows []row, _ error) {
	output, err := s.run(ctx, append([]string{"--query-" + subject + "=" + strings.Join(fields, ","), "--format=csv,noheader,nounits"}, options...)...)
	for line := range strings.Lines(output) {
		r := row{}
		for i, value := range strings.SplitN(line, ",", len(fields)) {
			r[fields[i]] = strings.TrimSpace(value)
		}
		if first := r[fields[0]]; first != "" && !strings.HasPrefix(first, "WARNING:") {
			rows = append(rows, r)
		}
	}
	return rows, err
}

func exitStatus(err error) int {
	if exit, exited := errors.AsType[*exec.ExitError](err); exited {
		return exit.ExitCode()
	}
	return 0
}
