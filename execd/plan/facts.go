package plan

import (
	"cmp"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"gridiron/execd/spool"
	"gridiron/proto/pb"
)

// Arch is this kind of host, as Grid Engine spells it.
const Arch = "lx-" + runtime.GOARCH

// facts gives what this host knows of the run, or "" for what does not apply.
type facts func(pb.Fact) string

// valueOf gives a binding's value, and reports whether it has one.
func valueOf(binding *pb.Binding, known facts) (string, bool) {
	if len(binding.Parts) > 0 {
		joined := ""
		for _, part := range binding.Parts {
			value, _ := valueOf(part, known)
			joined += value
		}
		return joined, true
	}
	if value := known(binding.Fact); value != "" {
		return value, true
	}
	return string(binding.Otherwise), binding.Otherwise != nil
}

func when(applies bool, value string) string {
	if applies {
		return value
	}
	return ""
}

func joinNumbers(numbers []uint32, separator string) string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(numbers), "[]"), " ", separator)
}

// rootOf gives $SGE_ROOT.
func rootOf(node *pb.Node) string { return filepath.Join(string(node.Prefix), "lib", "gridiron") }

// fact knows the facts that a path may use, which are all that are not themselves worked out from a path.
func (p *Part) fact(fact pb.Fact) string {
	switch fact {
	case pb.Fact_FACT_JOB:
		return strconv.FormatUint(p.Job, 10)
	case pb.Fact_FACT_JOB_NAME:
		return string(p.Spec.Name)
	case pb.Fact_FACT_TASK:
		return when(len(p.Spec.Tasks) > 0, strconv.Itoa(int(p.Task)))
	case pb.Fact_FACT_ACCOUNT:
		return p.Spec.Account
	case pb.Fact_FACT_USER:
		return p.Owner.Name
	case pb.Fact_FACT_HOME:
		return string(p.Account().Home)
	case pb.Fact_FACT_HOST:
		return p.Node.Host
	case pb.Fact_FACT_SERVER:
		return p.Server
	case pb.Fact_FACT_SUBMIT_HOST:
		return p.SubmittedFrom
	case pb.Fact_FACT_QUEUE:
		return p.sharesHere()[0].Queue
	case pb.Fact_FACT_FIRST_QUEUE:
		return p.Spec.FirstQueue
	case pb.Fact_FACT_PARALLEL_ENVIRONMENT:
		return p.Allocation.ParallelEnvironment
	case pb.Fact_FACT_SCRATCH:
		return p.Scratch
	case pb.Fact_FACT_SPOOL:
		return string(p.Spool)
	case pb.Fact_FACT_SCRIPT:
		return cmp.Or(when(p.ScriptText != nil, p.Spool.Path(spool.ScriptFile)), string(p.Spec.Command.Path))
	case pb.Fact_FACT_RESTARTED:
		return cmp.Or(when(p.Checkpoint.GetSaved(), "2"), when(p.Restarted, "1"), "0")
	case pb.Fact_FACT_ROOT:
		return rootOf(p.Node)
	case pb.Fact_FACT_ARCH:
		return Arch
	case pb.Fact_FACT_BINARY_PATH:
		return filepath.Join(rootOf(p.Node), "bin", Arch)
	case pb.Fact_FACT_CHECKPOINT_ENVIRONMENT:
		return p.Checkpoint.GetEnvironment()
	case pb.Fact_FACT_CHECKPOINT_DIRECTORY:
		return p.Checkpoint.GetDirectory()
	case pb.Fact_FACT_PROCESSORS:
		return joinNumbers(p.processors, " ")
	case pb.Fact_FACT_RUN_TIME:
		limit := p.Limit(pb.Limit_KIND_RUN_TIME, true)
		return when(limit != nil, strconv.FormatUint(limit.GetValue(), 10))
	}
	return p.layoutFact(fact)
}

var hostFileFacts = map[pb.Fact]string{
	pb.Fact_FACT_HOST_FILE: hostFile, pb.Fact_FACT_MACHINE_FILE: machineFile, pb.Fact_FACT_SLOTS_FILE: slotsFile, pb.Fact_FACT_GPU_FILE: gpuFile,
}

// layoutFact knows how the run is spread over its hosts.
func (p *Part) layoutFact(fact pb.Fact) string {
	here := slices.IndexFunc(p.hosts, func(h hostShare) bool { return h.host == p.Node.Host })
	sum := func(hosts []hostShare, amount func(hostShare) uint32) string {
		total := 0
		for _, h := range hosts {
			total += int(amount(h))
		}
		return strconv.Itoa(total)
	}
	switch fact {
	case pb.Fact_FACT_ALL_SLOTS:
		return sum(p.hosts, func(h hostShare) uint32 { return h.slots })
	case pb.Fact_FACT_ALL_HOSTS:
		return strconv.Itoa(len(p.hosts))
	case pb.Fact_FACT_FIRST_HOST_SLOTS:
		return fmt.Sprint(p.hosts[0].slots)
	case pb.Fact_FACT_FEWEST_RANKS:
		fewest := slices.MinFunc(p.hosts, func(a, b hostShare) int { return cmp.Compare(a.lines(), b.lines()) })
		return when(p.Spec.Parallelism != nil, fmt.Sprint(fewest.lines()))
	case pb.Fact_FACT_HOST_INDEX:
		return strconv.Itoa(here)
	case pb.Fact_FACT_RANK_INDEX:
		return sum(p.hosts[:here], hostShare.lines)
	case pb.Fact_FACT_THREADS:
		return when(p.hosts[here].threads > 0, fmt.Sprint(p.hosts[here].threads))
	}
	if name := hostFileFacts[fact]; name != "" && p.Spec.Parallelism != nil {
		return p.Spool.Path(name)
	}
	return ""
}
