package status

import (
	"os"
	"slices"
	"strings"
	"testing"
)

// parsed reads a command line, with the contents of the user's and the site's defaults.
func parsed(t *testing.T, line, user, site string) (*qstat, error) {
	t.Chdir(t.TempDir())
	for name, content := range map[string]string{"user": user, "site": site} {
		if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	q := new(qstat)
	return q, parseWithDefaults(q.table(), strings.Fields(line), []string{"user", "absent", "site"})
}

func TestNearestSourceOfAnOptionWins(t *testing.T) {
	q, err := parsed(t, "-u ann -u bob", "-u *\n-s r\n-s s\n", "-s p -f\n")
	if err != nil || !slices.Equal(q.users, []string{"ann", "bob"}) || q.states != running|suspended || !q.ByQueue {
		t.Errorf("%v: users %q, states %b, -f %v", err, q.users, q.states, q.ByQueue)
	}
}

func TestDefaultsAsPeopleSaveThem(t *testing.T) {
	for _, content := range []string{"-u *\n", "\uFEFF-u\t'*'\r\n", "# caf\xe9\n\n-u \"*\" # everybody"} {
		if q, err := parsed(t, "", content, ""); err != nil || !slices.Equal(q.users, []string{"*"}) {
			t.Errorf("%q: %q, %v", content, q.users, err)
		}
	}
}

func TestBadDefaultsAreLocated(t *testing.T) {
	for _, line := range []string{"-bogus", "-s x", "-u", "stray", "\u2013f", "-g x", "-xml --json", "-u @lab"} {
		if _, err := parsed(t, "", "-f\n"+line+"\n", ""); err == nil || !strings.HasPrefix(err.Error(), "user:2: ") {
			t.Errorf("%q: %v", line, err)
		}
	}
}

func TestStateWords(t *testing.T) {
	for text, want := range map[string]states{
		"prs": live, "hs": systemHold, "sh": suspended | anyHold, "huhaz": userHold | timeHold | finished, "": 0, "u": 0,
	} {
		var got states
		if err := got.add(text); got != want || (err != nil) != (want == 0) {
			t.Errorf("%q: got %b, %v", text, got, err)
		}
	}
}
