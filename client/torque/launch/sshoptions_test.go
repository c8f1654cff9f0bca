package launch

import (
	"fmt"
	"strings"
	"testing"
)

func TestCallsAreReadAsSSHReadsThem(t *testing.T) {
	const theirs = "the real ssh's"
	for line, want := range map[string]string{
		"-x n2 ls -l":                          `@n2 ["ls" "-l"] false`,
		"n2 -l al -n echo -n":                  `al@n2 ["echo" "-n"] true`,
		"-qnT -oBatchMode=yes -p22 al@n2 true": `al@n2 ["true"] true`,
		"-o User=bo al@n2":                     `bo@n2 [] false`,
		"-- n2 -n":                             `@n2 ["-n"] false`,
		"n2 -- -n":                             `@n2 ["-n"] false`,
		"-L 1:h:2 n2 true":                     theirs,
		"n2 -N":                                theirs,
		"-p 2222 n2 true":                      theirs,
		"-o ProxyJump=gate n2 true":            theirs,
		"-V":                                   theirs,
		"-l":                                   theirs,
		"":                                     theirs,
	} {
		got := theirs
		if c, err := parseCall(sshOptions, strings.Fields(line)); err == nil {
			got = fmt.Sprintf("%s@%s %q %t", c.user, c.host, c.words, c.noInput)
		}
		if got != want {
			t.Errorf("ssh %s: got %s, want %s", line, got, want)
		}
	}
}
