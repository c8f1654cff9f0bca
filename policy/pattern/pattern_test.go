package pattern_test

import (
	"testing"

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
