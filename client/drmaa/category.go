package drmaa

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"gridiron/client/script"
	"gridiron/client/sge"
	"gridiron/proto/wire"
)

// categoryOptions looks a category up in the qtask files, whose lines are NAME OPTION...
// The user's file beats the cluster's, unless that writes !NAME.
func categoryOptions(name string) (string, error) {
	if name == "" {
		return "", nil
	}
	var paths []string
	if root := os.Getenv("SGE_ROOT"); root != "" {
		paths = append(paths, sge.CommonFile(root, "qtask"))
	}
	paths = append(paths, filepath.Join(os.Getenv("HOME"), ".qtask"))
	text, found := "", false
	for _, path := range paths {
		file, err := script.Open(path, wire.MaxSpec)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return "", err
		}
		for line := range strings.Lines(string(file.Content)) {
			words := strings.Fields(line)
			if len(words) == 0 || strings.TrimPrefix(words[0], "!") != name {
				continue
			}
			if text, found = strings.TrimPrefix(strings.TrimSpace(line), words[0]), true; words[0] != name {
				return text, nil
			}
		}
	}
	if !found {
		return "", fmt.Errorf("unknown job category %.60q: it is not in %s", name, strings.Join(paths, " or "))
	}
	return text, nil
}
