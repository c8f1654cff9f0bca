package qconf

import (
	"regexp"
	"strings"

	"gridiron/policy/pattern"
)

// A rewording turns a refusal, which the server words alike for every command, into what tools expect of qconf.
type rewording struct {
	form func() *regexp.Regexp
	// template is as for Regexp.Expand.
	template string
}

// replace takes a regular expression for a whole line, in which NAME captures a name with its quotes.
func replace(form, template string) rewording {
	return rewording{pattern.LazyRegexp("^" + strings.ReplaceAll(form, "NAME", `("[^"]*")`) + "$"), template}
}

// precede is for a refusal that says more than Grid Engine's, such as a file's line. It stays, below Grid Engine's words.
func precede(form, template string) rewording { return replace(".*"+form+".*", template+"\n$0") }

// The first of the rewordings that fits applies.
var rewordings = []rewording{
	replace(`cannot read NAME: (.*)`, `error: error opening file $1 for reading: $2`),

	// What cannot be removed.
	replace(`denied: parallel environment (NAME is still referenced .*)`, `denied: Parallel environment $1.`),
	replace(`denied: checkpoint environment (NAME is still referenced .*)`, `denied: Ckpt $1.`),
	replace(`denied: complex attribute (NAME is still referenced .*)`, `denied: Complex attribute $1.`),
	replace(`denied: calendar (NAME is still referenced .*)`, `denied: Calendar $1`),
	replace(`denied: access list (NAME is still referenced .*)`, `denied: userset $1`),
	replace(`denied: host NAME is still referenced in (.*)`, `Host object $1 is still referenced in $2.`),
	replace(`denied: (user NAME) is still referenced in share tree`, `denied: may not remove $1 still referenced in share tree`),
	replace(`denied: the master host NAME cannot be removed .*`, `denied: can't delete master host $1 from admin host list`),
	replace(`denied: may not remove user NAME from the managers`, `may not remove user $1 from manager list`),
	precede(`host group NAME is still referenced in queue "([^"]*)"`, `denied: these cluster queues still reference $1: $2`),
	precede(`by (job \d+), .* parallel environment NAME does not exist`, `denied: Parallel environment $2 is still referenced in $1.`),
	precede(`by (job \d+), .* checkpointing environment NAME does not exist`, `denied: Checkpointing object $2 is still referenced in $1.`),
	precede(`there are still running jobs in queue`, `There are still running jobs in the queue. Deletion denied.`),
	precede(`complex attribute NAME is built in, and cannot`, `The built-in complex $1 cannot be deleted`),
	precede(`host NAME is built in, and cannot`, `denied: pseudo host $1 may not be deleted`),
	precede(`configuration NAME is built in, and cannot`, `can't delete configuration $1 from list`),

	// References to what does not exist.
	precede(`share tree: .* NAME does not exist`, `denied: share tree contains reference to unknown user/project $1`),
	precede(`: pe_list: parallel environment NAME does not exist`, `Parallel environment $1 does not exist`),
	precede(`(?:user_lists|acl): access list NAME does not exist`, `Userset $1 does not exist`),
	precede(`host NAME: (\w+): project NAME does not exist`, `denied: project $3 referenced in $2 of exechost $1 does not exist`),
	precede(`: default_project: project NAME does not exist`, `denied: project $1 does not exist`),
	precede(`projects: project NAME does not exist`, `Project $1 does not exist`),
	precede(`: calendar: calendar NAME does not exist`, `Calendar $1 does not exist`),
	precede(`: ckpt_list: checkpoint environment NAME does not exist`, `Ckpt $1 does not exist`),
	precede(`: hostlist: host group NAME does not exist`, `denied: host group $1 does not exist`),
	precede(`queue NAME: subordinate_list: queue NAME does not exist`, `Subordinated cluster queue $2 referenced in $1 does not exist`),
	precede(`: limit: NAME is not a complex attribute`, `"resource_quota" references not existing complex attribute $1`),
	precede(`host NAME: \w+: NAME is not a complex attribute`, `denied: attribute $2 is not a complex attribute`),
	precede(`NAME is not a complex attribute`, `Complex attribute $1 does not exist`),

	// Bad names and values.
	precede(`the queue name NAME is not valid`, `cluster queue name $1 is not valid`),
	precede(`host group NAME would hold itself`, `Hostgroup $1 in specification of $1 would create a cycle`),
	precede(`: priority: .* from -20 to 20`, `Priority not in range -20 to +20`),
	precede(`: initial_state: NAME is not one of`, `Invalid value $1 as initial state`),
	precede(`: NAME is not a whole number`, `error parsing unsigned long value from string $1`),
	precede(`queue NAME: \w+: NAME is not (?:one of|a time|a memory)`, `Error during parsing of attribute value $2`),
	precede(`complex attribute NAME: type: NAME is not one of`, `error: unknown complex attribute type $2`),
	precede(`complex attribute NAME is not a number, so its relop`, `Complex $1 has an invalid relational operator`),
	precede(`complex attribute NAME is a consumable, so its relop`, `Consumable $1 can have only <= as an relational operator`),
	precede(`complex attribute NAME of type (\w+) cannot be a consumable`, `Complex $1 of type "$2" cannot be a consumable`),
}

// inGridEngineWords rewords each line of a refusal.
func inGridEngineWords(refusal string) string {
	lines := strings.Split(refusal, "\n")
	for i, line := range lines {
		for _, r := range rewordings {
			if r.form().MatchString(line) {
				lines[i] = r.form().ReplaceAllString(line, r.template)
				break
			}
		}
	}
	return strings.Join(lines, "\n")
}
