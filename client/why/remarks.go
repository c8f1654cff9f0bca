package why

import (
	"slices"
	"time"

	"gridiron/client/dialect"
	"gridiron/client/render"
	"gridiron/policy/accounting"
	"gridiron/policy/taskset"
	"gridiron/proto/pb"
)

// Remarks returns what qstat adds to its own account of holds, obstacles and verdicts.
func (f Finding) Remarks() []string {
	var remarks []string
	if crash := f.culprit(); crash != nil {
		remarks = append(remarks, accounting.DescribeCrash(crash))
	}
	if r := f.Run; r != nil {
		remarks = append(remarks, r.silence(), r.idleness(), render.If(r.problem() == hostUnused, "nothing has been started on "+names(r.UnusedHosts)))
	}
	if w := f.Wait; w != nil {
		remarks = append(remarks, w.remarks()...)
	}
	return slices.DeleteFunc(remarks, func(remark string) bool { return remark == "" })
}

func (w *Wait) remarks() []string {
	remarks := firstLines(w.closures())
	// If nothing is known of the other jobs, qstat has already said all that there is.
	if slices.ContainsFunc(w.After, func(p Predecessor) bool { return p.Reason != "" }) {
		for _, line := range w.predecessorLines() {
			remarks = append(remarks, "it waits for "+line)
		}
	}
	for _, remedy := range w.Remedies {
		remarks = append(remarks, "to make it fit, "+dialect.InOwnWords(w.Spec, remedy))
	}
	if w.Estimate == nil {
		return remarks
	}
	remarks = append(remarks, render.If(w.Estimate.AheadCount > 0, "it is queued behind "+jobsAhead(w.Estimate)))
	if start := w.Estimate.Start; start != nil {
		return append(remarks, "it should start by "+start.AsTime().Local().Format(time.ANSIC))
	}
	return append(remarks, "its start cannot be foreseen: "+w.whyNoEstimate())
}

// Remarks is Finding.Remarks or, for an array, the remarks of every group. A nil answer has none.
func (a *Answer) Remarks() (remarks []string) {
	if a == nil {
		return nil
	} else if a.Summary == nil {
		return a.Finding.Remarks()
	}
	for _, group := range a.Summary.Groups {
		for _, remark := range group.Remarks() {
			remarks = append(remarks, render.If(group.Run != nil, Tasks([]*pb.Range{taskset.Single(group.Sample)})+": ")+remark)
		}
	}
	return remarks
}
