// Package shellword reads text as a shell would, where no shell sees it: in directives and in paths. It runs no command.
package shellword

import (
	"errors"
	"strings"

	"mvdan.cc/sh/v3/shell"
	"mvdan.cc/sh/v3/syntax"
)

// ErrOpenQuote is the only mistake that Split knows.
var ErrOpenQuote = errors.New("a quote is never closed")

// Word is a word with its quotes and backslashes taken off, and as it was typed.
type Word struct {
	Text, Typed string
	// Unquoted is what stands outside the word's quotes.
	Unquoted string
}

// Split gives the words of a line, up to one that begins with #. It expands nothing.
// What would be an operator to a shell is plain text, as in feature=a|b or <you@example.org>.
func Split(line string) (words []Word, _ error) {
	line = mask(line)
	for parsed, err := range syntax.NewParser().WordsSeq(strings.NewReader(line)) {
		if err != nil {
			return nil, ErrOpenQuote
		}
		typed := line[parsed.Pos().Offset():parsed.End().Offset()]
		text, _ := shell.Split(typed) // it has just been parsed
		word := Word{Text: unmask(strings.Join(text, "")), Typed: unmask(typed)}
		for _, part := range parsed.Parts {
			if literal, unquoted := part.(*syntax.Lit); unquoted {
				word.Unquoted += unmask(literal.Value)
			}
		}
		words = append(words, word)
	}
	return words, nil
}

// masks begins a range of Unicode's private characters, one for each byte.
const masks = 0xF700

// mask hides operators from the parser, and all bytes beyond ASCII, since it refuses those that are not UTF-8.
func mask(text string) string {
	var masked strings.Builder
	escaped := false
	for _, b := range []byte(text) {
		if b >= 0x80 || !escaped && strings.IndexByte("|&;<>()$`", b) >= 0 {
			masked.WriteRune(masks + rune(b))
		} else {
			masked.WriteByte(b)
		}
		escaped = b == '\\' && !escaped
	}
	return masked.String()
}

func unmask(masked string) string {
	text := make([]byte, 0, len(masked))
	for _, r := range masked {
		text = append(text, byte(r%masks))
	}
	return string(text)
}
