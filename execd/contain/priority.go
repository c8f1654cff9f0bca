package contain

import (
	"fmt"
	"strconv"
	"syscall"

	"github.com/prometheus/procfs"
)

// Thread is what the kernel schedules.
type Thread struct {
	ID, Session, Nice int
	// Runnable is set if it has a processor, or waits for one.
	Runnable bool
}

// Threads lists the threads of the caller's run.
func Threads(c Cgroup) (threads []Thread) {
	add := func(stat procfs.ProcStat) {
		threads = append(threads, Thread{ID: stat.PID, Session: stat.Session, Nice: stat.Nice, Runnable: stat.State == "R"})
	}
	for _, pid := range Processes(c) {
		process, err := procfs.NewProc(pid)
		if err != nil {
			continue
		}
		stat, err := process.Stat()
		if err == nil && stat.NumThreads == 1 {
			add(stat)
			continue
		}
		all, _ := procfs.AllThreads(pid)
		for _, thread := range all {
			if stat, err := thread.Stat(); err == nil {
				add(stat)
			}
		}
	}
	return threads
}

// SetNice sets the thread's nice value. Only root may lower one.
func (t Thread) SetNice(nice int) error { return syscall.Setpriority(syscall.PRIO_PROCESS, t.ID, nice) }

// SetSessionNice sets the nice value of the thread's session as a whole. Under autogroup scheduling, which most kernels
// use outside the cpu controller, sessions compete by that, and a thread's own value counts only within its session.
func (t Thread) SetSessionNice(nice int) error {
	return overwrite(fmt.Sprintf("/proc/%d/autogroup", t.ID), strconv.Itoa(nice))
}
