package cli

import (
	"slices"
	"strings"
	"testing"
)

func TestAScreenPassesColoursAndSpellsOutOtherCommandsHoweverTheyAreCut(t *testing.T) {
	const text, want = "\x1b[31mé€\x1b[0m\r50%\x1b]0;title\a\xff\n\x1b[", "\x1b[31mé€\x1b[0m\r50%" + `\x1b]0;title\a\xff` + "\n" + `\x1b[`
	for size := 1; size <= len(text); size++ {
		var shown strings.Builder
		screen := &Screen{To: &shown}
		for data := range slices.Chunk([]byte(text), size) {
			if _, err := screen.Write(data); err != nil {
				t.Fatal(err)
			}
		}
		screen.Flush()
		if shown.String() != want {
			t.Errorf("in pieces of %d: %q, want %q", size, shown.String(), want)
		}
	}
}
