package script

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"gridiron/policy/shellword"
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

// Leading is what a script's directives come to, if they must stand before its first command.
type Leading struct {
	Lines []Line
	// Late is the first directive after that command, unless it may be part of a here-document.
	Late Place
	// Script is the file with a # before each line that continues a directive, which a shell would take for a command.
	Script []byte
}

// LeadingDirectives reads the directives that come before the first command, as a shell reads words.
// They may be indented, and go on after a backslash.
func (f *File) LeadingDirectives(prefixes ...string) (leading Leading, _ error) {
	header := f.header(prefixes...).text
	place, line, joined := Place{File: f.Name}, Line{}, []byte(nil)
	for text := range bytes.Lines(append(header[:len(header):len(header)], '\n')) {
		place.Line++
		rest, directive := afterPrefix(text, prefixes)
		switch {
		case line.Continued:
			joined = join(joined, rest, text[0] <= ' ' || directive)
			if !directive && rest != "" && rest[0] != '#' {
				leading.Script = append(leading.Script, '#')
			}
		case directive:
			line, joined = Line{Place: place}, []byte(rest)
		}
		leading.Script = append(leading.Script, text...)
		if !line.Continued && !directive {
			continue
		}
		if goesOn(rest) {
			line.Continued, joined = true, joined[:len(joined)-1]
			continue
		}
		var err error
		if line.Words, err = shellWords(string(joined)); err != nil {
			return Leading{}, line.Blame(err)
		}
		if len(line.Words) > 0 {
			leading.Lines = append(leading.Lines, line)
		}
		line = Line{}
	}
	if len(header) == len(f.text) && len(f.Content) > len(f.text) && leading.Lines != nil {
		return Leading{}, place.Blame(errors.New("there is a NUL byte before the first command"))
	}
	leading.Script = append(leading.Script[:len(leading.Script)-1], f.Content[len(header):]...)
	leading.Late = lateDirective(f.text[len(header):], place, prefixes)
	return leading, nil
}

// goesOn reports whether a directive ends in a backslash that is neither quoted by another nor part of a remark.
func goesOn(line string) bool {
	if backslashes := len(line) - len(strings.TrimRight(line, `\`)); backslashes%2 == 0 {
		return false
	}
	words, err := shellword.Split(line + "x")
	return err != nil || len(words) > 0 && strings.HasSuffix(words[len(words)-1].Typed, `\x`)
}

// join continues a directive. An indent begins a new word, as in a shell, unless a list has been broken at a comma or the like.
func join(line []byte, next string, indented bool) []byte {
	const separators = ",:+=" + blanks
	next = strings.TrimLeft(next, blanks)
	if indented && len(bytes.TrimRight(line, separators)) == len(line) && strings.TrimLeft(next, separators) == next {
		line = append(line, ' ')
	}
	return append(line, next...)
}

// shellWords gives no words for a sentence that cannot be split, as in "#PBS options don't nest".
func shellWords(line string) (words []Word, _ error) {
	split, err := shellword.Split(line)
	for _, word := range split {
		if word.Typed[0] == ';' { // some sites' templates begin their remarks so
			break
		}
		err = cmp.Or(err, CheckDash(word.Typed), checkTyping(word.Unquoted))
		words = append(words, Word{word.Text, word.Typed})
	}
	if first, _ := firstRune(strings.TrimLeft(line, blanks)); err != nil && unicode.IsLetter(first) {
		return nil, nil
	}
	return words, err
}

// lateDirective searches a script's body, which begins at the given place.
func lateDirective(body []byte, place Place, prefixes []string) Place {
	body, _, _ = bytes.Cut(body, []byte("<<"))
	for text := range bytes.Lines(body) {
		if rest, directive := afterPrefix(text, prefixes); directive && strings.HasPrefix(strings.TrimLeft(rest, blanks), "-") {
			return place
		}
		place.Line++
	}
	return Place{}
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
	// Continued says that the line went on after a backslash.
	Continued bool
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
			lines = append(lines, Line{Place: place, Words: words, Cut: cut})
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
		if r == '"' || r == '\'' {
			quoted, after, closed := strings.Cut(rest[1:], rest[:1])
			if !closed {
				return Word{}, unclosedQuote(r)
			}
			text.WriteString(quoted)
			rest = after
			continue
		}
		if err := checkTyping(rest[:size]); err != nil {
			return Word{}, err
		}
		text.WriteString(rest[:size])
		rest = rest[size:]
	}
	return Word{text.String(), line[:len(line)-len(rest)]}, nil
}

// checkTyping refuses what word processors make of quotes and blanks.
func checkTyping(unquoted string) error {
	for unquoted != "" {
		r, size := firstRune(unquoted)
		switch {
		case strings.ContainsRune("‘’“”„", r):
			return fmt.Errorf(`%c is a curly quote; type ' or " in its place`, r)
		case r != ' ' && unicode.Is(unicode.Zs, r):
			return errors.New("there is a no-break space or another special blank; type a plain space in its place")
		case r == '\u200B' || r == '\uFEFF':
			return fmt.Errorf("there is an invisible character (%U); type the line again", r)
		}
		unquoted = unquoted[size:]
	}
	return nil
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
