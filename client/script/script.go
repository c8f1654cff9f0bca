// Package script reads job scripts and option files as people really save
// them, and finds the options in them. It knows no dialect.
package script

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"gridiron/client/cli"
	"gridiron/policy/pattern"
)

// ErrBinary refuses a file that does not begin as text.
var ErrBinary = errors.New("this is a binary file, not text")

// File is a script or an option file, with Unix line ends and no byte order mark.
type File struct {
	Name    string
	Content []byte
	// text is Content without its binary payload.
	text []byte
}

// Mistake is a fault at one line of a file.
type Mistake struct {
	Place
	Cause error
}

func (m *Mistake) Error() string { return fmt.Sprintf("%s:%d: %v", m.File, m.Line, m.Cause) }

func (m *Mistake) Unwrap() error { return m.Cause }

type Place struct {
	File string
	Line int
}

// Blame puts the place before an error. The zero Place, the command line, leaves it as it is.
func (p Place) Blame(err error) error {
	if err == nil || p == (Place{}) {
		return err
	}
	return &Mistake{p, err}
}

// Read refuses a file that is longer than the limit, and reads at most one byte beyond it.
func Read(name string, input io.Reader, limit int64) (*File, error) {
	content, err := io.ReadAll(io.LimitReader(input, limit+1))
	if err != nil {
		return nil, err
	}
	if int64(len(content)) > limit {
		return nil, fmt.Errorf("%s is larger than the limit of %d MB", name, limit>>20)
	}
	if err := cli.CheckEncoding(name, content); err != nil {
		return nil, err
	}
	text, payload := splitPayload(cli.TrimByteOrderMark(content))
	if len(text) == 0 && len(payload) > 0 {
		return nil, Place{name, 1}.Blame(ErrBinary)
	}
	// An archive made on Unix may count its own bytes, so nothing in it may move.
	if first, _, _ := bytes.Cut(text, []byte("\n")); len(payload) == 0 || bytes.HasSuffix(first, []byte("\r")) {
		text = unixLines(text)
	}
	content = slices.Concat(text, payload)
	return &File{name, content, content[:len(text)]}, nil
}

var (
	exitLine     = pattern.LazyRegexp(`(?m)(^|[;&])[ \t]*(exit|exec)\b.*\n`)
	hereDocument = pattern.LazyRegexp(`^[^#]*[^<]<<-?[ \t]*['"\\]?([A-Za-z_]\w*)`)
)

// splitPayload finds where the archive in a self-extracting script begins. The archive's
// first bytes may look like text, so the script is taken to end with its last exit,
// or with a later marker line that the script searches for.
func splitPayload(content []byte) (text, payload []byte) {
	nul := bytes.IndexByte(content, 0)
	if nul < 0 {
		return content, nil
	}
	text = content[:bytes.LastIndexByte(content[:nul], '\n')+1]
	exits := exitLine().FindAllIndex(text, -1)
	if exits == nil {
		return text, content[len(text):]
	}
	end := exits[len(exits)-1][1]
	code, offset := text[:end], end
	for line := range bytes.Lines(text[end:min(len(text), end+markerReach)]) {
		offset += len(line)
		if marker := bytes.TrimSpace(line); len(marker) >= shortestMarker && bytes.Contains(code, marker) {
			end = offset
		}
	}
	return content[:end], content[end:]
}

// A marker line lies within markerReach bytes of the exit, and is too long to match by chance.
const (
	markerReach    = 1024
	shortestMarker = 3
)

// unixLines ends every line with a plain newline, the last one too, which csh
// would skip otherwise. A here-document that begins on a Unix line is data, and
// keeps its carriage returns.
func unixLines(text []byte) []byte {
	if !bytes.Contains(text, []byte("\n")) {
		text = bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
	}
	clean := make([]byte, 0, len(text)+1)
	var delimiter []byte
	for line := range bytes.Lines(text) {
		bare := bytes.TrimRight(line, "\r\n")
		switch {
		case delimiter != nil && bytes.Equal(bytes.TrimLeft(bare, "\t"), delimiter):
			delimiter = nil
		case delimiter != nil:
			bare = bytes.TrimSuffix(line, []byte("\n"))
		case len(line) == len(bare)+1 && bytes.Contains(bare, []byte("<<")):
			if match := hereDocument().FindSubmatch(bare); match != nil {
				delimiter = match[1]
			}
		}
		clean = append(append(clean, bare...), '\n')
	}
	return clean
}

// Pipes holds what has been read from pipes and terminals, by path, with "-" for the standard input.
// A command may look at a file twice, and those give their content only once. It is for one goroutine at a time.
var Pipes = map[string][]byte{}

func Open(path string, limit int64) (*File, error) {
	if _, found := Pipes[path]; found && path != "-" {
		return readOnce(path, path, nil, limit)
	}
	input, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer input.Close()
	if info, err := input.Stat(); err == nil && !info.Mode().IsRegular() {
		return readOnce(path, path, input, limit)
	}
	return Read(path, input, limit)
}

// Piped reads the standard input, as a file of that name.
func Piped(name string, limit int64) (*File, error) { return readOnce("-", name, os.Stdin, limit) }

func readOnce(path, name string, input io.Reader, limit int64) (*File, error) {
	if _, found := Pipes[path]; !found {
		content, err := io.ReadAll(io.LimitReader(input, limit+1))
		if err != nil {
			return nil, err
		}
		Pipes[path] = content
	}
	return Read(name, bytes.NewReader(Pipes[path]), limit)
}
