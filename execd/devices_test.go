package execd

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"gridiron/execd/contain"
	"gridiron/execd/gpu"
	"gridiron/proto/pb"
)

func TestWhatARunIsDenied(t *testing.T) {
	file := t.TempDir() + "/gpus.json"
	text, _ := json.Marshal(gpu.Inventory{Vendor: gpu.NVIDIA, GPUs: []gpu.GPU{{ID: "GPU-a", Devices: []contain.Device{7}}}})
	if err := os.WriteFile(file, text, 0o600); err != nil {
		t.Fatal(err)
	}
	gpus, zero := gpu.NewMonitor(gpu.Config{InventoryFile: file}), contain.DevicesAt("/dev/zero")[0]
	for _, c := range []struct {
		hides, filtered bool
		files           []string
		want            string
	}{
		{false, true, nil, "[] 0"},
		{false, true, []string{"/dev/zero"}, fmt.Sprintf("[%d] 0", zero)},
		{true, true, []string{"/dev/zero"}, fmt.Sprintf("[7 %d] 2", zero)},
		{true, false, []string{"/dev/zero"}, "[] 2"},
	} {
		access, err := devices{"n1", gpus, c.filtered}.accessFor(t.Context(), &pb.Grant{HostHasGpus: c.hides, DeniedDevices: c.files, Allocation: &pb.Allocation{}})
		if got := fmt.Sprint(access.GetDenied(), len(access.GetVariables())); got != c.want || err != nil {
			t.Errorf("%+v: the devices and the count of variables are %s (%v)", c, got, err)
		}
	}
}

func TestTheDeviceFilterCanBeTurnedOff(t *testing.T) {
	d := &daemon{Config: Config{NoDeviceFilter: true}}
	if err := d.checkDeviceFilter(); !strings.Contains(fmt.Sprint(err), "--no-device-filter") {
		t.Errorf("got %v", err)
	}
}
