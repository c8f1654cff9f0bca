package shepherd

import (
	"cmp"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gridiron/execd/fsguard"
	"gridiron/execd/host/hostfs"
	"gridiron/execd/plan"
	"gridiron/execd/shm"
	"gridiron/proto/pb"
)

// sharedMemory fits the shepherd's view of /dev/shm to one run after another. The
// daemon sees only the host's, so whatever it must reach of a run has to be in there.
type sharedMemory struct {
	view *shm.View
	// resolved has the real name of each folder that scratch folders are made in.
	resolved map[string]string
	// scratchParent is that name for the current run if it is in /dev/shm, and else empty.
	scratchParent string
}

func openSharedMemory() (sharedMemory, error) {
	view, err := shm.OpenView()
	return sharedMemory{view: view, resolved: map[string]string{}}, err
}

// beforeFolders shows the host's /dev/shm if the scratch folder is to be made there.
func (s *sharedMemory) beforeFolders(p *plan.Plan) {
	parent := p.ScratchParent
	if s.view == nil {
		return
	}
	if !shm.Holds(parent) && s.resolved[parent] == "" {
		s.resolved[parent], _ = fsguard.Guard(parent, func() (string, error) { return filepath.EvalSymlinks(parent) }) // making the folder reports a failure
	}
	if resolved := cmp.Or(s.resolved[parent], parent); shm.Holds(resolved) {
		s.scratchParent = resolved
		s.view.Bare()
	}
}

// beforeProcesses gives the run its own /dev/shm, unless its output or its staged files would then be out of reach.
func (s *sharedMemory) beforeProcesses(p *plan.Plan, manifest *pb.Manifest) {
	if s.view == nil {
		return
	}
	var paths []string
	for _, output := range p.Outputs.Written() {
		paths = append(paths, string(output.Path))
	}
	for _, item := range slices.Concat(manifest.GetIncoming(), manifest.GetOutgoing()) {
		paths = append(paths, string(item.Local))
	}
	if slices.ContainsFunc(paths, func(path string) bool {
		return !strings.HasPrefix(path+"/", p.Scratch+"/") && leadsToSharedMemory(p, path)
	}) {
		s.view.Bare()
	} else if err := s.view.Cover(filepath.Join(s.scratchParent, filepath.Base(p.Scratch))); err != nil {
		log.Printf("job %d shares the host's /dev/shm: %v", p.Job, err)
	}
}

// leadsToSharedMemory follows a path's links, such as /run/shm, as the run's owner. The file need not exist yet.
func leadsToSharedMemory(p *plan.Plan, path string) bool {
	if path == os.DevNull {
		return false
	} else if shm.Holds(path) {
		return true
	}
	folder, owner := filepath.Dir(path), p.Account()
	resolved, _ := fsguard.Guard(folder, func() (resolved string, err error) { // opening the file reports a failure
		err = hostfs.AsUser(owner.User.Uid, owner.Gids, func() (err error) {
			if resolved, err = filepath.EvalSymlinks(path); err != nil {
				resolved, err = filepath.EvalSymlinks(folder)
			}
			return err
		})
		return resolved, err
	})
	return shm.Holds(resolved)
}

// afterProcesses frees what the run has left. A scratch folder in there is a mount point, until the cover is off.
func (s *sharedMemory) afterProcesses() {
	if s.scratchParent != "" {
		s.scratchParent = ""
		s.view.Bare()
	}
	s.view.Clear()
}
