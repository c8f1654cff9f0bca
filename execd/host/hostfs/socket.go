// Package hostfs knows the files that Gridiron keeps on a host, and reaches other files with their owner's rights.
package hostfs

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// SocketVariable names the socket of the daemon that commands should call.
const SocketVariable = "GRIDIRON_SOCKET"

// DialectVariable overrides the cluster's dialect.
const DialectVariable = "GRIDIRON_DIALECT"

// Where the system's daemons keep their files, and what they call their sockets.
const (
	StateDir     = "/var/lib/gridiron"
	RuntimeDir   = "/run/gridiron"
	ServerSocket = "server.sock"
	ExecdSocket  = "execd.sock"
)

// ErrNoDaemon says that this host has never run a daemon, so there is none to wait for.
var ErrNoDaemon = errors.New("no Gridiron daemon runs on this host; `gridiron up` starts a private cluster")

// HostName gives this host's name, in lower case.
func HostName() string {
	name, _ := os.Hostname() // on Linux it cannot fail
	return strings.ToLower(name)
}

// PrivateDir is where the user's own `gridiron up` cluster lives.
func PrivateDir() string { return "/tmp/gridiron-" + strconv.Itoa(os.Getuid()) }

// CheckPrivate makes sure that nobody else could have put anything in the folder.
func CheckPrivate(dir string) error {
	var info syscall.Stat_t
	if err := syscall.Lstat(dir, &info); err != nil {
		return &fs.PathError{Op: "lstat", Path: dir, Err: err}
	}
	if info.Mode&syscall.S_IFMT != syscall.S_IFDIR || int(info.Uid) != os.Getuid() || info.Mode&0o022 != 0 {
		return fmt.Errorf("%s is not a folder that only you can write to", dir)
	}
	return nil
}

// FindSocket gives the socket that a command should call. A socket's file
// outlives its daemon, so that commands wait through a restart.
func FindSocket() (string, error) {
	if path := os.Getenv(SocketVariable); path != "" {
		return path, nil
	}
	for _, name := range []string{ServerSocket, ExecdSocket} {
		if path := filepath.Join(RuntimeDir, name); Exists(path) {
			return path, nil
		}
	}
	if path := filepath.Join(PrivateDir(), ServerSocket); Exists(path) {
		return path, CheckPrivate(PrivateDir())
	}
	if Exists(StateDir) {
		return "", fmt.Errorf("no daemon has a socket in %s", RuntimeDir)
	}
	return "", ErrNoDaemon
}

// dialectFile lies beside a daemon's socket, so that a command learns the cluster's dialect without a call.
const dialectFile = "dialect"

// PublishDialect writes the cluster's dialect into a daemon's runtime folder, for the commands that use that daemon.
func PublishDialect(dir, dialect string) error {
	temporary := filepath.Join(dir, fmt.Sprint(dialectFile, ".", os.Getpid()))
	if err := os.WriteFile(temporary, []byte(dialect), 0o644); err != nil {
		return err
	}
	return errors.Join(os.Chmod(temporary, 0o644), os.Rename(temporary, filepath.Join(dir, dialectFile)))
}

// Dialect gives the cluster's dialect, or "" if no daemon has published it.
func Dialect() string {
	socket, _ := FindSocket()
	if socket == "" {
		return ""
	}
	dialect, _ := os.ReadFile(filepath.Join(filepath.Dir(socket), dialectFile))
	return string(dialect)
}

// ChosenDialect gives the dialect that the user has set, or else the cluster's.
func ChosenDialect() string {
	if dialect := os.Getenv(DialectVariable); dialect != "" {
		return strings.ToLower(dialect)
	}
	return Dialect()
}

// Exists reports whether anything can be seen at the path.
func Exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// Listening reports whether a daemon accepts connections on a Unix socket. It never waits.
func Listening(socket string) bool {
	conn, err := net.Dial("unix", socket)
	return err == nil && conn.Close() == nil
}

// ListenLocal opens a socket that every user of the host may call. It fails if another daemon is listening there.
func ListenLocal(path string) (net.Listener, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return nil, err
	}
	if Listening(path) {
		return nil, fmt.Errorf("another daemon is listening on %s", path)
	}
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: path})
	if err != nil {
		return nil, err
	}
	listener.SetUnlinkOnClose(false)
	return listener, os.Chmod(path, 0o666)
}
