package sitedump

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"gridiron/client/sge"
	"gridiron/policy/pattern"
)

// Source is a running cluster, as its own qconf shows it.
type Source struct {
	Qconf string
	// Gridiron is set if the cluster is a Gridiron, and not a Grid Engine.
	Gridiron bool
	// root is Grid Engine's $SGE_ROOT.
	root string
}

const debianRoot = "/var/lib/gridengine"

// FindSource uses the given qconf. Without one it prefers Grid Engine's to
// Gridiron's, whichever comes first on the PATH.
func FindSource(qconf string) (*Source, error) {
	candidates := []string{qconf}
	if qconf == "" {
		candidates = installedQconfs()
	}
	var ours *Source
	for _, candidate := range candidates {
		path, err := exec.LookPath(candidate)
		if err != nil && qconf != "" {
			return nil, fmt.Errorf("cannot run %s: %w", qconf, errors.Unwrap(err))
		}
		switch program, _ := filepath.EvalSymlinks(path); {
		case err != nil:
		case filepath.Base(program) == "gridiron-commands":
			ours = cmp.Or(ours, &Source{Qconf: path, Gridiron: true})
		default:
			return &Source{Qconf: path, root: rootOf(program)}, nil
		}
	}
	if ours == nil {
		return nil, errors.New("there is no qconf on the PATH; source Grid Engine's settings.sh, or give --qconf")
	}
	return ours, nil
}

func installedQconfs() (paths []string) {
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		if filepath.IsAbs(dir) {
			paths = append(paths, filepath.Join(dir, "qconf"))
		}
	}
	return paths
}

// rootOf finds the root folder of the Grid Engine that has this qconf. It checks $SGE_ROOT, since Gridiron's settings.sh sets that too.
// Grid Engine's programs lie in ROOT/bin/ARCH, except on Debian.
func rootOf(program string) string {
	for _, root := range []string{os.Getenv("SGE_ROOT"), filepath.Join(program, "../../.."), debianRoot} {
		if root != "" && !absent(sge.CommonFile(root, "bootstrap")) {
			return root
		}
	}
	return os.Getenv("SGE_ROOT")
}

// nothingToShow matches the errors with which qconf says that a list is empty.
var nothingToShow = pattern.LazyRegexp(`(?m)^(no .* defined|No resource quota set found|no sharetree element|\S+ is not known as a user)$`)

// runQconf returns what qconf prints, which is nothing if there is no such object.
func (s *Source) runQconf(ctx context.Context, args ...string) ([]byte, error) {
	var stderr bytes.Buffer
	command := exec.CommandContext(ctx, s.Qconf, args...)
	command.Env, command.Stderr = append(os.Environ(), "LC_ALL=C", "SGE_ROOT="+s.root), &stderr
	output, err := command.Output()
	if err != nil && !nothingToShow().Match(stderr.Bytes()) {
		return nil, fmt.Errorf("%s %s: %s", s.Qconf, strings.Join(args, " "), cmp.Or(strings.TrimSpace(stderr.String()), err.Error()))
	}
	return output, nil
}
