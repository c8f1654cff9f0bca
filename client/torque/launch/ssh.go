package launch

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"golang.org/x/term"

	"gridiron/client"
	"gridiron/client/cli"
	"gridiron/client/reach"
	"gridiron/client/session"
	"gridiron/client/torque/pbs"
	"gridiron/proto/pb"
)

// statusSSHFailed is the exit status of ssh for a failure of its own.
const statusSSHFailed = 255

// SSH runs a command on one of the job's hosts, and leaves any other call to the real ssh.
func SSH(args []string) int { return standIn("ssh", sshOptions, args) }

// RSH is the same for rsh.
func RSH(args []string) int { return standIn("rsh", rshOptions, args) }

func standIn(name string, options pbs.Options[sshCall], args []string) int {
	c, err := parseCall(options, args)
	j, outside := enclosingJob()
	status := 0
	switch {
	case err != nil || outside != nil || !c.targetsJob(j):
		err = execReal(name, args)
	case c.background:
		err = c.detach(name)
	default:
		status, err = c.launch(j)
	}
	if err != nil {
		cli.Say(os.Stderr, "%s: %v", name, err)
		return statusSSHFailed
	}
	return status
}

// targetsJob reports whether the call is to one of the job's hosts, as the job's own user.
func (c *sshCall) targetsJob(j *job) bool {
	// This machine's host name may differ from the name under which it joined the cluster.
	if machine, _ := os.Hostname(); c.host != machine && j.firstRankOn(c.host) < 0 {
		return false
	}
	if c.user == "" {
		return true
	}
	self, err := reach.Self()
	return err == nil && self.Name == c.user
}

// execReal executes the next program of that name on the PATH, and returns only if it cannot.
func execReal(name string, args []string) error {
	for _, folder := range filepath.SplitList(os.Getenv("PATH")) {
		path, err := exec.LookPath(filepath.Join(folder, name))
		if err != nil {
			continue
		}
		// Another installation's stand-in would hand the call back.
		if target, _ := filepath.EvalSymlinks(path); filepath.Base(target) != "gridiron-commands" {
			return syscall.Exec(path, append([]string{name}, args...), os.Environ())
		}
	}
	return errors.New("this is not a plain command for one of the job's hosts, and no other " + name + " is on the PATH")
}

// detach is ssh -f: it starts a copy of this program to make the call, and does not wait for it.
func (c *sshCall) detach(name string) error {
	if len(c.words) == 0 {
		return errors.New("-f needs a command")
	}
	copied := exec.Command("/proc/self/exe", append([]string{"--", c.host}, c.words...)...)
	copied.Args[0], copied.Stdout, copied.Stderr = name, os.Stdout, os.Stderr
	return copied.Start()
}

// launch runs the command through the cluster. It passes on the caller's variables, because they hold
// what the login profile has set and the modules that the script has loaded.
func (c *sshCall) launch(j *job) (int, error) {
	launch := &pb.Launch{Host: c.host, Command: &pb.Command{Kind: pb.Command_KIND_LOGIN}, Exported: environment(), Directory: []byte("~"), LikeSsh: true}
	if len(c.words) > 0 {
		launch.Command = commandOf(pb.Command_KIND_SHELL_LINE, c.words)
	}
	ctx := context.Background()
	wanted := c.terminal == 1 || c.terminal == 0 && len(c.words) == 0
	if c.terminal > 1 || wanted && !c.noInput && term.IsTerminal(syscall.Stdin) {
		launch.Terminal, ctx = session.WindowSize(), session.Context()
	}
	cluster, err := client.Dial()
	if err != nil {
		return 0, err
	}
	return session.Attach(ctx, cluster, j.target(launch), launch.Terminal != nil, c.noInput)
}
