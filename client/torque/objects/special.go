package objects

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"gridiron/policy/config"
	"gridiron/policy/reslist"
)

// The attributes in this file are not in the configuration's tables. Each stands for something else that the server stores.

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
