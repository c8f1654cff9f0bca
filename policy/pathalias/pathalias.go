// Package pathalias reads and applies sge_aliases(5), for sites whose hosts have one folder under different names.
package pathalias

import (
	"fmt"
	"slices"
	"strings"

	"gridiron/policy/pattern"
	"gridiron/proto/pb"
)

// File is the name of the cell's file. A user's has a dot before that.
const File = "sge_aliases"

// Parse reads the lines of a file. It skips those that are blank or comments.
func Parse(text string) (aliases []*pb.PathAlias, _ error) {
	for line := range strings.Lines(strings.TrimPrefix(text, "\uFEFF")) {
		switch words := strings.Fields(line); {
		case len(words) == 0 || words[0][0] == '#':
		case len(words) < 4:
			return nil, fmt.Errorf("%.80q is not PATH SUBMIT_HOST EXEC_HOST REPLACEMENT", strings.TrimSpace(line))
		default:
			aliases = append(aliases, &pb.PathAlias{Path: squeeze(words[0]), SubmitHost: []byte(words[1]), ExecHost: []byte(words[2]), Replacement: squeeze(words[3])})
		}
	}
	return aliases, nil
}

// squeeze makes one slash of several. Unlike path.Clean it keeps a last one, which says that only a whole name matches.
func squeeze(path string) []byte {
	for strings.Contains(path, "//") {
		path = strings.ReplaceAll(path, "//", "/")
	}
	return []byte(path)
}

// Line is the reverse of Parse.
func Line(a *pb.PathAlias) string {
	return fmt.Sprintf("%s %s %s %s", a.Path, a.SubmitHost, a.ExecHost, a.Replacement)
}

// Join adds a job's own aliases to the cluster's. It leaves out repeats, since a submit host may still have the file that the cluster's came from.
func Join(cluster, own []*pb.PathAlias) []*pb.PathAlias {
	joined := slices.Clip(cluster)
	for _, alias := range own {
		if !slices.ContainsFunc(cluster, func(known *pb.PathAlias) bool { return Line(known) == Line(alias) }) {
			joined = append(joined, alias)
		}
	}
	return joined
}

// Apply gives the name that a submit host's path has on an execution host. Each alias applies to what the ones before it have left.
func Apply(aliases []*pb.PathAlias, path, submitHost, execHost string) string {
	for _, a := range aliases {
		rest, found := strings.CutPrefix(path, string(a.Path))
		if found && pattern.HostMatches(string(a.SubmitHost), submitHost) && pattern.HostMatches(string(a.ExecHost), execHost) {
			path = string(a.Replacement) + rest
		}
	}
	return path
}
