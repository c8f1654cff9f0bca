package sitedump

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"gridiron/client/sge"
	"gridiron/policy/config"
	"gridiron/policy/pathalias"
	"gridiron/proto/pb"
)

// copyPathAliases copies the cell's sge_aliases, if it has one.
func (s *Source) copyPathAliases(dir string) error {
	text, err := os.ReadFile(sge.CommonFile(s.root, pathalias.File))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, pathalias.File), text, 0o666)
}

// readPathAliases makes a global setting of a dump's sge_aliases, since Gridiron's hosts share no folder from which to read the file.
func (d *Dump) readPathAliases() error {
	path := filepath.Join(d.dir, pathalias.File)
	if absent(path) {
		return nil
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	aliases, err := pathalias.Parse(string(text))
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	for _, object := range d.objects {
		if config.KeyOf(object) == (config.Key{Kind: pb.Kind_KIND_SETTINGS, Name: config.Global}) && aliases != nil {
			config.Set(object, config.PathAliases, config.FormatPathAliases(aliases))
			aliases = nil
		}
	}
	if aliases != nil {
		d.omitted = append(d.omitted, path+": the dump has no global configuration to hold it")
	}
	return nil
}
