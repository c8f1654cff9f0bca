package objects

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"gridiron/client/render"
	"gridiron/client/torque/pbs"
	"gridiron/policy/config"
	"gridiron/policy/reslist"
	"gridiron/proto/pb"
)

// Operator says what is done with a value.
type Operator uint8

// Set, Add and Remove are written =, += and -=. Unset takes no value.
const (
	Unset Operator = iota
	Set
	Add
	Remove
)

// Assignment changes one attribute, whose name may be in any case.
type Assignment struct {
	Name     string
	Operator Operator
	Value    string
}

// Named makes assignments that only name attributes, as unset, list and print take them.
func Named(names []string) []Assignment {
	return render.Map(names, func(name string) Assignment { return Assignment{Name: name} })
}

var (
	readOnlyNames = []string{"server_state", "total_jobs", "state_count", "resources_assigned", "pbs_version", "net_counter", "mtime"}
	// measured are a node's attributes that Torque prints as if they were settings.
	measured = []string{"status", "jobs", "power_state", "mom_service_port", "mom_manager_port", "gpu_status"}
	// whenUnset holds what Torque does when these attributes of the server are unset, where that differs from Gridiron's default.
	whenUnset = map[string]string{config.DefaultQueue: config.None, "scheduling": no, "query_other_jobs": no}
)

// Measured reports whether an attribute is one that a node reports, and that nobody can set.
func Measured(name string) bool { return slices.Contains(measured, strings.ToLower(name)) }

// declared finds an attribute in the configuration's table, whatever the case of its name.
func declared(kind pb.Kind, name string) *config.Attribute {
	table := config.Attributes(kind)
	if i := slices.IndexFunc(table, func(a config.Attribute) bool { return strings.EqualFold(a.Name, name) }); i >= 0 {
		return &table[i]
	}
	return nil
}

// CheckName refuses what is not an attribute of the kind.
func CheckName(kind pb.Kind, name string) error {
	base, _, _ := strings.Cut(strings.ToLower(name), ".")
	if declared(kind, base) != nil || slices.Contains(readOnlyNames, base) || kind == Server && base == nextJobNumber ||
		kind == Node && (base == State || base == gpus || Measured(base)) {
		return nil
	}
	return undefined(name)
}

func undefined(name string) error {
	return unsupported{&pbs.Error{Code: pbs.UnknownAttribute, Detail: " " + name}}
}

// Assign changes an attribute of a queue, a node or the server. For the server, name is ignored.
func (d *Draft) Assign(kind pb.Kind, name string, a Assignment) error {
	k := render.IfElse(kind == Server, serverKey, key(kind, name))
	if d.object(k) == nil {
		return ErrUnknown(kind)
	}
	err := d.assign(k, a)
	if _, worded := errors.AsType[*pbs.Error](err); err == nil || worded {
		return err
	}
	illegal := &pbs.Error{Code: pbs.BadValue, Detail: fmt.Sprintf(" for %s MSG=%v", a.Name, err)}
	return render.IfElse[error](errors.Is(err, errors.ErrUnsupported), unsupported{illegal}, illegal)
}

func (d *Draft) assign(k config.Key, a Assignment) error {
	name, resource, dotted := strings.Cut(strings.ToLower(a.Name), ".")
	attribute := declared(k.Kind, name)
	switch {
	case slices.Contains(readOnlyNames, name):
		return &pbs.Error{Code: pbs.ReadOnly, Detail: " " + a.Name}
	case dotted && (attribute == nil || !attribute.Keyed):
		return undefined(a.Name)
	// The next three are not in the configuration's tables. Each stands for something else that the server stores.
	case k.Kind == Server && name == nextJobNumber:
		return d.assignJobNumber(a)
	case k.Kind == Node && name == State:
		return d.assignState(k, a)
	case k.Kind == Node && name == gpus:
		return d.assignGPUs(k.Name, a)
	case k.Kind == Node && Measured(name):
		d.warnf("node %q: setting %s has no effect in Gridiron", k.Name, name)
		return nil
	case attribute == nil:
		return undefined(a.Name)
	}
	text, err := d.newValue(k, attribute, resource, a)
	if err == nil && text != "" {
		err = config.Check(k.Kind, attribute, text)
	}
	if err != nil {
		return err
	}
	return d.store(k, attribute.Name, text)
}

