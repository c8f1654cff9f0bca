package status

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gridiron/client/cli"
	"gridiron/client/sge/flags"
)

const maxDefaults = 64 << 10

// defaultFiles are the user's and then the site's.
func defaultFiles() (paths []string) {
	if home := os.Getenv("HOME"); home != "" {
		paths = append(paths, filepath.Join(home, ".sge_qstat"))
	}
	if root := os.Getenv("SGE_ROOT"); root != "" {
		paths = append(paths, filepath.Join(root, cmp.Or(os.Getenv("SGE_CELL"), "default"), "common", "sge_qstat"))
	}
	return paths
}

// parseWithDefaults reads the command line and then the files. An option counts only in the first of these that has it.
func parseWithDefaults(table flags.Command, args, files []string) error {
	source, givenIn := "", map[string]string{}
	table.Options = slices.Clone(table.Options)
	for i, option := range table.Options {
		table.Options[i].Apply = func(argument string) error {
			if first, given := givenIn[option.Name]; given && first != source {
				return nil
			}
			givenIn[option.Name] = source
			return option.Apply(argument)
		}
	}
	if err := table.Parse(args); err != nil {
		return err
	}
	for _, source = range files {
		if err := parseFile(table, source); err != nil {
			return err
		}
	}
	return nil
}

func parseFile(table flags.Command, path string) error {
	file, err := os.Open(path)
	// Under su or sudo, HOME may be somebody else's.
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return nil
	} else if err != nil {
		return err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, maxDefaults+1))
	if err = errors.Join(err, cli.CheckEncoding(path, content)); err != nil {
		return err
	}
	if len(content) > maxDefaults {
		return fmt.Errorf("%s: the file is longer than the limit of %d bytes", path, maxDefaults)
	}
	for i, line := range strings.Split(string(cli.TrimByteOrderMark(content)), "\n") {
		line, _, _ = strings.Cut(line, "#")
		words := strings.Fields(line)
		for j, word := range words {
			words[j] = strings.Trim(word, `"'`)
		}
		if err := table.Parse(words); err != nil {
			return fmt.Errorf("%s:%d: %v", path, i+1, err) //nolint:errorlint // not a misuse of the command line
		}
	}
	return nil
}
