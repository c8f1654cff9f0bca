package plan

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// CoreHavens names a core that is to be kept, and lists where it may go: the job's folder,
// or else the owner's home, or else beside the scratch folder.
func (p *Plan) CoreHavens(pid uint32) (name string, folders []string) {
	return fmt.Sprintf("core.%d.%s.%d", p.Job, p.node.Host, pid), []string{p.directory(), string(p.Account().Home), p.ScratchParent}
}

// CoreLimit is the soft limit on cores that the job's processes start with, and the hard one.
func (p *Plan) CoreLimit() *[2]uint64 {
	for _, limit := range p.ceilings.Grant(p.Limits) {
		if limit.Resource == unix.RLIMIT_CORE {
			return &[2]uint64{limit.Cur, limit.Max}
		}
	}
	return nil
}