// newValue returns an attribute's whole value after an assignment, or "" if it is then unset.
func (d *Draft) newValue(k config.Key, attribute *config.Attribute, resource string, a Assignment) (string, error) {
	current := d.value(k, attribute.Name)
	if list := d.memberList(attribute.Name); list != nil {
		entries, err := list.after(d, a)
		return strings.Join(entries, ","), err
	}
	switch {
	case attribute.Keyed && resource != "":
		return a.applyToResource(attribute, current, resource)
	case a.Operator == Unset, a.Operator == Set && a.Value == "":
		return whenUnset[attribute.Name], nil
	case attribute.Keyed:
		return "", fmt.Errorf("name a resource, as in %s.walltime", attribute.Name)
	case attribute.Separator != "":
		return d.withItems(attribute, config.Items(current), a)
	case attribute.Verbatim && a.Operator == Add:
		return current + a.Value, nil
	case a.Operator != Set:
		return a.applyToAmount(reslist.Count, cmp.Or(current, attribute.Default))
	}
	return expandKeyword(attribute, a.Value), nil
}

// expandKeyword accepts the short ways to write a keyword: t, y and 1 for True, e for Execution.
func expandKeyword(attribute *config.Attribute, text string) string {
	if slices.Contains(attribute.Keywords, yes) {
		text = cmp.Or(map[string]string{"1": yes, "y": yes, "yes": yes, "0": no, "n": no, "no": no}[strings.ToLower(text)], text)
	}
	for _, keyword := range attribute.Keywords {
		if strings.HasPrefix(strings.ToLower(keyword), strings.ToLower(text)) {
			return keyword
		}
	}
	return text
}

func (d *Draft) withItems(attribute *config.Attribute, items []string, a Assignment) (string, error) {
	given := config.Items(a.Value)
	for i, item := range given {
		if queue, server, remote := strings.Cut(item, "@"); remote && attribute.Name == config.Destinations {
			given[i] = queue
			if !d.IsServer(server) {
				return "", unsupportedf("%s is on another server", item)
			}
		}
	}
	switch a.Operator {
	case Add:
		given = slices.Concat(items, without(given, items...))
	case Remove:
		given = without(items, given...)
	}
	return strings.Join(given, ","), nil
}

// applyToResource changes one resource in a list such as resources_max, and returns the new list.
func (a Assignment) applyToResource(attribute *config.Attribute, current, name string) (string, error) {
	var list reslist.List
	for _, item := range config.Items(current) {
		name, value, _ := strings.Cut(item, "=")
		list = list.With(name, value)
	}
	known, value := reslist.Lookup(name), a.Value
	var err error
	switch {
	case a.Operator == Unset:
		value = ""
	case known == nil && attribute.Support == config.Honoured:
		err = unsupported{&pbs.Error{Code: pbs.UnknownResource, Detail: " " + a.Name}}
	case known == nil && len(config.Items(value)) != 1:
		err = errors.New("a value is one word")
	case known == nil:
	case a.Operator != Set:
		value, err = a.applyToAmount(known.Form, cmp.Or(list.Value(name), "0"))
	}
	if err == nil && known != nil && a.Operator != Unset {
		value, err = known.Tidy(value)
	}
	return list.With(name, value).Where(func(entry *pb.Resource) bool { return entry.Value != "" }).String(), err
}

