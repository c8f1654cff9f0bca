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
	return nil
}

// TrimByteOrderMark drops the mark that Windows editors put before UTF-8 text.
func TrimByteOrderMark(content []byte) []byte { return bytes.TrimPrefix(content, []byte("\uFEFF")) }
