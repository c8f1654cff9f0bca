package workdump

import (
	"errors"
	"fmt"
	"html"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"gridiron/client/cli"
	"gridiron/client/torque/pbs"
	"gridiron/policy/options"
	"gridiron/policy/pattern"
	"gridiron/proto/pb"
)

// listingFile has the output of qstat -f -x -t, for the sake of Variable_List. In a job's own file that list
// is not escaped, and is empty if any value has a control character.
const listingFile = "qstat.xml"

// readVariableLists gives each job's Variable_List, as qstat has written it.
func readVariableLists(dir string) (map[pbs.ID]string, error) {
	path := filepath.Join(dir, listingFile)
	listing, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s: %s", path, cli.Reason(err))
	}
	lists := map[pbs.ID]string{}
	for job := range strings.SplitSeq(strings.ReplaceAll(string(listing), "\\\r\n", "\\\n"), "<Job_Id>") {
		id, _, _ := strings.Cut(job, "<")
		_, rest, _ := strings.Cut(job, "<Variable_List>")
		list, _, whole := strings.Cut(rest, "</Variable_List>")
		if name, sound := pbs.ParseID(id); sound && whole {
			lists[name] = html.UnescapeString(list)
		}
	}
	return lists, nil
}

// A backslash quotes the next character, and any other comma ends an entry.
var (
	listEntry = pattern.LazyRegexp(`(?s)(?:\\.|[^\\,])+`)
	quoted    = pattern.LazyRegexp(`(?s)\\(.)`)
)

func splitVariables(list string) (variables []*pb.Variable) {
	for _, entry := range listEntry().FindAllString(list, -1) {
		if name, value, found := strings.Cut(quoted().ReplaceAllString(entry, "$1"), "="); found && name != "" {
			variables = append(variables, options.Variable(name, value))
		}
	}
	return options.MergeVariables(nil, variables...)
}
