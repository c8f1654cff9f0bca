package sitedump

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"gridiron/client/cli"
	"gridiron/client/sge"
)

// spool is where and how a Grid Engine's master keeps its state, as its bootstrap file says.
type spool struct{ dir, method, params string }

func readSpool(root string) (s spool, _ error) {
	fields := map[string]*string{"qmaster_spool_dir": &s.dir, "spooling_method": &s.method, "spooling_params": &s.params}
	err := cli.EachLine(sge.CommonFile(root, "bootstrap"), func(line string) error {
		if name := strings.Fields(line)[0]; fields[name] != nil {
			*fields[name] = strings.TrimSpace(line[len(name):])
		}
		return nil
	})
	return s, err
}

// scriptReader gives the way to read a job's script, which no command of Grid Engine shows.
func (s *Source) scriptReader(from spool) (func(ctx context.Context, job uint64) ([]byte, error), error) {
	switch from.method {
	case "classic":
		return func(_ context.Context, job uint64) ([]byte, error) {
			return os.ReadFile(filepath.Join(from.dir, "job_scripts", fmt.Sprint(job)))
		}, nil
	case "berkeleydb":
		process, err := from.databaseUser()
		return func(ctx context.Context, job uint64) ([]byte, error) {
			command := s.command(context.WithoutCancel(ctx), s.program("spooledit"), "dump", fmt.Sprint("JOBSCRIPT:", job))
			command.Dir, command.SysProcAttr = "/", process
			script, _, err := output(command)
			return bytes.TrimSuffix(script, []byte("\n")), errors.Join(err, ctx.Err()) // spooledit has added the line end
		}, err
	}
	return nil, fmt.Errorf("scripts can be read from classic and berkeleydb spooling, and this Grid Engine has %q", from.method)
}

// databaseUser says how to run spooledit without harming the master, whose database it joins as a writer.
// As root it would leave a log file that the master cannot open, and if it were interrupted it would leave locks.
func (s spool) databaseUser() (*syscall.SysProcAttr, error) {
	database, err := os.Stat(filepath.Join(s.params, "sge_job"))
	if err != nil {
		return nil, fmt.Errorf("spooledit can share only a local Berkeley DB that is not private, and spooling_params is %q", s.params)
	}
	pid, _ := os.ReadFile(filepath.Join(s.dir, "qmaster.pid"))
	if program, _ := os.ReadFile(filepath.Join("/proc", string(bytes.TrimSpace(pid)), "comm")); string(program) != "sge_qmaster\n" {
		return nil, errors.New("spooledit can share the Berkeley DB only where sge_qmaster runs, so export on the master host")
	}
	process, owner := &syscall.SysProcAttr{Setpgid: true}, database.Sys().(*syscall.Stat_t)
	if int(owner.Uid) != os.Geteuid() {
		process.Credential = &syscall.Credential{Uid: owner.Uid, Gid: owner.Gid}
	}
	return process, nil
}
