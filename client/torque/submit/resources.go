package submit

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"gridiron/client/dialect"
	"gridiron/client/torque/pbs"
	"gridiron/policy/reslist"
)

func addResources(r *request, value string) error {
	for piece := range strings.SplitSeq(value, ",") {
		name, amount, valued := strings.Cut(piece, "=")
		name, amount = strings.TrimSpace(name), strings.TrimSpace(amount)
		if name == "" && !valued {
			continue
		}
		if !valued && reslist.Lookup(name) == nil {
			amount = "true"
		}
		if err := cmp.Or(checkText(piece), r.ask(name, amount)); err != nil {
			return err
		}
	}
	return nil
}

// ask notes a resource. An empty value, which qalter allows, withdraws it.
func (r *request) ask(name, value string) (err error) {
	if known := reslist.Lookup(name); known != nil && (value != "" || r.command != qalter) {
		if value, err = known.Tidy(value); err != nil {
			return err
		}
	}
	if slices.Contains(reslist.Shapes, name) && value != "" {
		fresh := r.first("shape")
		for _, other := range reslist.Shapes {
			if other != name && !fresh && r.resources.Value(other) != "" {
				return fmt.Errorf("%s and %s cannot be asked for together", other, name)
			} else if other != name {
				r.resources = r.resources.With(other, "")
			}
		}
	}
	r.resources, r.places[name] = r.resources.With(name, value), r.place
	return nil
}

// addTasks reads Torque's second notation for resources as the chunks that it comes to.
func addTasks(r *request, value string) error {
	words := strings.Split(value, ":")
	chunk, counted := strings.CutPrefix(words[0], "tasks=")
	if !counted {
		return errors.New("begin with tasks=N")
	}
	for _, word := range words[1:] {
		switch name, amount, _ := strings.Cut(word, "="); name {
		case "lprocs", "memory", "gpus":
			chunk += ":" + map[string]string{"lprocs": "ncpus", "memory": "mem", "gpus": "ngpus"}[name] + "=" + amount
		case "feature":
			chunk += ":" + amount + "=true"
		case "place", "swap", "usecores", "usethreads", "allowthreads":
			r.warn(fmt.Sprintf("%s in -L has no effect", name))
		default:
			return fmt.Errorf("%.60q is not one of lprocs, memory, gpus and feature", name)
		}
	}
	if !r.first("tasks") {
		chunk = r.resources.Value("select") + "+" + chunk
	}
	return r.ask("select", chunk)
}

// finishResources gives the job its queue and resources. The job may be a Grid Engine one.
func (r *request) finishResources() error {
	if r.queue != "" {
		dialect.SetQueue(r.Spec, r.queue)
	}
	for _, entry := range r.resources {
		if err := dialect.AskAsTorque(r.Spec, entry.Name, entry.Value); err != nil {
			return pbs.BadValue.With(err.Error())
		}
	}
	if !dialect.IsTorque(r.Spec) {
		return nil
	}
	for name, program := range map[string]*[]byte{"prologue": &r.Spec.Command.Prologue, "epilogue": &r.Spec.Command.Epilogue} {
		if _, named := r.places[name]; named {
			*program = nil
		}
		if path := r.resources.Value(name); path != "" {
			*program = []byte(r.absolute(fromHome(path)))
		}
	}
	return nil
}
