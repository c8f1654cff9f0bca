package sitedump

import (
	"fmt"
	"path/filepath"
	"slices"

	"gridiron/client/torque/torquecfg"
	"gridiron/execd/host/hostfs"
)

// noteSubmitHosts reports on torque.cfg and the submit filter. No import can carry them over, since qsub reads them on its own host.
func (p *Plan) noteSubmitHosts(dir string) error {
	path := filepath.Join(dir, torquecfg.Name)
	if !hostfs.Exists(path) {
		p.Notes = append(p.Notes, "qsub obeys a torque.cfg and a submit filter where Torque had them, so keep any on each submit host")
		return nil
	}
	site, err := torquecfg.Read(path)
	if err != nil {
		return err
	}
	p.Omitted = slices.Concat(p.Omitted, site.Needless, site.Unknown)
	p.Notes = append(p.Notes, fmt.Sprintf("qsub obeys torque.cfg on its own host, so keep it, or copy %s to %s, on each submit host", path, hostfs.StateDir))
	if site.Filter != "" {
		p.Notes = append(p.Notes, fmt.Sprintf("each submit host needs the submit filter %s, or qsub refuses every job", site.Filter))
	}
	return nil
}
