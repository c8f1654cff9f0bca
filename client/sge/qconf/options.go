package qconf

import (
	"cmp"
	"slices"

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
	quotas       = kind{pb.Kind_KIND_QUOTA_SET, "rqs", "resource quota set", "", "No resource quota set found", "no resource quota set list defined"}
	settings     = kind{pb.Kind_KIND_SETTINGS, "conf", "configuration", "", "configuration %s not defined", "no config defined"}
	scheduler    = kind{Kind: pb.Kind_KIND_SCHEDULER, letters: "sconf", noun: "scheduler configuration"}
	resources    = kind{Kind: pb.Kind_KIND_RESOURCE, letters: "c", noun: "complex entry"}
	shareTree    = kind{Kind: config.Tree.Kind}
	managers     = kind{Kind: pb.Kind_KIND_MANAGER, letters: "m", noun: "manager", empty: "no manager defined"}
	operators    = kind{Kind: pb.Kind_KIND_OPERATOR, letters: "o", noun: "operator", empty: "no operator defined"}
	adminHosts   = kind{Kind: pb.Kind_KIND_ADMIN_HOST, letters: "h", noun: "administrative host", empty: "no administrative host defined"}
	submitHosts  = kind{Kind: pb.Kind_KIND_SUBMIT_HOST, letters: "s", noun: "submit host", empty: "no submit host defined"}
)

func (k kind) listName() string { return cmp.Or(k.list, k.noun) + " list" }

func options() []option {
	table := []option{
		{"-sq", "[QUEUE[@HOST],...]", "show queues, their values on hosts, or the template", showQueues},
		{"-se", "HOST,...", "show execution hosts, with their load", showHosts},
		{"-sconf", "[HOST,...]", "show the global configuration, or hosts' own", settings.show},
		{"-ssconf", "", "show the scheduler configuration", scheduler.show},
		{"-sss", "", "show the host that the server runs on", reading(showHead, scheduler.Kind)},
		{"-clearusage", "", "forget what users and projects have used", clearUsage},
		{"-sc", "", "show the complex attributes", reading(showResources, resources.Kind)},
		{"-shgrp_tree", "GROUP", "show a host group and those within it", showGroupTree},
		{"-shgrp_resolved", "GROUP", "show all the hosts of a host group", showGroupHosts},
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

		{"-au", "USER,... LIST,...", "add users to access lists, which are made if need be", addToLists},
		{"-du", "USER,... LIST,...", "take users out of access lists", deleteFromLists},
		{"-dul", "LIST,...", "delete access lists", userSets.remove},
		{"-purge", "queue ATTRIBUTE,... QUEUE@HOST...", "drop a queue's values for a host or @group", purge},
	}
	for _, k := range []kind{queues, environments, hostGroups, execHosts, userSets, projects, users, calendars, checkpoints} {
		table = append(table,
			option{"-A" + k.letters, "FILE", "add the " + k.noun + " in a file", k.fromFiles(adding)},
			option{"-M" + k.letters, "FILE", "replace the " + k.noun + " named in a file", k.fromFiles(modifying)},
			option{"-m" + k.letters, "NAME,...", "change " + k.noun + "s in $EDITOR", k.modifyInEditor})
	}
	for _, k := range []kind{environments, hostGroups, userSets, projects, users, calendars, checkpoints} {
		table = append(table, option{"-s" + k.letters, "NAME,...", "show " + k.noun + "s", k.show})
	}
	for _, k := range []kind{queues, environments, hostGroups, execHosts, userSets, projects, users, calendars, checkpoints, quotas, settings} {
		table = append(table, option{"-s" + k.letters + "l", "", "list the " + k.noun + "s", reading(k.showNames, k.Kind)})
	}
	for _, k := range []kind{queues, environments, hostGroups, execHosts, projects, users, calendars, checkpoints, quotas, settings, managers, operators, adminHosts, submitHosts} {
		table = append(table, option{"-d" + k.letters, "NAME,...", "delete " + k.noun + "s", k.remove})
	}
	for _, k := range []kind{managers, operators, adminHosts, submitHosts} {
		table = append(table,
			option{"-s" + k.letters, "", "list the " + k.noun + "s", reading(k.showNames, k.Kind)},
			option{"-a" + k.letters, "NAME,...", "add " + k.noun + "s", k.addNames})
	}
	table = slices.Concat(table, attributeOptions(), treeOptions())
	slices.SortFunc(table, func(a, b option) int { return cmp.Compare(a.name, b.name) })
	return table
}
