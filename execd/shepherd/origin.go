package shepherd

import (
	"errors"
	"io/fs"
	"os"

	"gridiron/execd/fsguard"
	"gridiron/execd/host/hostfs"
)

// findOrigin falls back on the resolved name of the folder of submission, if this host lacks a link on the way to it.
func (r *run) findOrigin() {
	if len(r.plan.Spec.ResolvedOrigin) == 0 {
		return
	}
	origin, owner := string(r.plan.Spec.Origin), r.plan.Account()
	err := fsguard.Do(origin, func() error {
		return hostfs.AsUser(owner.User.Uid, owner.Gids, func() error {
			_, err := os.Stat(origin + "/.") // the dot makes an automounter mount it
			return err
		})
	})
	r.mu.Lock()
	defer r.mu.Unlock()
	r.plan.LacksOrigin = errors.Is(err, fs.ErrNotExist)
}
