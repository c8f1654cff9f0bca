package spawn

import (
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// maxProcessors is the most that Linux can be built for. A unix.CPUSet holds only 1,024.
const maxProcessors = 8192

// Processors lists those that the caller may run on.
func Processors() ([]uint32, error) {
	var mask [maxProcessors / 64]uint64
	if _, _, errno := unix.RawSyscall(unix.SYS_SCHED_GETAFFINITY, 0, unsafe.Sizeof(mask), uintptr(unsafe.Pointer(&mask))); errno != 0 {
		return nil, errno
	}
	var processors []uint32
	for processor := range uint32(maxProcessors) {
		if mask[processor/64]&(1<<(processor%64)) != 0 {
			processors = append(processors, processor)
		}
	}
	return processors, nil
}

func maskOf(processors []uint32) []uint64 {
	if len(processors) == 0 {
		return nil
	}
	mask := make([]uint64, slices.Max(processors)/64+1)
	for _, processor := range processors {
		mask[processor/64] |= 1 << (processor % 64)
	}
	return mask
}
