package qconf

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"gridiron/client/cli"
	"gridiron/client/render"
	"gridiron/client/sge/flags"
	"gridiron/policy/config"
	"gridiron/proto/pb"
)

// kind holds what qconf says about a kind of object. Scripts match these words.
type kind struct {
	pb.Kind
	// letters follow -s, -a, -m, -d, -A and -M.
	letters string
	noun    string
	// list names the list that objects are added to, if that is not named after the noun.
	list string
	// unknown is the message for an object that does not exist, and empty that for a list without objects.
	unknown, empty string
}

var (
	queues       = kind{pb.Kind_KIND_QUEUE, "q", "cluster queue", "", "No cluster queue or queue instance matches the phrase %q", "no cqueue list defined"}
	environments = kind{pb.Kind_KIND_PARALLEL_ENVIRONMENT, "p", "parallel environment", "", "%s is not a parallel environment", "no parallel environment defined"}
	hostGroups   = kind{pb.Kind_KIND_HOST_GROUP, "hgrp", "host group", "", "Host group %q does not exist", "no host group list defined"}
	execHosts    = kind{pb.Kind_KIND_EXEC_HOST, "e", "execution host", "exechost", "%s is not an execution host", "no execution host defined"}
	userSets     = kind{pb.Kind_KIND_USER_SET, "u", "access list", "userset", "denied: access list %q does not exist", "no userset list defined"}
	projects     = kind{pb.Kind_KIND_PROJECT, "prj", "project", "", "%s is not known as a project", "no project list defined"}
	users        = kind{pb.Kind_KIND_USER, "user", "user", "", "%s is not known as a user", "no user list defined"}
	calendars    = kind{pb.Kind_KIND_CALENDAR, "cal", "calendar", "", "%s is not a calendar", "no calendar defined"}
	checkpoints  = kind{pb.Kind_KIND_CHECKPOINT, "ckpt", "checkpointing environment", "checkpoint interface", "%s is not a checkpointing interface definition", "no ckpt interface definition defined"}
	classes      = kind{pb.Kind_KIND_JOB_CLASS, "jc", "job class", "", "%s is not a job class", "no job class defined"}
	quotas       = kind{pb.Kind_KIND_QUOTA_SET, "rqs", "resource quota set", "", "No resource quota set found", "no resource quota set list defined"}
	settings     = kind{pb.Kind_KIND_SETTINGS, "conf", "configuration", "", "configuration %s not defined", "no config defined"}
	scheduler    = kind{Kind: pb.Kind_KIND_SCHEDULER, letters: "sconf", noun: "scheduler configuration"}
	resources    = kind{Kind: pb.Kind_KIND_RESOURCE, letters: "ce", noun: "complex entry", unknown: "Complex attribute %q does not exist"}
	shareTree    = kind{Kind: config.Tree.Kind}
	managers     = kind{Kind: pb.Kind_KIND_MANAGER, letters: "m", noun: "manager", empty: "no manager defined"}
	operators    = kind{Kind: pb.Kind_KIND_OPERATOR, letters: "o", noun: "operator", empty: "no operator defined"}
	adminHosts   = kind{Kind: pb.Kind_KIND_ADMIN_HOST, letters: "h", noun: "administrative host", empty: "no administrative host defined"}
	submitHosts  = kind{Kind: pb.Kind_KIND_SUBMIT_HOST, letters: "s", noun: "submit host", empty: "no submit host defined"}
)

const noSuchQueue = "Cluster queue entry %q does not exist"

// storedAs is the kind's name in what Grid Engine's master says.
func (k kind) storedAs() string { return cmp.Or(k.list, k.noun) }

func (k kind) listName() string { return k.storedAs() + " list" }

func (k kind) plural() string {
	return cmp.Or(map[kind]string{resources: "complex entries", classes: "job classes"}[k], k.noun+"s")
}

