package procwatch

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"os"
	"slices"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// ringBytes is the size of the buffer for one processor's records, unless a page is larger.
const ringBytes = 8 << 10

// perfEvents hears of every fork and exec among one thread's descendants, from a perf event that counts nothing
// and that they inherit. Unlike the process connector it works in namespaces, and tells of no other job.
type perfEvents struct {
	// rings has a buffer for each processor, which the kernel requires of an inherited event.
	rings []ring
}

type ring struct {
	fd     int
	mapped []byte
}

type eventKind uint8

const (
	forked eventKind = iota
	// The name in an executed event is the kernel's short name for the program. In a mapped event it is the path of a file with code in it.
	executed
	mapped
	exited
	lost
)

type event struct {
	kind        eventKind
	pid, parent int
	name        string
	time        uint64
}

// openPerfEvents follows the calling thread.
func openPerfEvents() (*perfEvents, error) {
	attributes := unix.PerfEventAttr{
		Type: unix.PERF_TYPE_SOFTWARE, Config: unix.PERF_COUNT_SW_DUMMY, Size: unix.PERF_ATTR_SIZE_VER5,
		Bits: unix.PerfBitInherit | unix.PerfBitExcludeKernel | unix.PerfBitExcludeHv | unix.PerfBitTask | unix.PerfBitComm |
			unix.PerfBitCommExec | unix.PerfBitMmap | unix.PerfBitSampleIDAll | unix.PerfBitUseClockID | unix.PerfBitWatermark,
		Sample_type: unix.PERF_SAMPLE_TIME, Clockid: unix.CLOCK_MONOTONIC, Wakeup: 1,
	}
	p := new(perfEvents)
	for processor := 0; ; processor++ {
		r, err := openRing(&attributes, 0, processor, max(ringBytes, os.Getpagesize()))
		switch {
		case errors.Is(err, unix.ENODEV): // this processor is offline
		case errors.Is(err, unix.EINVAL) && len(p.rings) > 0: // there are no more processors
			return p, nil
		case err != nil:
			p.close()
			return nil, os.NewSyscallError("perf_event_open", err)
		default:
			p.rings = append(p.rings, r)
		}
	}
}

func openRing(attributes *unix.PerfEventAttr, pid, processor, size int) (r ring, err error) {
	if r.fd, err = unix.PerfEventOpen(attributes, pid, processor, -1, unix.PERF_FLAG_FD_CLOEXEC); err != nil {
		return r, err
	}
	if r.mapped, err = unix.Mmap(r.fd, 0, os.Getpagesize()+size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED); err != nil {
		_ = unix.Close(r.fd)
	}
	return r, err
}

func (r ring) close() { _, _ = unix.Munmap(r.mapped), unix.Close(r.fd) }

func (p *perfEvents) close() {
	for _, r := range p.rings {
		r.close()
	}
}

// wallTime converts the time of a record.
func wallTime(monotonic uint64) time.Time {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now)
	return time.Now().Add(time.Duration(int64(monotonic) - now.Nano()))
}

func (p *perfEvents) descriptors() (fds []int) {
	for i := 0; p != nil && i < len(p.rings); i++ {
		fds = append(fds, p.rings[i].fd)
	}
	return fds
}

// read gives what has happened since the last call, in order.
func (p *perfEvents) read() (all []event) {
	for i := 0; p != nil && i < len(p.rings); i++ {
		all = parseRecords(all, p.rings[i].take())
	}
	slices.SortStableFunc(all, func(x, y event) int { return cmp.Compare(x.time, y.time) })
	return all
}

func (r ring) take() []byte {
	control := (*unix.PerfEventMmapPage)(unsafe.Pointer(&r.mapped[0])) //nolint:gosec // the kernel's layout
	data, head, tail := r.mapped[os.Getpagesize():], atomic.LoadUint64(&control.Data_head), control.Data_tail
	if head == tail {
		return nil
	}
	records := make([]byte, head-tail)
	copy(records[copy(records, data[tail%uint64(len(data)):]):], data)
	atomic.StoreUint64(&control.Data_tail, head)
	return records
}

// parseRecords reads the layouts in perf_event_open(2). Each has a header, and ends with its time.
func parseRecords(all []event, records []byte) []event {
	const headerSize, timeSize, commName, mmapName = 8, 8, 8, 32
	order := binary.NativeEndian
	for len(records) > 0 {
		kind, flags, size := order.Uint32(records), order.Uint16(records[4:]), order.Uint16(records[6:])
		body := records[headerSize : size-timeSize]
		item := event{pid: int(order.Uint32(body)), time: order.Uint64(records[size-timeSize:])}
		records = records[size:]
		switch {
		case kind == unix.PERF_RECORD_FORK && order.Uint32(body) == order.Uint32(body[8:]): // else it is a thread
			item.kind, item.parent = forked, int(order.Uint32(body[4:]))
		case kind == unix.PERF_RECORD_COMM && flags&unix.PERF_RECORD_MISC_COMM_EXEC != 0:
			item.kind, item.name = executed, upToNul(body[commName:])
		case kind == unix.PERF_RECORD_MMAP:
			item.kind, item.name = mapped, upToNul(body[mmapName:])
		case kind == unix.PERF_RECORD_EXIT && order.Uint32(body) == order.Uint32(body[8:]):
			item.kind = exited
		case kind == unix.PERF_RECORD_LOST:
			item.kind = lost
		default:
			continue
		}
		all = append(all, item)
	}
	return all
}

func upToNul(text []byte) string {
	text, _, _ = bytes.Cut(text, []byte{0})
	return string(text)
}
