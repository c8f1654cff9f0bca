package sitedump

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

func TestScriptsAreReadOnlyWhereThatCannotHarmTheMaster(t *testing.T) {
	root := t.TempDir()
	must(t, os.Chmod(filepath.Dir(root), 0o755))
	write := func(name, text string) {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o755))
		must(t, os.WriteFile(filepath.Join(root, name), []byte(text), 0o755))
	}
	read := func(method, params string) []string {
		write("default/common/bootstrap", fmt.Sprintf("qmaster_spool_dir %s/spool\nspooling_method\t%s\nspooling_params  %s\n", root, method, params))
		master, err := readSpool(root)
		must(t, err)
		script, err := (&Source{Qconf: root + "/bin/lx-amd64/qconf", root: root}).scriptReader(master)
		if err != nil {
			return []string{err.Error()}
		}
		text, err := script(t.Context(), 7)
		return []string{fmt.Sprintf("%q %v", text, err)}
	}
	write("spool/job_scripts/7", "echo")
	write("db/sge_job", "")
	write("utilbin/lx-amd64/spooledit", "#!/bin/sh\necho $2 as $(id -u)\n")
	requireLine(t, read("classic", "a;b"), `"echo" <nil>`)
	requireLine(t, read("postgres", ""), `has "postgres"`)
	requireLine(t, read("berkeleydb", root+"/db;private"), "not private")
	requireLine(t, read("berkeleydb", root+"/db"), "export on the master host")

	master := exec.CommandContext(t.Context(), "/bin/sh", "-c", "printf sge_qmaster >/proc/$$/comm; echo; read line")
	input, _ := master.StdinPipe()
	ready, _ := master.StdoutPipe()
	must(t, master.Start())
	defer func() { _, _ = input.Close(), master.Wait() }()
	_, err := ready.Read(make([]byte, 1))
	must(t, err)
	write("spool/qmaster.pid", fmt.Sprintln(master.Process.Pid))
	owner := os.Getuid()
	if owner == 0 {
		owner = 4321
		must(t, os.Chown(root+"/db/sge_job", owner, owner))
	}
	requireLine(t, read("berkeleydb", root+"/db"), fmt.Sprintf(`"JOBSCRIPT:7 as %d" <nil>`, owner))
}
