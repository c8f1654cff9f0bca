package qsub

import (
	"fmt"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/term"

	"gridiron/client/session"
	sge "gridiron/client/sge/submit"
	"gridiron/policy/options"
)

// sessionVariable has the job and the display that a copy of qsh is to stay with.
const sessionVariable = "GRIDIRON_QSH"

// Qsh opens an xterm as a job. It returns once the job has started, and leaves a copy of itself to forward the display.
func (p Program) Qsh(args []string) int {
	own := sge.NewQsub(options.Qsh, p.Describe)
	var job session.Job
	_, err := fmt.Sscanf(os.Getenv(sessionVariable), "%d %q", &job.ID, &job.Display)
	if err != nil {
		return p.submit(args, own, nil)
	}
	if job.Cluster, err = p.Dial(); err != nil {
		return own.Exit(err)
	}
	return own.Exit(own.Detached(job, job.Attach(own.Context(), false, true)))
}

// attachInBackground starts that copy. A terminal still hears what goes wrong, but no reader of a pipe is kept waiting.
func attachInBackground(job session.Job) error {
	copied := exec.Command("/proc/self/exe")
	copied.Args[0], copied.SysProcAttr = "qsh", &syscall.SysProcAttr{Setsid: true}
	copied.Env = append(os.Environ(), fmt.Sprintf("%s=%d %q", sessionVariable, job.ID, job.Display))
	if term.IsTerminal(syscall.Stderr) {
		copied.Stderr = os.Stderr
	}
	return copied.Start()
}
