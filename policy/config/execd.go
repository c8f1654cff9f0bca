package config

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"gridiron/policy/resource"
)

// ExecdParams are the items of execd_params.
type ExecdParams struct {
	// LimitAddressSpace also applies memory limits as RLIMIT_AS.
	LimitAddressSpace bool
	// SharedShm leaves jobs the host's /dev/shm.
	SharedShm bool
	// MomPriv is the folder with a node's Torque scripts: a path, None, or "" for the usual one.
	MomPriv string
	// Limits are those of jobs that ask for nothing, by resource name: h_descriptors, s_memorylocked and the like.
	Limits map[string]resource.Value
	// KillWarning and SuspendWarning are the signals of -notify: nil for the usual one, and 0 for none.
	KillWarning, SuspendWarning *uint32
	// HookTimeout is 0 for no limit.
	HookTimeout time.Duration
	// HookVariables are the job's variables that hooks under other accounts get, besides the usual ones.
	HookVariables []string
	// UseSubmitGroup runs a job with the primary group that it was submitted with.
	UseSubmitGroup                   bool
	InheritVariables, SetLibraryPath bool
	// With these, the accounting and the share tree count what a run has held, and not what it has used.
	AccountReserved, ShareReserved bool
}

func execdParams(p *ExecdParams) Syntax {
	return pairs(" ").resetting(func() { *p = ExecdParams{Limits: map[string]resource.Value{}} }).eachParam(p.set)
}

// alwaysOn are the items that ask, if true, for what Gridiron does anyway.
var alwaysOn = []string{"ENABLE_ADDGRP_KILL", "ENABLE_BINDING", "USE_CGROUPS", "IGNORE_NGROUPS_MAX_LIMIT"}

func (p *ExecdParams) set(c *compiler, item string) (err error) {
	written, value, valued := strings.Cut(item, "=")
	name, flag := strings.ToUpper(written), value
	if !valued {
		flag = "TRUE"
	}
	lenient := func(syntax Syntax, text string) error { return syntax.orWarning("execd_params "+written).set(c, text) }
	switch name {
	case "VMEM_RLIMIT":
		err = boolean(&p.LimitAddressSpace).set(c, flag)
	case "SHARED_SHM":
		err = boolean(&p.SharedShm).set(c, flag)
	case "MOM_PRIV":
		p.MomPriv = value
		if !IsNone(value) && !strings.HasPrefix(value, "/") || value == "" {
			err = fmt.Errorf("%q is neither an absolute path nor none", value)
		}
	case "NOTIFY_KILL":
		err = lenient(scalar(&p.KillWarning, parseWarning), value)
	case "NOTIFY_SUSP":
		err = lenient(scalar(&p.SuspendWarning, parseWarning), value)
	case "SCRIPT_TIMEOUT":
		err = lenient(scalar(&p.HookTimeout, parseSpan), value)
	case "HOOK_VARIABLES":
		p.HookVariables = strings.Split(value, ":")
	case "USE_QSUB_GID":
		err = lenient(boolean(&p.UseSubmitGroup), flag)
	case "INHERIT_ENV":
		err = lenient(boolean(&p.InheritVariables), flag)
	case "ACCT_RESERVED_USAGE":
		err = lenient(boolean(&p.AccountReserved), flag)
	case "SHARETREE_RESERVED_USAGE":
		err = lenient(boolean(&p.ShareReserved), flag)
	case "SET_LIB_PATH":
		err = lenient(boolean(&p.SetLibraryPath), flag)
	default:
		if limit := strings.ToLower(name); slices.Contains(ExtraLimits(), limit) {
			err = p.setLimit(c, limit, value)
		} else if !slices.Contains(alwaysOn, name) || indexFold([]string{"TRUE", "1"}, flag) < 0 {
			c.warn("execd_params %s has no effect in Gridiron", item)
		}
	}
	return inContext(written, err)
}

func (p *ExecdParams) setLimit(c *compiler, name, value string) (err error) {
	if strings.EqualFold(value, "unlimited") {
		value = resource.Infinity.Text
	}
	p.Limits[name], err = c.cluster.Resources[name].Type.Parse(value)
	if p.Limits[name].Number < 0 {
		return fmt.Errorf("%q is negative", value)
	}
	return err
}

// parseWarning reads a signal, none or default.
func parseWarning(text string) (*uint32, error) {
	if text == "" || strings.EqualFold(text, "default") {
		return nil, nil
	}
	signal, err := parseSignal(text)
	return &signal, err
}

// orWarning takes a bad value with a warning, where Grid Engine checks none. A site's files may hold anything there.
func (s Syntax) orWarning(name string) Syntax {
	set := s.set
	s.set = func(c *compiler, text string) error {
		if err := set(c, text); err != nil {
			c.warn("%s has no effect: %v", name, err)
		}
		return nil
	}
	return s
}
