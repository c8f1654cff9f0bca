package manual

import (
	_ "embed"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// Each shell's script only passes words to and from $SGE_ROOT/util/complete, which reads the table.
var (
	//go:embed shells/classic.bash
	bashScript string
	//go:embed shells/classic.zsh
	zshScript string
	//go:embed shells/classic.fish
	fishScript string
)

func addShellScripts(files map[string]string, classic map[string][]form) {
	commands := slices.Sorted(maps.Keys(classic))
	files["share/zsh/site-functions/_gridiron_classic"] = "#compdef " + strings.Join(commands, " ") + "\n" + zshScript
	for _, command := range commands {
		files["share/bash-completion/completions/"+command] = bashScript + "complete -F _gridiron_classic " + command + "\n"
		files["share/fish/vendor_completions.d/"+command+".fish"] = fishScript + "complete -c " + command + " -f -a '(__gridiron_classic)'\n"
	}
}

// completionTable has a line for each option: dialect, command, option, what follows it, and help.
// The line whose option is empty stands for the operands.
func completionTable(classic map[string][]form) string {
	var table strings.Builder
	for _, command := range slices.Sorted(maps.Keys(classic)) {
		for _, f := range classic[command] {
			if f.Name != command {
				continue
			}
			fmt.Fprintf(&table, "%s\t%s\t\t%s\t\n", f.dialect.key, command, values(f.Operands, ""))
			for _, option := range f.Options {
				fmt.Fprintf(&table, "%s\t%s\t%s\t%s\t%s\n", f.dialect.key, command, option.Name, values(option.Argument, option.Help), option.Help)
			}
		}
	}
	return table.String()
}

var choices = regexp.MustCompile(`^\{?(\w{1,2}(?:\|\w{1,2})+)\}?(?:,\.\.\.)?$`)

// sources lead from the name of an argument to what util/complete can list. The first that matches counts.
var sources = []struct {
	name    string
	pattern *regexp.Regexp
}{
	{"files", regexp.MustCompile(`^\W*(file|folder|script|shell|program|command)|\bpath`)},
	{"jobs", regexp.MustCompile(`^\W*job`)},
	{"queues", regexp.MustCompile(`^\W*(queue|destination)`)},
	{"environments", regexp.MustCompile(`^\W*(pe(_list)?\b|name slots)`)},
	{"projects", regexp.MustCompile(`^\W*project`)},
	{"resources", regexp.MustCompile(`^\W*resource`)},
	{"hosts", regexp.MustCompile(`^\W*(host|node\b)`)},
	{"users", regexp.MustCompile(`^\W*(user|owner)`)},
}

// nouns tell from qconf's help what its NAME stands for.
var nouns = map[string]string{"cluster queues": "queues", "parallel environments": "environments", "projects": "projects", "execution hosts": "hosts"}

// values says what can stand for an argument: a source, "=" and some words, "text", or "" if there is none.
func values(argument, help string) string {
	if argument == "" {
		return ""
	}
	if match := choices.FindStringSubmatch(argument); match != nil {
		return "=" + strings.ReplaceAll(match[1], "|", " ")
	}
	for _, source := range sources {
		if source.pattern.MatchString(strings.ToLower(argument)) {
			return source.name
		}
	}
	for noun, source := range nouns {
		if argument == "NAME,..." && strings.Contains(help, noun) {
			return source
		}
	}
	return "text"
}
