package script

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Header gives the part before the first command: blank lines, remarks, and a first line of ":".
func (f *File) Header() *File { return f.header("#") }

func (f *File) header(prefixes ...string) *File {
	end, continued := 0, false
	for line := range bytes.Lines(f.text) {
		bare := strings.Trim(string(line), blanks)
		remark := strings.HasPrefix(bare, "#") || slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(bare, prefix) })
		if !remark && !continued && bare != "" && (end > 0 || bare[0] != ':') {
			break
		}
		end, continued = end+len(line), (remark || continued) && strings.HasSuffix(bare, `\`)
	}
	return &File{f.Name, f.Content[:end], f.text[:end]}
}

// LeadingDirectives gives the directives that come before the first command. They may be indented, and
// go on after a backslash. Late is the first directive after that command, unless it may be part of a here-document.
func (f *File) LeadingDirectives(prefixes ...string) (lines []Line, late Place, err error) {
	header := f.header(prefixes...).text
	place, start, joined := Place{File: f.Name}, Place{}, new(strings.Builder)
	for text := range bytes.Lines(append(header[:len(header):len(header)], '\n')) {
		place.Line++
		rest, directive := afterPrefix(text, prefixes)
		switch {
		case start != Place{}:
			rest = strings.TrimLeft(rest, blanks)
		case directive:
			start = place
		default:
			continue
		}
		rest, continued := strings.CutSuffix(rest, `\`)
		joined.WriteString(rest)
		if continued {
			continue
		}
		words, cut, err := split(joined.String())
		if err != nil {
			return nil, Place{}, start.Blame(err)
		}
		if len(words) > 0 {
			lines = append(lines, Line{start, words, cut})
		}
		start = Place{}
		joined.Reset()
	}
	if len(header) == len(f.text) && len(f.Content) > len(f.text) && lines != nil {
		return nil, Place{}, place.Blame(errors.New("there is a NUL byte before the first command"))
	}
	body, _, _ := bytes.Cut(f.text[len(header):], []byte("<<"))
	for text := range bytes.Lines(body) {
		if rest, directive := afterPrefix(text, prefixes); directive && strings.HasPrefix(strings.TrimLeft(rest, blanks), "-") {
			return lines, place, nil
		}
		place.Line++
	}
	return lines, Place{}, nil
}

// afterPrefix gives the rest of a directive, and any other line whole. A longer word, such as #PBS_O_WORKDIR, begins a remark.
func afterPrefix(line []byte, prefixes []string) (rest string, directive bool) {
	bare := strings.Trim(string(line), blanks)
	for _, prefix := range prefixes {
		if rest, found := strings.CutPrefix(bare, prefix); found && (rest == "" || rest[0] <= ' ' || rest[0] >= 0x7f || rest[0] == '-') {
			return rest, true
		}
	}
	return bare, false
}

type Line struct {
	Place
	Words []Word
	// Cut says that a remark touches the last word, as in run#2, and may have been meant as part of it.
	Cut bool
}

// CutWarning is for a line that is Cut.
const CutWarning = "# begins a remark even inside a word; quote a value that holds one"

// NotAnOption refuses a word that is left over in a line of options.
func NotAnOption(word string) error {
	return fmt.Errorf("%.60q is not an option: quote a value that holds blanks, and put # before a remark", word)
}

// Word is a word with its quotes taken off, and as it was typed.
type Word struct{ Text, Typed string }

// Directives gives the lines that begin with the prefix and hold any words.
func (f *File) Directives(prefix string) ([]Line, error) {
	return f.lines(func(line []byte) []byte {
		if rest, found := bytes.CutPrefix(line, []byte(prefix)); found {
			return rest
		}
		return nil
	})
}

// Lines gives the lines of an option file that hold any words.
func (f *File) Lines() ([]Line, error) { return f.lines(func(line []byte) []byte { return line }) }

func (f *File) lines(options func(line []byte) []byte) ([]Line, error) {
	var lines []Line
	place := Place{File: f.Name}
	for text := range bytes.Lines(f.text) {
		place.Line++
		line := string(options(text))
		words, cut, err := split(line)
		if quote, unclosed := errors.AsType[unclosedQuote](err); unclosed {
			words, cut, err = split(quote.close(line))
		}
		if err != nil {
			return nil, place.Blame(err)
		}
		if len(words) > 0 {
			lines = append(lines, Line{place, words, cut})
		}
	}
	return lines, nil
}

type unclosedQuote rune

func (q unclosedQuote) Error() string { return fmt.Sprintf("the quote %c is never closed", rune(q)) }

// close ends the quote where the line's words end. Grid Engine takes such a line, as in -N bob's.
func (q unclosedQuote) close(line string) string {
	start := strings.LastIndexByte(line, byte(q))
	rest, _, _ := strings.Cut(line[start:], "#")
	return line[:start] + strings.TrimRight(rest, blanks) + string(q)
}

const blanks = " \t\r\n\f\v"

// split reads words up to a # outside quotes. It expands nothing, and knows no backslash.
func split(line string) (words []Word, cut bool, err error) {
	for {
		cut = strings.HasPrefix(line, "#") && !strings.HasPrefix(line, "# ")
		line = strings.TrimLeft(line, blanks)
		if line == "" || line[0] == '#' {
			return words, cut, nil
		}
		word, err := firstWord(line)
		if err != nil {
			return nil, false, err
		}
		words, line = append(words, word), line[len(word.Typed):]
	}
}

func firstWord(line string) (Word, error) {
	if err := CheckDash(line); err != nil {
		return Word{}, err
	}
	var text strings.Builder
	rest := line
	for rest != "" && strings.IndexByte(blanks+"#", rest[0]) < 0 {
		r, size := firstRune(rest)
		switch {
		case r == '"' || r == '\'':
			quoted, after, closed := strings.Cut(rest[1:], rest[:1])
			if !closed {
				return Word{}, unclosedQuote(r)
			}
			text.WriteString(quoted)
			rest = after
			continue
		case strings.ContainsRune("‘’“”„", r):
			return Word{}, fmt.Errorf(`%c is a curly quote; type ' or " in its place`, r)
		case unicode.Is(unicode.Zs, r):
			return Word{}, errors.New("there is a no-break space or another special blank; type a plain space in its place")
		case r == '\u200B' || r == '\uFEFF':
			return Word{}, fmt.Errorf("there is an invisible character (%U); type the line again", r)
		}
		text.WriteString(rest[:size])
		rest = rest[size:]
	}
	return Word{text.String(), line[:len(line)-len(rest)]}, nil
}

// CheckDash refuses a word that begins with what word processors make of a hyphen.
func CheckDash(word string) error {
	if r, _ := firstRune(word); r != '-' && unicode.Is(unicode.Dash, r) {
		return fmt.Errorf("%c is a long dash; type a plain - in its place", r)
	}
	return nil
}

// firstRune also knows the punctuation of Windows-1252, whose bytes are not UTF-8.
func firstRune(text string) (rune, int) {
	r, size := utf8.DecodeRuneInString(text)
	if r == utf8.RuneError && size == 1 {
		if i := strings.IndexByte("\x91\x92\x93\x94\x96\x97\xa0", text[0]); i >= 0 {
			r = []rune("‘’“”–—\u00A0")[i]
		}
	}
	return r, size
}

// Assignments gives the word as the value of -v. In A="x,y" the quotes stay, to keep the comma from ending the value.
func (w Word) Assignments() string {
	if quote := strings.IndexAny(w.Typed, `"'`); quote > 0 && w.Typed[quote-1] == '=' {
		return w.Typed
	}
	return w.Text
}
