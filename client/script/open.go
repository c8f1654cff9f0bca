package script

import (
	"bytes"
	"io"
	"os"
)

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