// applyToAmount returns the amount that the assignment leaves.
func (a Assignment) applyToAmount(form reslist.Form, current string) (string, error) {
	switch a.Operator {
	case Unset:
		return "0", nil
	case Set:
		current = "0"
	}
	have, notAmount := form.Amount(current)
	step, err := form.Amount(a.Value)
	switch {
	case notAmount != nil:
		return "", errors.New("+= and -= are for lists and amounts")
	case err != nil:
		return "", err
	case a.Operator != Remove:
		have += step
	case step > have:
		return "", fmt.Errorf("it is only %s", current)
	default:
		have -= step
	}
	if form != reslist.Size {
		return strconv.FormatUint(have, 10), nil
	}
	units := []string{"b", "kb", "mb", "gb"}
	for ; len(units) > 1 && have%1024 == 0; units = units[1:] {
		have /= 1024
	}
	return fmt.Sprint(have, units[0]), nil
}

// store sets a value that has been checked, and changes the objects that depend on it.
func (d *Draft) store(k config.Key, name, text string) error {
	if list := d.memberList(name); list != nil {
		if err := list.store(d, config.Items(text)); err != nil {
			return err
		}
	}
	switch {
	case name == config.DefaultQueue && !config.IsNone(text) && !d.Has(Queue, text):
		return pbs.UnknownQueue.With("there is no queue " + text)
	case name == config.Processors:
		text = cmp.Or(text, "1")
		d.apply(config.ResizeQueues(d.Config, k.Name, d.Node(k.Name).processors(), text))
	}
	object := d.edit(k)
	config.Set(object, name, text)
	object.Settings = slices.DeleteFunc(object.Settings, func(s *pb.Setting) bool { return s.Value == "" })
	if name == config.QueueType {
		d.applyQueueType(k.Name)
	}
	return nil
}

// CheckStates refuses a list that has anything but the states of Torque's nodes.
func CheckStates(list string) error {
	known := []string{Free, Offline, Down, Exclusive, "busy", "reserve", "job-sharing", "state-unknown", "time-shared", "mom-list-not-sent"}
	if strange := without(config.Items(strings.ToLower(list)), known...); len(strange) > 0 {
		return fmt.Errorf("%.100q is not the state of a node, such as free or offline", strange[0])
	}
	return nil
}

func (d *Draft) assignJobNumber(a Assignment) error {
	next, err := strconv.ParseUint(a.Value, 10, 62)
	switch {
	case err != nil || a.Operator != Set:
		return errors.New("set it to a whole number")
	case next > d.LastJob:
		d.LastJob = next - 1
	case d.LastJob > 0:
		d.warnf("next_job_number stays %d, since no number is used twice", d.LastJob+1)
	}
	return nil
}

func (d *Draft) assignState(k config.Key, a Assignment) error {
	if err := CheckStates(a.Value); err != nil {
		return err
	}
	states := config.Items(strings.ToLower(a.Value))
	for _, state := range without(states, Free, Offline) {
		d.warnf("node %q: setting the state %s has no effect in Gridiron, where only offline is set by hand", k.Name, state)
	}
	switch named := slices.Contains(states, Offline); {
	case named && a.Operator != Remove:
		d.closed = append(d.closed, k)
		return d.store(k, config.Offline, yes)
	case named, a.Operator == Set, a.Operator == Unset:
		return d.store(k, config.Offline, "")
	}
	return nil
}

func (d *Draft) assignGPUs(node string, a Assignment) error {
	text, err := a.applyToAmount(reslist.Count, cmp.Or(d.Node(node).gpus, "0"))
	if err != nil {
		return err
	}
	count, _ := strconv.Atoi(text)
	if count > reslist.MaxCount {
		return fmt.Errorf("a node has at most %d", reslist.MaxCount)
	}
	d.apply(config.SetGPUs(d.Config, node, count))
	if cmp.Or(d.Node(node).gpus, "0") != text {
		return fmt.Errorf("the complex attribute %s is not a number here", config.GPU)
	}
	return nil
}
