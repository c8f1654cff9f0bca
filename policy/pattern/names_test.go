package pattern_test

import (
	"testing"

	"gridiron/policy/pattern"
)

func TestAnEntryMeansOnlyItsOwnUser(t *testing.T) {
	const qualified = "ann@ad.example.com"
	for _, c := range []struct {
		entry, user string
		want        bool
	}{
		{"ann", "ann", true},
		{"ann@head", "ann", true},
		{"ann@login", "ann", false},
		{"ann", qualified, false},
		{"ann@*", qualified, false},
		{"ann@head", qualified, false},
		{qualified, "ann", false},
		{qualified, qualified, true},
		{qualified + "@head", qualified, true},
		{qualified + "@*", qualified, true},
		{qualified + "@*", "ann", false},
		{qualified + "@login", qualified, false},
		{"ann@head", "ann@head", false},
		{"*@head", qualified, true},
		{`AD\ann`, `AD\ann`, true},
		{`AD\ann`, "ADann", false},
		{`ann\ lee@head`, "ann lee", true},
	} {
		if got := pattern.UserMatches(c.entry, c.user, "head", pattern.Glob); got != c.want {
			t.Errorf("%s for %s: got %v", c.entry, c.user, got)
		}
	}
}

func TestMailAddress(t *testing.T) {
	for user, want := range map[string]string{
		"ann": "ann@head", "20231234": "20231234@head", "ann@ad.example.com": "ann@ad.example.com", `AD\ann`: `"AD\\ann"@head`, "ann lee": `"ann lee"@head`,
	} {
		if got := pattern.MailAddress(user, "head"); got != want {
			t.Errorf("%s: got %s, want %s", user, got, want)
		}
	}
}
