package hostinfo

import (
	"context"
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"gridiron/execd/spawn"
)

// gpuTimeout allows for a driver that must first wake every device.
const gpuTimeout = 30 * time.Second

// GPUs asks nvidia-smi for the GPUs' UUIDs, in the order of their numbers. The error is exec.ErrNotFound if nvidia-smi is not on the PATH.
func GPUs(ctx context.Context) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, gpuTimeout)
	defer cancel()
	output, stderr, err := spawn.Output(ctx, exec.Command("nvidia-smi", "--query-gpu=index,uuid", "--format=csv,noheader"))
	if ctx.Err() != nil {
		return nil, fmt.Errorf("nvidia-smi does not answer: %w", ctx.Err())
	} else if err != nil {
		return nil, fmt.Errorf("nvidia-smi: %w: %.200s", err, strings.TrimSpace(output+stderr))
	}
	var uuids []string
	for line := range strings.Lines(strings.TrimSpace(output)) {
		index, uuid, _ := strings.Cut(strings.TrimSpace(line), ", ")
		if index != strconv.Itoa(len(uuids)) || uuid == "" {
			return nil, fmt.Errorf("nvidia-smi printed %.200q where GPU %d was expected", line, len(uuids))
		}
		uuids = append(uuids, uuid)
	}
	return uuids, nil
}
