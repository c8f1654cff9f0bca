package plan

import (
	"path/filepath"
	"slices"
	"strings"

	"gridiron/proto/pb"
)

// systemFolders are on every profile's PATH.
var systemFolders = []string{"/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin"}

// searchPath keeps Gridiron's commands, and the folders that the submitter exported, on a job's PATH.
type searchPath struct {
	part *Part
	// exported is nil if the submitter exported no PATH.
	exported []string
}

// exportedPath gives each folder of the submitter's PATH once, or a job that submits itself with -V would double its PATH every time.
func exportedPath(submitted *pb.Environment) (folders []string) {
	for _, variable := range submitted.Exported {
		if string(variable.Name) != "PATH" {
			continue
		}
		seen := map[string]bool{}
		for _, folder := range filepath.SplitList(string(variable.Value)) {
			if !seen[folder] {
				folders, seen[folder] = append(folders, folder), true
			}
		}
	}
	return folders
}

// hasStandIns reports whether ssh and rsh are to become launches. A parallel environment's hooks decide that for its jobs.
func (s searchPath) hasStandIns() bool {
	return s.part.Launches != nil && s.part.Allocation.ParallelEnvironment == ""
}

// ends gives what Gridiron puts before and after a PATH. Where PREFIX/bin is a system
// folder, it goes last, so as not to hide what the owner or a profile has put first.
func (s searchPath) ends() (before, after string) {
	bin, classic := filepath.Join(string(s.part.Node.Prefix), "bin"), s.part.fact(pb.Fact_FACT_BINARY_PATH)
	switch {
	case s.hasStandIns():
		return filepath.Join(rootOf(s.part.Node), "stand-ins") + ":" + classic + ":", ":" + bin
	case slices.Contains(systemFolders, bin):
		return s.part.Scratch + ":" + classic + ":", ":" + bin
	}
	return s.part.Scratch + ":" + bin + ":", ""
}

// surround adds the ends to a PATH, so that Gridiron's commands come before any that another installation has left.
func (s searchPath) surround(path string) string {
	before, after := s.ends()
	return before + strings.TrimSuffix(strings.TrimPrefix(path, before), after) + after
}

// restore is a shell command that puts the ends and the exported folders back, after a profile has reset PATH.
// The profile's PATH goes where the submitter's has its first system folder. So an activated environment
// comes before all that the profile gives, and what the profile puts before the system's programs still hides those.
func (s searchPath) restore(shell syntax) string {
	before, after := s.ends()
	system := slices.IndexFunc(s.exported, func(folder string) bool { return slices.Contains(systemFolders, folder) })
	if system < 0 {
		system = len(s.exported)
	}
	before += strings.Join(slices.Concat(s.exported[:system], []string{""}), ":")
	after = strings.Join(slices.Concat([]string{""}, s.exported[system:]), ":") + after
	return shell.export + shell.quote(before) + `"$PATH"` + shell.quote(after) + "; "
}
