package cli

import (
	"io"
	"strings"
	"unicode/utf8"

	"gridiron/policy/pattern"
)

// Screen writes a job's output to a terminal. Colours and progress bars pass, and other control sequences are spelt out.
type Screen struct {
	To io.Writer
	// held is the end of the last write, if that may be the beginning of a character or of a colour.
	held string
}

var (
	colour     = pattern.LazyRegexp(`\x1b\[[0-9;]{0,32}[mK]`)
	colourHead = pattern.LazyRegexp(`\x1b(\[[0-9;]{0,32})?$`)
)

func (s *Screen) Write(data []byte) (int, error) {
	text := s.held + string(data)
	whole := len(text) - len(unfinished(text))
	s.held = text[whole:]
	return len(data), s.show(text[:whole])
}

// Flush writes what is left when the output has ended.
func (s *Screen) Flush() { _ = s.show(s.held) }

func unfinished(text string) string {
	for n := 1; n < utf8.UTFMax && n <= len(text); n++ {
		if tail := text[len(text)-n:]; utf8.RuneStart(tail[0]) && !utf8.FullRuneInString(tail) {
			return tail
		}
	}
	return colourHead().FindString(text)
}

func (s *Screen) show(text string) error {
	var safe strings.Builder
	colours := append(colour().FindAllString(text, -1), "")
	for i, plain := range colour().Split(text, -1) {
		safe.WriteString(escape(plain, func(r rune) bool { return unsafe(r) && !strings.ContainsRune("\n\t\r", r) }) + colours[i])
	}
	_, err := io.WriteString(s.To, safe.String())
	return err
}