func options() []option {
	table := []option{
		{"-sq", "[QUEUE[@HOST],...]", "show queues, their values on hosts, or the template", showQueues},
		{"-se", "HOST,...", "show execution hosts, with their load", execHosts.each(showHost)},
		{"-sconf", "[HOST,...]", "show the global configuration, or hosts' own", settings.show},
		{"-ssconf", "", "show the scheduler configuration", scheduler.show},
		{"-sss", "", "show the host that the server runs on", reading(showHead, scheduler.Kind)},
		{"-clearusage", "", "forget what users and projects have used", clearUsage},
		{"-sc", "", "show the complex attributes", reading(showResources, resources.Kind)},
		{"-shgrp_tree", "GROUP", "show a host group and those within it", hostGroups.each(showGroupTree)},
		{"-shgrp_resolved", "GROUP", "show all the hosts of a host group", hostGroups.each(showGroupHosts)},
		{"-sds", "", "show queues' values for hosts that they do not span", reading(showDetached, queues.Kind, hostGroups.Kind)},
		{"-sobjl", "KIND ATTRIBUTE PATTERN", "list the objects in which an attribute matches", showMatching},

		{"-aq", "[NAME]", "add a cluster queue in $EDITOR", queues.addInEditor},
		{"-ap", "NAME", "add a parallel environment in $EDITOR", environments.addInEditor},
		{"-ahgrp", "NAME", "add a host group in $EDITOR", hostGroups.addInEditor},
		{"-ae", "[HOST]", "add an execution host in $EDITOR, starting from another", execHosts.addInEditor},
		{"-aprj", "[NAME]", "add a project in $EDITOR", projects.addInEditor},
		{"-auser", "[NAME]", "add a user in $EDITOR", users.addInEditor},
		{"-acal", "NAME", "add a calendar in $EDITOR", calendars.addInEditor},
		{"-ackpt", "NAME", "add a checkpointing environment in $EDITOR", checkpoints.addInEditor},
		{"-ajc", "[NAME]", "add a job class in $EDITOR", classes.addInEditor},
		{"-ace", "NAME", "add a complex attribute in $EDITOR", resources.addInEditor},
		{"-aconf", "HOST,...", "add hosts' own configurations in $EDITOR", settings.addInEditor},
		{"-Aconf", "FILE,...", "add hosts' own configurations from files named after them", settings.fromFiles(adding)},
		{"-mconf", "[HOST,...]", "change the global configuration, or hosts' own, in $EDITOR", settings.modifyInEditor},
		{"-Mconf", "FILE,...", "replace configurations from files named global or after hosts", settings.fromFiles(modifying)},
		{"-msconf", "", "change the scheduler configuration in $EDITOR", scheduler.modifyInEditor},
		{"-Msconf", "FILE", "replace the scheduler configuration", scheduler.fromFiles(modifying)},
		{"-mc", "", "change the complex attributes in $EDITOR", resources.editing(editResources)},
		{"-Mc", "FILE", "replace all complex attributes", withFile(resourcesFromFile)},

		{"-srqs", "[NAME,...]", "show resource quota sets, or all", reading(showQuotas, quotas.Kind)},
		{"-arqs", "[NAME,...]", "add resource quota sets in $EDITOR", quotas.editing(addQuotasInEditor)},
		{"-Arqs", "FILE", "add the resource quota sets in a file", withFile(addQuotas)},
		{"-mrqs", "[NAME,...]", "change resource quota sets, or all, in $EDITOR", quotas.editing(modifyQuotasInEditor)},
		{"-Mrqs", "FILE [NAME,...]", "replace resource quota sets, or all, with those in a file", withFile(modifyQuotas)},

		{"-sstree", "", "show the share tree", reading(showTree, shareTree.Kind)},
		{"-sst", "", "show the share tree as an outline", withTree(showOutline)},
		{"-bonsai", "", "show the share tree as an outline", withTree(showOutline)},
		{"-sstnode", "PATH,...", "show share tree nodes, with those below them", withTree(showNodes)},
		{"-rsstnode", "PATH,...", "show share tree nodes, with those below them", withTree(showNodes)},
		{"-Astree", "FILE", "set the share tree from a file", withFile(treeFromFile)},
		{"-Mstree", "FILE", "set the share tree from a file", withFile(treeFromFile)},
		{"-astree", "", "make a share tree in $EDITOR", shareTree.editing(editTree)},
		{"-mstree", "", "change the share tree in $EDITOR", shareTree.editing(editTree)},
		{"-dstree", "", "delete the share tree", removeTree},
		{"-astnode", "PATH=SHARES,...", "add share tree nodes", editNodes(nodes.add)},
		{"-mstnode", "PATH=SHARES,...", "set the shares of share tree nodes", editNodes(nodes.modify)},
		{"-dstnode", "PATH,...", "delete leaves of the share tree", editNodes(nodes.remove)},

		{"-au", "USER,... LIST,...", "add users to access lists, which are made if need be", addToLists},
		{"-du", "USER,... LIST,...", "take users out of access lists", deleteFromLists},
		{"-dul", "LIST,...", "delete access lists", userSets.remove},
		{"-purge", "queue ATTRIBUTE,... QUEUE@HOST...", "drop a queue's values for a host or @group", purge},
	}
	for _, k := range []kind{queues, environments, hostGroups, execHosts, userSets, projects, users, calendars, checkpoints, classes, resources} {
		table = append(table,
			option{"-A" + k.letters, "FILE", "add the " + k.noun + " in a file", k.fromFiles(adding)},
			option{"-M" + k.letters, "FILE", "replace the " + k.noun + " named in a file", k.fromFiles(modifying)},
			option{"-m" + k.letters, "NAME,...", "change " + k.plural() + " in $EDITOR", k.modifyInEditor})
	}
	for _, k := range []kind{environments, hostGroups, userSets, projects, users, calendars, checkpoints, classes, resources} {
		table = append(table, option{"-s" + k.letters, "NAME,...", "show " + k.plural(), k.show})
	}
	for _, k := range []kind{queues, environments, hostGroups, execHosts, userSets, projects, users, calendars, checkpoints, classes, quotas, settings, resources} {
		table = append(table, option{"-s" + k.letters + "l", "", "list the " + k.plural(), reading(k.showNames, k.Kind)})
	}
	for _, k := range []kind{queues, environments, hostGroups, execHosts, projects, users, calendars, checkpoints, classes, quotas, settings, resources, managers, operators, adminHosts, submitHosts} {
		table = append(table, option{"-d" + k.letters, "NAME,...", "delete " + k.plural(), k.remove})
	}
	for _, k := range []kind{managers, operators, adminHosts, submitHosts} {
		table = append(table,
			option{"-s" + k.letters, "", "list the " + k.plural(), reading(k.showNames, k.Kind)},
			option{"-a" + k.letters, "NAME,...", "add " + k.plural(), k.addNames})
	}
	table = append(table, attributeOptions()...)
	slices.SortFunc(table, func(a, b option) int { return cmp.Compare(a.name, b.name) })
	return table
}

