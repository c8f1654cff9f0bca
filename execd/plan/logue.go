package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"gridiron/execd/spawn"
	"gridiron/proto/pb"
)

// Outcome is how the command ended, and what the run had used on this host by then.
type Outcome struct {
	Status, Signal uint32
	Elapsed, CPU   time.Duration
	PeakMemory     uint64
}

// fullID is how prologues know the job: 7.head, or 7[2].head.
func (p *Plan) fullID() string {
	if len(p.Spec.Tasks) > 0 {
		return fmt.Sprintf("%d[%d].%s", p.Job, p.Task, p.Server)
	}
	return fmt.Sprintf("%d.%s", p.Job, p.Server)
}

// logueArguments are those that the prologue or the epilogue of a job with a requisition expects. Other steps have none.
func (p *Plan) logueArguments(step pb.Step) []string {
	var asked []string
	for _, entry := range slices.Concat(p.Spec.QueueRequest.GetResources(), p.Spec.QueueRequest.GetDefaults()) {
		asked = append(asked, entry.Name+"="+entry.Value)
	}
	who := []string{p.fullID(), p.Owner.Name, p.Account().User.Group, string(p.Spec.Name)}
	request, queue, script := strings.Join(asked, ","), p.basicFact(pb.Fact_FACT_QUEUE), p.basicFact(pb.Fact_FACT_SCRIPT)
	switch step {
	case pb.Step_STEP_PROLOG, pb.Step_STEP_OWN_PROLOGUE:
		return append(who, request, queue, p.Spec.Account, script)
	case pb.Step_STEP_EPILOG, pb.Step_STEP_OWN_EPILOGUE:
		return append(who, strconv.Itoa(p.PID), request, p.Outcome.usage(), queue, p.Spec.Account, p.Outcome.status(), script)
	}
	return nil
}

func (o Outcome) usage() string {
	clock := func(d time.Duration) string {
		return fmt.Sprintf("%02d:%02d:%02d", int(d.Hours()), int(d.Minutes())%60, int(d.Seconds())%60)
	}
	return fmt.Sprintf("cput=%s,vmem=%dkb,walltime=%s,mem=%[2]dkb,energy_used=0", clock(o.CPU), o.PeakMemory>>10, clock(o.Elapsed))
}

func (o Outcome) status() string {
	const signalled = 256
	if o.Signal != 0 {
		return fmt.Sprint(signalled + o.Signal)
	}
	return fmt.Sprint(o.Status)
}

// OwnHook is the owner's prologue or epilogue. A relative path is taken from where the job was submitted.
func (p *Plan) OwnHook(step pb.Step, path []byte) spawn.Process {
	program := p.resolve(string(path), cmp.Or(string(p.Spec.Origin), p.directory()))
	v := p.ownerVariables(p.factsFor(p.Allocation.Shares), nil, p.shell(), p.directory())
	process := p.process(program, append([]string{program}, p.logueArguments(step)...), v, "")
	process.Limits = p.ceilings.Grant(p.limitsOfEachProcess())
	return process
}

// LimitRemark tells the owner that a limit has ended the job.
func (p *Plan) LimitRemark(verdict *pb.Verdict) string {
	if p.Spec.LimitRemark == "" || verdict.Limit == nil {
		return fmt.Sprintf("gridiron: job %d was killed: %s", p.Job, verdict.Detail)
	}
	return strings.NewReplacer("$limit", verdict.Limit.Name, "$used", fmt.Sprint(verdict.Used), "$allowed", fmt.Sprint(verdict.Limit.Value)).
		Replace(p.Spec.LimitRemark)
}
