package gpu

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"gridiron/execd/contain"
	"gridiron/proto/pb"
)

// host is a folder that stands for a host's root, with a stand-in for nvidia-smi.
type host struct {
	*Monitor
	t    *testing.T
	root string
	log  strings.Builder
}

const threeCards = `0 GPU-a 2 NVIDIA_A100-SXM4-80GB 81920 100 50 Disabled
1 GPU-b 0 NVIDIA_A100-SXM4-80GB 81920 200 25 Disabled
2 GPU-c 1 Tesla_T4 15360 0 0 [N/A]
`

// newHost has no nvidia-smi if it is given no cards. Its device files are links to devices that anybody has.
func newHost(t *testing.T, cards string) *host {
	h := &host{t: t, root: t.TempDir()}
	for _, program := range []string{"bash", "awk", "sleep"} {
		path, err := exec.LookPath(program)
		h.must(err)
		h.link("bin/"+program, path)
	}
	t.Setenv("PATH", h.root+"/bin")
	if cards != "" {
		standIn, err := filepath.Abs("../../deploy/conformance/programs/nvidia-smi")
		h.must(err)
		h.link("bin/nvidia-smi", standIn)
		h.set("cards", cards)
	}
	for file, device := range map[string]string{"nvidia0": "null", "nvidia1": "zero", "nvidia2": "full", "nvidia-caps/nvidia-cap1": "tty", "dri/renderD128": "null", "dri/card1": "random", "dri/renderD129": "zero"} {
		h.link("dev/"+file, "/dev/"+device)
	}
	h.restart(true)
	return h
}

func (h *host) must(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatal(err)
	}
}

func (h *host) path(name string) string {
	path := filepath.Join(h.root, name)
	h.must(os.MkdirAll(filepath.Dir(path), 0o755))
	return path
}

func (h *host) link(name, target string) { h.must(os.Symlink(target, h.path(name))) }

func (h *host) write(name, text string) { h.must(os.WriteFile(h.path(name), []byte(text), 0o755)) }

func (h *host) set(table, text string) { h.write("bin/nvidia-smi.d/"+table, text) }

func (h *host) replaceSMI(script string) {
	h.must(os.RemoveAll(h.path("bin/nvidia-smi")))
	h.write("bin/nvidia-smi", "#!/bin/sh\n"+script)
}

func (h *host) restart(anyHeld bool) {
	h.Monitor = NewMonitor(Config{
		Root: h.root, InventoryFile: h.path("gpus.json"), UsageFile: h.path("usage.json"),
		Log: slog.New(slog.NewTextHandler(&h.log, nil)), Changed: func() {},
	})
	h.renumber = !anyHeld
}

// want surveys, and compares the GPUs as NUMBER=ID, with a ! after a lost one.
func (h *host) want(want string) *Inventory {
	h.t.Helper()
	h.round(h.t.Context())
	var got []string
	for _, g := range h.Inventory().GPUs {
		got = append(got, fmt.Sprint(g.Number, "=", g.ID, strings.Repeat("!", min(1, len(g.Fault)))))
	}
	if strings.Join(got, " ") != want {
		h.t.Fatalf("got %q, want %q; the problem is %q", got, want, h.Inventory().Problem)
	}
	return h.Inventory()
}

// wantView compares the first variable of a run with those GPUs, without the device filter and with it.
func (h *host) wantView(open, filtered string, numbers ...uint32) {
	h.t.Helper()
	inv := h.Inventory()
	if a, b := inv.Variables(numbers, nil)[0].Value, inv.Variables(numbers, inv.Denied(numbers, nil))[0].Value; string(a) != open || string(b) != filtered {
		h.t.Errorf("a run with %v is told %q and %q, want %q and %q", numbers, a, b, open, filtered)
	}
}

func (h *host) devices(files ...string) []contain.Device {
	for i := range files {
		files[i] = h.path("dev/" + files[i])
	}
	return contain.DevicesAt(files...)
}

