package corefile

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// Pattern is how a host names cores, as core(5) describes it.
type Pattern struct {
	Text string
	// UsesPID adds the pid to a name that lacks it.
	UsesPID bool
}

// HostPattern reads the kernel's settings.
func HostPattern() (Pattern, error) {
	text, err := os.ReadFile("/proc/sys/kernel/core_pattern")
	usesPID, _ := os.ReadFile("/proc/sys/kernel/core_uses_pid")
	return Pattern{strings.TrimSuffix(string(text), "\n"), strings.TrimSpace(string(usesPID)) == "1"}, err
}

// collectors maps part of a collector's name to how a core is had from it. PID stands for the pid.
var collectors = [][2]string{
	{"systemd", "fetch it there with: coredumpctl dump PID -o core"},
	{"apport", "look in /var/lib/apport/coredump there, or unpack its report in /var/crash with apport-unpack"},
	{"abrt", "find it there with: abrt-cli list"},
}

// collector says what takes the cores in place of a file, or gives "".
func (p Pattern) collector(pid uint32) string {
	if !strings.HasPrefix(p.Text, "|") && !strings.HasPrefix(p.Text, "@") {
		return ""
	}
	name, _, _ := strings.Cut(strings.TrimLeft(p.Text, "|@ "), " ")
	advice := "ask the administrator where that puts them"
	for _, known := range collectors {
		if strings.Contains(name, known[0]) {
			advice = strings.ReplaceAll(known[1], "PID", fmt.Sprint(pid))
		}
	}
	return fmt.Sprintf("this host pipes cores to the collector %s: %s", name, advice)
}

// glob matches the names that a process's core can have, and reports whether another's can have the same.
// All but the pid is left open, since much depends on the thread that crashed, and the core says whose it is.
func (p Pattern) glob(pid uint32) (glob string, shared bool) {
	hasPID, shared := false, true
	for rest := p.Text; rest != ""; {
		literal, after, _ := strings.Cut(rest, "%")
		if glob += quote(literal); after == "" {
			break
		}
		switch rest = after[1:]; after[0] {
		case '%':
			glob += "%"
		case 'p':
			glob, hasPID = glob+fmt.Sprint(pid), true
		case 'P', 'i', 'I':
			glob, shared = glob+"*", false
		default:
			glob += "*"
		}
	}
	if p.UsesPID && !hasPID {
		glob, hasPID = fmt.Sprint(glob, ".", pid), true
	}
	return glob, shared && !hasPID
}

var quote = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`).Replace

// within makes a glob absolute.
func within(folder, glob string) string {
	if filepath.IsAbs(glob) {
		return glob
	}
	return quote(folder) + "/" + glob
}
