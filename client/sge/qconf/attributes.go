package qconf

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"gridiron/client/render"
	"gridiron/client/sge/qconf/conffile"
	"gridiron/policy/config"
	"gridiron/policy/pattern"
	"gridiron/proto/pb"
)

// verb is the letter before "attr" in an option. If the attribute is not a list, every verb but deleteItems sets it.
type verb string

const (
	addItems    verb = "a"
	modifyItems verb = "m"
	deleteItems verb = "d"
	replaceAll  verb = "r"
)

func attributeOptions() (table []option) {
	for v, help := range map[verb]string{
		addItems:    "add items to an attribute",
		modifyItems: "set an attribute, or items in it",
		deleteItems: "take items out of an attribute",
		replaceAll:  "replace an attribute",
	} {
		table = append(table,
			option{v.option(), "KIND ATTRIBUTE VALUE NAME...", help, v.fromArguments},
			option{"-" + strings.ToUpper(string(v)) + "attr", "KIND FILE NAME...", v.option() + " for each line of a file", v.fromFile})
	}
	return table
}

func (v verb) option() string { return "-" + string(v) + "attr" }

func kindNamed(word string) (kind, error) {
	kinds := map[string]kind{
		"queue": queues, "exechost": execHosts, "pe": environments, "hostgroup": hostGroups,
		"userset": userSets, "project": projects, "user": users, "calendar": calendars, "ckpt": checkpoints, "resource_quota": quotas,
	}
	k, known := kinds[word]
	if !known {
		return k, fmt.Errorf("Modification of object %q not supported: write one of %s", word, strings.Join(slices.Sorted(maps.Keys(kinds)), ", ")) //nolint:staticcheck // scripts match the capital letter
	}
	return k, nil
}

func (v verb) fromArguments(s *session, args []string) error {
	k, err := kindNamed(args[0])
	if err != nil {
		return err
	}
	setting, err := conffile.ParseSetting(k.Kind, args[1], args[2])
	if err != nil {
		return err
	}
	return v.apply(s, k, []*pb.Setting{setting}, args[3:])
}

func (v verb) fromFile(s *session, args []string) error {
	k, err := kindNamed(args[0])
	if err != nil {
		return err
	}
	file, err := conffile.Open(args[1])
	if err != nil {
		return err
	}
	part, err := file.Settings(k.Kind)
	if err != nil {
		return err
	}
	return v.apply(s, k, part.Settings, args[2:])
}

// editEach changes the named objects together. A name may include a target: QUEUE@HOST or QUEUE@@GROUP for a queue,
// and SET/RULE for a quota set.
func (k kind) editEach(s *session, operands []string, change func(d *draft, object *pb.Object, target string) error) error {
	return s.configure(os.Stdout, func(d *draft) error {
		for _, name := range pattern.List(strings.Join(operands, " ")) {
			var target string
			if k == queues && !strings.HasSuffix(name, "@") {
				name, target, _ = strings.Cut(name, "@")
				target = d.host(target)
			} else if k == quotas {
				name, target, _ = strings.Cut(name, "/")
			}
			old, err := d.existing(k, name)
			if err != nil {
				return err
			}
			next := d.edit(config.KeyOf(old))
			if err := change(d, next, target); err != nil {
				return err
			}
			d.reportChange(k, &pb.Change{Old: old, New: next})
		}
		return nil
	})
}