func (h *host) wantDenied(want []contain.Device, numbers ...uint32) {
	h.t.Helper()
	if got := h.Inventory().Denied(numbers, nil); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		h.t.Errorf("a run with %v is denied %x, want %x", numbers, got, want)
	}
}

func TestWholeCards(t *testing.T) {
	h := newHost(t, threeCards)
	h.write("proc/driver/nvidia/gpus/0000:01:00.0/information", "Model: \t\t A100\nGPU UUID: \t GPU-a\nBus Location: \t 0000:01:00.0\nDevice Minor: \t 2\n")
	report := h.want("0=GPU-a 1=GPU-b 2=GPU-c").Report()
	if g := report.Found[2]; g.Model != "Tesla_T4" || g.MemoryBytes != 15360<<20 || report.Problem != "" {
		t.Errorf("got %v", report)
	}
	h.wantDenied(h.devices("nvidia0", "nvidia1"), 0)
	h.wantDenied(h.devices("nvidia0", "nvidia1", "nvidia2"))
	h.wantView("", "")
	h.wantView("1,2", "0,1", 2, 1, 2)
	h.wantView("0,7", "0,7", 0, 7)

	h.set("calls", "")
	h.want("0=GPU-a 1=GPU-b 2=GPU-c")
	if calls, _ := os.ReadFile(h.path("bin/nvidia-smi.d/calls")); strings.Count(string(calls), "\n") != 1 {
		t.Errorf("a later survey asks:\n%s", calls)
	}
}

func TestWhatNvidiaSMIDoesNotTellIsUnknown(t *testing.T) {
	h := newHost(t, "")
	h.replaceSMI(`printf '0, GPU-a\n1, GPU-b\n'`)
	h.must(os.RemoveAll(h.path("dev")))
	if report := h.want("0=GPU-a 1=GPU-b").Report(); report.Problem != "" || report.Found[1].Model != "" {
		t.Errorf("got %v", report)
	}
	h.wantView("1", "1", 1) // no device is known, so none is denied
}

func TestAWarningIsNoLoss(t *testing.T) {
	h := newHost(t, "")
	h.replaceSMI(`printf '0, GPU-a\nWARNING: infoROM is corrupted at gpu 0000:01:00.0\n'; exit 14`)
	if problem := h.want("0=GPU-a").Problem; problem != "" {
		t.Errorf("the problem is %q", problem)
	}
}

func TestAHostWithoutGPUsReportsNothing(t *testing.T) {
	h := newHost(t, "")
	for _, script := range []string{"", "echo No devices were found; exit 6", "echo NVIDIA-SMI has failed; exit 9"} {
		if script != "" {
			h.replaceSMI(script)
		}
		if report := h.want("").Report(); report != nil || h.log.Len() > 0 {
			t.Errorf("%q: got %v, and the log %s", script, report, &h.log)
		}
		h.wantView("3", "3", 3)
	}
	h.write("sys/bus/pci/devices/0000:01:00.0/vendor", "0x10de\n")
	h.write("sys/bus/pci/devices/0000:01:00.0/class", "0x030200\n")
	if problem := h.want("").Problem; !strings.Contains(problem, "has failed") {
		t.Errorf("with a card but no driver, the problem is %q", problem)
	}
}

