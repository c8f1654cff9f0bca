package server

import (
	"net/http"

	"gridiron/execd/host/passwd"
	"gridiron/execd/host/web"
	"gridiron/proto/trust"
	"gridiron/server/core"
)

// viewerOf says whose jobs the status page may show. A browser that is not a known user of this host is nobody.
func (a *api) viewerOf(r *http.Request) (viewer core.Viewer, err error) {
	err = a.survey(func(c *core.Core) { viewer = c.Viewer(core.Caller{}) })
	if err != nil || viewer.SeesAll() {
		return viewer, err
	}
	uid, local := web.LocalUser(r)
	if !local {
		return viewer, nil
	}
	user, err := passwd.Caller(r.Context(), uid)
	if err != nil {
		return viewer, nil //nolint:nilerr // the totals need no name
	}
	err = a.survey(func(c *core.Core) {
		caller, _ := c.Authorize(trust.Caller{User: user}) // only another host can be refused
		viewer = c.Viewer(caller)
	})
	return viewer, err
}
