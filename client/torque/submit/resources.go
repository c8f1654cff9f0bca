package submit

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"gridiron/client/torque/pbs"
	"gridiron/policy/requisition"
	"gridiron/proto/pb"
)

func addResources(r *request, value string) error {
	for piece := range strings.SplitSeq(value, ",") {
		name, amount, valued := strings.Cut(piece, "=")
		if name, amount = strings.TrimSpace(name), strings.TrimSpace(amount); name == "" && !valued {
			continue
		}
		if !valued && requisition.Lookup(name) == nil {
			amount = "true"
		}
		if err := cmp.Or(checkText(piece), r.ask(name, amount)); err != nil {
			return err
		}
	}
	return nil
}

// ask takes an empty value, which qalter allows, as the withdrawal of a resource.
func (r *request) ask(name, value string) (err error) {
	if known := requisition.Lookup(name); known != nil && (value != "" || r.command == qsub) {
		if value, err = known.Tidy(value); err != nil {
			return err
		}
	}
	if slices.Contains(requisition.Shapes, name) && value != "" {
		fresh := r.first("shape")
		for _, other := range requisition.Shapes {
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

// over gives a list with the changes made.
func over(resources, changes requisition.List) requisition.List {
	for _, change := range changes {
		resources = resources.With(change.Name, change.Value)
	}
	return slices.DeleteFunc(slices.Clone(resources), func(entry *pb.Resource) bool { return entry.Value == "" })
}

func (r *request) settleRequisition() {
	asked, command := r.Spec.QueueRequest, r.Spec.Command
	for name, program := range map[string]*[]byte{"prologue": &command.Prologue, "epilogue": &command.Epilogue} {
		if _, named := r.places[name]; named {
			*program = nil
		}
		if path := r.resources.Value(name); path != "" {
			*program = []byte(r.absolute(fromHome(path)))
		}
	}
	asked.Queue, asked.Resources = cmp.Or(r.queue, asked.Queue), over(asked.Resources, r.resources)
	r.Spec.Category = category(asked)
}

// category spells the request for the accounting.
func category(asked *pb.QueueRequest) string {
	var words, resources []string
	if asked.Queue != "" {
		words = append(words, "-q", asked.Queue)
	}
	for _, entry := range asked.Resources {
		resources = append(resources, entry.Name+"="+entry.Value)
	}
	if resources != nil {
		words = append(words, "-l", strings.Join(resources, ","))
	}
	return strings.Join(words, " ")
}

// settleWishes says the same to a Grid Engine job, which asks each place for what it needs.
func (r *request) settleWishes() error {
	hard := r.Spec.Hard
	if r.queue != "" {
		hard.Queues = []string{r.queue}
	}
	slots := uint64(1)
	if counts := r.Spec.Parallelism.GetSlots(); len(counts) > 0 {
		slots = uint64(counts[0].First)
	}
	for _, entry := range r.resources {
		known, name, value := requisition.Lookup(entry.Name), entry.Name, entry.Value
		if known != nil {
			name = requisition.WishNames[known.Limit]
		}
		switch {
		case known == nil:
		case name == "" && value != "":
			return pbs.BadValue.With(fmt.Sprintf("the job is in Grid Engine's terms, which have no %s", entry.Name))
		case value != "":
			amount := r.resources.Amount(entry.Name)
			if known.Limit == pb.Limit_KIND_MEMORY && !known.PerSlot || known.Limit == pb.Limit_KIND_CPU_TIME {
				amount = (amount + slots - 1) / slots
			}
			value = fmt.Sprint(amount)
		}
		hard.Resources = over(hard.Resources, requisition.List{{Name: name, Value: value}})
	}
	return nil
}
