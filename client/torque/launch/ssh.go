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

// statusUnreached is what ssh gives for a failure of its own.
const statusUnreached = 255

// SSH runs a command on one of the job's hosts, and leaves any other call to the real ssh.
func SSH(args []string) int { return standIn("ssh", sshOptions, args) }

// RSH is the same for rsh.
func RSH(args []string) int { return standIn("rsh", rshOptions, args) }

func standIn(name string, options pbs.Options[call], args []string) int {
	c, err := parseCall(options, args)
	j, outside := enclosingJob()
	status := 0
	switch {
	case err != nil || outside != nil || !c.staysIn(j):
		err = becomeReal(name, args)
	case c.background:
		err = c.detach(name)
	default:
		status, err = c.launch(j)
	}
	if err != nil {
		cli.Say(os.Stderr, "%s: %v", name, err)
		return statusUnreached
	}
	return status
}

func (c *call) staysIn(j *job) bool {
	// The machine's own name need not be the one that it joined under.
	if machine, _ := os.Hostname(); c.host != machine && j.firstRankOn(c.host) < 0 {
		return false
	}
	if c.user == "" {
		return true
	}
	self, err := reach.Self()
	return err == nil && self.Name == c.user
}

// becomeReal executes the next program of that name on the PATH, and returns only if it cannot.
func becomeReal(name string, args []string) error {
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

// detach leaves the call to a copy of this program.
func (c *call) detach(name string) error {
	if len(c.words) == 0 {
		return errors.New("-f needs a command")
	}
	copied := exec.Command("/proc/self/exe", append([]string{"--", c.host}, c.words...)...)
	copied.Args[0], copied.Stdout, copied.Stderr = name, os.Stdout, os.Stderr
	return copied.Start()
}

// launch passes on the caller's variables: they hold what the login profile has set, and the modules that the script has loaded.
func (c *call) launch(j *job) (int, error) {
	launch := &pb.Launch{Host: c.host, Command: &pb.Command{Kind: pb.Command_KIND_LOGIN}, Exported: ownVariables(), Directory: []byte("~"), LikeSsh: true}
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