func TestMIGSlices(t *testing.T) {
	h := newHost(t, strings.Replace(threeCards, "25 Disabled", "25 Enabled", 1))
	h.set("slices", "1 0 3g.40gb MIG-x 2 0 40192\n1 1 1g.10gb MIG-y 9 0 9728\n")
	h.write("proc/driver/nvidia-caps/mig-minors", "config 1\ngpu0/gi2/access 21\ngpu0/gi2/ci0/access 22\ngpu0/gi9/access 84\ngpu0/gi9/ci0/access 85\ngpu1/gi9/access 219\n")
	if g := h.want("0=GPU-a 1=MIG-x 2=GPU-c 3=MIG-y").GPUs[3]; g.Model != "NVIDIA_A100-SXM4-80GB_MIG_1g.10gb" || g.Memory != 9728<<20 {
		t.Errorf("got %+v", g)
	}
	capability := h.devices("nvidia-caps/nvidia-cap1")[0]
	h.wantDenied(append(h.devices("nvidia1", "nvidia2"), capability.WithMinor(84), capability.WithMinor(85)), 1)
	h.wantView("MIG-y", "MIG-y", 3)
	h.wantView("GPU-c", "GPU-c", 2)

	h.set("lost", "1")
	h.want("0=GPU-a 1=MIG-x! 2=GPU-c 3=MIG-y!")
	h.set("lost", "")
	h.set("slices", "1 0 1g.10gb MIG-y 9 0 9728\n")
	h.want("0=GPU-a 2=GPU-c 3=MIG-y")
	h.restart(true)
	h.want("0=GPU-a 2=GPU-c 3=MIG-y")
	h.restart(false)
	h.want("0=GPU-a 1=MIG-y 2=GPU-c")
	h.set("slices", "")
	h.want("0=GPU-a 2=GPU-c")
	h.wantDenied(h.devices("nvidia0", "nvidia1"), 0)
	h.set("slices", "1 0 7g.80gb MIG-z 0 0 80384\n")
	h.want("0=GPU-a 1=MIG-z 2=GPU-c")
}

func TestALostCard(t *testing.T) {
	for _, driver := range []string{"new", "old"} {
		t.Run(driver, func(t *testing.T) {
			h := newHost(t, threeCards)
			h.set(driver, "")
			h.set("lost", "1")
			if problem := h.want("0=GPU-a 2=GPU-c").Problem; !strings.Contains(problem, "Unable to determine") {
				t.Errorf("for a card that was never seen, the problem is %q", problem)
			}
			h.wantView("GPU-c", "GPU-c", 2)
			h.set("lost", "")
			h.want("0=GPU-a 1=GPU-b 2=GPU-c")

			h.set("lost", "1")
			if inv := h.want("0=GPU-a 1=GPU-b! 2=GPU-c"); inv.Problem != "" || !strings.Contains(inv.Lost()[0].Fault, "Unable to determine") {
				t.Errorf("got %+v", inv)
			}
			h.wantView("0", "0", 0)
			h.wantView("GPU-c", "0", 2)
			h.restart(true)
			h.want("0=GPU-a 1=GPU-b! 2=GPU-c")
			h.set("lost", "")
			h.want("0=GPU-a 1=GPU-b 2=GPU-c")
			if log := h.log.String(); strings.Count(log, "a GPU is lost") != 2 || strings.Count(log, "a GPU is back") != 1 {
				t.Errorf("the log is:\n%s", log)
			}
		})
	}
}

func TestACardThatIsGoneAfterABootIsLostUntilItIsReplaced(t *testing.T) {
	h := newHost(t, threeCards)
	h.want("0=GPU-a 1=GPU-b 2=GPU-c")
	h.set("cards", "0 GPU-a 0 T4 1 0 0 Disabled\n1 GPU-c 1 T4 1 0 0 Disabled\n")
	h.restart(false)
	h.want("0=GPU-a 1=GPU-b! 2=GPU-c")
	h.wantView("1", "0", 2)
	h.wantDenied(h.devices("nvidia1"), 0)
	h.set("cards", strings.Replace(threeCards, "GPU-b", "GPU-new", 1))
	h.restart(false)
	h.want("0=GPU-a 1=GPU-new 2=GPU-c")
}

