package cli

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"

	"gridiron/deploy/seeded"
)

func TestNoTextCanCommandATerminal(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		text := rapid.SliceOf(rapid.Byte()).Draw(t, "bytes")
		text = append(text, rapid.SampledFrom([]string{"", "é", "\u202e", "\u009b"}).Draw(t, "tail")...)
		shown := Printable(text)
		if !utf8.ValidString(shown) || strings.ContainsFunc(shown, func(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Bidi_Control) }) {
			t.Fatalf("%q is shown as %q", text, shown)
		}
	})
	if got := PrintableLines([]byte("é\ta\n\x1b")); got != "é\ta\n"+`\x1b` {
		t.Errorf("got %q", got)
	}
}

func TestAReasonIsWordedAsStrerrorWordsIt(t *testing.T) {
	_, err := os.Open(t.TempDir() + "/none")
	if got := Reason(fmt.Errorf("reading: %w", err)); got != "No such file or directory" {
		t.Error(got)
	}
}
