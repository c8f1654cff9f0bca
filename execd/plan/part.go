package plan

import (
	"bytes"
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"gridiron/execd/spool"
	"gridiron/policy/id"
	"gridiron/proto/pb"
)

// The host files of a parallel job, in its spool folder.
const (
	hostFile    = "pe_hostfile"
	machineFile = "machines"
	slotsFile   = "slots"
	gpuFile     = "gpus"
)

// Part is a run's grant as one of its hosts sees it.
type Part struct {
	*pb.Grant
	Node *pb.Node
	// Accounts are the owner's and those that hooks run under, by name.
	Accounts   map[string]*pb.Account
	ScriptText []byte
	Spool      spool.Folder
	// Scratch is the scratch folder. If that name is taken, the shepherd corrects it before any process starts.
	Scratch string
	// Display has the variables that lead to a forwarded X display. The shepherd sets it before any process starts.
	Display map[string]string
	// DeviceAccess may be nil.
	DeviceAccess *pb.DeviceAccess

	processors []uint32
	hosts      []hostShare
}

// hostShare is all that a run has on one host, over all queues.
type hostShare struct {
	host                  string
	slots, ranks, threads uint32
}

// lines is how often the machine file names the host.
func (h hostShare) lines() uint32 { return cmp.Or(h.ranks, h.slots) }

func newPart(a *pb.Assignment) *Part {
	p := &Part{
		Grant: a.Grant, Node: a.Node, Accounts: a.Accounts, ScriptText: a.Script, DeviceAccess: a.DeviceAccess,
		Spool: spool.Of(string(a.Node.Spool), id.Run(a.Run)), processors: a.Processors,
	}
	// Every host names it after the first queue, so that a path under it means the same everywhere.
	p.Scratch = filepath.Join(p.ScratchParent, fmt.Sprintf("%d.%d.%s", p.Job, p.Task, p.Allocation.Shares[0].Queue))
	for _, share := range p.Allocation.Shares { // the shares of one host follow one another
		if len(p.hosts) == 0 || p.hosts[len(p.hosts)-1].host != share.Host {
			p.hosts = append(p.hosts, hostShare{host: share.Host, threads: share.Threads})
		}
		last := &p.hosts[len(p.hosts)-1]
		last.slots, last.ranks = last.slots+share.Slots, last.ranks+share.Ranks
	}
	return p
}

// First reports whether this host runs the command.
func (p *Part) First() bool { return p.hosts[0].host == p.Node.Host }

// SpansHosts reports whether the run has a part on another host too.
func (p *Part) SpansHosts() bool { return len(p.hosts) > 1 }

// Account is the owner as this host knows them.
func (p *Part) Account() *pb.Account { return p.Accounts[p.Owner.Name] }

// preferGroup makes a group the owner's primary one, if the owner is in it on this host.
func (p *Part) preferGroup(gid uint32) {
	account := p.Account()
	if i := slices.Index(account.Gids, gid); i > 0 {
		account.Gids[0], account.Gids[i], account.User.Gid = gid, account.Gids[0], gid
	}
}

// UIDs are those of all the accounts that the run's processes have.
func (p *Part) UIDs() (uids []uint32) {
	for _, account := range p.Accounts {
		uids = append(uids, account.User.Uid)
	}
	return uids
}

func (p *Part) sharesHere() []*pb.Share {
	return slices.DeleteFunc(slices.Clone(p.Allocation.Shares), func(s *pb.Share) bool { return s.Host != p.Node.Host })
}

// SlotsHere is how many slots the run has on this host, over all queues.
func (p *Part) SlotsHere() (slots uint32) {
	for _, h := range p.hosts {
		if h.host == p.Node.Host {
			slots += h.slots
		}
	}
	return slots
}

// HookFor finds the hook of a step, or nil.
func (p *Part) HookFor(step pb.Step) *pb.Hook {
	if i := slices.IndexFunc(p.Hooks, func(hook *pb.Hook) bool { return hook.Step == step }); i >= 0 {
		return p.Hooks[i]
	}
	return nil
}

// Warns reports whether the job gets one of the grant's warnings, and the notify time after it.
func (p *Part) Warns(signal *uint32) bool { return p.Spec.Notify && (signal == nil || *signal != 0) }

// Limit finds the run's tightest hard or soft limit of a kind. It gives nil if there is none, or only an infinite one.
func (p *Part) Limit(kind pb.Limit_Kind, hard bool) *pb.Limit {
	if limit := lowest(p.Limits, kind, hard); limit != nil && limit.Value != unlimited {
		return limit
	}
	return nil
}

// SharesMemoryLimit reports whether the server adds this host's use of memory to others', and holds the sum to a limit.
func (p *Part) SharesMemoryLimit() bool {
	return p.SpansHosts() && slices.ContainsFunc(p.Limits, func(l *pb.Limit) bool { return l.Kind == pb.Limit_KIND_MEMORY && l.WholeJob })
}

// HostFiles gives the contents of a parallel job's host files, by name.
func (p *Part) HostFiles() map[string][]byte {
	if p.Spec.Parallelism == nil {
		return nil
	}
	files := map[string][]byte{gpuFile: nil}
	for _, share := range p.Allocation.Shares {
		files[hostFile] = fmt.Appendf(files[hostFile], "%s %d %s@%s %s\n", share.Host, share.Slots, share.Queue, share.Host, p.coresColumn(share.Host))
	}
	for _, h := range p.hosts {
		files[machineFile] = append(files[machineFile], bytes.Repeat([]byte(h.host+"\n"), int(h.lines()))...)
		files[slotsFile] = fmt.Appendf(files[slotsFile], "%s slots=%d\n", h.host, h.lines())
		for _, gpu := range DevicesOn(p.Allocation, h.host).GetGpus() {
			files[gpuFile] = fmt.Appendf(files[gpuFile], "%s-gpu%d\n", h.host, gpu)
		}
	}
	// An Open MPI that is built with libtorque takes only the folder from $PBS_NODEFILE, and reads the file there that has the job's id.
	if p.Allocation.ParallelEnvironment == "" {
		files[fullID(p)] = files[machineFile]
	}
	return files
}

// coresColumn is the last column of a host's line in pe_hostfile: SOCKET,CORE for each core.
func (p *Part) coresColumn(host string) string {
	devices := DevicesOn(p.Allocation, host)
	if p.Spec.CoreBinding.GetEffect() != pb.CoreBinding_EFFECT_HOST_FILE || len(devices.GetCores()) == 0 || devices.CoresPerSocket == 0 {
		return "UNDEFINED"
	}
	pairs := make([]string, len(devices.Cores))
	for i, core := range devices.Cores {
		pairs[i] = fmt.Sprintf("%d,%d", core/devices.CoresPerSocket, core%devices.CoresPerSocket)
	}
	return strings.Join(pairs, ":")
}

// DevicesOn gives the cores and GPUs that a run has to itself on a host, or nil.
func DevicesOn(allocation *pb.Allocation, host string) *pb.Devices {
	if i := slices.IndexFunc(allocation.Devices, func(devices *pb.Devices) bool { return devices.Host == host }); i >= 0 {
		return allocation.Devices[i]
	}
	return nil
}
