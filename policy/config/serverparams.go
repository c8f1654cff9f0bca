package config

import (
	"fmt"
	"math"
	"strings"
	"time"
)

// ServerParams are the items of qmaster_params.
type ServerParams struct {
	// UserStorage bounds what the server keeps for each user.
	UserStorage Storage
	// KeepHistoryDays bounds the accounting and the audit log; 0 keeps all.
	KeepHistoryDays int
	// VerifierTimeout is 0 for the usual one.
	VerifierTimeout time.Duration

	// These take away the meaning of a script's exit statuses 99 and 100.
	ForbidReschedule, ForbidAppError bool
	// OwnersMayForce lets qdel -f give up a host that is away, and AlwaysForce any qdel.
	OwnersMayForce, AlwaysForce bool
	// EnforceRunTime ends a run on an unreachable host once its time is up.
	EnforceRunTime bool
	// These exempt runs from reschedule_unknown: all, those that are not rerunnable, and those whose script runs on another host.
	SpareAll, SpareUnrerunnable, SpareParallel bool
}

func serverParams(p *ServerParams) Syntax {
	return pairs(" ").resetting(func() { *p = ServerParams{UserStorage: defaultStorage} }).eachParam(p.set)
}

func (p *ServerParams) set(c *compiler, item string) (err error) {
	const maxDays = 36_500
	name, value, _ := strings.Cut(item, "=")
	// As in Grid Engine, a switch is on if it stands alone, and off with any word but these.
	on := value == "" || value == "1" || strings.EqualFold(value, "true")
	switch strings.ToUpper(name) {
	case MaxUserJobs:
		err = integer(&p.UserStorage.Jobs, 0, math.MaxInt32).set(c, value)
	case MaxUserBytes:
		p.UserStorage.Bytes, err = parseBytes(value)
	case MaxUserOversize:
		p.UserStorage.Oversize, err = parseBytes(value)
	case "KEEP_HISTORY_DAYS":
		if integer(&p.KeepHistoryDays, 0, maxDays).set(c, value) != nil {
			err = fmt.Errorf("%q is not a number of days up to %d", value, maxDays)
		}
	case "JSV_TIMEOUT":
		err = duration(&p.VerifierTimeout, time.Second).orWarning("qmaster_params "+name).set(c, value)
	case "FORBID_RESCHEDULE":
		p.ForbidReschedule = on
	case "FORBID_APPERROR":
		p.ForbidAppError = on
	case "ENABLE_FORCED_QDEL":
		p.OwnersMayForce = on
	case "ENABLE_FORCED_QDEL_IF_UNKNOWN":
		p.AlwaysForce = on
	case "ENABLE_ENFORCE_MASTER_LIMIT":
		p.EnforceRunTime = on
	case "DISABLE_AUTO_RESCHEDULING":
		p.SpareAll = on
	case "ENABLE_RESCHEDULE_KILL":
		p.SpareUnrerunnable = !on
	case "ENABLE_RESCHEDULE_SLAVE":
		p.SpareParallel = !on
	default:
		c.warn("qmaster_params %s has no effect in Gridiron", item)
	}
	return inContext(name, err)
}
