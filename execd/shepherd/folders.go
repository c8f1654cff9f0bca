package shepherd

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"

	"gridiron/execd/contain"
	"gridiron/execd/fsguard"
	"gridiron/execd/host/hostfs"
	"gridiron/execd/plan"
	"gridiron/execd/spool"
	"gridiron/execd/systemd"
	"gridiron/proto/pb"
)

// NoScratch begins the verdict on a scratch folder that cannot be made. Queues that have theirs elsewhere are not affected.
const NoScratch = "can't make a scratch folder"

// folders is a run's spool folder and scratch folder, and the list of files to move in and out.
// The shepherd only writes that list. The daemon has the connections, and moves the files.
type folders struct {
	plan *plan.Plan
	emit func(*pb.Event)
	shm  *sharedMemory
	// scratch is the zero value until the folder is made.
	scratch lockedFolder
	// manifest is nil if there is nothing to move.
	manifest *pb.Manifest
	// staged brings the daemon's verdict on staging in.
	staged chan *pb.Verdict
	// notes and announced are what a new daemon must be told: pb.Greeting's notes, and the latest event about files.
	notes     atomic.Pointer[pb.Spooled]
	announced atomic.Pointer[pb.Event]
}

type lockedFolder struct {
	path string
	lock *systemd.Lock
}

// prepare makes the folders and the spooled streams, and waits until the files to stage in are here, or work ends.
func (f *folders) prepare(work context.Context, spare []byte, cgroup contain.Cgroup, output *spooledOutput) *pb.Verdict {
	f.shm.beforeFolders(f.plan)
	verdict := f.fill(work, spare, cgroup, output)
	if verdict == nil {
		f.shm.beforeProcesses(f.plan, f.manifest)
	}
	return verdict
}

func (f *folders) fill(work context.Context, spare []byte, cgroup contain.Cgroup, output *spooledOutput) *pb.Verdict {
	f.plan.Paths.LacksOrigin = lacksOrigin(f.plan.Part)
	if verdict := f.fillSpool(spool.Folder(spare)); verdict != nil {
		return verdict
	}
	if err := f.makeScratch(string(cgroup)); err != nil {
		return failed(pb.Step_STEP_HOST, "%s: %v", NoScratch, err)
	}
	manifest := f.plan.Outputs.Manifest()
	if manifest == nil {
		return nil
	}
	err := output.open(manifest)
	if err == nil {
		err = f.plan.Spool.SaveManifest(manifest, false)
	}
	if err != nil {
		return spoolUnwritable(err)
	}
	f.manifest = manifest
	if manifest.Incoming == nil {
		return nil
	}
	f.announce(&pb.Event{Event: &pb.Event_StageIn{StageIn: true}})
	defer f.announced.Store(nil)
	select {
	case verdict := <-f.staged:
		if verdict.Cause == pb.Cause_CAUSE_UNSPECIFIED {
			return nil
		}
		return verdict
	case <-work.Done():
		return &pb.Verdict{Detail: errStopped.Error()}
	}
}

// lacksOrigin reports whether this host lacks a link on the way to the folder of submission, and must use that folder's resolved name.
func lacksOrigin(part *plan.Part) bool {
	origin, owner := string(part.Spec.Origin), part.Account()
	return len(part.Spec.ResolvedOrigin) > 0 && errors.Is(fsguard.Do(origin, func() error {
		return hostfs.AsUser(owner.User.Uid, owner.Gids, func() error {
			_, err := os.Stat(origin + "/.") // the dot makes an automounter mount it
			return err
		})
	}), fs.ErrNotExist)
}

// fillSpool makes the run's spool folder, with the script and the host files.
func (f *folders) fillSpool(spare spool.Folder) *pb.Verdict {
	p, root := f.plan, string(f.plan.Node.Spool)
	tooLarge, err := fsguard.Guard(root, func() (*pb.Verdict, error) {
		hasScript, err := p.Spool.Make(spare, p.ScriptText, p.Account().User)
		if err == nil && p.Private {
			err = p.Spool.Restrict(p.UIDs())
		}
		err = cmp.Or(spool.CheckFreeSpace(root), err)
		if err == nil && p.ScriptText != nil && !hasScript {
			err = p.Spool.WriteScript(p.ScriptText, p.Account().User)
			if err != nil && len(p.ScriptText) > spool.MinFreeSpace {
				return unfit(failed(pb.Step_STEP_FILES, "can't put its %d bytes in the spool: %v", len(p.ScriptText), err)), nil
			}
		}
		for name, content := range p.HostFiles() {
			err = cmp.Or(err, p.Spool.Publish(name, content))
		}
		return nil, err
	})
	return cmp.Or(spoolUnwritable(err), tooLarge)
}

// spoolUnwritable gives the verdict on an error, or nil for none.
func spoolUnwritable(err error) *pb.Verdict {
	if err == nil {
		return nil
	}
	return failed(pb.Step_STEP_HOST, "can't write the spool: %v", err)
}

func (f *folders) makeScratch(cgroup string) (err error) {
	p, wanted := f.plan, f.plan.Scratch
	f.scratch, err = fsguard.Guard(filepath.Dir(wanted), func() (lockedFolder, error) {
		path, err := p.Spool.MakeScratch(wanted, p.Account().User, cgroup)
		if err != nil {
			return lockedFolder{}, err
		}
		if err := spool.CheckFreeSpace(filepath.Dir(path)); err != nil {
			return lockedFolder{}, errors.Join(err, os.Remove(path))
		}
		return lockedFolder{path, systemd.LockFolder(path)}, nil
	})
	if err == nil {
		p.Scratch = f.scratch.path
		f.notes.Store(&pb.Spooled{Scratch: []byte(p.Scratch), Cgroup: []byte(cgroup)})
	}
	return err
}

// announce sends an event to the daemon, and keeps it for any daemon that follows.
func (f *folders) announce(event *pb.Event) {
	f.announced.Store(event)
	f.emit(event)
}

// checkScript gives a verdict if the script may have run only in part, so that it does not pass for a success.
func (f *folders) checkScript() *pb.Verdict {
	p := f.plan
	if len(p.ScriptText) == 0 {
		return nil
	}
	if cut, _ := fsguard.Guard(string(p.Node.Spool), func() (bool, error) { return p.Spool.ScriptIsTruncated(len(p.ScriptText)), nil }); cut {
		return spoolFailed("its script was cut short in the spool on %s, and may not have run to its end", p.Node.Host)
	}
	return nil
}

// keepsScratch reports whether files to stage out may lie in the scratch folder. The daemon then removes the folder.
func (f *folders) keepsScratch() bool { return len(f.manifest.GetScratch()) > 0 }

// removeScratch takes one system call if the folder is empty, as most are.
func (f *folders) removeScratch() error {
	if f.keepsScratch() || syscall.Rmdir(f.scratch.path) == nil {
		return nil
	}
	return os.RemoveAll(f.scratch.path)
}
