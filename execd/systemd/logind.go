package systemd

import (
	"cmp"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"gridiron/execd/contain"
)

// When a user's last session on a host ends, logind removes all of their shared memory, semaphores and
// message queues, unless RemoveIPC is off (logind.conf(5)). A job is no session, so what a job uses is removed too.

// dropIn is in /run, so that it needs no package and goes with the next boot.
const (
	dropIn     = "run/systemd/logind.conf.d/60-gridiron.conf"
	dropInText = "# Written by gridiron execd, so that a logout does not remove the shared memory of the user's jobs.\n[Login]\nRemoveIPC=no\n"
)

// configFolders are in order of priority: a file hides those of the same name in later folders.
var configFolders = []string{"etc/systemd", "run/systemd", "usr/local/lib/systemd", "usr/lib/systemd"}

// Logind is the login manager of the system with that root folder.
type Logind string

func (l Logind) path(parts ...string) string {
	return filepath.Join(string(l), filepath.Join(parts...))
}

// Installed reports whether the system has a logind.
func (l Logind) Installed() bool {
	return slices.ContainsFunc([]string{"usr/lib", "lib"}, func(lib string) bool {
		_, err := os.Stat(l.path(lib, "systemd/systemd-logind"))
		return err == nil
	})
}

// configFiles are in the order in which logind reads them.
func (l Logind) configFiles() []string {
	main, dropIns := "", map[string]string{}
	for _, folder := range configFolders {
		if _, err := os.Stat(l.path(folder, "logind.conf")); err == nil {
			main = cmp.Or(main, l.path(folder, "logind.conf"))
		}
		paths, _ := filepath.Glob(l.path(folder, "logind.conf.d/*.conf"))
		for _, path := range paths {
			dropIns[filepath.Base(path)] = cmp.Or(dropIns[filepath.Base(path)], path)
		}
	}
	files := []string{main}
	for _, name := range slices.Sorted(maps.Keys(dropIns)) {
		files = append(files, dropIns[name])
	}
	return files
}

// RemovesIPC gives the setting, and the last file that sets it, if any does.
func (l Logind) RemovesIPC() (removes bool, file string) {
	removes = true
	for _, path := range l.configFiles() {
		text, _ := os.ReadFile(path)
		for line := range strings.Lines(string(text)) {
			if name, value, _ := strings.Cut(line, "="); strings.TrimSpace(name) == "RemoveIPC" {
				removes, file = !slices.Contains([]string{"0", "no", "n", "false", "f", "off"}, strings.ToLower(strings.TrimSpace(value))), path
			}
		}
	}
	return removes, file
}

// KeepIPC turns RemoveIPC off, which takes root. An administrator's drop-in with a later name still has the last word.
func (l Logind) KeepIPC() error {
	path := l.path(dropIn)
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(dropInText), 0o644))
}

// ReloadLogind makes a running logind read its files again. SIGHUP does that, and does not harm sessions.
func ReloadLogind() (err error) {
	for _, process := range contain.Named("systemd-logind") {
		err = errors.Join(err, syscall.Kill(process.PID, syscall.SIGHUP))
	}
	return err
}
