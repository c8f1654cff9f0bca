package stack

import (
	"debug/elf"
	"encoding/binary"
	"errors"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/prometheus/procfs"

	"gridiron/proto/pb"
)

// The bounds on a snapshot. A stack is copied from its innermost frame outwards.
const (
	maxMainStack   = 16 << 20
	maxThreadStack = 256 << 10
	maxStacks      = 32 << 20
	maxCopied      = maxStacks + 8<<20
	maxLibraries   = 4096
)

const word = 8

var pageSize = uint64(os.Getpagesize())

// image is the few pages of a process that unwinding needs. Code and symbols are in the files that it has mapped.
// The owner can forge all that is read here, so every walk is bounded.
type image struct {
	core
	pid      int
	memory   *os.File
	mappings []*procfs.ProcMap
	pages    map[uint64][]byte
}

func openImage(process procfs.Proc) (*image, error) {
	m := &image{pid: process.PID, pages: map[uint64][]byte{}}
	var err error
	if m.mappings, err = process.ProcMaps(); err == nil {
		m.auxiliary, err = os.ReadFile(procPath(m.pid, "auxv"))
	}
	if err == nil {
		m.memory, err = os.Open(procPath(m.pid, "mem"))
	}
	return m, err
}

// keepStacks copies the stacks. Only this step needs the threads to be stopped.
func (m *image) keepStacks(threads []*thread) error {
	machine, known := thisMachine()
	m.machine, m.threads = machine.id, threads
	most := uint64(maxMainStack)
	for _, t := range threads {
		if !known || len(t.registers) != machine.registers*word {
			return errors.New("it is not a 64-bit program of a kind whose stacks can be read")
		}
		m.keepStack(binary.NativeEndian.Uint64(t.registers[machine.stackPointer*word:]), most)
		most = maxThreadStack
	}
	return nil
}

// complete adds the pages that identify the program and its libraries. Those may have to come from a file server.
func (m *image) complete() *pb.Snapshot {
	m.keepLinkMap(m.auxiliary)
	// The link leads to the program even if that has been rebuilt since.
	link, root := procPath(m.pid, "exe"), foreignRoot(m.pid)
	program, _ := os.Readlink(link)
	for _, mapping := range m.mappings {
		start, end := uint64(mapping.StartAddr), uint64(mapping.EndAddr)
		switch {
		case mapping.Pathname == "[vdso]":
			m.keep(start, end-start)
		// A device's memory is not touched, nor is the memory that ranks share.
		case strings.HasPrefix(mapping.Pathname, "/") && mapping.Perms.Private && !isDevice(mapping.Pathname):
			m.files = append(m.files, mapping)
			if mapping.Pathname == program && strings.HasSuffix(program, " (deleted)") {
				mapping.Pathname = link
			} else {
				mapping.Pathname = root + mapping.Pathname
			}
			if mapping.Offset == 0 {
				m.keep(start, pageSize) // the headers, with the build id
			}
		}
	}
	m.segments = m.joinPages()
	return &pb.Snapshot{Core: m.encode(), Program: []byte(link)}
}

func isDevice(path string) bool {
	return strings.HasPrefix(path, "/dev/") && !strings.HasPrefix(path, "/dev/shm/")
}

// foreignRoot is the path to the root folder of a process in a container, and is empty for any other process.
func foreignRoot(pid int) string {
	own, _ := os.Readlink("/proc/self/ns/mnt")
	if its, _ := os.Readlink(procPath(pid, "ns/mnt")); its == own {
		return ""
	}
	return procPath(pid, "root")
}

// keep copies the pages of a range, up to the first that cannot be read.
func (m *image) keep(start, size uint64) {
	for page := start &^ (pageSize - 1); page < start+size && uint64(len(m.pages))*pageSize < maxCopied; page += pageSize {
		if m.pages[page] == nil {
			content := make([]byte, pageSize)
			if _, err := m.memory.ReadAt(content, int64(page)); err != nil {
				return
			}
			m.pages[page] = content
		}
	}
}

// word keeps a word and gives it, or 0 if there is none.
func (m *image) word(address uint64) uint64 {
	address &^= word - 1
	m.keep(address, word)
	if page := m.pages[address&^(pageSize-1)]; page != nil {
		return binary.NativeEndian.Uint64(page[address%pageSize:])
	}
	return 0
}

func (m *image) keepStack(pointer, most uint64) {
	const redZone = 512 // a leaf function may use what lies just below the pointer
	for _, mapping := range m.mappings {
		if start, end := uint64(mapping.StartAddr), uint64(mapping.EndAddr); start <= pointer && pointer < end && uint64(len(m.pages))*pageSize < maxStacks {
			start = max(start, pointer-redZone)
			m.keep(start, min(end-start, most))
		}
	}
}

// keepLinkMap keeps the dynamic linker's list of libraries, and the pointers that lead to it. gdb finds the libraries by that list.
func (m *image) keepLinkMap(auxiliary []byte) {
	const (
		atHeaders, atHeaderCount = 3, 5
		headerSize, maxHeaders   = 7 * word, 64
		maxName                  = 4096
	)
	values := map[uint64]uint64{}
	for ; len(auxiliary) >= 2*word; auxiliary = auxiliary[2*word:] {
		values[binary.NativeEndian.Uint64(auxiliary)] = binary.NativeEndian.Uint64(auxiliary[word:])
	}
	addresses := map[elf.ProgType]uint64{}
	for i := range min(values[atHeaderCount], maxHeaders) {
		header := values[atHeaders] + i*headerSize
		addresses[elf.ProgType(uint32(m.word(header)))] = m.word(header + 2*word)
	}
	if addresses[elf.PT_DYNAMIC] == 0 {
		return
	}
	entry := values[atHeaders] - addresses[elf.PT_PHDR] + addresses[elf.PT_DYNAMIC]
	debug := uint64(0)
	for end := entry + pageSize; entry < end && m.word(entry) != uint64(elf.DT_NULL); entry += 2 * word {
		if m.word(entry) == uint64(elf.DT_DEBUG) {
			debug = m.word(entry + word)
		}
	}
	// Both struct r_debug and struct link_map begin with at most six words that are public.
	m.keep(debug, 6*word)
	for link, n := m.word(debug+word), 0; link != 0 && n < maxLibraries; link, n = m.word(link+3*word), n+1 {
		m.keep(link, 6*word)
		m.keep(m.word(link+word), maxName)
	}
}

// joinPages joins the pages that follow each other in one mapping.
func (m *image) joinPages() (segments []segment) {
	starts := map[uint64]bool{}
	for _, mapping := range m.mappings {
		starts[uint64(mapping.StartAddr)] = true
	}
	for _, page := range slices.Sorted(maps.Keys(m.pages)) {
		if starts[page] || m.pages[page-pageSize] == nil {
			segments = append(segments, segment{address: page})
		}
		last := &segments[len(segments)-1]
		last.pages = append(last.pages, m.pages[page])
	}
	return segments
}
