package status

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"gridiron/client/render"
	"gridiron/client/script"
	"gridiron/client/sge"
	"gridiron/client/sge/flags"
)

const maxDefaults = 64 << 10

// defaultFiles lists the files of default options: the user's, and then the cluster's.
func defaultFiles(command string) (paths []string) {
	if home := os.Getenv("HOME"); home != "" {
		paths = append(paths, filepath.Join(home, ".sge_"+command))
	}
	if root := os.Getenv("SGE_ROOT"); root != "" {
		paths = append(paths, sge.CommonFile(root, "sge_"+command))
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
	file, err := script.Open(path, maxDefaults)
	// Under su or sudo, HOME may be somebody else's.
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.ENOTDIR) {
		return nil
	} else if err != nil {
		return err
	}
	lines, err := file.Lines()
	for _, line := range lines {
		words := render.Map(line.Words, func(word script.Word) string { return word.Text })
		if err := table.Parse(words); err != nil {
			return line.Blame(err)
		}
	}
	return err
}