// option is a row of the command's table.
type option struct {
	name string
	// arguments names the words that follow. The last may be [OPTIONAL] or REPEATED...
	arguments string
	help      string
	run       action
}

// step is an option as it was given.
type step struct {
	option
	args []string
}

func Synopsis() cli.Synopsis { return usageTable(options()).Synopsis() }

func usageTable(table []option) flags.Command {
	return flags.Command{Name: "qconf", Options: render.Map(table, func(o option) flags.Option {
		return flags.Option{Name: o.name, Argument: o.arguments, Help: o.help}
	})}
}

// parse checks the whole command line before any of it is acted on.
func parse(table []option, args []string) ([]step, error) {
	if len(args) == 0 {
		return nil, errors.New("no option is given")
	}
	if i := slices.IndexFunc(args, func(arg string) bool { return !utf8.ValidString(arg) }); i >= 0 {
		return nil, fmt.Errorf("%q is not UTF-8", args[i])
	}
	var steps []step
	for len(args) > 0 {
		name, rest := args[0], args[1:]
		i := slices.IndexFunc(table, func(o option) bool { return o.name == name })
		if i < 0 {
			return nil, unknownOption(name)
		}
		taken, complete := table[i].countArguments(rest)
		if !complete {
			return nil, fmt.Errorf("no option argument provided to %q: write %s %s", name, name, table[i].arguments)
		}
		steps = append(steps, step{table[i], rest[:taken]})
		args = rest[taken:]
	}
	return steps, nil
}

// countArguments counts the option's arguments among the words that follow it. A required argument may begin with a dash.
func (o *option) countArguments(words []string) (taken int, complete bool) {
	operand := func() bool { return taken < len(words) && !strings.HasPrefix(words[taken], "-") }
	for _, argument := range strings.Fields(o.arguments) {
		switch {
		case strings.HasPrefix(argument, "[") && !operand():
		case taken == len(words) || strings.Trim(words[taken], ", \t") == "":
			return 0, false
		default:
			for taken++; strings.HasSuffix(argument, "...") && !strings.Contains(argument, ",") && operand(); {
				taken++
			}
		}
	}
	return taken, true
}

func unknownOption(name string) error {
	switch name {
	case "-ke", "-kej", "-km", "-ks", "-kt", "-at", "-kec", "-secl", "-tsm":
		return fmt.Errorf("%s is not supported: this qconf has no control of daemons", name)
	case "-cq":
		return errors.New("-cq is not supported: this qconf has no cleaning of queues")
	}
	return fmt.Errorf("invalid option argument %q", name)
}
