package launch

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/term"

	"gridiron/client"
	"gridiron/client/cli"
	"gridiron/client/reach"
	"gridiron/client/render"
	"gridiron/client/session"
	"gridiron/client/torque/pbs"
	"gridiron/proto/pb"
)

// statusSSHFailed is the exit status of ssh for a failure of its own.
const statusSSHFailed = 255

// SSH runs a command on one of the job's hosts, and leaves any other call to the real ssh.
func SSH(args []string) int { return standIn("ssh", sshOptions, args) }

func RSH(args []string) int { return standIn("rsh", rshOptions, args) }

func standIn(name string, options pbs.Options[sshCall], args []string) int {
	c, err := parseCall(options, args)
	j, outside := EnclosingJob()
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
func (c *sshCall) targetsJob(j *Job) bool {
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
func (c *sshCall) launch(j *Job) (int, error) {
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

// sshCall is what ssh or rsh is asked for.
type sshCall struct {
	user, host          string
	words               []string
	noInput, background bool
	// terminal counts -t, and is negative after -T.
	terminal int
}

// errNeedsRealProgram marks a call that only the real program can serve, such as one that forwards a port.
var errNeedsRealProgram = errors.New("it is not a plain remote command")

type option = pbs.Option[sshCall]

// ignored declares options on how to connect and to authenticate. A launch through the cluster needs neither.
func ignored(letters, argument string) []option {
	return render.Map([]byte(letters), func(letter byte) option { return pbs.Text(letter, argument, "", func(*sshCall, string) {}) })
}

var commonOptions = []option{
	pbs.Text('l', "USER", "", func(c *sshCall, user string) { c.user = cmp.Or(c.user, user) }),
	pbs.Flag('n', "", func(c *sshCall) { c.noInput = true }),
}

// An option that is not in these tables sends the call to the real program.
var (
	rshOptions pbs.Options[sshCall] = slices.Concat(commonOptions, ignored("46dKx", ""), ignored("kt", "VALUE"))
	sshOptions pbs.Options[sshCall] = slices.Concat(commonOptions, ignored("246AaCKkqvXxYy", ""), ignored("BbcEeFIim", "VALUE"), []option{
		pbs.Flag('f', "", func(c *sshCall) { c.background, c.noInput = true, true }),
		pbs.Flag('t', "", func(c *sshCall) { c.terminal = max(c.terminal, 0) + 1 }),
		pbs.Flag('T', "", func(c *sshCall) { c.terminal = -1 }),
		{Letter: 'p', Argument: "PORT", Set: func(c *sshCall, port string) error { return c.configure("port " + port) }},
		{Letter: 'o', Argument: "SETTING", Set: (*sshCall).configure},
	})
)

var terminalRequests = map[string]int{"no": -1, "yes": 1, "force": 2}

// configure reads a line of ssh_config.
func (c *sshCall) configure(setting string) error {
	words := append(strings.FieldsFunc(setting, func(r rune) bool { return strings.ContainsRune("= \t\"", r) }), "", "")
	switch name, value := strings.ToLower(words[0]), words[1]; name {
	case "user":
		c.user = cmp.Or(c.user, value)
	case "requesttty":
		c.terminal = terminalRequests[value]
	case "stdinnull":
		c.noInput = value == "yes"
	case "port":
		if value != "22" {
			return errNeedsRealProgram
		}
	case "hostname", "proxycommand", "proxyjump", "localforward", "remoteforward", "dynamicforward", "tunnel",
		"remotecommand", "localcommand", "sessiontype", "setenv", "forkafterauthentication":
		return errNeedsRealProgram
	}
	return nil
}

// parseCall takes options before and after the host, up to the command's first word.
func parseCall(options pbs.Options[sshCall], args []string) (*sshCall, error) {
	c := new(sshCall)
	rest, err := options.ParseLeading(c, args)
	if err != nil || len(rest) == 0 {
		return nil, errNeedsRealProgram
	}
	c.host, c.words = rest[0], rest[1:]
	if at := strings.LastIndex(c.host, "@"); at >= 0 {
		c.user, c.host = cmp.Or(c.user, c.host[:at]), c.host[at+1:]
	}
	if ended := slices.Contains(args[:len(args)-len(rest)], "--"); !ended {
		c.words, err = options.ParseLeading(c, c.words)
	}
	return c, err
}
