package submit

import (
	"fmt"
	"os"
	"path/filepath"

	"gridiron/client/cli"
	"gridiron/client/sge"
	"gridiron/policy/pathalias"
	"gridiron/proto/pb"
)

// readAliases reads the cell's sge_aliases, and then the user's. The job's hosts apply them.
func readAliases() (aliases []*pb.PathAlias, _ error) {
	var paths []string
	if root := os.Getenv("SGE_ROOT"); root != "" {
		paths = append(paths, sge.CommonFile(root, pathalias.File))
	}
	if home := os.Getenv("HOME"); home != "" {
		paths = append(paths, filepath.Join(home, "."+pathalias.File))
	}
	for _, path := range paths {
		if _, unseen := os.Stat(path); unseen != nil {
			continue
		}
		text, err := os.ReadFile(path)
		if err != nil {
			return nil, fmt.Errorf("can't read path aliasing file %q: %s", path, cli.Reason(err))
		}
		more, err := pathalias.Parse(string(text))
		if err != nil {
			return nil, fmt.Errorf("invalid syntax of path alias file %q: %w", path, err)
		}
		aliases = append(aliases, more...)
	}
	return aliases, nil
}
