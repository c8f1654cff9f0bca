package shepherd

import (
	"gridiron/execd/fsguard"
	"gridiron/execd/plan"
	"gridiron/proto/pb"
)

// maxHanded is how many bytes one hook may add to the job's variables.
const maxHanded = 1 << 20

// variableFile is the file in the spool through which hooks read and change the job's variables.
// A run without hooks has none, so that a short task does not pay for it.
type variableFile struct{ plan *plan.Plan }

func (f variableFile) guarded(do func() error) error {
	if len(f.plan.Hooks) == 0 {
		return nil
	}
	return fsguard.Do(string(f.plan.Node.Spool), do)
}

// prepare shows the variables, unless the prolog is about to be lent them.
func (f variableFile) prepare() error {
	if f.plan.HookFor(pb.Step_STEP_PROLOG) != nil {
		return nil
	}
	return f.show()
}

// show writes the file as it is between hooks, when it can only be read.
func (f variableFile) show() error {
	return f.guarded(func() error { return f.plan.Spool.ShowVariables(f.plan.Listing(nil).Text(), f.plan.UIDs()) })
}

// lend lets a hook change the file, until takeBack is called.
func (f variableFile) lend(hook *pb.Hook) (takeBack func() error, _ error) {
	listing := f.plan.Listing(hook)
	text := listing.Text()
	return func() error {
		changed, err := fsguard.Guard(string(f.plan.Node.Spool), func() ([]byte, error) { return f.plan.Spool.ReadVariables(len(text) + maxHanded) })
		if err == nil {
			listing.TakeBack(changed)
		}
		return err
	}, f.guarded(func() error { return f.plan.Spool.LendVariables(text, listing.User) })
}

func (f variableFile) remove() {
	_ = f.guarded(func() error {
		f.plan.Spool.RemoveVariables()
		return nil
	})
}