func TestACardThatNeedsAResetIsLost(t *testing.T) {
	h := newHost(t, threeCards)
	h.want("0=GPU-a 1=GPU-b 2=GPU-c")
	h.replaceSMI(`printf '0, GPU-a\n1, GPU-b\n2, GPU-c, T4, 15360, 0, [N/A], Enabled, [GPU requires reset], [N/A]\n'`)
	if fault := h.want("0=GPU-a 1=GPU-b 2=GPU-c!").GPUs[2].Fault; !strings.Contains(fault, "card 2: GPU requires reset") {
		t.Errorf("the fault is %q", fault)
	}
}

func TestAHungDriverHoldsNobodyUp(t *testing.T) {
	h := newHost(t, threeCards)
	h.want("0=GPU-a 1=GPU-b 2=GPU-c")
	h.set("hung", "")
	h.restart(true)
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	h.Start(ctx, true)
	if lost := h.Inventory().Lost(); len(lost) != 3 {
		t.Errorf("before the driver has answered, only %v are kept from jobs", lost)
	}

	h.restart(true)
	program := &h.nvidia.(*nvidia).smi
	program.timeout = 50 * time.Millisecond
	h.want("0=GPU-a! 1=GPU-b! 2=GPU-c!")
	h.must(os.Remove(h.path("bin/nvidia-smi.d/hung")))
	program.timeout, program.abandoned = time.Minute, nil
	h.want("0=GPU-a 1=GPU-b 2=GPU-c")

	program.abandoned, _ = os.FindProcess(os.Getpid()) // as one that no signal can end
	if _, err := program.run(t.Context(), "-L"); !errors.Is(err, errHung) {
		t.Errorf("beside one that is stuck, another gives %v", err)
	}
}

func (h *host) addKFDNode(node, location, render int, unique uint64) {
	folder := fmt.Sprint(kfdNodes, "/", node)
	h.write(folder+"/properties", fmt.Sprintf("cpu_cores_count 0\nsimd_count 440\ngfx_target_version 90010\nlocation_id %d\ndomain 0\ndrm_render_minor %d\nunique_id %d\n", location, render, unique))
	h.write(folder+"/gpu_id", fmt.Sprintln(5000+node))
	h.write(folder+"/mem_banks/0/properties", "heap_type 1\nsize_in_bytes 68702699520\n")
}

func TestAMD(t *testing.T) {
	h := newHost(t, "")
	h.write(kfdNodes+"/0/properties", "cpu_cores_count 64\nsimd_count 0\n")
	h.addKFDNode(9, 0xc100, 128, 0xabc)
	h.addKFDNode(10, 0x2900, 129, 0xdef)
	for file, text := range map[string]string{"product_name": "AMD Instinct MI250X", "gpu_busy_percent": "80", "mem_info_vram_used": "4096", "drm/card1/dev": "226:1"} {
		h.write("sys/class/drm/renderD128/device/"+file, text+"\n")
	}
	inv := h.want("0=0000:c1:00.0 1=0000:29:00.0")
	if a, b := inv.GPUs[0], inv.GPUs[1]; a.Model != "AMD_Instinct_MI250X" || b.Model != "gfx90a" || b.Memory != 68702699520 {
		t.Errorf("got %+v", inv)
	}
	h.wantDenied(h.devices("dri/renderD128", "dri/card1"), 1)
	h.wantView("1", "0", 1)
	var got []string
	for _, v := range inv.Variables([]uint32{1}, nil) {
		got = append(got, fmt.Sprintf("%s=%s", v.Name, v.Value))
	}
	if strings.Join(got, " ") != "ROCR_VISIBLE_DEVICES=1 HIP_VISIBLE_DEVICES=0 CUDA_VISIBLE_DEVICES=0 GPU_DEVICE_ORDINAL=0" {
		t.Errorf("got %q", got)
	}

	h.Begin(1, []uint32{0}, os.Getpid())
	h.want("0=0000:c1:00.0 1=0000:29:00.0")
	h.wantUse(1, 0.8, 4096)
	h.must(os.RemoveAll(h.path(kfdNodes + "/9")))
	h.want("0=0000:c1:00.0! 1=0000:29:00.0")
	h.wantView("0", "0", 1)

	h.addKFDNode(11, 0x2901, 130, 0xdef)
	h.write(fmt.Sprintf("sys/class/kfd/kfd/proc/%d/vram_5011", os.Getpid()), "777\n")
	if g := h.want("0=0000:c1:00.0! 1=0000:29:00.0 2=0000:29:00.1").GPUs[2]; g.UUID != "" {
		t.Errorf("a partition has its card's UUID: %+v", g)
	}
	h.Begin(2, []uint32{2}, os.Getpid())
	h.round(t.Context())
	h.wantUse(2, -1, 777)
}

