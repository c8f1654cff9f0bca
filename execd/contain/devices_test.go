package contain

import (
	"crypto/rand"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
)

func TestOnlyRootOpensADeniedDevice(t *testing.T) {
	host, err := Delegate("gridiron-test-" + rand.Text())
	if err != nil || os.Getuid() != 0 || host.IsV1() {
		t.Skip("needs root and cgroup v2:", err)
	}
	defer host.RemoveAll()
	if err := host.DenyDevices(EncodeDevices(DevicesAt("/dev/zero", "/dev/urandom", "/dev", "/no/such/file"))); err != nil {
		t.Fatal(err)
	}
	folder, err := os.Open(string(host))
	if err != nil {
		t.Fatal(err)
	}
	defer folder.Close()
	for uid, want := range map[uint32]string{0: "null zero full urandom", 65534: "null full"} {
		shell := exec.Command("/bin/sh", "-c", `for d in null zero full urandom; do test -e /dev/$d && (: </dev/$d || : >/dev/$d) 2>&- && echo $d; done; true`)
		shell.Dir, shell.SysProcAttr = "/", &syscall.SysProcAttr{UseCgroupFD: true, CgroupFD: int(folder.Fd()), Credential: &syscall.Credential{Uid: uid}}
		if output, err := shell.Output(); err != nil || strings.Join(strings.Fields(string(output)), " ") != want {
			t.Errorf("user %d opens %q (%v), want %q", uid, output, err, want)
		}
	}
}
