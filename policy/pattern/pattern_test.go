package pattern_test

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"gridiron/deploy/seeded"
	"gridiron/policy/pattern"
)

func TestExpressions(t *testing.T) {
	for _, c := range []struct {
		expression, text string
		want             bool
	}{
		{"node1", "node1", true},
		{"node1", "node10", false},
		{"node[12]", "node2", true},
		{"node[!12]", "node2", false},
		{"*", "/var/scratch", true},
		{"!(node1|node3)", "node2", true},
		{"!(node1|node3)", "node3", false},
		{"!node1 & !node2", "node2", false},
		{"a|b&c", "a", true},
		{"(a|b)&c", "a", false},
		{"*gold|opteron", "xeon-gold", true},
	} {
		expression, err := pattern.Parse(c.expression)
		if err != nil {
			t.Errorf("%s: %v", c.expression, err)
		} else if got := expression.Match(c.text); got != c.want {
			t.Errorf("%s on %s = %v", c.expression, c.text, got)
		}
	}
}

func TestMalformedExpressionsAreRefused(t *testing.T) {
	for _, text := range []string{"", "a|", "|a", "(a", "a)", "!", "a&&b", "node[1", "a(b)"} {
		if _, err := pattern.Parse(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

func TestHostsMatchByShortOrLongName(t *testing.T) {
	for _, c := range []struct {
		wildcard, host string
		want           bool
	}{
		{"node1", "node1.example.org", true},
		{"NODE1.example.org", "node1", true},
		{"node[12]", "node2.example.org", true},
		{"node1.example.com", "node1.example.org", false},
		{"*.example.org", "node1", false},
		{"node1", "node10", false},
	} {
		if got := pattern.HostMatches(c.wildcard, c.host); got != c.want {
			t.Errorf("%s on %s = %v", c.wildcard, c.host, got)
		}
	}
}

func TestAListSplitsAtCommasAndBlanksThatAreNotEscaped(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		items := rapid.SliceOf(rapid.StringMatching(`[a-z]+(\\ [a-z]+)?`)).Draw(t, "items")
		separator := rapid.StringMatching(`[, \t]+`).Draw(t, "separator")
		if got := pattern.List(separator + strings.Join(items, separator)); !slices.Equal(got, items) {
			t.Errorf("got %q", got)
		}
	})
}

func TestNegationReversesAnyExpression(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		text, name := rapid.StringMatching(`[ab*?|&!() ]{1,12}`).Draw(t, "pattern"), rapid.StringMatching(`[ab]{0,3}`).Draw(t, "name")
		plain, err := pattern.Parse(text)
		if err != nil {
			return
		}
		if negated, err := pattern.Parse("!(" + text + ")"); err != nil || negated.Match(name) == plain.Match(name) {
			t.Errorf("the negation agrees, or fails with %v", err)
		}
	})
}