func (v verb) apply(s *session, k kind, given []*pb.Setting, operands []string) error {
	table := config.Attributes(k.Kind)
	return k.editEach(s, operands, func(d *draft, object *pb.Object, target string) error {
		for _, setting := range given {
			attribute, err := config.Lookup(table, setting.Name)
			if err != nil {
				return err
			}
			e := &attributeEdit{d, v, object, attribute}
			if setting.Value != "" {
				err = e.at(target, setting.Value)
			}
			for _, override := range setting.Overrides {
				err = errors.Join(err, e.at(d.host(override.Target), override.Value))
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// attributeEdit applies a verb to one attribute of one object.
type attributeEdit struct {
	*draft
	verb      verb
	object    *pb.Object
	attribute *config.Attribute
}

// at changes the attribute's value for a host or host group. Without a target it changes the object's own value.
func (e *attributeEdit) at(target, given string) (err error) {
	setting, single := config.Find(e.object, e.attribute.Name), e.attribute.Separator == ""
	if setting == nil {
		setting = &pb.Setting{Name: e.attribute.Name, Value: e.attribute.Default}
		e.object.Settings = append(e.object.Settings, setting)
	}
	if e.attribute.Repeated {
		return e.inRule(setting, target, given)
	}
	if target == "" || e.object.Kind == quotas.Kind {
		setting.Value, err = e.result(setting.Value, given)
		return err
	}
	i := slices.IndexFunc(setting.Overrides, func(o *pb.Override) bool { return o.Target == target })
	switch {
	case e.verb == deleteItems && i < 0:
		e.reportf("%q of %q has no value for %s", setting.Name, e.object.Name, target)
		return nil
	case e.verb == deleteItems && single:
		setting.Overrides = slices.Delete(setting.Overrides, i, i+1)
		return nil
	case i < 0:
		i, setting.Overrides = len(setting.Overrides), append(setting.Overrides, &pb.Override{Target: target})
	}
	setting.Overrides[i].Value, err = e.result(setting.Overrides[i].Value, given)
	return err
}

// queueType is one value to Grid Engine. So -mattr replaces it, and -aattr does not complain of a word that it has already.
const queueType = "qtype"

// result returns the value that the verb makes of the current one.
func (e *attributeEdit) result(current, given string) (string, error) {
	a, single := e.attribute, e.attribute.Separator == ""
	switch {
	case single && e.verb == deleteItems:
		return "", fmt.Errorf("%q is not a list: set it with -mattr", a.Name)
	case single || e.verb == replaceAll || e.verb == modifyItems && a.Name == queueType:
		return given, nil
	case config.IsNone(given):
		return "", fmt.Errorf("%q is not a valid list attribute value for %s: use -rattr", given, e.verb.option())
	}
	if e.verb == modifyItems && config.IsNone(current) {
		e.reportf("%q of %q is empty - Adding new element(s).", a.Name, e.owner())
	}
	items := config.Items(current)
	places := map[string]int{}
	for i, item := range items {
		places[e.storedName(a.ItemName(item))] = i
	}
	for _, item := range config.Items(given) {
		name := e.storedName(a.ItemName(item))
		switch i, present := places[name]; {
		case !present && e.verb == deleteItems:
			e.reportf("%q does not exist in %q of %q", name, a.Name, e.owner())
		case !present:
			items = append(items, item)
			if e.verb == modifyItems && !config.IsNone(current) {
				e.reportf("Unable to find %q in %q of %q - Adding new element.", name, a.Name, e.owner())
			}
		case e.verb == addItems && a.Name == queueType:
		case e.verb == addItems:
			e.reportf("No modification because %q already exists in %q of %q", name, a.Name, e.owner())
		case e.verb == modifyItems:
			items[i] = item
		default:
			items[i] = ""
		}
	}
	return config.JoinItems(slices.DeleteFunc(items, func(item string) bool { return item == "" })), nil
}

// owner is the object, as reports about its items name it. Grid Engine names a host or a group only by its kind.
func (e *attributeEdit) owner() string {
	return cmp.Or(map[pb.Kind]string{execHosts.Kind: "exechost", hostGroups.Kind: "hostgroup"}[e.object.Kind], e.object.Name)
}

// storedName gives the name of an item as the server would store it.
func (e *attributeEdit) storedName(name string) string {
	switch e.attribute.Refers {
	case execHosts.Kind:
		return e.host(name)
	case resources.Kind:
		return e.shortcuts.Resolve(name)
	}
	return e.attribute.Canonical(name)
}

func purge(s *session, args []string) error {
	if args[0] != "queue" {
		return fmt.Errorf("-purge works on a queue, not on %q", args[0])
	}
	patterns := pattern.List(args[1])
	return queues.editEach(s, args[2:], func(d *draft, queue *pb.Object, target string) error {
		if target == "" {
			return fmt.Errorf("name what to purge as %s@HOST or %s@@GROUP", queue.Name, queue.Name)
		}
		before := proto.CloneOf(queue)
		for _, setting := range queue.Settings {
			if !slices.ContainsFunc(patterns, func(p string) bool { return pattern.Glob(p, setting.Name) }) {
				continue
			}
			setting.Overrides = slices.DeleteFunc(setting.Overrides, func(o *pb.Override) bool { return o.Target == target })
			if members := config.Members(queue); setting.Name == config.HostList && slices.Contains(members, target) {
				setting.Value = config.JoinItems(render.Filter(members, func(member string) bool { return member != target }))
			}
		}
		if proto.Equal(before, queue) {
			d.warnings = append(d.warnings, fmt.Sprintf("Attribute name (%q) and/or value (%q) not found in %s", args[1], target, queue.Name))
		}
		return nil
	})
}
