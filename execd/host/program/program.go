// Package program runs the programs that an administrator gives a daemon.
package program

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"

	"gridiron/execd/host/passwd"
	"gridiron/proto/wire"
)

// Prepare has a command run as a user, or without one as the daemon's, in a process group of its own and with that user's variables alone.
func Prepare(ctx context.Context, command *exec.Cmd, user string) error {
	account, err := passwd.ForProgram(ctx, user)
	if err != nil {
		return err
	}
	command.Env = []string{"USER=" + account.User.Name, "LOGNAME=" + account.User.Name, "HOME=" + string(account.Home)}
	command.Dir, command.SysProcAttr = "/", &syscall.SysProcAttr{Setpgid: true}
	if int(account.User.Uid) != os.Getuid() {
		command.SysProcAttr.Credential = &syscall.Credential{Uid: account.User.Uid, Gid: account.User.Gid, Groups: account.Gids}
	}
	return nil
}

// Run waits for a program, and kills its group if ctx ends first. An error has the last of what the program wrote.
// What the program leaves running goes on, since that may be the very host that it has started.
func Run(ctx context.Context, user string, words []string) error {
	command := exec.CommandContext(ctx, words[0], words[1:]...)
	if err := Prepare(ctx, command, user); err != nil {
		return err
	}
	// A pipe would break under whatever outlives the program.
	output, err := os.CreateTemp("", "gridiron-program")
	if err != nil {
		return err
	}
	defer output.Close()
	_ = os.Remove(output.Name())
	command.Env, command.Stdout, command.Stderr = append(command.Env, "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"), output, output
	command.Cancel, command.WaitDelay = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }, time.Second
	if err = command.Run(); err == nil {
		return nil
	} else if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if last := lastLine(output); last != "" {
		return fmt.Errorf("%s: %w: %s", words[0], err, last)
	}
	return fmt.Errorf("%s: %w", words[0], err)
}

func lastLine(file *os.File) string {
	tail := make([]byte, 300)
	info, err := file.Stat()
	if err != nil {
		return ""
	}
	n, _ := file.ReadAt(tail, max(0, info.Size()-int64(len(tail)))) // a shorter file ends in io.EOF
	tail = bytes.TrimSpace(tail[:n])
	return wire.Text(string(tail[bytes.LastIndexByte(tail, '\n')+1:]))
}
