// Package public answers the questions that commands ask, but leaves out all that may not be shown without a login:
// scripts, commands, arguments, variables, paths, accounts, mail addresses and output.
package public

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"gridiron/policy/config"
	"gridiron/proto/pb"
	"gridiron/proto/trust"
	"gridiron/server/auth"
	"gridiron/server/core"
	"gridiron/server/history"
	"gridiron/server/ledger"
	"gridiron/server/query"

	"google.golang.org/grpc/status"
)

// ErrUnavailable wraps every error that comes from the server's state, and not from what was asked.
var ErrUnavailable = errors.New("the server cannot read its state")

// Cluster is the cluster as one visitor of the status page may know it.
type Cluster struct {
	// Name is what Torque's ids end in.
	Name   string
	Viewer auth.Viewer

	survey query.Survey
	ledger *ledger.Ledger
	caller auth.Caller
	config *config.Cluster
}

// Open applies query_other_jobs to a visitor. One without a user sees only what everybody may.
func Open(survey query.Survey, accounting *ledger.Ledger, visitor trust.Caller) (*Cluster, error) {
	p := &Cluster{survey: survey, ledger: accounting, caller: auth.Caller{Caller: &pb.Caller{User: &pb.User{}}}}
	return p, unavailable(survey(func(c *core.Core) {
		if visitor.User != nil {
			p.caller, _ = auth.Authorize(c.State, visitor) // only a node's callers can be refused, and no node serves the page
		}
		// A manager sees inside jobs, but no more jobs than others. What redact leaves of that is public, such as the signal of a crash.
		p.caller.Manager = true
		p.Name, p.Viewer, p.config = c.State.ClusterName(), p.caller.Viewer(c.State), c.State.Config()
	}))
}

func unavailable(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", ErrUnavailable, err)
}

// Cause says why the server cannot answer, without what a disk or a connection has said about that.
func Cause(err error) string {
	var refusal interface{ GRPCStatus() *status.Status }
	if errors.As(err, &refusal) {
		return withoutHostsWords(refusal.GRPCStatus().Message())
	}
	return withoutHostsWords(err.Error())
}

// Status describes hosts, queues and named jobs.
func (p *Cluster) Status(_ context.Context, request *pb.StatusRequest) (*pb.StatusResponse, error) {
	var page query.Page
	var refusal error
	if err := p.survey(func(c *core.Core) { page, refusal = query.Status(c, p.caller, request, 0) }); err != nil || refusal != nil {
		return nil, errors.Join(unavailable(err), refusal)
	}
	status := redact(p.config, page.StatusResponse)
	// The visitor may well be the job's owner, unknown to the server. So an answer should have the advice for those who can act.
	status.Operator = true
	return status, nil
}

// Accounting yields the records that match, oldest first.
func (p *Cluster) Accounting(_ context.Context, request *pb.AccountingRequest) iter.Seq2[*pb.AccountingRecord, error] {
	return func(yield func(*pb.AccountingRecord, error) bool) {
		for record, err := range p.ledger.Query(request) {
			if err != nil {
				yield(nil, unavailable(err))
				return
			}
			if p.Viewer.Sees(record.Owner) && !yield(redact(p.config, record), nil) {
				return
			}
		}
	}
}

// History lists ended jobs, the latest first.
func (p *Cluster) History(ctx context.Context, request *pb.HistoryRequest) (jobs []*pb.EndedJob, _ error) {
	source := history.Source{Ledger: p.ledger, Live: p.survey, Viewer: p.Viewer}
	for job, err := range source.Jobs(ctx, request) {
		if err != nil {
			return nil, unavailable(err)
		}
		jobs = append(jobs, redact(p.config, job))
	}
	return jobs, nil
}

// Inspect gives nothing: a visitor cannot make the server call on a job's hosts.
func (*Cluster) Inspect(context.Context, *pb.InspectRequest) ([]*pb.Inspection, error) {
	return nil, nil
}
