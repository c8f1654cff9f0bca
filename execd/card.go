package execd

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"time"

	"gridiron/execd/contain"
	"gridiron/execd/plan"
	"gridiron/proto/wire"
)

const cardFile = "execd.json"

// Status is what only a daemon can find out about its host. It lies beside the socket, for any user's `gridiron doctor`.
type Status struct {
	Version, Host, Advertise, Spool string
	Servers                         []string
	Slots                           uint16
	NotBefore, NotAfter             time.Time
	Ceilings                        plan.Ceilings
	Cgroup                          contain.Cgroup
	Root                            bool
	// Each of these says why the host lacks something, or is empty.
	NoCgroup, NoMemoryController, NoCrashDetection string
	// NoLogind says why logind could not be told to keep jobs' shared memory, or is empty.
	NoLogind string
}

// ReadStatus gives the card of the last daemon that ran in a folder.
func ReadStatus(runtimeDir string) (*Status, error) {
	text, err := os.ReadFile(filepath.Join(runtimeDir, cardFile))
	if err != nil {
		return nil, err
	}
	card := new(Status)
	return card, json.Unmarshal(text, card)
}

// EnrolledStatus is what the state folder tells of a daemon that has not run since the host booted. Only its owner can read that.
func EnrolledStatus(stateDir string) (*Status, error) {
	identity, servers, err := loadEnrolment(stateDir)
	if err != nil {
		return nil, err
	}
	leaf := identity.Certificate().Leaf
	return &Status{Host: leaf.Subject.CommonName, Servers: servers, Spool: filepath.Join(stateDir, "spool"), NotBefore: leaf.NotBefore, NotAfter: leaf.NotAfter}, nil
}

func textOf(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

// fillCard comes once the daemon has its folders and its cgroup.
func (d *daemon) fillCard() (err error) {
	c := &d.card
	c.Version, c.Host, c.Servers, c.Advertise, c.Slots = wire.Version, d.node.Host, d.servers, d.Advertise, d.Slots
	c.Spool, c.Cgroup, c.NoCrashDetection = string(d.node.Spool), contain.Cgroup(d.node.Cgroup), textOf(censusLacks())
	c.Root = os.Getuid() == 0
	c.Ceilings, err = plan.RaiseCeilings()
	return err
}

// publishCard only logs a failure, since no job depends on the card.
func (d *daemon) publishCard() {
	leaf := d.identity.Certificate().Leaf
	d.card.NotBefore, d.card.NotAfter = leaf.NotBefore, leaf.NotAfter
	path := filepath.Join(d.RuntimeDir, cardFile)
	text, err := json.Marshal(d.card)
	if err := errors.Join(err, os.WriteFile(path+".new", text, 0o644), os.Rename(path+".new", path)); err != nil {
		d.Log.Warn("cannot describe this host for gridiron doctor", "error", err)
	}
}
