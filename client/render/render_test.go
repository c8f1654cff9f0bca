package render

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"gridiron/deploy/seeded"
)

func TestWrapFillsLinesAndLosesNothing(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		items, width := rapid.SliceOf(rapid.StringMatching(`a{0,12},`)).Draw(t, "items"), rapid.IntRange(0, 30).Draw(t, "width")
		lines := strings.Split(Wrap(items, width, "\n"), "\n")
		if strings.Join(lines, "") != strings.Join(items, "") {
			t.Fatalf("got %q", lines)
		}
		for i, line := range lines {
			if len(line) > width && strings.Count(line, ",") > 1 || i > 0 && len(lines[i-1])+strings.Index(line, ",") < width {
				t.Fatalf("line %d of %q is too long, or was begun too early", i, lines)
			}
		}
	})
}

func TestItemsArePickedAndGroupedInOrder(t *testing.T) {
	words := []string{"b", "cc", "a", "dd"}
	long := func(word string) bool { return len(word) > 1 }
	got := fmt.Sprintf("%v %q %q %v %v", Filter(words, long), Find(words, long), Find(words[:1], long), GroupBy(words, long), Set(words[:2]))
	if want := `[cc dd] "cc" "" map[false:[b a] true:[cc dd]] map[b:true cc:true]`; got != want || words[0] != "b" {
		t.Errorf("got %s from %v, want %s", got, words, want)
	}
}
