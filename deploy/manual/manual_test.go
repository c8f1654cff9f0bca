package manual

import (
	"slices"
	"strings"
	"testing"

	"gridiron/policy/config"
	"gridiron/proto/pb"
)

func TestEveryKindWithAttributesHasAPage(t *testing.T) {
	for number := range pb.Kind_name {
		kind := pb.Kind(number)
		if listed := slices.ContainsFunc(objects, func(o object) bool { return o.kind == kind }); listed != (config.Attributes(kind) != nil) {
			t.Errorf("%s: has a page: %t", kind, listed)
		}
	}
}

func TestTextIsNeverARequest(t *testing.T) {
	var p page
	p.paragraph(".so /etc/passwd\n.so \\fB\n'br")
	if got, want := p.String(), strings.Join([]string{".PP", `\&.so /etc/passwd`, `\&.so \efB`, `\(aqbr`, ""}, "\n"); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestValuesFollowTheArgumentsName(t *testing.T) {
	for argument, want := range map[string]string{
		"": "", "y|n": "=y n", "{c|d|t}": "=c d t", "[HOST:]PATH,...": "files", "NODE_PATH,...": "text",
		"NAME SLOTS": "environments", "[job_list]": "jobs", "PRIORITY": "text",
	} {
		if got := values(argument, ""); got != want {
			t.Errorf("%q: got %q, want %q", argument, got, want)
		}
	}
}

func TestQconfsNamesAreCompletedByItsHelp(t *testing.T) {
	for help, want := range map[string]string{"show cluster queues": "queues", "delete execution hosts": "hosts", "show calendars": "text"} {
		if got := values("NAME,...", help); got != want {
			t.Errorf("%q: got %q, want %q", help, got, want)
		}
	}
}
