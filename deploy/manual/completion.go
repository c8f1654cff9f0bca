package manual

import (
	_ "embed"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// Each shell's script only passes words to and from $SGE_ROOT/util/complete, which reads the completionTable.
var (
	//go:embed shells/classic.bash
	bashScript string
	//go:embed shells/classic.zsh
	zshScript string
	//go:embed shells/classic.fish
	fishScript string
)

func addShellScripts(files map[string]string, classic map[string][]form) {
	// Qt's qmake keeps its own completions.
	commands := slices.DeleteFunc(slices.Sorted(maps.Keys(classic)), func(command string) bool { return command == "qmake" })
	files["share/zsh/site-functions/_gridiron_classic"] = "#compdef " + strings.Join(commands, " ") + "\n" + zshScript
	for _, command := range commands {
		files["share/bash-completion/completions/"+command] = bashScript + "complete -F _gridiron_classic " + command + "\n"
		files["share/fish/vendor_completions.d/"+command+".fish"] = fishScript + "complete -c " + command + " -f -a '(__gridiron_classic)'\n"
	}
}

// completionTable has a line for each option: dialect, command, option, the values of its argument, and help.
// The line with an empty option describes the command's operands.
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

// sources are the lists that util/complete can offer. The first whose pattern matches the name of an argument is used.
// qconf calls all its arguments NAME, so for those the noun is looked for in the option's help.
var sources = []struct {
	name, noun string
	pattern    *regexp.Regexp
}{
	{"files", "", regexp.MustCompile(`^\W*(file|folder|script|shell|program|command)|\bpath`)},
	{"jobs", "", regexp.MustCompile(`^\W*job`)},
	{"queues", "cluster queues", regexp.MustCompile(`^\W*(queue|destination)`)},
	{"environments", "parallel environments", regexp.MustCompile(`^\W*(pe(_list)?\b|name slots)`)},
	{"projects", "projects", regexp.MustCompile(`^\W*project`)},
	{"resources", "", regexp.MustCompile(`^\W*resource`)},
	{"hosts", "execution hosts", regexp.MustCompile(`^\W*(host|node\b)`)},
	{"users", "", regexp.MustCompile(`^\W*(user|owner)`)},
}

// values says how to complete an argument: from a source, from the words after "=", or not at all ("text").
// It gives "" for an option that has no argument.
func values(argument, help string) string {
	if argument == "" {
		return ""
	}
	if match := choices.FindStringSubmatch(argument); match != nil {
		return "=" + strings.ReplaceAll(match[1], "|", " ")
	}
	for _, source := range sources {
		namedInHelp := argument == "NAME,..." && source.noun != "" && strings.Contains(help, source.noun)
		if namedInHelp || source.pattern.MatchString(strings.ToLower(argument)) {
			return source.name
		}
	}
	return "text"
}
