package submission

import (
	"errors"
	"os"

	"gridiron/policy/display"
	"gridiron/policy/options"
)

// ForwardDisplay gives an interactive job a display whose windows appear on the named one.
func (j *Job) ForwardDisplay(name string) error {
	if name == "" {
		return errors.New("DISPLAY not set")
	}
	parsed, err := display.Parse(name)
	if err == nil {
		j.Display, j.Spec.Session.Screen = name, new(uint32(parsed.Screen))
	}
	return err
}

// ChooseDisplay has qrsh, qlogin and qsh forward the user's display, unless the job has been given one that it can reach by itself.
func (j *Job) ChooseDisplay() error {
	own := os.Getenv("DISPLAY")
	given, named := options.LookupVariable(j.Environment.Exported, "DISPLAY")
	if !named {
		given = own
	}
	switch parsed, err := display.Parse(given); {
	case j.Command&(options.Qrsh|options.Qlogin|options.Qsh) == 0 || named && err == nil && !parsed.Local():
		return nil
	case j.Command == options.Qsh || err == nil && given == own:
		return j.ForwardDisplay(given)
	}
	return nil
}
