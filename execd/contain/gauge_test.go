package contain

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

const megabyte = 1 << 20

// TestMain makes the test's own program serve as a holder.
func TestMain(m *testing.M) {
	if os.Args[0] != "holder" {
		os.Exit(m.Run())
	}
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); fmt.Println() {
		var size int
		var path string
		_, _ = fmt.Sscan(lines.Text(), &size, &path)
		fd, flags := -1, syscall.MAP_PRIVATE|syscall.MAP_ANONYMOUS
		if path != "" {
			fd, _ = syscall.Open(path, syscall.O_RDWR, 0)
			flags = syscall.MAP_SHARED
		}
		memory, _ := syscall.Mmap(fd, 0, size*megabyte, syscall.PROT_READ|syscall.PROT_WRITE, flags|syscall.MAP_POPULATE)
		_ = syscall.Close(fd)
		fmt.Print(len(memory))
	}
}

// holder is a process that takes memory when it is told to.
type holder struct {
	*testing.T
	process *exec.Cmd
	orders  io.Writer
	answers io.Reader
}

func newHolder(t *testing.T) *holder {
	process := &exec.Cmd{Path: "/proc/self/exe", Args: []string{"holder"}}
	orders, _ := process.StdinPipe()
	answers, _ := process.StdoutPipe()
	must(t, process.Start())
	h := &holder{t, process, orders, answers}
	t.Cleanup(h.end)
	return h
}

func (h *holder) end() { _, _ = h.process.Process.Kill(), h.process.Wait() }

// take maps that much of a file or, given "", anonymous memory. It returns the holder's pid.
func (h *holder) take(megabytes int, path string) int {
	var taken int
	_, _ = fmt.Fprintln(h.orders, megabytes, path)
	if _, err := fmt.Fscanln(h.answers, &taken); taken != megabytes*megabyte {
		h.Fatal("a holder has mapped", taken, err)
	}
	return h.process.Process.Pid
}

func must(t *testing.T, errs ...error) {
	t.Helper()
	for _, err := range errs {
		if err != nil {
			t.Fatal(err)
		}
	}
}

func fileOf(t *testing.T, path string, megabytes int) string {
	must(t, os.WriteFile(path, []byte(strings.Repeat("x", megabytes*megabyte)), 0o600))
	return path
}

func TestAPageCountsOnce(t *testing.T) {
	file, first, second := fileOf(t, filepath.Join(t.TempDir(), "file"), 100), newHolder(t), newHolder(t)
	pids := []int{first.take(1, ""), second.take(1, "")}
	var gauge Gauge
	base := int(gauge.Measure(pids).Resident / megabyte)
	expect := func(when string, least, most int) {
		t.Helper()
		if got := int(gauge.Measure(pids).Resident/megabyte) - base; got < least-10 || got > most+10 {
			t.Errorf("%s, they have gained %d MiB, want %d to %d", when, got, least, most)
		}
	}
	for _, h := range []*holder{first, second} {
		h.take(100, file)
		h.take(50, "")
	}
	gauge.pace = Pace{}
	expect("with one file", 200, 200)
	newHolder(t).take(100, file)
	gauge.pace = Pace{}
	expect("with a file that a stranger maps too", 200, 200)

	gauge.pace.paidUntil = time.Now().Add(time.Hour)
	second.take(40, "")
	expect("with more memory since the scan", 240, 240)
	second.take(100, file)
	pids = append(pids, newHolder(t).take(100, file))
	expect("with more mappings since the scan", 240, 240)
	second.end()
	expect("after an exit", 150-base, 150)
}

func TestAFileThatOneProcessMapsSeveralTimesCountsOnce(t *testing.T) {
	file, h := fileOf(t, filepath.Join(t.TempDir(), "file"), 100), newHolder(t)
	pids := []int{h.take(100, file)}
	once := new(Gauge).Measure(pids)
	h.take(100, file)
	h.take(100, file)
	if thrice := new(Gauge).Measure(pids); once.Aliased || !thrice.Aliased || thrice.Resident < 100*megabyte || thrice.Resident > once.Resident+10*megabyte {
		t.Errorf("mapped once it gives %+v, and three times %+v", once.Memory, thrice.Memory)
	}
}

func TestASampleHasEachChildWithItsDescendants(t *testing.T) {
	shell, child := start(t, withChild)
	large := newHolder(t).take(60, "")
	sample := new(Gauge).Measure([]int{shell.Process.Pid, child, large})
	small, big := sample.Children[shell.Process.Pid], sample.Children[large]
	if len(sample.Children) != 2 || small.Resident == 0 || small.Resident > 20*megabyte || big.Resident < 60*megabyte || sample.Largest != big.Largest {
		t.Errorf("got %+v", sample)
	}
	if size := ResidentSize(large); size < 55*megabyte || size > big.Largest+5*megabyte {
		t.Error("its resident size is", size)
	}
}

func TestWorkIsHeldToItsShareOfTheTime(t *testing.T) {
	pace := Pace{paidUntil: time.Now().Add(paceFactor * paceCredit)}
	if !pace.Do(func() { time.Sleep(10 * time.Millisecond) }) || time.Until(pace.paidUntil) < 0 {
		t.Error("work within the credit was refused, or not charged")
	}
	pace.paidUntil = time.Now().Add(time.Hour)
	pace.Do(func() { t.Error("work beyond the credit was done") })
}

func TestDiskUseCountsEachFileOnceAndNothingElsewhere(t *testing.T) {
	top, outside := t.TempDir(), t.TempDir()
	in := func(name string) string { return filepath.Join(top, name) }
	must(t, os.MkdirAll(in("a/b"), 0o700))
	must(t, os.Link(fileOf(t, in("a/b/file"), 1), in("twin")), os.Symlink(outside, in("link")), syscall.Mkfifo(in("pipe"), 0o600))
	must(t, os.Truncate(fileOf(t, in("sparse"), 0), 1<<30))
	var pids []int
	for path, megabytes := range map[string]int{in("unnamed"): 2, filepath.Join(outside, "unnamed"): 4} {
		for range 2 {
			_, pid := start(t, "exec 3<$0; "+withChild, func(c *exec.Cmd) { c.Args = append(c.Args, fileOf(t, path, megabytes)) })
			pids = append(pids, pid)
		}
		must(t, os.Remove(path))
	}
	fileOf(t, filepath.Join(outside, "file"), 8)
	want := uint64(3)
	if os.Getuid() == 0 { // only root may follow a mapping to its file
		pids, want = append(pids, newHolder(t).take(16, fileOf(t, in("mapped"), 16))), want+16
		must(t, os.Remove(in("mapped")))
	}
	if got := new(DiskGauge).Measure(top, slices.Concat(pids, pids)); (got+megabyte/2)/megabyte != want {
		t.Errorf("got %d bytes, want %d MiB", got, want)
	}
	if got := DiskUse(in("link"), nil); got != 0 {
		t.Error("a link in the folder's place has", got)
	}
}
