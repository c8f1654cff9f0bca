package doctor

import (
	"context"
	"errors"
	"io/fs"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"gridiron/execd"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

const (
	joinAgain = "pipe `gridiron token` from the head into `gridiron join` here, then start `gridiron execd`"
	// Past noticeableSkew, make and accounting go wrong. Past fatalSkew, a new certificate is not valid yet.
	noticeableSkew = 2 * time.Second
	fatalSkew      = 24 * time.Hour
)

func listens(socket string) error {
	conn, err := net.DialTimeout("unix", socket, patience)
	if err != nil {
		return err
	}
	return conn.Close()
}

func (p *patient) daemons(context.Context) (findings []Finding) {
	if p.serverSocket != "" || existing(filepath.Join(p.stateDir, "authority.pem")) != "" && p.execdSocket == "" {
		if listens(p.serverSocket) == nil {
			findings = append(findings, ok("the server runs on this host"))
		} else {
			findings = append(findings, Failure.with("start `gridiron server`", "this is the head, but its server does not run"))
		}
	}
	switch {
	case errors.Is(p.cardError, execd.ErrNotJoined) && findings != nil:
		return findings
	case errors.Is(p.cardError, execd.ErrNotJoined):
		return one(Failure.with(joinAgain, "this host has not joined a cluster"))
	case p.cardError != nil && p.execdSocket == "" && !errors.Is(p.cardError, fs.ErrPermission):
		return append(findings, Failure.with(joinAgain, "the exec daemon cannot start: %v", p.cardError))
	case listens(p.execdSocket) != nil:
		return append(findings, Failure.with("start `gridiron execd`", "this host has joined a cluster, but its exec daemon does not run"))
	case p.card == nil || p.card.Version != wire.Version:
		return append(findings, Warning.with("restart it, which ends no job", "the exec daemon is not of this release, %s", wire.Version))
	case !p.runsJobs():
		return append(findings, ok("the exec daemon runs, for the login node %s", p.card.Host))
	}
	return append(findings, ok("the exec daemon runs, for the node %s", p.card.Host))
}

func (p *patient) shutOut() bool { return wire.KindOf(p.statusError) == pb.Problem_KIND_DENIED }

func (p *patient) server(context.Context) []Finding {
	switch {
	case p.status != nil:
		return one(ok("%s answers in %s", p.status.Head, p.answered.Sub(p.asked).Round(100*time.Microsecond)))
	case p.shutOut():
		return one(Failure.with("if this host was revoked by mistake, "+joinAgain, "it refuses: %v", p.statusError))
	case p.statusError != nil:
		return one(Failure.with("see that `gridiron server` runs on the head, and that no firewall blocks its port", "%v", p.statusError))
	}
	return nil
}

func (p *patient) certificates(context.Context) (findings []Finding) {
	if until := p.status.GetCertifiedUntil(); until != nil && p.serverSocket != "" {
		findings = one(ok("the server's is valid until %s, and renews itself", until.AsTime().Format(time.DateOnly)))
	}
	if p.card == nil {
		return findings
	}
	if p.shutOut() && strings.Contains(p.statusError.Error(), "revoked") {
		return append(findings, Failure.with(joinAgain, "this host's has been revoked"))
	}
	return append(findings, judgeCertificate(p.card.NotBefore, p.card.NotAfter, time.Now()))
}

func judgeCertificate(from, until, now time.Time) Finding {
	const grace = 24 * time.Hour
	renewal := from.Add(until.Sub(from) / 2)
	switch {
	case now.Before(from):
		return Failure.with("set this host's clock", "this host's is not valid before %s", from.Format(time.DateOnly))
	case now.After(until):
		return Failure.with("if the clock is right, "+joinAgain, "this host's expired on %s", until.Format(time.DateOnly))
	case now.After(renewal.Add(grace)):
		return Warning.with("the exec daemon's log says why", "this host's expires on %s, and should have been renewed", until.Format(time.DateOnly))
	}
	return ok("this host's is valid until %s, and renews itself on %s", until.Format(time.DateOnly), renewal.Format(time.DateOnly))
}

func (p *patient) clock(context.Context) []Finding {
	if p.status.GetNow() == nil {
		return nil
	}
	return one(judgeClock(p.asked, p.status.Now.AsTime(), p.answered))
}

// judgeClock counts only what a slow answer cannot explain.
func judgeClock(asked, servers, answered time.Time) Finding {
	skew, side := asked.Sub(servers), "ahead of"
	if behind := servers.Sub(answered); behind > skew {
		skew, side = behind, "behind"
	}
	grade := Warning
	if skew < noticeableSkew {
		return ok("within %s of the server's", noticeableSkew)
	} else if skew >= fatalSkew {
		grade = Failure
	}
	return grade.with("run chrony or another NTP client on both", "%s %s the server's", skew.Round(time.Second), side)
}

func (p *patient) health(context.Context) (findings []Finding) {
	if p.status == nil || !p.runsJobs() {
		return nil
	}
	i := slices.IndexFunc(p.status.Hosts, func(h *pb.HostStatus) bool { return h.Name == p.card.Host })
	if i >= 0 && p.status.Hosts[i].Fault != "" {
		return one(Failure.with("mend that, and it returns by itself", "%s", p.status.Hosts[i].Fault))
	}
	for _, queue := range p.status.Queues {
		if name := queue.Queue + "@" + queue.Host; len(queue.Errors) > 0 {
			findings = append(findings, Failure.with("mend that, then `qmod -cq "+name+"`", "%s", strings.Join(queue.Errors, "; ")))
		} else if queue.Disabled {
			findings = append(findings, Warning.with("`qmod -e "+name+"`", "%s is disabled", name))
		}
	}
	if len(p.status.Queues) == 0 {
		return one(Warning.with("add it to a queue's hostlist, or to @allhosts", "this host is in no queue"))
	} else if findings == nil {
		return one(ok("it takes jobs"))
	}
	return findings
}
