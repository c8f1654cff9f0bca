package doctor

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"gridiron/execd"
	"gridiron/execd/host/hostfs"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

const (
	joinAgain = "pipe `gridiron token` from the head into `gridiron join` here, then start `gridiron execd`"
	// Past warningSkew, make and accounting go wrong. Past failureSkew, a new certificate is not valid yet.
	warningSkew = 2 * time.Second
	failureSkew = 24 * time.Hour
)

func checkDaemons(_ context.Context, f *facts) (findings []Finding) {
	if f.serverSocket != "" || hostfs.Exists(filepath.Join(f.stateDir, "authority.pem")) && f.execdSocket == "" {
		if hostfs.Listening(f.serverSocket) {
			findings = append(findings, ok("the server runs on this host"))
		} else {
			findings = append(findings, Failure.with("start `gridiron server`", "this is the head, but its server does not run"))
		}
	}
	switch {
	case errors.Is(f.nodeError, execd.ErrNotJoined) && findings != nil:
		return findings
	case errors.Is(f.nodeError, execd.ErrNotJoined):
		return one(Failure.with(joinAgain, "this host has not joined a cluster"))
	case f.nodeError != nil && f.execdSocket == "" && !errors.Is(f.nodeError, fs.ErrPermission):
		return append(findings, Failure.with(joinAgain, "the exec daemon cannot start: %v", f.nodeError))
	case !hostfs.Listening(f.execdSocket):
		return append(findings, Failure.with("start `gridiron execd`", "this host has joined a cluster, but its exec daemon does not run"))
	case f.node == nil || f.node.Version != wire.Version:
		return append(findings, Warning.with("restart it, which ends no job", "the exec daemon is not of this release, %s", wire.Version))
	case !f.runsJobs():
		return append(findings, ok("the exec daemon runs, for the login node %s", f.node.Host))
	}
	return append(findings, ok("the exec daemon runs, for the node %s", f.node.Host))
}

func (f *facts) refused() bool { return wire.KindOf(f.statusError) == pb.Problem_KIND_DENIED }

func checkServer(_ context.Context, f *facts) []Finding {
	switch {
	case f.status != nil:
		return one(ok("%s answers in %s", f.status.Head, f.answered.Sub(f.asked).Round(100*time.Microsecond)))
	case f.refused():
		return one(Failure.with("if this host was revoked by mistake, "+joinAgain, "it refuses: %v", f.statusError))
	case f.statusError != nil:
		return one(Failure.with("see that `gridiron server` runs on the head, and that no firewall blocks its port", "%v", f.statusError))
	}
	return nil
}

func checkCertificates(_ context.Context, f *facts) (findings []Finding) {
	if until := f.status.GetCertifiedUntil(); until != nil && f.serverSocket != "" {
		findings = one(ok("the server's is valid until %s, and renews itself", until.AsTime().Format(time.DateOnly)))
	}
	if f.node == nil {
		return findings
	}
	if f.refused() && strings.Contains(f.statusError.Error(), "revoked") {
		return append(findings, Failure.with(joinAgain, "this host's has been revoked"))
	}
	return append(findings, judgeCertificate(f.node.NotBefore, f.node.NotAfter, time.Now()))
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

func checkClock(_ context.Context, f *facts) []Finding {
	if f.status.GetNow() == nil {
		return nil
	}
	return one(judgeClock(f.asked, f.status.Now.AsTime(), f.answered))
}

// judgeClock counts only the skew that a slow answer cannot explain.
func judgeClock(asked, servers, answered time.Time) Finding {
	skew, side := asked.Sub(servers), "ahead of"
	if behind := servers.Sub(answered); behind > skew {
		skew, side = behind, "behind"
	}
	grade := Warning
	if skew < warningSkew {
		return ok("within %s of the server's", warningSkew)
	} else if skew >= failureSkew {
		grade = Failure
	}
	return grade.with("run chrony or another NTP client on both", "%s %s the server's", skew.Round(time.Second), side)
}

func checkHealth(_ context.Context, f *facts) (findings []Finding) {
	if f.status == nil || !f.runsJobs() {
		return nil
	}
	i := slices.IndexFunc(f.status.Hosts, func(h *pb.HostStatus) bool { return h.Name == f.node.Host })
	if i >= 0 && f.status.Hosts[i].Fault != "" {
		return one(Failure.with("mend that, and it returns by itself", "%s", f.status.Hosts[i].Fault))
	}
	for _, queue := range f.status.Queues {
		if name := queue.Queue + "@" + queue.Host; len(queue.Errors) > 0 {
			findings = append(findings, Failure.with("mend that, then `qmod -cq "+name+"`", "%s", strings.Join(queue.Errors, "; ")))
		} else if queue.Disabled {
			findings = append(findings, Warning.with("`qmod -e "+name+"`", "%s is disabled", name))
		}
	}
	if len(f.status.Queues) == 0 {
		return one(Warning.with("add it to a queue's hostlist, or to @allhosts", "this host is in no queue"))
	} else if findings == nil {
		return one(ok("it takes jobs"))
	}
	return findings
}
