package submission

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"gridiron/client/cli"
	"gridiron/client/reach"
	"gridiron/execd/host/passwd"
	"gridiron/policy/jsv"
	"gridiron/policy/options"
	"gridiron/policy/reslist"
	"gridiron/proto/wire"
)

// RunVerifiers lets the programs of -jsv change or refuse a sealed job. The last
// named goes first, so that the cluster's request file has the last word.
func (j *Job) RunVerifiers() error {
	if len(j.Verifiers) == 0 {
		return nil
	}
	timeout, err := verifierTimeout()
	if err != nil {
		return err
	}
	user, err := reach.Self()
	if err != nil {
		return err
	}
	groups, err := passwd.GroupNames(context.Background(), user.Gid)
	if err != nil {
		return err
	}
	user.Group = groups[0]
	host, _ := os.Hostname() // Linux always has one
	// A verifier knows no keywords such as nodes=2, and would drop them if it set l_hard. So they are set aside meanwhile.
	options.FillIn(j.SubmitRequest)
	hard, all := j.Spec.Hard, reslist.Of(j.Spec)
	hard.Resources = all.Where(reslist.IsPlain)
	defer func() { hard.Resources = append(hard.Resources, slices.DeleteFunc(all, reslist.IsPlain)...) }()
	offered := &jsv.Submission{SubmitRequest: j.SubmitRequest, Client: j.Command, User: user, Host: host}
	for _, url := range slices.Backward(j.Verifiers) {
		path := strings.TrimPrefix(url, "script:")
		err := runVerifier(path, timeout, offered)
		if _, rejected := errors.AsType[*wire.Refusal](err); rejected {
			return err
		} else if err != nil {
			return fmt.Errorf("the verifier %s failed: %s", path, cli.Reason(err))
		}
	}
	return nil
}

func verifierTimeout() (time.Duration, error) {
	text := os.Getenv("SGE_JSV_TIMEOUT")
	if text == "" {
		return jsv.Timeout, nil
	}
	seconds, err := strconv.ParseUint(text, 10, 31)
	if err != nil || seconds == 0 {
		return 0, fmt.Errorf("SGE_JSV_TIMEOUT=%s: write a number of seconds above 0", text)
	}
	return time.Duration(seconds) * time.Second, nil
}

func runVerifier(path string, timeout time.Duration, job *jsv.Submission) error {
	path, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(context.Background(), timeout, fmt.Errorf("it gave no result within %s", timeout))
	defer cancel()
	command := exec.CommandContext(ctx, path)
	command.Stderr = os.Stderr
	input, inputErr := command.StdinPipe()
	output, outputErr := command.StdoutPipe()
	if err := errors.Join(inputErr, outputErr); err != nil {
		return err
	}
	// The verifier's children would otherwise keep the pipes open.
	command.Cancel = func() error { return errors.Join(command.Process.Kill(), input.Close(), output.Close()) }
	if err := command.Start(); err != nil {
		return err
	}
	conversation := jsv.Converse(output, input, func(_, message string) { cli.Say(os.Stdout, "%s", message) })
	err = conversation.Verify(job)
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	defer time.AfterFunc(time.Second, cancel).Stop()
	conversation.Quit()
	input.Close()
	_, _ = io.Copy(io.Discard, output)
	if exit := command.Wait(); errors.Is(err, jsv.ErrEnded) && exit != nil {
		return fmt.Errorf("%w (%w)", err, exit)
	}
	return err
}
