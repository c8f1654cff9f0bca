package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

var nodes = []string{"node1", "node2", "node3"}

// cluster is a server and its nodes as separate processes, so that a test can kill one.
type cluster struct {
	dir string
	// address is a loopback address that no other cluster has, so that every daemon keeps its port across a restart.
	address string
	daemons map[string]*exec.Cmd
	// daemonEnv is added to the variables of the daemons.
	daemonEnv []string
}

// emptyCluster has no daemon yet.
func emptyCluster() (*cluster, error) {
	// Not the script's own folder, whose path may be too long for a socket.
	dir, err := os.MkdirTemp("/tmp", "gridiron-e2e")
	return &cluster{dir: dir, address: fmt.Sprintf("127.%d.%d.%d", 1+rand.N(254), rand.N(256), 1+rand.N(254)), daemons: map[string]*exec.Cmd{}}, err
}

func newCluster() (*cluster, error) {
	c, err := emptyCluster()
	dir := c.dir
	if err := errors.Join(err, c.start("server")); err != nil {
		return c, err
	}
	for _, node := range nodes {
		err := c.shell(`mkdir -p "$2/tmp" && gridiron token | gridiron join --state "$2" --name "$1" && qconf -ah "$1"`, node, filepath.Join(dir, node))
		if err := errors.Join(err, c.start(node)); err != nil {
			return c, err
		}
	}
	return c, c.shell(`until [ "$(qselect | wc -l)" = 3 ]; do sleep 0.02; done
		qconf -rattr queue tmpdir "/tmp,[node1=$1/node1/tmp],[node2=$1/node2/tmp],[node3=$1/node3/tmp]" all.q`, dir)
}

func (c *cluster) variables() []string {
	return []string{
		"PATH=" + filepath.Join(prefix, "bin") + ":" + os.Getenv("PATH"),
		"GORACE=atexit_sleep_ms=0",
		"GRIDIRON_SOCKET=" + filepath.Join(c.dir, "server", "server.sock"),
	}
}

func (c *cluster) shell(script string, args ...string) error {
	command := exec.Command("timeout", append([]string{fmt.Sprint(patience.Seconds()), "sh", "-c", script, "sh"}, args...)...)
	command.Env = c.variables()
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", script, err, output)
	}
	return nil
}

func (c *cluster) start(name string) error {
	dir := filepath.Join(c.dir, name)
	arguments := []string{"server", "--listen", c.address + ":6460", "--http", c.address + ":6470"}
	if number, isNode := strings.CutPrefix(name, "node"); isNode {
		arguments = []string{"execd", "--slots", "2", "--listen", c.address + ":646" + number, "--http", c.address + ":647" + number}
	} else if number := strings.TrimPrefix(name, "server"); number != "" {
		arguments = []string{"server", "--listen", c.address + ":648" + number, "--http", c.address + ":649" + number}
	}
	log, err := os.OpenFile(filepath.Join(c.dir, "log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	daemon := exec.Command(filepath.Join(prefix, "bin", "gridiron"), append(arguments, "--state", dir, "--run", dir)...)
	daemon.Env, daemon.Stderr = append(os.Environ(), c.daemonEnv...), log
	if err := daemon.Start(); err != nil {
		return err
	}
	c.daemons[name] = daemon
	return nil
}

func (c *cluster) crash(name string) {
	_ = c.daemons[name].Process.Kill()
	_ = c.daemons[name].Wait()
	delete(c.daemons, name)
}

// stop deletes the jobs that are left, and halts.
func (c *cluster) stop(log func(...any)) error {
	var errs []error
	for _, name := range append([]string{"server"}, nodes...) {
		if c.daemons[name] == nil {
			errs = append(errs, c.start(name))
		}
	}
	errs = append(errs, c.shell(`qdel -u '*'; while qstat -u '*' | grep -q .; do sleep 0.05; done`))
	return errors.Join(append(errs, c.halt(log))...)
}

// halt ends the daemons, and fails if any of them saw a race or panicked.
func (c *cluster) halt(log func(...any)) error {
	var errs []error
	for name, daemon := range c.daemons {
		_ = daemon.Process.Signal(syscall.SIGTERM)
		overdue := time.AfterFunc(patience, func() { _ = daemon.Process.Signal(syscall.SIGQUIT) })
		// One that was started a moment ago may not be handling signals yet.
		if err := daemon.Wait(); err != nil && daemon.ProcessState.Exited() {
			errs = append(errs, fmt.Errorf("%s: %w", name, err))
		}
		overdue.Stop()
	}
	written, _ := os.ReadFile(filepath.Join(c.dir, "log"))
	log(string(written))
	if bytes.Contains(written, []byte("DATA RACE")) || bytes.Contains(written, []byte("panic:")) {
		errs = append(errs, errors.New("a daemon or a shepherd reported a fault"))
	}
	return errors.Join(append(errs, os.RemoveAll(c.dir))...)
}
