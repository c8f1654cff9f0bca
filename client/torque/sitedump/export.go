package sitedump

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"gridiron/client/cli"
	"gridiron/client/render"
	"gridiron/client/torque/torquecfg"
	"gridiron/client/torque/workdump"
	"gridiron/policy/pattern"
)

// AccountingFolder is where a dump has the daily log, as server_priv does.
const AccountingFolder = "accounting"

// Source is a running Torque.
type Source struct {
	// Bin is the folder of its commands, and Home the one that has its server_priv.
	Bin, Home string
}

var homeDir = pattern.LazyRegexp(`HomeDir:\s*(\S+)`)

// FindSource takes the first qmgr on the PATH that is not Gridiron's.
func FindSource(ctx context.Context) (*Source, error) {
	bin := render.Find(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool {
		program, err := filepath.EvalSymlinks(filepath.Join(dir, "qmgr"))
		return err == nil && filepath.IsAbs(dir) && filepath.Base(program) != "gridiron-commands"
	})
	if bin == "" {
		return nil, errors.New("there is no qmgr on the PATH but Gridiron's; add the folder of Torque's commands")
	}
	s := &Source{Bin: bin, Home: os.Getenv("PBS_HOME")}
	about, _ := exec.CommandContext(ctx, filepath.Join(bin, "qstat"), "--about").CombinedOutput() // some versions fail after printing it
	if found := homeDir().FindSubmatch(about); found != nil && s.Home == "" {
		s.Home = string(found[1])
	}
	s.Home = cmp.Or(s.Home, "/var/spool/torque")
	if _, err := os.ReadDir(filepath.Join(s.spool(), "jobs")); err != nil {
		return nil, fmt.Errorf("%s/jobs: %s; export as root on the host of pbs_server, with PBS_HOME set if its files are elsewhere", s.spool(), cli.Reason(err))
	}
	return s, nil
}

func (s *Source) spool() string { return filepath.Join(s.Home, "server_priv") }

func (s *Source) run(ctx context.Context, program string, args ...string) ([]byte, error) {
	var complaint bytes.Buffer
	command := exec.CommandContext(ctx, filepath.Join(s.Bin, program), args...)
	command.Stderr = &complaint
	text, err := command.Output()
	if err != nil {
		return nil, fmt.Errorf("%.200s: %.300s", command, cmp.Or(strings.TrimSpace(complaint.String()), err.Error()))
	}
	return text, nil
}

// Export fills a new or empty folder with a dump. If it fails, the folder is left empty.
func (s *Source) Export(ctx context.Context, dir string, takeJobs bool) (warnings []string, err error) {
	if present, _ := os.ReadDir(dir); len(present) > 0 {
		return nil, fmt.Errorf("%s is not empty; name a new folder", dir)
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, err
	}
	if err = s.exportSettings(ctx, dir); err == nil {
		warnings, err = workdump.Server{Spool: s.spool(), Run: s.run}.Export(ctx, dir, takeJobs)
	}
	// The log comes last, so that it has every job that is no longer in the spool.
	if err == nil {
		err = s.copyAccounting(filepath.Join(dir, AccountingFolder))
	}
	if err != nil {
		written, _ := os.ReadDir(dir)
		for _, entry := range written {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, entry.Name())))
		}
	}
	return warnings, err
}

func (s *Source) exportSettings(ctx context.Context, dir string) error {
	server, err := s.run(ctx, "qmgr", "-c", "print server")
	if err != nil {
		return err
	}
	states, err := s.run(ctx, "pbsnodes", "-l", "-n")
	if err != nil {
		return err
	}
	policies := []string{
		cmp.Or(os.Getenv("MAUIHOMEDIR"), "/usr/local/maui") + "/maui.cfg", "/var/spool/maui/maui.cfg", "/opt/maui/maui.cfg",
		cmp.Or(os.Getenv("MOABHOMEDIR"), "/opt/moab") + "/etc/moab.cfg",
	}
	return errors.Join(os.WriteFile(filepath.Join(dir, serverFile), server, 0o666), os.WriteFile(filepath.Join(dir, statesFile), states, 0o666),
		copyFirst(dir, filepath.Join(s.spool(), nodesFile)), copyFirst(dir, filepath.Join(s.Home, torquecfg.Name)), copyFirst(dir, policies...))
}

// copyFirst copies the first of some files that exists, if any does.
func copyFirst(dir string, paths ...string) error {
	for _, path := range paths {
		if content, err := os.ReadFile(path); !errors.Is(err, fs.ErrNotExist) {
			return cmp.Or(err, os.WriteFile(filepath.Join(dir, filepath.Base(path)), content, 0o666))
		}
	}
	return nil
}

// copyAccounting keeps the copy from other users, as server_priv does.
func (s *Source) copyAccounting(dir string) error {
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	from := filepath.Join(s.spool(), AccountingFolder)
	days, err := os.ReadDir(from)
	for _, day := range days {
		if !day.IsDir() {
			err = cmp.Or(err, copyFirst(dir, filepath.Join(from, day.Name())))
		}
	}
	return err
}
