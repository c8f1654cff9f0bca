package e2e

import (
	"runtime/debug"
	"slices"
)

// raceEnabled has the daemons built with the race detector whenever the tests are.
var raceEnabled = func() bool {
	info, _ := debug.ReadBuildInfo()
	return slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}()
