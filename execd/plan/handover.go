package plan

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"gridiron/proto/pb"
)

// A hook finds the job's variables in a file, and changes them by changing that file. The file is written
// afresh for each hook, and only the differences are taken from it. So it is known which account made each change.

// handover is what one hook has changed.
type handover struct {
	uid   uint32
	set   variables
	unset []string
}

// handovers are those of a run's hooks so far. Launches read them while hooks run.
type handovers struct {
	mu   sync.Mutex
	list []handover
}

func (h *handovers) all() []handover {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.list
}

// apply makes the hooks' changes to the variables of one of the owner's processes.
// What a launch has exported of the same names is newer, since the script may have changed it.
func (h *handovers) apply(v variables, exported ...*pb.Variable) {
	for _, handed := range h.all() {
		maps.Copy(v, handed.set)
		for _, name := range handed.unset {
			delete(v, name)
		}
		for _, variable := range exported {
			if _, changed := handed.set[string(variable.Name)]; changed {
				v[string(variable.Name)] = string(variable.Value)
			}
		}
	}
}

// trustedBy gives what root, or the account itself, has handed to the job.
func (h *handovers) trustedBy(account *pb.Account) variables {
	v := variables{}
	for _, handed := range h.all() {
		if handed.uid == 0 || handed.uid == account.User.Uid {
			maps.Copy(v, handed.set)
		}
	}
	return v
}

// Listing is the job's variables as a file has them, with each on one line.
type Listing struct {
	// User is who the listing is for.
	User *pb.User

	shown  variables
	handed *handovers
}

// Listing lists the job's variables for a hook or, if that is nil, for the owner. What another
// account relies on, such as JOB_ID or what its own prolog has set, is as the owner cannot have changed it.
func (p *Plan) Listing(hook *pb.Hook) Listing {
	known, account := p.environment.facts(p.Allocation.Shares), p.Account()
	v := p.ownerVariables(known)
	if hook.GetUser() != "" {
		account = p.Accounts[hook.User]
		v.bind(hookFacts, known)
		p.environment.setGranted(v, p.Account())
		maps.Copy(v, p.environment.handed.trustedBy(account))
		p.environment.insistOnDevices(v, p.Account())
	}
	shown := variables{}
	for name, value := range v {
		if !strings.ContainsAny(name, "=\n") {
			shown[name] = strings.ReplaceAll(value, "\n", `\n`)
		}
	}
	return Listing{account.User, shown, p.environment.handed}
}

// Text is the content of the file.
func (l Listing) Text() []byte { return []byte(strings.Join(l.shown.list(), "\n") + "\n") }

// TakeBack notes how the hook has changed the text. The last line of a name counts, and one that sets nothing is skipped.
func (l Listing) TakeBack(text []byte) {
	set, missing := variables{}, maps.Clone(l.shown)
	for line := range strings.SplitSeq(string(text), "\n") {
		name, value, valued := strings.Cut(line, "=")
		if !valued || name == "" || strings.Contains(line, "\x00") {
			continue
		}
		// A repeated line is the hook's own, even if the owner has foreseen its value.
		if shown, first := missing[name]; !first || value != shown {
			set[name] = value
		}
		delete(missing, name)
	}
	l.handed.mu.Lock()
	defer l.handed.mu.Unlock()
	l.handed.list = append(l.handed.list, handover{l.User.Uid, set, slices.Collect(maps.Keys(missing))})
}
