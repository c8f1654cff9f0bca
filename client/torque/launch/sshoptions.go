package launch

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"gridiron/client/torque/pbs"
)

// call is what ssh or rsh is asked for.
type call struct {
	user, host          string
	words               []string
	noInput, background bool
	// terminal counts -t, and is negative after -T.
	terminal int
}

// errNotOurs marks a call that only the real program can serve, such as one that forwards a port.
var errNotOurs = errors.New("it is not a plain remote command")

type option = pbs.Option[call]

// moot are options on how to connect and to authenticate, of which a launch needs neither.
func moot(flags, valued string) (options []option) {
	ignore := func(*call, string) error { return nil }
	for _, letter := range []byte(flags) {
		options = append(options, option{Letter: letter, Set: ignore})
	}
	for _, letter := range []byte(valued) {
		options = append(options, option{Letter: letter, Argument: "VALUE", Set: ignore})
	}
	return options
}

var commonOptions = []option{
	{Letter: 'l', Argument: "USER", Set: func(c *call, user string) error { c.user = cmp.Or(c.user, user); return nil }},
	{Letter: 'n', Set: func(c *call, _ string) error { c.noInput = true; return nil }},
}

// Any letter that these lack sends the call to the real program.
var (
	rshOptions pbs.Options[call] = slices.Concat(commonOptions, moot("46dKx", "kt"))
	sshOptions pbs.Options[call] = slices.Concat(commonOptions, moot("246AaCKkqvXxYy", "BbcEeFIim"), []option{
		{Letter: 'f', Set: func(c *call, _ string) error { c.background, c.noInput = true, true; return nil }},
		{Letter: 't', Set: func(c *call, _ string) error { c.terminal = max(c.terminal, 0) + 1; return nil }},
		{Letter: 'T', Set: func(c *call, _ string) error { c.terminal = -1; return nil }},
		{Letter: 'p', Argument: "PORT", Set: func(c *call, port string) error { return c.configure("port " + port) }},
		{Letter: 'o', Argument: "SETTING", Set: (*call).configure},
	})
)

var terminalRequests = map[string]int{"no": -1, "yes": 1, "force": 2}

// configure reads a line of ssh_config.
func (c *call) configure(setting string) error {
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
			return errNotOurs
		}
	case "hostname", "proxycommand", "proxyjump", "localforward", "remoteforward", "dynamicforward", "tunnel",
		"remotecommand", "localcommand", "sessiontype", "setenv", "forkafterauthentication":
		return errNotOurs
	}
	return nil
}

// parseCall takes options before and after the host, up to the command's first word.
func parseCall(options pbs.Options[call], args []string) (*call, error) {
	c := new(call)
	rest, err := options.ParseLeading(c, args)
	if err != nil || len(rest) == 0 {
		return nil, errNotOurs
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
