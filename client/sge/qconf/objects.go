package qconf

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"google.golang.org/protobuf/proto"

	"gridiron/client/render"
	"gridiron/client/sge/qconf/conffile"
	"gridiron/policy/config"
	"gridiron/policy/pattern"
	"gridiron/proto/pb"
)

// intent says whether an object is meant to be new.
type intent bool

const adding, modifying intent = true, false

func (k kind) fromFiles(intent intent) action {
	return func(s *session, paths []string) error {
		if k == settings {
			paths = pattern.List(paths[0])
		}
		for _, path := range paths {
			file, err := conffile.Open(path)
			if err == nil {
				err = k.store(s, file, filepath.Base(path), func(d *draft, object *pb.Object) error { return d.put(k, intent, object) })
			}
			s.check(err)
		}
		return nil
	}
}

// store reads the object in a file, and has put draft the change. A configuration's file does not name it, so host does.
func (k kind) store(s *session, file *conffile.File, host string, put func(*draft, *pb.Object) error) error {
	object, err := file.Object(k.Kind)
	if err != nil {
		return err
	}
	if k == settings {
		object.Name = host
	}
	if len(object.Settings) == 0 && object.Name == config.Global {
		return fmt.Errorf("%s: the file has no settings", file.Path)
	}
	err = s.configure(render.IfElse(k == users, os.Stdout, os.Stderr), func(d *draft) error {
		object.Name = d.key(k, object.Name).Name
		return put(d, object)
	})
	return file.Locate(k.Kind, object.Name, err)
}

// put drafts the addition or replacement of a whole object. It warns of each value that goes back to its default.
func (d *draft) put(k kind, intent intent, object *pb.Object) error {
	old, missing := d.existing(k, object.Name)
	switch {
	case intent == adding && old != nil:
		return fmt.Errorf("%s %q already exists", k.storedAs(), object.Name)
	case intent == modifying && old == nil && (k == projects || k == users):
		return fmt.Errorf(k.unknown, object.Name)
	case intent == modifying && old == nil && k != settings:
		return missing
	}
	for _, attribute := range config.Attributes(k.Kind) {
		was, usual := config.Find(old, attribute.Name), &pb.Setting{Name: attribute.Name, Value: attribute.Default}
		if was != nil && config.Find(object, usual.Name) == nil && !proto.Equal(was, usual) && !config.KeyOf(object).IsHostSettings() {
			d.warnings = append(d.warnings, fmt.Sprintf("there is no %s line, so it goes from %s to its default, %s", usual.Name, conffile.FormatValue(was), usual.Value))
		}
	}
	d.replace(k, old, object)
	return nil
}

func (k kind) remove(s *session, args []string) error {
	for _, name := range names(args) {
		s.check(s.configure(os.Stderr, func(d *draft) error {
			old, err := d.existing(k, name)
			switch {
			case err == nil:
				d.replace(k, old, nil)
			case k == settings:
				return fmt.Errorf("can't delete configuration %q from list: configuration does not exist", name)
			case k == execHosts || k == checkpoints:
				return fmt.Errorf("denied: %s %q does not exist", k.noun, name)
			}
			return err
		}))
	}
	return nil
}

// addNames adds objects that have no settings.
func (k kind) addNames(s *session, args []string) error {
	for _, name := range names(args) {
		s.check(s.configure(os.Stderr, func(d *draft) error {
			key := d.key(k, name)
			// Installers repeat -ah and -as, which is no failure in Grid Engine.
			if word := map[kind]string{adminHosts: "adminhost", submitHosts: "submithost"}[k]; word != "" && d.Objects[key] != nil {
				d.reportf("%s %q already exists", word, key.Name)
				return nil
			}
			return d.put(k, adding, config.Template(key))
		}))
	}
	return nil
}

func addToLists(s *session, args []string) error {
	return editLists(s, args, func(d *draft, list, user string, entries []string) ([]string, error) {
		if config.IsNone(user) {
			return nil, fmt.Errorf("%q is not a user name", user)
		}
		if slices.Contains(entries, user) {
			return nil, fmt.Errorf("%q is already in access list %q", user, list)
		}
		d.reportf("added %q to access list %q", user, list)
		return append(entries, user), nil
	})
}

func deleteFromLists(s *session, args []string) error {
	return editLists(s, args, func(d *draft, list, user string, entries []string) ([]string, error) {
		if d.Objects[d.key(userSets, list)] == nil {
			return nil, fmt.Errorf("access list %q doesn't exist", list)
		}
		i := slices.Index(entries, user)
		if i < 0 {
			return nil, fmt.Errorf("user %q is not in access list %q", user, list)
		}
		d.reportf("deleted user %q from access list %q", user, list)
		return slices.Delete(entries, i, i+1), nil
	})
}

// editLists applies change for each of the users to each of the lists. A change that fails does not stop the others.
func editLists(s *session, args []string, change func(d *draft, list, user string, entries []string) ([]string, error)) error {
	return s.configure(os.Stderr, func(d *draft) error {
		for _, list := range slices.Compact(slices.Sorted(slices.Values(pattern.List(args[1])))) {
			key := d.key(userSets, list)
			entries := config.Items(config.Find(d.Objects[key], config.Entries).GetValue())
			for _, user := range pattern.List(args[0]) {
				changed, err := change(d, list, user, entries)
				if err != nil {
					d.failures = append(d.failures, err)
					continue
				}
				entries = changed
				config.Find(d.edit(key), config.Entries).Value = config.JoinItems(entries)
			}
		}
		return nil
	})
}

// withFile opens an option's first argument, and hands on the others.
func withFile(run func(s *session, file *conffile.File, args []string) error) action {
	return func(s *session, args []string) error {
		file, err := conffile.Open(args[0])
		if err != nil {
			return err
		}
		return run(s, file, args[1:])
	}
}

func resourcesFromFile(s *session, file *conffile.File, _ []string) error {
	return storeResources(s, file, nil)
}

// storeResources replaces the table of resources by the one in a file.
// If an editor showed a table, only the differences from that count, so that others' changes survive.
func storeResources(s *session, file *conffile.File, shown config.Objects) error {
	objects, err := file.Resources()
	if err != nil {
		return err
	}
	err = s.configure(os.Stderr, func(d *draft) error {
		base := render.IfElse(shown != nil, shown, d.Objects)
		listed := render.Set(render.Map(objects, (*pb.Object).GetName))
		printed := render.GroupBy(conffile.ResourceRows(base.All(resources.Kind)), config.KeyOf)
		for _, object := range objects {
			if key := config.KeyOf(object); printed[key] == nil || !proto.Equal(printed[key][0], object) {
				d.replace(resources, d.Objects[key], object)
			}
		}
		// A file from Grid Engine lacks the resources that Gridiron adds, and one from Open Cluster Scheduler 9.1 has dropped another.
		kept := append(config.ExtraLimits(), config.Scratch, config.GPUModel, config.GPUMemory, "m_topology_inuse")
		for _, object := range base.All(resources.Kind) {
			if old := d.Objects[config.KeyOf(object)]; old != nil && !listed[old.Name] && !slices.Contains(kept, old.Name) {
				d.replace(resources, old, nil)
			}
		}
		if len(d.changes) == 0 {
			d.reportf("Complex attribute configuration has not been changed")
		}
		return nil
	})
	return file.Locate(resources.Kind, "", err)
}

func editResources(s *session, d *draft, _ []string) error {
	return resources.edit(conffile.FormatResources(d.All(resources.Kind)), func(file *conffile.File) error {
		return storeResources(s, file, d.Objects)
	})
}
