// Package outage tells a cluster that is away from one that has said no.
package outage

import (
	"errors"

	"gridiron/client/reach"
	"gridiron/proto/wire"
)

// Is reports whether a call failed for want of a cluster to answer it.
func Is(err error) bool {
	_, unreachable := errors.AsType[*reach.UnreachableError](err)
	return unreachable || errors.Is(err, wire.ErrNoDaemon)
}

// Word gives an error's message. Tools tell an outage from a job that has gone by the word qmaster.
func Word(err error) string {
	if Is(err) {
		return "unable to contact qmaster: " + err.Error()
	}
	return err.Error()
}
