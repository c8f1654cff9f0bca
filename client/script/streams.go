package script

import (
	"bytes"
	"io"
	"os"
	"sync"
)

// StandardInput is the path under which that is remembered.
const StandardInput = "-"

// drained has what has been read of pipes and terminals, by path. A command may look at a file twice, and those give their content once.
var drained sync.Map

// Drained gives all of that, for a program that is to take this one's place.
func Drained() map[string][]byte {
	all := map[string][]byte{}
	for path, content := range drained.Range {
		all[path.(string)] = content.([]byte)
	}
	return all
}

// Remember takes over one of them.
func Remember(path string, content []byte) { drained.Store(path, content) }

// Open reads the file at a path.
func Open(path string, limit int64) (*File, error) {
	if content, found := drained.Load(path); found && path != StandardInput {
		return Read(path, bytes.NewReader(content.([]byte)), limit)
	}
	input, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer input.Close()
	if info, err := input.Stat(); err == nil && !info.Mode().IsRegular() {
		return drain(path, path, input, limit)
	}
	return Read(path, input, limit)
}

// Piped reads the standard input, as a file of that name.
func Piped(name string, limit int64) (*File, error) {
	if content, found := drained.Load(StandardInput); found {
		return Read(name, bytes.NewReader(content.([]byte)), limit)
	}
	return drain(StandardInput, name, os.Stdin, limit)
}

func drain(path, name string, input io.Reader, limit int64) (*File, error) {
	content, err := io.ReadAll(io.LimitReader(input, limit+1))
	if err != nil {
		return nil, err
	}
	Remember(path, content)
	return Read(name, bytes.NewReader(content), limit)
}
