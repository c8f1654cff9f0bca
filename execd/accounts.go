package execd

import (
	"context"
	"time"

	"gridiron/execd/host/passwd"
	"gridiron/execd/runtable"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

// accountsFor looks up everybody whom a run's processes run as. It waits for the name service until ctx ends.
func accountsFor(ctx context.Context, grant *pb.Grant) (map[string]*pb.Account, error) {
	owner, err := passwd.Owner(ctx, grant.Owner, grant.Spec.Group)
	if err != nil {
		return nil, err
	}
	accounts := map[string]*pb.Account{grant.Owner.Name: owner}
	for _, hook := range grant.Hooks {
		if hook.User == "" || accounts[hook.User] != nil {
			continue
		}
		if accounts[hook.User], err = passwd.ForProgram(ctx, hook.User); err != nil {
			return nil, err
		}
	}
	for _, account := range accounts {
		if err := passwd.CheckBecome(account); err != nil {
			return nil, err
		}
	}
	return accounts, passwd.CheckUID(owner, grant.Owner)
}

// awaitAccounts is accountsFor through any outage.
func awaitAccounts(ctx context.Context, grant *pb.Grant) (map[string]*pb.Account, error) {
	for {
		if accounts, err := accountsFor(ctx, grant); !passwd.Unavailable(err) || ctx.Err() != nil {
			return accounts, err
		}
	}
}

// accounts gives a run's accounts, or else its result. Both are nil if the daemon is stopping.
func (d *daemon) accounts(ctx context.Context, r *run) (map[string]*pb.Account, *pb.Result) {
	brief, cancel := context.WithTimeout(ctx, passwd.OwnerTimeout)
	defer cancel()
	accounts, err := accountsFor(brief, r.Grant)
	if passwd.Unavailable(err) && ctx.Err() == nil {
		d.setOwnerAside(r.Grant, err)
		if r.Grant.Spec.Session != nil {
			accounts, err = awaitAccounts(ctx, r.Grant) // a session cannot go back to the queue
		}
	}
	switch {
	case d.alive.Err() != nil:
		return nil, nil
	case ctx.Err() != nil:
		return nil, runtable.Stopped(r.ID, time.Now())
	case err == nil:
		return accounts, nil
	}
	step := pb.Step_STEP_USER
	if passwd.Unavailable(err) {
		step = pb.Step_STEP_HOST // which costs no job, however often it happens
	}
	result := failed(r.ID, step, err)
	result.Verdict.Unfit = true
	return nil, result
}

// setOwnerAside keeps the jobs of a grant's owner off this host, and nobody else's, until the name service has answered.
func (d *daemon) setOwnerAside(grant *pb.Grant, cause error) {
	name := grant.Owner.Name
	d.mu.Lock()
	defer d.mu.Unlock()
	if _, already := d.unanswered[name]; already {
		return
	}
	d.Log.Warn("a user's jobs wait for the name service", "user", name, "reason", cause)
	d.unanswered[name] = wire.Text(cause.Error())
	d.reportHealth()
	go func() {
		_, _ = awaitAccounts(d.alive, grant) // a refusal is for the next run to report
		d.Log.Info("a user's jobs no longer wait for the name service", "user", name)
		d.mu.Lock()
		defer d.mu.Unlock()
		delete(d.unanswered, name)
		d.reportHealth()
	}()
}
