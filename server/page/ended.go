package page

import (
	"slices"
	"strconv"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/policy/explain"
	"gridiron/policy/id"
	"gridiron/proto/pb"
	"gridiron/server/history"
	"gridiron/server/summary"
)

// The list of ended jobs has so many at first, and at most so many once the visitor has asked for more.
const fewEnded, mostEnded = 50, 1000

// endedJob is a line of `gridiron history`.
type endedJob struct{ *pb.EndedJob }

func (j endedJob) Label() summary.Label {
	return summary.Label{ID: id.Job(j.Record.Job), Name: string(j.Record.Name), Owner: j.Record.Owner}
}

func (j endedJob) Outcome() explain.Reason { return explain.Verdict(j.Record.Verdict) }

// Cause is empty where the outcome says it all.
func (j endedJob) Cause() string {
	if cause := explain.Cause(j.Record); cause != string(explain.Completed) {
		return cause
	}
	return ""
}

// Counts has the outcomes of an array's tasks.
func (j endedJob) Counts() (counts []reasonCount) {
	for _, outcome := range j.Outcomes {
		counts = append(counts, reasonCount{wordings[explain.Reason(outcome.Outcome)], int(outcome.Tasks)})
	}
	return counts
}

// history lists the jobs that any of some requests picks, the latest first.
func (v visit) history(requests ...*pb.HistoryRequest) (jobs []endedJob, _ error) {
	listed := map[summary.Label]bool{}
	for _, request := range requests {
		found, err := v.cluster.History(v.ctx, request)
		if err != nil {
			return nil, err
		}
		for _, job := range found {
			if line := (endedJob{job}); !listed[line.Label()] {
				jobs, listed[line.Label()] = append(jobs, line), true
			}
		}
	}
	slices.SortStableFunc(jobs, func(a, b endedJob) int { return b.Ended.AsTime().Compare(a.Ended.AsTime()) })
	return jobs, nil
}

func (v visit) endedJobs(f filter) (*listing[endedJob], error) {
	asked, _ := strconv.Atoi(v.form.Get("ended")) // anything else is few
	most := min(max(asked, fewEnded), mostEnded)
	jobs, err := v.history(f.historyRequests(uint32(most + 1))...)
	list := &listing[endedJob]{Jobs: jobs[:min(len(jobs), most)], Cut: len(jobs) > most}
	if list.Cut && most < mostEnded {
		list.Next = f.URL("ended", strconv.Itoa(min(5*most, mostEnded))) + "#ended"
	}
	return list, err
}

// historyRequests gives one request for the word as a name and, if the filter allows, one for the word as the owner.
func (f filter) historyRequests(limit uint32) []*pb.HistoryRequest {
	byName := &pb.HistoryRequest{Name: []byte(f.namePattern()), Owners: []string{f.Owner}, Limit: limit}
	if f.State != anyState && f.State != endedState {
		byName.Outcomes = []string{string(f.State)}
	}
	if f.Word == "" || !f.takesOwner(f.Word) {
		return []*pb.HistoryRequest{byName}
	}
	byOwner := proto.CloneOf(byName)
	byOwner.Name, byOwner.Owners = nil, []string{f.Word}
	return []*pb.HistoryRequest{byName, byOwner}
}

// latestFailures are those of the last day.
func (v visit) latestFailures(snapshot *summary.Snapshot) ([]endedJob, error) {
	return v.history(&pb.HistoryRequest{Outcomes: []string{history.Failed}, Since: timestamppb.New(snapshot.Taken.AddDate(0, 0, -1)), Limit: shownFailures})
}
