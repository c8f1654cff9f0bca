package plan

import (
	"cmp"
	"slices"
	"strconv"

	"gridiron/execd/spawn"
	"gridiron/proto/pb"
)

// enterAndRun changes the folder as the hook's own account, since the owner may not be let into it. As in Torque, a missing home stops nothing.
const enterAndRun = `cd "$1"; shift; exec "$@"`

// NodeHook is one of the scripts in the node's mom_priv. Only the first host has the job's files to write to.
func (p *Plan) NodeHook(hook *pb.Hook) spawn.Process {
	known, account := p.environment.facts(p.Allocation.Shares), p.Accounts[hook.User]
	owners := p.ownerVariables(known)
	v := p.environment.forOtherAccount(known, account, owners)
	v["PBS_JOBID"], v["PBS_NODEFILE"], v["PBS_MSHOST"] = fullID(p.Part), known(pb.Fact_FACT_MACHINE_FILE), p.hosts[0].host
	v["PBS_NODENUM"] = strconv.Itoa(slices.IndexFunc(p.hosts, func(h hostShare) bool { return h.host == p.Node.Host }))
	v["PBS_NP"], v["PBS_NUM_NODES"], v["PBS_NUM_PPN"] = known(pb.Fact_FACT_SLOTS), strconv.Itoa(len(p.hosts)), strconv.Itoa(int(p.hosts[0].slots))
	v["PBS_O_WORKDIR"] = plain(cmp.Or(owners["PBS_O_WORKDIR"], owners[originVariable]))
	for _, variable := range hook.Variables {
		v[string(variable.Name)] = plain(string(variable.Value))
	}
	folder := cmp.Or(string(hook.Directory), string(account.Home))
	words := slices.Concat([]string{"sh", "-c", enterAndRun, "sh", folder}, hook.Words, p.Arguments.positional(hook.Step))
	process := p.process("/bin/sh", words, v, "")
	process.RunAs = userOf(account)
	if !p.First() || hook.Step == pb.Step_STEP_PRECANCEL {
		return Detached(process)
	}
	return process
}
