package corefile

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"math"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

const hole = 8 << 20

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// dump writes a core as the kernel does: to a new file, with a hole in its memory. It leaves out the last cut bytes.
func dump(t *testing.T, path string, pid uint32, cut int64) {
	info := make([]byte, 136)
	binary.LittleEndian.PutUint32(info[24:], pid)
	var core bytes.Buffer
	for _, part := range []any{
		elf.Header64{Ident: [16]byte{0x7f, 'E', 'L', 'F', 2, 1, 1}, Type: uint16(elf.ET_CORE), Version: 1, Phoff: 64, Ehsize: 64, Phentsize: 56, Phnum: 2},
		elf.Prog64{Type: uint32(elf.PT_NOTE), Off: 176, Filesz: 20 + 336 + 20 + 136},
		elf.Prog64{Type: uint32(elf.PT_LOAD), Off: 4096, Filesz: hole},
		[]uint32{5, 336, uint32(elf.NT_PRSTATUS)}, []byte("CORE\x00\x00\x00\x00"), make([]byte, 336),
		[]uint32{5, 136, uint32(elf.NT_PRPSINFO)}, []byte("CORE\x00\x00\x00\x00"), info,
	} {
		must(0, binary.Write(&core, binary.LittleEndian, part))
	}
	_ = os.Remove(path)
	must(0, os.MkdirAll(filepath.Dir(path), 0o700))
	must(0, os.WriteFile(path, core.Bytes(), 0o600))
	must(0, os.Truncate(path, 4096+hole-cut))
	t.Cleanup(func() { _ = os.Remove(path) })
}

func TestEachPatternLeadsToTheCore(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "odd [name]*")
	elsewhere := t.TempDir()
	for pattern, name := range map[Pattern]string{
		{"core", true}:                     dir + "/core.42",
		{"core.%p", true}:                  dir + "/core.42",
		{"core-%e-%s-%u-%g-%P-%t", false}:  dir + "/core-worker thread-11-7-7-9042-1700000000",
		{"cores/100%%[%h]%p%", false}:      dir + "/cores/100%[node1]42",
		{elsewhere + "/%E.%p.dump", false}: elsewhere + "/!opt!solver.42.dump",
		{elsewhere + "/%u/core.%i", false}: elsewhere + "/7/core.43",
	} {
		dump(t, name, 42, 0)
		core, err := Search{Pattern: pattern, PID: 42, Folders: []string{"", "/nowhere", dir}}.Find()
		if err != nil {
			t.Fatalf("%v: %v", pattern, err)
		}
		if path := must(core.Keep(t.Context(), "kept", nil)); path != name || core.Defect != "" {
			t.Errorf("%v: kept as %s, with the flaw %q", pattern, path, core.Defect)
		}
		core.Close()
		must(0, os.Remove(name))
	}
}

func TestAMissingCoreIsExplained(t *testing.T) {
	dir, shared := t.TempDir(), t.TempDir()
	dump(t, shared+"/core", 43, 0)
	must(0, syscall.Mkfifo(dir+"/core", 0o600))
	limit := func(soft, hard uint64) *unix.Rlimit { return &unix.Rlimit{Cur: soft, Max: hard} }
	plain := Pattern{Text: "core"}
	for want, search := range map[string]Search{
		"collector /usr/lib/systemd/systemd-coredump: fetch it there with: coredumpctl dump 42": {Pattern: Pattern{Text: "|/usr/lib/systemd/systemd-coredump %P %u"}},
		"/var/lib/apport/coredump":          {Pattern: Pattern{Text: "|/usr/share/apport/apport -p%p -- %E"}, Limit: limit(0, 0)},
		"abrt-cli":                          {Pattern: Pattern{Text: "|/usr/libexec/abrt-hook-ccpp %s"}},
		"/run/cores: ask the administrator": {Pattern: Pattern{Text: "@@/run/cores"}},
		"core_pattern is empty":             {},
		"its limit on cores was 0":          {Pattern: plain, Limit: limit(0, math.MaxUint64)},
		"its hard limit on cores was 0":     {Pattern: plain, Limit: limit(0, 0)},
		"too low":                           {Pattern: plain, Limit: limit(1024, 1024)},
		"is the core of process 43":         {Pattern: plain, Folders: []string{shared}},
		"no core was found at " + dir:       {Pattern: plain, Folders: []string{dir}},
	} {
		search.PID = 42
		if _, err := search.Find(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestACoreThatWasCutShortSaysSo(t *testing.T) {
	dir := t.TempDir()
	dump(t, dir+"/core", 42, 1<<20)
	core := must(Search{Pattern: Pattern{Text: "core"}, PID: 42, Folders: []string{dir}, Limit: &unix.Rlimit{Cur: 7 << 20, Max: 7 << 20}}.Find())
	defer core.Close()
	if !strings.Contains(core.Defect, "lacks its last 1") || !strings.Contains(core.Defect, "h_core") {
		t.Error(core.Defect)
	}
}

func TestCoresOfOneNameAreAllKept(t *testing.T) {
	dir := t.TempDir()
	kept := map[uint32]string{}
	for pid := uint32(1); pid <= 2; pid++ {
		dump(t, dir+"/core", pid, 0)
		core := must(Search{Pattern: Pattern{Text: "core"}, PID: pid, Folders: []string{dir}}.Find())
		kept[pid] = must(core.Keep(t.Context(), "kept", nil))
		core.Close()
	}
	for pid, path := range kept {
		file, whose, _ := open(path)
		file.Close()
		if whose != pid {
			t.Errorf("%s is of process %d, not %d", path, whose, pid)
		}
	}
}

func TestACoreOutlivesItsScratchFolder(t *testing.T) {
	scratch, folder := t.TempDir(), t.TempDir()
	dump(t, scratch+"/deep/down/core", 42, 0)
	want := must(os.ReadFile(scratch + "/deep/down/core"))
	core := must(Search{Pattern: Pattern{Text: "core"}, PID: 42, Scratch: scratch}.Find())
	defer core.Close()
	// With no name left it cannot be linked, just as across file systems.
	must(0, os.RemoveAll(scratch+"/deep"))
	if _, err := core.Keep(t.Context(), "kept", []string{"/nowhere"}); err == nil {
		t.Error("kept nowhere")
	}
	path := must(core.Keep(t.Context(), "kept", []string{"/nowhere", folder}))
	if path != folder+"/kept" || !bytes.Equal(must(os.ReadFile(path)), want) {
		t.Errorf("%s differs", path)
	}
	if blocks := must(os.Stat(path)).Sys().(*syscall.Stat_t).Blocks; blocks*512 > hole/2 {
		t.Errorf("the hole was filled: %d blocks", blocks)
	}
}
