package plan

import "fmt"

// CoreHavens names a core that is to be kept, and lists where it may go: the job's folder,
// or else the owner's home, or else beside the scratch folder.
func (p *Plan) CoreHavens(pid uint32) (name string, folders []string) {
	return fmt.Sprintf("core.%d.%s.%d", p.Job, p.node.Host, pid), []string{p.directory(), string(p.Account().Home), p.ScratchParent}
}
