package contain

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
	"github.com/cilium/ebpf/link"
	"github.com/opencontainers/cgroups"
	"golang.org/x/sys/unix"
)

// Device is a device as the kernel knows it, whatever its file is called. From the top, it has 8 bits of type, 24 of major number and 32 of minor number.
type Device uint64

const typeShift, majorShift = 56, 32

// DevicesAt gives the devices that those files stand for. It leaves out a file that is missing or is no device.
func DevicesAt(paths ...string) (devices []Device) {
	types := map[uint32]Device{unix.S_IFBLK: unix.BPF_DEVCG_DEV_BLOCK, unix.S_IFCHR: unix.BPF_DEVCG_DEV_CHAR}
	for _, path := range paths {
		var stat unix.Stat_t
		if unix.Stat(path, &stat) == nil && types[stat.Mode&unix.S_IFMT] != 0 {
			devices = append(devices, types[stat.Mode&unix.S_IFMT]<<typeShift|Device(unix.Major(stat.Rdev))<<majorShift|Device(unix.Minor(stat.Rdev)))
		}
	}
	return devices
}

// WithMinor gives another device of the same driver.
func (d Device) WithMinor(minor uint32) Device { return d>>majorShift<<majorShift | Device(minor) }

// EncodeDevices gives devices in the form that pb.DeviceAccess and DenyDevices take.
func EncodeDevices(devices []Device) (numbers []uint64) {
	for _, device := range devices {
		numbers = append(numbers, uint64(device))
	}
	return numbers
}

// DenyDevices keeps the cgroup's members from opening those Devices, for as long as the cgroup exists.
// Root is let through: a prolog may have to reset any card, and root could leave the cgroup anyway.
func (c Cgroup) DenyDevices(denied []uint64) error {
	if c == "" {
		return errors.New("it takes a cgroup")
	}
	return c.version().denyDevices(denied)
}

// denyDevices would stop root too, so what starts as root stays out of this hierarchy.
func (c v1) denyDevices(denied []uint64) error {
	if !c.has(devicesController) {
		return c.enable(devicesController)
	}
	for _, device := range denied {
		kind := 'c'
		if device>>typeShift == unix.BPF_DEVCG_DEV_BLOCK {
			kind = 'b'
		}
		rule := fmt.Sprintf("%c %d:%d rw", kind, device%(1<<typeShift)>>majorShift, uint32(device))
		if err := cgroups.WriteFile(c[devicesController], "devices.deny", rule); err != nil {
			return err
		}
	}
	return nil
}

func (c v2) denyDevices(denied []uint64) error {
	cgroup, err := os.Open(string(c))
	if err != nil {
		return err
	}
	defer cgroup.Close()
	program, err := ebpf.NewProgram(&ebpf.ProgramSpec{Name: "gridiron_device", Type: ebpf.CGroupDevice, Instructions: deviceFilter(denied)})
	if err != nil {
		return fmt.Errorf("the kernel refuses a device filter: %w", err)
	}
	defer program.Close()
	// With this flag the filters above the cgroup still apply, and a container may add its own below.
	return link.RawAttachProgram(link.RawAttachProgramOptions{Target: int(cgroup.Fd()), Program: program, Attach: ebpf.AttachCGroupDevice, Flags: unix.BPF_F_ALLOW_MULTI})
}

// CheckDeviceFilter says why the runs of a cgroup from Delegate cannot be denied devices, if they cannot.
func (c Cgroup) CheckDeviceFilter() error {
	trial := c.ForRun(0) // runs count from 1
	folder, err := trial.Make()
	if err != nil {
		return err
	} else if folder != nil {
		defer func() { _, _ = folder.Close(), trial.Remove() }()
	}
	return trial.DenyDevices([]uint64{0})
}

// deviceFilter is a program that is given a bpf_cgroup_dev_ctx, and returns whether the access is allowed.
func deviceFilter(denied []uint64) asm.Instructions {
	const (
		// The fields of the context. The first has the access in its upper half, and the device's type in its lower.
		accessAndType, major, minor = 0, 4, 8
		opening                     = (unix.BPF_DEVCG_ACC_READ | unix.BPF_DEVCG_ACC_WRITE) << 16
		context, device, scratch    = asm.R1, asm.R2, asm.R3
	)
	program := asm.Instructions{
		asm.LoadMem(device, context, accessAndType, asm.Word),
		asm.Mov.Reg(scratch, device),
		asm.And.Imm(scratch, opening),
		asm.JEq.Imm(scratch, 0, "allow"),
		asm.LSh.Imm(device, typeShift),
		asm.LoadMem(scratch, context, major, asm.Word),
		asm.LSh.Imm(scratch, majorShift),
		asm.Or.Reg(device, scratch),
		asm.LoadMem(scratch, context, minor, asm.Word),
		asm.Or.Reg(device, scratch),
	}
	for _, d := range denied {
		program = append(program, asm.LoadImm(scratch, int64(d), asm.DWord), asm.JEq.Reg(device, scratch, "denied"))
	}
	return slices.Concat(program, asm.Instructions{
		asm.Ja.Label("allow"),
		asm.FnGetCurrentUidGid.Call().WithSymbol("denied"),
		asm.LSh.Imm(asm.R0, 32), // which leaves the user id
		asm.JEq.Imm(asm.R0, 0, "allow"),
		asm.Mov.Imm(asm.R0, 0),
		asm.Return(),
		asm.Mov.Imm(asm.R0, 1).WithSymbol("allow"),
		asm.Return(),
	})
}
