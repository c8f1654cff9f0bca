package script

import (
	"bytes"
	"errors"
	"strings"
)

// Header gives the part before the first command: blank lines, remarks, and a first line of ":".
func (f *File) Header() *File { return f.header("#") }

func (f *File) header(prefix string) *File {
	end, continued := 0, false
	for line := range bytes.Lines(f.text) {
		bare := strings.Trim(string(line), blanks)
		remark := strings.HasPrefix(bare, "#") || strings.HasPrefix(bare, prefix)
		if !remark && !continued && bare != "" && (end > 0 || bare[0] != ':') {
			break
		}
		end, continued = end+len(line), (remark || continued) && strings.HasSuffix(bare, `\`)
	}
	return &File{f.Name, f.Content[:end], f.text[:end]}
}

// LeadingDirectives gives the directives that come before the first command. They may be indented, and
// go on after a backslash. Late is the first directive after that command, unless it may be part of a here-document.
func (f *File) LeadingDirectives(prefix string) (lines []Line, late Place, err error) {
	header := f.header(prefix).text
	place, start, joined := Place{File: f.Name}, Place{}, new(strings.Builder)
	for text := range bytes.Lines(append(header[:len(header):len(header)], '\n')) {
		place.Line++
		rest, directive := afterPrefix(text, prefix)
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
		if rest, directive := afterPrefix(text, prefix); directive && strings.HasPrefix(strings.TrimLeft(rest, blanks), "-") {
			return lines, place, nil
		}
		place.Line++
	}
	return lines, Place{}, nil
}

// afterPrefix gives the rest of a directive, and any other line whole. A longer word, such as #PBS_O_WORKDIR, begins a remark.
func afterPrefix(line []byte, prefix string) (rest string, directive bool) {
	bare := strings.Trim(string(line), blanks)
	rest, found := strings.CutPrefix(bare, prefix)
	if !found || rest != "" && rest[0] > ' ' && rest[0] < 0x7f && rest[0] != '-' {
		return bare, false
	}
	return rest, true
}
