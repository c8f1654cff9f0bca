package conffile

import (
	"errors"
	"fmt"
	"slices"

	"gridiron/proto/pb"
)

// quotaSets reads any number of sets, each between braces.
func (f *File) quotaSets() (sets []*pb.Object, err error) {
	brace := func(text string) func(line) bool {
		return func(l line) bool { return slices.Equal(l.words, []string{text}) }
	}
	seen := map[string]int{}
	for rest := f.lines; len(rest) > 0; {
		start, end := rest[0].number, slices.IndexFunc(rest, brace("}"))
		if !brace("{")(rest[0]) || end < 0 || slices.ContainsFunc(rest[1:end], brace("{")) {
			return nil, f.errorAt(start, errors.New("a resource quota set stands between { and }, each on a line of its own"))
		}
		set, err := (&File{f.Path, rest[1:end]}).Object(pb.Kind_KIND_QUOTA_SET)
		if err != nil {
			return nil, err
		}
		if seen[set.Name] > 0 {
			return nil, f.errorAt(start, fmt.Errorf("resource quota set %q already exists on line %d", set.Name, seen[set.Name]))
		}
		seen[set.Name], sets, rest = start, append(sets, set), rest[end+1:]
	}
	return sets, nil
}
