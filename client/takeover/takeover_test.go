package takeover

import (
	"strings"
	"testing"
)

func TestAnOwnerWithoutAnAccountIsTheProblemOfOneJob(t *testing.T) {
	work := NewWork()
	root, err := LookUpUser(t.Context(), "root")
	work.Note(1, err)
	_, err = LookUpUser(t.Context(), "no-such-user")
	work.Note(2, err)
	if root.GetName() != "root" || len(work.Problems) != 1 || work.Problems[0].GetJob() != 2 || !strings.Contains(work.Problems[0].Message, "no-such-user") {
		t.Errorf("got %v and %v", root, work.Problems)
	}
}
