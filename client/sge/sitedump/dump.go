// Package sitedump writes and reads a Grid Engine site as a folder of what its qconf prints.
package sitedump

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gridiron/client/cli"
	"gridiron/client/render"
	"gridiron/client/sge/qconf/conffile"
	"gridiron/client/sge/workdump"
	"gridiron/policy/config"
	"gridiron/policy/pathalias"
	"gridiron/proto/pb"
)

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
	{path: "job-classes", kind: pb.Kind_KIND_JOB_CLASS, show: "-sjc", list: "-sjcl"},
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

// Dump is a site's configuration, as it was read.
type Dump struct {
	dir     string
	objects []*pb.Object
	files   map[*pb.Object]*conffile.File
	omitted []string
	// aliases are the lines of host_aliases, as items of that attribute.
	aliases []string
	// mistakes are those of single files, and damaged has the objects that they have cut short or hidden.
	mistakes []error
	damaged  []config.Key
}

// Read reads all of a dump but its history. The mistakes in its files are left for Plan to report, with those that only the whole shows.
func Read(dir string) (*Dump, error) {
	d := &Dump{dir: dir, files: map[*pb.Object]*conffile.File{}}
	present, err := entries(dir)
	if err != nil {
		return nil, err
	}
	for _, p := range parts {
		// Where there is no share tree, `qconf -sstree >share-tree` leaves an empty file.
		if slices.Contains(present, p.path) && !emptyFile(filepath.Join(dir, p.path)) {
			d.readPart(p)
		} else if p.required {
			return nil, fmt.Errorf("%s is not a dump of a site: it has no %s", dir, p.path)
		}
	}
	if slices.Contains(present, config.HostAliases) {
		d.readAliases(filepath.Join(dir, config.HostAliases))
	}
	for _, name := range present {
		known := slices.ContainsFunc(parts, func(p part) bool { return p.path == name })
		others := slices.Concat(accountingFiles, []string{lastJobFile, pathalias.File, config.HostAliases, workdump.Folder})
		if !known && !slices.Contains(others, name) && !strings.HasPrefix(name, "README") {
			d.omitted = append(d.omitted, filepath.Join(dir, name)+" is no part of a dump")
		}
	}
	return d, d.readPathAliases()
}

// entries lists a folder, without what editors and file managers leave behind.
func entries(dir string) (names []string, err error) {
	all, err := os.ReadDir(dir)
	if err != nil {
		return nil, fmt.Errorf("%s: %s", dir, cli.Reason(err))
	}
	for _, entry := range all {
		if name := entry.Name(); !strings.HasPrefix(name, ".") && !strings.HasSuffix(name, "~") {
			names = append(names, name)
		}
	}
	return names, nil
}

func emptyFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Size() == 0
}

func absent(path string) bool {
	_, err := os.Lstat(path)
	return errors.Is(err, fs.ErrNotExist)
}

func (d *Dump) readPart(p part) {
	path, seen := filepath.Join(d.dir, p.path), map[config.Key]*conffile.File{}
	if p.list == "" {
		d.readFile(path, config.Key{Kind: p.kind}, seen)
		return
	}
	names, err := entries(path)
	if err != nil {
		d.mistakes, d.damaged = append(d.mistakes, err), append(d.damaged, config.Key{Kind: p.kind})
	}
	for _, name := range names {
		d.readFile(filepath.Join(path, name), config.Key{Kind: p.kind, Name: name}, seen)
	}
}

// readFile takes the objects in a file. If it cannot be read, expected is what it would have held.
func (d *Dump) readFile(path string, expected config.Key, seen map[config.Key]*conffile.File) {
	file, err := conffile.Open(path)
	if err != nil {
		d.mistakes, d.damaged = append(d.mistakes, err), append(d.damaged, expected)
		return
	}
	objects, err := file.Objects(expected.Kind)
	if err != nil {
		d.damaged = append(d.damaged, damagedIn(file, expected, objects)...)
	}
	for _, err := range config.Split(err) {
		// Grid Engine keeps any line in a configuration, so those of releases long gone are still there.
		if expected.Kind == pb.Kind_KIND_SETTINGS && errors.Is(err, config.ErrUnknownAttribute) {
			d.omitted = append(d.omitted, err.Error())
		} else {
			d.mistakes = append(d.mistakes, err)
		}
	}
	for i, object := range objects {
		if object.Kind == pb.Kind_KIND_QUOTA_SET {
			object.Position = uint32(i + 1)
		}
		if key := config.KeyOf(object); seen[key] != nil && seen[key] != file {
			d.mistakes = append(d.mistakes, fmt.Errorf("%s: %s is in %s too", file.Path, key, seen[key].Path))
		} else {
			seen[key], d.files[object], d.objects = file, file, append(d.objects, object)
		}
	}
}

// damagedIn gives the objects that a file with mistakes may have been meant to hold.
func damagedIn(file *conffile.File, expected config.Key, read []*pb.Object) []config.Key {
	if expected.Kind == pb.Kind_KIND_RESOURCE {
		return render.Map(file.ResourceNames(), func(name string) config.Key { return config.Key{Kind: expected.Kind, Name: name} })
	}
	return append(render.Map(read, config.KeyOf), expected)
}

func (d *Dump) readAliases(path string) {
	file, err := conffile.Open(path)
	if err == nil {
		d.aliases, err = file.HostAliases()
	}
	if err != nil {
		d.mistakes = append(d.mistakes, err)
	}
}

// Contents says how many objects of each kind there are.
func (d *Dump) Contents() []string {
	byKind := render.GroupBy(d.objects, (*pb.Object).GetKind)
	return render.Map(parts, func(p part) string { return fmt.Sprintf("%-21s %d", p.path, len(byKind[p.kind])) })
}
