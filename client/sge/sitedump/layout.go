// Package sitedump writes and reads a Grid Engine site as a folder of what its qconf prints.
package sitedump

import "gridiron/proto/pb"

// A part holds the objects of one kind.
type part struct {
	path string
	kind pb.Kind
	// show is the option of qconf that prints the objects. If list, the option that prints their
	// names, is set, then the part is a folder with a file for each object.
	show, list string
	// global says that there is also an object named "global", which list leaves out.
	global bool
	// required parts distinguish a dump from any other folder, whose import would empty the cluster.
	required bool
}

var parts = []part{
	{path: "complexes", kind: pb.Kind_KIND_RESOURCE, show: "-sc", required: true},
	{path: "queues", kind: pb.Kind_KIND_QUEUE, show: "-sq", list: "-sql", required: true},
	{path: "exec-hosts", kind: pb.Kind_KIND_EXEC_HOST, show: "-se", list: "-sel", global: true},
	{path: "host-groups", kind: pb.Kind_KIND_HOST_GROUP, show: "-shgrp", list: "-shgrpl"},
	{path: "parallel-environments", kind: pb.Kind_KIND_PARALLEL_ENVIRONMENT, show: "-sp", list: "-spl"},
	{path: "user-sets", kind: pb.Kind_KIND_USER_SET, show: "-su", list: "-sul"},
	{path: "projects", kind: pb.Kind_KIND_PROJECT, show: "-sprj", list: "-sprjl"},
	{path: "users", kind: pb.Kind_KIND_USER, show: "-suser", list: "-suserl"},
	{path: "calendars", kind: pb.Kind_KIND_CALENDAR, show: "-scal", list: "-scall"},
	{path: "checkpoints", kind: pb.Kind_KIND_CHECKPOINT, show: "-sckpt", list: "-sckptl"},
	{path: "configurations", kind: pb.Kind_KIND_SETTINGS, show: "-sconf", list: "-sconfl", global: true},
	{path: "scheduler", kind: pb.Kind_KIND_SCHEDULER, show: "-ssconf"},
	{path: "quotas", kind: pb.Kind_KIND_QUOTA_SET, show: "-srqs"},
	{path: "share-tree", kind: pb.Kind_KIND_SHARE_TREE, show: "-sstree"},
	{path: "managers", kind: pb.Kind_KIND_MANAGER, show: "-sm"},
	{path: "operators", kind: pb.Kind_KIND_OPERATOR, show: "-so"},
	{path: "admin-hosts", kind: pb.Kind_KIND_ADMIN_HOST, show: "-sh"},
	{path: "submit-hosts", kind: pb.Kind_KIND_SUBMIT_HOST, show: "-ss"},
}

// These parts of a dump are copies of Grid Engine's own files.
const (
	accountingFile = "accounting"
	lastJobFile    = "jobseqnum"
)
