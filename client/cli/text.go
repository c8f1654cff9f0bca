// Package cli holds what every command needs, whatever its dialect.
package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strconv"
	"strings"
	"syscall"
	"unicode"
	"unicode/utf8"

	"gridiron/policy/pattern"
)

// Printable makes somebody's text safe for a terminal: control characters, and
// bytes that are not UTF-8, are spelt as Go escapes.
func Printable[T ~string | ~[]byte](text T) string { return escape(string(text), unsafe) }

// PrintableLines is Printable for a whole file, whose line ends and tabs stay.
func PrintableLines(text []byte) string {
	return escape(string(text), func(r rune) bool { return r != '\n' && r != '\t' && unsafe(r) })
}

// Say prints a line that may hold users' text.
func Say(to io.Writer, format string, args ...any) {
	fmt.Fprintln(to, Printable(fmt.Sprintf(format, args...)))
}

func escape(rest string, unsafe func(rune) bool) string {
	if !strings.ContainsFunc(rest, unsafe) {
		return rest
	}
	var safe strings.Builder
	for rest != "" {
		r, size := utf8.DecodeRuneInString(rest)
		piece := rest[:size]
		if unsafe(r) {
			piece = strings.Trim(strconv.Quote(piece), `"`)
		}
		safe.WriteString(piece)
		rest = rest[size:]
	}
	return safe.String()
}

func unsafe(r rune) bool {
	return r == utf8.RuneError || unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// Reason words an error as strerror does, which is what scripts look for: "No such file or directory".
func Reason(err error) string {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		text := errno.Error()
		return strings.ToUpper(text[:1]) + text[1:]
	}
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		return pathError.Err.Error()
	}
	return err.Error()
}

// CheckEncoding refuses the ways of saving a text file that cannot be read as lines of bytes.
func CheckEncoding(name string, content []byte) error {
	if bytes.HasPrefix(content, []byte("\xff\xfe")) || bytes.HasPrefix(content, []byte("\xfe\xff")) {
		return fmt.Errorf("%s:1: the file is saved as UTF-16; save it as UTF-8", name)
	}
	if bytes.HasPrefix(content, []byte("\x1f\x8b")) {
		return fmt.Errorf("%s:1: the file is compressed; unpack it with zcat", name)
	}
	return nil
}

// TrimByteOrderMark drops the mark that Windows editors put before UTF-8 text.
func TrimByteOrderMark(content []byte) []byte { return bytes.TrimPrefix(content, []byte("\uFEFF")) }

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
