// Package plan works out, from an assignment, the files to stage and the processes to start. It starts nothing.
package plan

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"google.golang.org/protobuf/proto"

	"gridiron/execd/spool"
	"gridiron/policy/id"
	"gridiron/policy/pattern"
	"gridiron/proto/pb"
)

// The files in a run's spool folder.
const (
	hostFile    = "pe_hostfile"
	machineFile = "machines"
	slotsFile   = "slots"
	gpuFile     = "gpus"
)

// Plan is one run on one host.
type Plan struct {
	*pb.Grant
	Spool spool.Folder
	// Scratch is where the scratch folder should be; whoever makes it elsewhere corrects this.
	Scratch string
	// PID is the command's, once whoever starts it has noted it here.
	PID int
	// Outcome is for the epilogues, likewise.
	Outcome Outcome
	// LacksOrigin is set by whoever finds that this host has the folder of submission only under its resolved name.
	LacksOrigin bool

	node        *pb.Node
	ceilings    Ceilings
	accounts    map[string]*pb.Account
	script      []byte
	processors  []uint32
	seats       []seat
	environment pb.Environment
	// folders holds the output paths that have turned out to be folders.
	folders map[string]bool
}

// New reads an assignment.
func New(a *pb.Assignment, ceilings Ceilings) (*Plan, error) {
	p := &Plan{
		Grant: a.Grant, Spool: spool.Of(string(a.Node.Spool), id.Run(a.Run)),
		node: a.Node, ceilings: ceilings, accounts: a.Accounts, script: a.Script, processors: a.Processors, folders: map[string]bool{},
		seats: seatsOf(a.Grant.Allocation),
	}
	// Named after the first queue on every host, so that a path under it means the same everywhere.
	p.Scratch = filepath.Join(p.ScratchParent, fmt.Sprintf("%d.%d.%s", p.Job, p.Task, p.Allocation.Shares[0].Queue))
	return p, proto.Unmarshal(a.Environment, &p.environment)
}

// First reports whether this host runs the command.
func (p *Plan) First() bool { return p.Allocation.Shares[0].Host == p.node.Host }

// Account is the owner as this host knows them.
func (p *Plan) Account() *pb.Account { return p.accounts[p.Owner.Name] }

func (p *Plan) parallel() bool { return p.Spec.Parallelism != nil }

// forHost picks this host's path from a list, or gives "".
func (p *Plan) forHost(paths []*pb.HostPath) string {
	var general []byte
	for _, path := range paths {
		if path.Host == "" {
			general = path.Path
		} else if pattern.HostMatches(path.Host, p.node.Host) {
			return string(path.Path)
		}
	}
	return string(general)
}

// resolve fills in a path's placeholders, and takes it from base if it is relative.
func (p *Plan) resolve(path, base string) string {
	if rest, tilde := strings.CutPrefix(path, "~"); tilde {
		if user, _, _ := strings.Cut(rest, "/"); user == "" || user == p.Owner.Name {
			base, path = string(p.Account().Home), "."+rest[len(user):]
		}
	}
	path = substitute(path, p.placeholder)
	if !filepath.IsAbs(path) {
		// Not filepath.Join: what ".." means after a link is the kernel's to say.
		path = strings.TrimSuffix(strings.TrimSuffix(base, "/")+"/"+strings.TrimPrefix(path, "./"), "/.")
	}
	return p.onThisHost(path)
}

// onThisHost gives a path that lies in the folder of submission the name that it has here.
func (p *Plan) onThisHost(path string) string {
	if p.LacksOrigin && strings.HasPrefix(path+"/", string(p.Spec.Origin)+"/") {
		return string(p.Spec.ResolvedOrigin) + path[len(p.Spec.Origin):]
	}
	return path
}

func (p *Plan) placeholder(name string) (string, bool) {
	for _, binding := range p.environment.Placeholders {
		if binding.Name == name {
			return valueOf(binding, p.basicFact)
		}
	}
	return "", false
}

// substitute replaces $NAME and ${NAME} where lookup knows the name. The
// longest known name counts, so $JOB_ID_x is $JOB_ID followed by _x.
func substitute(text string, lookup func(name string) (string, bool)) string {
	const longestName = 32
	before, rest, found := strings.Cut(text, "$")
	if !found {
		return text
	}
	if name, after, closed := strings.Cut(strings.TrimPrefix(rest, "{"), "}"); closed && rest[0] == '{' {
		if value, known := lookup(name); known {
			return before + value + substitute(after, lookup)
		}
	}
	for end := min(len(rest), longestName); end > 0; end-- {
		if value, known := lookup(rest[:end]); known {
			return before + value + substitute(rest[end:], lookup)
		}
	}
	return before + "$" + substitute(rest, lookup)
}

func (p *Plan) directory() string {
	return cmp.Or(p.resolve(cmp.Or(string(p.Spec.Files.GetDirectory()), "."), string(p.Account().Home)), "/")
}

func (p *Plan) input() string {
	if path := p.forHost(p.Spec.Files.GetInput()); path != "" {
		return p.resolve(path, p.directory())
	}
	return os.DevNull
}

// NoteFolder tells the plan that an output path is a folder, which only the
// owner could find out. It reports whether that is news.
func (p *Plan) NoteFolder(path string) bool {
	if p.folders[path] {
		return false
	}
	p.folders[path] = true
	return true
}
