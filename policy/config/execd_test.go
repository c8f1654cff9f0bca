package config

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"gridiron/policy/resource"
)

func TestExecdParamsTakeEffectOrDrawAWarning(t *testing.T) {
	c := newCluster(t)
	c.must(c.set(globalSettings, "execd_params NOTIFY_KILL=SIGTERM,notify_susp=none USE_QSUB_GID INHERIT_ENV=1 SET_LIB_PATH=false "+
		"SCRIPT_TIMEOUT=0:2:0;HOOK_VARIABLES=A:B; ENABLE_ADDGRP_KILL=true"))
	want := ExecdParams{
		Limits: map[string]resource.Value{}, KillWarning: new(uint32(15)), SuspendWarning: new(uint32(0)),
		UseSubmitGroup: true, InheritVariables: true, HookTimeout: 2 * time.Minute, HookVariables: []string{"A", "B"},
	}
	if got := c.compiled.Settings.ExecdParams; !reflect.DeepEqual(got, want) || len(c.warnings) > 0 {
		t.Errorf("got %+v and the warnings %q", got, c.warnings)
	}
	for _, item := range []string{"NOTIFY_KILL=NOSUCH", "KEEP_ACTIVE=ERROR", "ENABLE_ADDGRP_KILL=false"} {
		c.must(c.set(globalSettings, "execd_params "+item))
		if name, _, _ := strings.Cut(item, "="); len(c.warnings) != 1 || !strings.Contains(c.warnings[0], name) || c.compiled.Settings.KillWarning != nil {
			t.Errorf("%s draws %q", item, c.warnings)
		}
	}
}
