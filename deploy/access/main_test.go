// Package access tests who may do what, against real daemons in this process, over their sockets and TLS on the loopback.
//
// The users are made up, and a stand-in for getent knows them. Between hosts any of them can be
// named. On a socket the kernel names the caller, so there the tests are all of them if they run as
// root, and otherwise only the owner.
package access

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"
	"time"

	"gridiron/proto/pb"
)

// timeout only bounds a test that would hang.
const timeout = time.Minute

var (
	root     = user("root", 0)
	owner    = user("owner", cmp.Or(uint32(os.Getuid()), 61001))
	other    = user("other", 61002)
	operator = user("operator", 61003)
	manager  = user("manager", 61004)
	users    = []*pb.User{root, owner, other, operator, manager}
)

func user(name string, uid uint32) *pb.User {
	return &pb.User{Name: name, Uid: uid, Gid: uint32(os.Getgid()), Group: "staff", Groups: []string{"staff"}}
}

const getent = `#!/bin/sh
case $2 in
passwd) exec awk -F: -v key="$3" '$1 == key || $3 == key' "${0%/*}/passwd" ;;
initgroups) echo "$3" ;;
group) echo "staff:x:$3:" ;;
esac
`

// prefix holds the shepherd, and the stand-in.
var prefix string

func TestMain(m *testing.M) {
	var err error
	if prefix, err = os.MkdirTemp("", "gridiron-access"); err == nil {
		err = install()
	}
	status := 1
	if err == nil {
		status = m.Run()
	} else {
		fmt.Fprintln(os.Stderr, err)
	}
	_ = os.RemoveAll(prefix)
	os.Exit(status)
}

func install() error {
	build := exec.Command("go", "build", "-trimpath", "-tags", "grpcnotrace", "-o", prefix+"/lib/gridiron/libexec/", "gridiron/execd/cmd/gridiron-shepherd")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("go build: %w\n%s", err, output)
	}
	var passwd []byte
	for _, u := range users {
		passwd = fmt.Appendf(passwd, "%s:x:%d:%d::/:/bin/sh\n", u.Name, u.Uid, u.Gid)
	}
	return errors.Join(os.Chmod(prefix, 0o755),
		os.WriteFile(filepath.Join(prefix, "passwd"), passwd, 0o644),
		os.WriteFile(filepath.Join(prefix, "getent"), []byte(getent), 0o755),
		os.Setenv("PATH", prefix+":"+os.Getenv("PATH")))
}

// canBe reports whether the kernel would take this process for a user.
func canBe(u *pb.User) bool { return u != nil && (os.Getuid() == 0 || u == owner) }

// as runs connect on a thread that has the user's uid.
func as(u *pb.User, connect func()) {
	become := func(uid uint32) {
		if _, _, errno := syscall.RawSyscall(syscall.SYS_SETRESUID, ^uintptr(0), uintptr(uid), ^uintptr(0)); errno != 0 {
			panic(errno)
		}
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	become(u.Uid)
	defer become(uint32(os.Getuid()))
	connect()
}

// must is for setting up, where a failure leaves nothing to test.
func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(timeout); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}
