package submit

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"gridiron/client/cli"
	"gridiron/client/script"
	"gridiron/client/torque/torquecfg"
	"gridiron/execd/host/passwd"
	"gridiron/proto/wire"
)

// What a site does to every submit: the defaults of its torque.cfg, and its submit filter.

// defaults gives torque.cfg as the weakest source of options.
func (c command) defaults(site torquecfg.Config) (given source) {
	for _, d := range site.Defaults {
		given = append(given, setting{d.Place, c.option(d.Letter), d.Value})
	}
	for _, remark := range site.Unknown {
		given = append(given, warning(script.Place{}, remark))
	}
	if site.AnyFolder {
		given = append(given, setting{option: &option{apply: flag(func(r *request) *bool { return &r.anyFolder })}})
	}
	if site.SendUID {
		given = append(given, setting{option: c.option('v'), value: fmt.Sprint("PBS_O_UID=", os.Getuid())})
	}
	if site.SendGroup {
		given = append(given, setting{option: &option{apply: setCurrentGroup}})
	}
	return given
}

func setCurrentGroup(r *request, _ string) error {
	names, err := passwd.GroupNames(context.Background(), uint32(os.Getgid()))
	if err != nil {
		return exit{exitFailure, "cannot name your group: " + err.Error()}
	}
	r.Spec.Group = names[0]
	return nil
}

// filterRejects is the exit status by which a filter refuses a job on purpose.
const filterRejects = 255

// filter gives the script as the site's filter leaves it. For a job without a script, the filter gets the -l options as directives.
func (q *Qsub) filter(file *script.File) (*script.File, error) {
	if q.site.Filter == "" {
		return file, nil
	}
	input := file
	if file == nil {
		input = &script.File{Name: q.site.Filter, Content: q.line.asDirectives('l')}
	}
	// A call that starts again in gridiron-commands brings the output along, so the filter runs once.
	key := "|" + q.site.Filter
	if _, ran := script.Pipes[key]; !ran {
		output, err := runFilter(q.site.Filter, q.args, input.Content)
		if err != nil {
			return nil, err
		}
		script.Pipes[key] = output
	}
	if file != nil && len(bytes.TrimSpace(file.Content)) > 0 && len(bytes.TrimSpace(script.Pipes[key])) == 0 {
		return nil, exit{exitFailure, fmt.Sprintf("the submit filter %s printed no script", q.site.Filter)}
	}
	filtered, err := script.Read(input.Name, bytes.NewReader(script.Pipes[key]), wire.MaxScript)
	if err != nil {
		return nil, exit{exitFailure, fmt.Sprintf("the output of the submit filter %s: %v", q.site.Filter, err)}
	}
	return filtered, nil
}

func runFilter(path string, args []string, input []byte) ([]byte, error) {
	if _, err := os.Stat(path); err != nil {
		return nil, exit{exitFailure, fmt.Sprintf("invalid submit filter: %q: %s", path, cli.Reason(err))}
	}
	// Through a shell, as in Torque, a filter needs no #! line. The shell does not read the user's words.
	command := exec.Command("/bin/sh", append([]string{"-c", `exec "$0" "$@"`, path}, args...)...)
	command.Stdin, command.Stderr = bytes.NewReader(input), os.Stderr
	output, err := command.Output()
	if ended, ok := errors.AsType[*exec.ExitError](err); ok && ended.ExitCode() == filterRejects {
		return nil, exit{exitFailure, "Your job has been administratively rejected by the queueing system."}
	} else if err != nil {
		return nil, exit{exitFailure, fmt.Sprintf("submit filter returned an error code, aborting job submission: %s: %v", path, err)}
	}
	return output, nil
}

// asDirectives writes the settings of one option as a script would have them.
func (s source) asDirectives(letter byte) (text []byte) {
	for _, given := range s {
		if given.letter != letter {
			continue
		}
		value := strings.ReplaceAll(given.value, "\n", " ")
		if strings.ContainsAny(value, " \t\"'\\#") {
			value = quote(value)
		}
		text = fmt.Appendf(text, "%s -%c %s\n", usualPrefix, letter, value)
	}
	return text
}

func quote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }
