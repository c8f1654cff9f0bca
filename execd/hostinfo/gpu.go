package hostinfo

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"time"
)

// gpuTimeout allows for a driver that must first wake every device.
const gpuTimeout = 30 * time.Second

// Find asks nvidia-smi for the GPUs' UUIDs, in the order of their numbers. The error is exec.ErrNotFound if it is not on the PATH.
func GPUs(ctx context.Context) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, gpuTimeout)
	defer cancel()
	var output, stderr bytes.Buffer
	command := exec.CommandContext(ctx, "nvidia-smi", "--query-gpu=index,uuid", "--format=csv,noheader")
	command.Stdout, command.Stderr = &output, &stderr
	ended := make(chan error, 1)
	go func() { ended <- command.Run() }()
	select {
	case <-ctx.Done(): // one that is stuck in the driver cannot even be killed
		return nil, fmt.Errorf("nvidia-smi does not answer: %w", ctx.Err())
	case err := <-ended:
		if err != nil {
			return nil, fmt.Errorf("nvidia-smi: %w: %.200s", err, strings.TrimSpace(output.String()+stderr.String()))
		}
	}
	var uuids []string
	for line := range strings.Lines(strings.TrimSpace(output.String())) {
		index, uuid, _ := strings.Cut(strings.TrimSpace(line), ", ")
		if index != strconv.Itoa(len(uuids)) || uuid == "" {
			return nil, fmt.Errorf("nvidia-smi printed %.200q where GPU %d was expected", line, len(uuids))
		}
		uuids = append(uuids, uuid)
	}
	return uuids, nil
}