// wantUse ends a run long after its last sample, and compares how busy its GPUs were. -1 stands for unknown.
func (h *host) wantUse(run uint64, busy float64, memory uint64) {
	h.t.Helper()
	result := &pb.Result{Run: run, Usage: &pb.Usage{}, Ended: timestamppb.New(time.Now().Add(100 * time.Hour))}
	h.End(result)
	got := -1.0
	if result.Usage.GpuTime != nil {
		got = result.Usage.GpuTime.AsDuration().Hours() / 100
	}
	if math.Abs(got-busy) > 0.01 || result.Usage.PeakGpuMemoryBytes != memory {
		h.t.Errorf("run %d: got %v, want %.2f busy and %d bytes", run, result.Usage, busy, memory)
	}
}

func TestARunIsChargedForItsOwnCardsAcrossARestart(t *testing.T) {
	h := newHost(t, threeCards)
	h.round(t.Context())
	h.Begin(1, []uint32{0, 1}, 1)
	h.Begin(2, []uint32{2}, 1)
	h.round(t.Context())
	h.set("cards", strings.Replace(threeCards, "200 25", "50 100", 1))
	h.restart(true)
	h.Begin(1, []uint32{0, 1}, 1)
	h.round(t.Context())
	h.wantUse(1, 1.5, 300<<20)
	h.wantUse(2, 0, 0)
	h.wantUse(3, -1, 0)
	h.Forget(1)
	h.wantUse(1, -1, 0)
}

func TestOnASharedCardOrASliceARunIsChargedForItsProcesses(t *testing.T) {
	h := newHost(t, strings.Replace(threeCards, "25 Disabled", "25 Enabled", 1))
	h.set("slices", "1 0 3g.40gb MIG-x 2 0 40192\n1 1 1g.10gb MIG-y 9 0 9728\n")
	other := exec.CommandContext(t.Context(), "sleep", "600")
	h.must(other.Start())
	t.Cleanup(func() { _ = other.Wait() })
	self, child := os.Getpid(), other.Process.Pid
	h.set("processes", fmt.Sprintf("0 %d 10 30\n0 %d 20 40\n0 1 500 -\n1 %[2]d 7 -\n", self, child))
	h.round(t.Context())
	h.Begin(1, []uint32{0}, self)
	h.Begin(2, []uint32{0}, child)
	h.Begin(3, []uint32{1, 3}, child)
	h.round(t.Context())
	h.wantUse(1, 0.7, 30<<20)
	h.wantUse(2, 0.4, 20<<20)
	h.wantUse(3, -1, 7<<20)
}

func TestAFailedRunHasTheCardsCheckedBeforeTheNext(t *testing.T) {
	h := newHost(t, threeCards)
	h.round(t.Context())
	h.Begin(1, []uint32{1}, 1)
	h.set("lost", "1")
	h.End(&pb.Result{Run: 1, Verdict: &pb.Verdict{ExitStatus: 1}})
	if fresh, _ := h.freshSince(time.Time{}); fresh {
		t.Error("the survey from before the failure is trusted")
	}
	h.want("0=GPU-a 1=GPU-b! 2=GPU-c")
	if fresh, _ := h.freshSince(time.Time{}); !fresh {
		t.Error("the survey from after the failure is not trusted")
	}
}
