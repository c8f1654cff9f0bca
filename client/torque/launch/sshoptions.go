package launch

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"gridiron/client/render"
	"gridiron/client/torque/pbs"
)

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
