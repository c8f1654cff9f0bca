package shepherd

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"

	"gridiron/execd/fsguard"
	"gridiron/execd/spool"
	"gridiron/execd/systemd"
	"gridiron/proto/pb"
)

// NoScratch opens the verdict on a scratch folder, which is no fault of the queues that have theirs elsewhere.
const NoScratch = "can't make a scratch folder"

// uids are those of the owner and of the accounts that hooks run under.
func (r *run) uids() (uids []uint32) {
	for _, account := range r.assignment.Accounts {
		uids = append(uids, account.User.Uid)
	}
	return uids
}

// makeFolders fills the run's spool folder, and makes its scratch folder.
func (r *run) makeFolders() *pb.Verdict {
	root, folder, user := string(r.assignment.Node.Spool), r.plan.Spool, r.plan.Account().User
	spare, script, hostFiles, scratch := spool.Folder(r.assignment.Spare), r.assignment.Script, r.plan.HostFiles(), r.plan.Scratch
	private, uids := r.plan.Private, r.uids()
	tooLarge, err := fsguard.Guard(root, func() (*pb.Verdict, error) {
		staged, err := folder.Make(spare, script, user)
		if err == nil && private {
			err = folder.Restrict(uids)
		}
		if err = cmp.Or(spool.CheckFreeSpace(root), err); err == nil && script != nil && !staged {
			if err = folder.Stage(spool.ScriptFile, script, user); err != nil && len(script) > spool.MinFreeSpace {
				verdict := failed(pb.Step_STEP_FILES, "can't put its %d bytes in the spool: %v", len(script), err)
				verdict.Unfit = true
				return verdict, nil
			}
		}
		for name, content := range hostFiles {
			err = cmp.Or(err, folder.Publish(name, content))
		}
		return nil, err
	})
	if err != nil {
		return failed(pb.Step_STEP_HOST, "can't write the spool: %v", err)
	} else if tooLarge != nil {
		return tooLarge
	}
	cgroup := string(r.pen.Cgroup)
	type lockedFolder struct {
		path string
		lock *systemd.Lock
	}
	made, err := fsguard.Guard(filepath.Dir(scratch), func() (lockedFolder, error) {
		path, err := folder.MakeScratch(scratch, user, cgroup)
		if err != nil {
			return lockedFolder{}, err
		}
		if err := spool.CheckFreeSpace(filepath.Dir(path)); err != nil {
			return lockedFolder{}, errors.Join(err, os.Remove(path))
		}
		return lockedFolder{path, systemd.LockFolder(path)}, nil
	})
	if err != nil {
		return failed(pb.Step_STEP_HOST, "%s: %v", NoScratch, err)
	}
	r.scratch, r.scratchLock = made.path, made.lock
	r.notes.Store(&pb.Spooled{Scratch: []byte(made.path), Cgroup: []byte(cgroup)})
	return nil
}

// checkScript keeps a script that may have run only in part from passing for a success.
func (r *run) checkScript() {
	folder, size := r.plan.Spool, len(r.assignment.Script)
	if size == 0 {
		return
	}
	if cut, _ := fsguard.Guard(string(r.assignment.Node.Spool), func() (bool, error) { return folder.ScriptIsTruncated(size), nil }); cut {
		r.conclude(spoolFailed("its script was cut short in the spool on %s, and may not have run to its end", r.assignment.Node.Host))
	}
}
