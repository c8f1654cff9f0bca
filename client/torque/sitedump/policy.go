package sitedump

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"gridiron/client/torque/mauicfg"
)

// PolicyFiles are the names under which a dump may have its scheduler's configuration.
var PolicyFiles = []string{"maui.cfg", "moab.cfg"}

// readPolicy must come after the nodes, since it names them.
func (p *Plan) readPolicy(dir string) error {
	for _, name := range PolicyFiles {
		path := filepath.Join(dir, name)
		if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
			return p.ReadPolicy(path)
		}
	}
	p.note("the dump has no %s; if the site ran Maui or Moab, use `gridiron import maui FILE`", PolicyFiles[0])
	return nil
}

// ReadPolicy replaces all that an earlier maui.cfg has set.
func (p *Plan) ReadPolicy(path string) error {
	file, err := mauicfg.Read(path, p.Host)
	if err != nil {
		return err
	}
	file.Replace(p.Config)
	p.Omitted = append(p.Omitted, file.Omitted...)
	p.note("jobs go by the priorities in %s, and `showconfig` shows what has been taken from it", filepath.Base(path))
	return nil
}
