// Package wire has the parts of the protocol that need no gRPC connection: ports, timeouts, size limits, refusals and the fast submit.
package wire

import (
	"net"
	"strconv"
	"time"
)

// Version is the release.
const Version = "0.2.0"

// Protocol is the version of the messages between daemons. It changes only if an older daemon would misunderstand them.
const Protocol = 2

// ProtocolMismatch is the server's refusal of a daemon that speaks another protocol version.
func ProtocolMismatch(daemon string, protocol uint32) error {
	return Denied("the %s speaks protocol %d, and the server (release %s) protocol %d; upgrade the older of the two",
		daemon, protocol, Version, Protocol)
}

// The TCP ports that daemons listen on by default.
const (
	ServerPort = "6460"
	ExecdPort  = "6461"
)

// Each end of a link sends something at least every HeartbeatInterval, and drops the link after LinkTimeout.
const (
	HeartbeatInterval = 3 * time.Second
	LinkTimeout       = 10 * time.Second
)

// StacksTimeout is how long a host may take over the stacks of one run.
const StacksTimeout = time.Minute

// Limits on input. Those on a job are in bytes.
const (
	MaxScript      = 64 << 20
	MaxEnvironment = 1 << 20
	MaxSpec        = 1 << 20
	// MaxWord is what Linux passes to a program as one argument or variable.
	MaxWord = 128<<10 - 1

	// MaxImport is how many accounting records one import may bring. They are all in memory at once.
	MaxImport = 2_000_000

	// MaxImportedWork bounds the bytes of the jobs that one import brings, which are in memory at once too.
	MaxImportedWork = 1 << 30
	// MaxMessage lets the largest job through.
	MaxMessage = MaxScript + 16<<20
)

// A job that may launch outside a parallel environment identifies itself to its commands through
// these variables, since scripts feel free to change those of their own dialect.
const (
	TaskVariable     = "GRIDIRON_TASK"     // JOB.TASK
	MachinesVariable = "GRIDIRON_MACHINES" // the path of the machine file
)

// DefaultsVariable lists, as NAME=VALUE with spaces between, the defaults that a node has given a job for its ranks and threads.
const DefaultsVariable = "GRIDIRON_DEFAULTS"

// StatusKilled is a shell's exit status for SIGKILL. It also stands for a status that was never reported, so that none is taken for success.
const StatusKilled = 128 + 9

// Advertised gives the address at which others reach a listener. For one that listens on all addresses, it uses the host's name.
func Advertised(host string, listener net.Listener) string {
	address := listener.Addr().(*net.TCPAddr)
	if address.IP.IsUnspecified() {
		return net.JoinHostPort(host, strconv.Itoa(address.Port))
	}
	return address.String()
}
