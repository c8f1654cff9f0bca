package stack

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"runtime"

	"github.com/prometheus/procfs"
)

// machine describes the kernel's elf_gregset_t, in words.
type machine struct {
	id                      elf.Machine
	registers, stackPointer int
}

func thisMachine() (machine, bool) {
	m, known := map[string]machine{
		"amd64":   {elf.EM_X86_64, 27, 19},
		"arm64":   {elf.EM_AARCH64, 34, 31},
		"riscv64": {elf.EM_RISCV, 32, 2},
	}[runtime.GOARCH]
	return m, known
}

// The kinds of note that package elf has no names for.
const (
	noteAuxiliary elf.NType = 6
	noteFiles     elf.NType = 0x46494c45
)

// core is laid out as the kernel lays out a core file: a header, a table of segments, the notes, and memory.
type core struct {
	machine   elf.Machine
	threads   []*thread
	auxiliary []byte
	files     []*procfs.ProcMap
	segments  []segment
}

type segment struct {
	address uint64
	pages   [][]byte
}

// encoder lays out a core. It cannot fail, since it writes values of fixed sizes to memory.
type encoder struct{ bytes.Buffer }

func (e *encoder) put(value any) { _ = binary.Write(e, binary.LittleEndian, value) }

func (e *encoder) align(to int) { e.Write(make([]byte, -e.Len()&(to-1))) }

func (e *encoder) note(kind elf.NType, content []byte) {
	const owner = "CORE\x00"
	e.put([]uint32{uint32(len(owner)), uint32(len(content)), uint32(kind)})
	e.WriteString(owner)
	e.align(4)
	e.Write(content)
	e.align(4)
}

func (c core) encode() []byte {
	notes := c.notes()
	header := elf.Header64{
		Type: uint16(elf.ET_CORE), Machine: uint16(c.machine), Version: uint32(elf.EV_CURRENT),
		Ehsize: uint16(binary.Size(elf.Header64{})), Phentsize: uint16(binary.Size(elf.Prog64{})), Phnum: uint16(1 + len(c.segments)),
	}
	copy(header.Ident[:], append([]byte(elf.ELFMAG), byte(elf.ELFCLASS64), byte(elf.ELFDATA2LSB), byte(elf.EV_CURRENT)))
	header.Phoff = uint64(header.Ehsize)

	var e encoder
	e.put(header)
	offset := header.Phoff + uint64(header.Phnum)*uint64(header.Phentsize)
	e.put(elf.Prog64{Type: uint32(elf.PT_NOTE), Off: offset, Filesz: uint64(len(notes)), Align: 4})
	offset = (offset + uint64(len(notes)) + pageSize - 1) &^ (pageSize - 1)
	for _, s := range c.segments {
		size := uint64(len(s.pages)) * pageSize
		e.put(elf.Prog64{Type: uint32(elf.PT_LOAD), Flags: uint32(elf.PF_R), Off: offset, Vaddr: s.address, Filesz: size, Memsz: size, Align: pageSize})
		offset += size
	}
	e.Write(notes)
	e.align(int(pageSize))
	e.Grow(int(offset) - e.Len())
	for _, s := range c.segments {
		for _, page := range s.pages {
			e.Write(page)
		}
	}
	return e.Bytes()
}

func (c core) notes() []byte {
	// Where struct elf_prstatus and struct elf_prpsinfo have the fields that matter.
	const (
		statusID, statusRegisters = 32, 112
		infoID, infoSize          = 24, 136
	)
	var e encoder
	for _, t := range c.threads {
		status := make([]byte, statusRegisters+len(t.registers)+word)
		binary.LittleEndian.PutUint32(status[statusID:], uint32(t.id))
		copy(status[statusRegisters:], t.registers)
		e.note(elf.NT_PRSTATUS, status)
	}
	info := make([]byte, infoSize)
	binary.LittleEndian.PutUint32(info[infoID:], uint32(c.threads[0].id))
	e.note(elf.NT_PRPSINFO, info)
	e.note(noteAuxiliary, c.auxiliary)

	var files encoder
	files.put([]uint64{uint64(len(c.files)), pageSize})
	for _, file := range c.files {
		files.put([]uint64{uint64(file.StartAddr), uint64(file.EndAddr), uint64(file.Offset) / pageSize})
	}
	for _, file := range c.files {
		files.WriteString(file.Pathname + "\x00")
	}
	e.note(noteFiles, files.Bytes())
	return e.Bytes()
}
