package options

// Requests for some of a parallel job's tasks: the master, which runs its script, or the slaves.

import (
	"errors"
	"strings"

	"gridiron/proto/pb"
)

// The words of -scope, apart from "global".
const (
	masterScope = "master"
	slaveScope  = "slave"
)

func scopeOptions() []*Option {
	return []*Option{
		{Name: "-masterl", Value: resourceList, For: jobs, Help: "what the script alone asks for, in place of -l", Changes: "master resource list",
			Nouns: resourceNouns, parameter: "masterl",
			is: merged(resources, (*pb.Resource).GetName, func(r *Request) *[]*pb.Resource { return &r.Spec.MasterResources })},
		{Name: "-par", Value: "RULE", For: jobs, Help: "spread the slots by N, $pe_slots, $fill_up or $round_robin, in place of the environment's rule",
			Changes: "allocation rule", parameter: "par",
			is: field(allocationRule, func(r *Request) *string { return &r.Spec.AllocationRule })},
		{Name: "-petask", Value: "0|1-", For: jobs, Help: "the same as -scope master, or -scope slave", is: accessor{read: readTaskScope}},
		{Name: "-scope", Value: "global|master|slave", For: jobs, Help: "the -l, -q and -par that follow are for all tasks, the script, or the others",
			is: accessor{read: readScope}},
		{Name: "-scope master -par", Value: "N", For: jobs, Help: "the slots on the script's host", Changes: "master allocation rule", parameter: "master_par",
			is: field(number(parseCount), func(r *Request) *uint32 { return &r.Spec.MasterSlots })},
		{Name: "-scope slave -l", Value: resourceList, For: jobs, Help: "what each of the other tasks asks for, in place of -l",
			Changes: "slave resource list", Nouns: resourceNouns, parameter: "slave_l_hard",
			is: merged(resources, (*pb.Resource).GetName, func(r *Request) *[]*pb.Resource { return &r.Spec.SlaveResources })},
		{Name: "-scope slave -q", Value: "QUEUE,...", For: jobs, Help: "where the other tasks may run", Changes: "slave hard queue list",
			Nouns: []string{"queue"}, replaces: true, parameter: "slave_q_hard",
			is: list(names, func(r *Request) *[]string { return &r.Spec.SlaveQueues })},
	}
}

// inScope gives the option that one stands for after -scope.
func (r *Request) inScope(option *Option) (*Option, error) {
	if r.tasks == "" || !option.scoped && option.Name != "-par" {
		return option, nil
	} else if r.soft && option.scoped {
		return nil, errors.New("only the global scope has soft requests")
	}
	return Find(r.Command, map[[2]string]string{
		{masterScope, "-l"}: "-masterl", {masterScope, "-q"}: "-masterq", {masterScope, "-par"}: "-scope master -par",
		{slaveScope, "-l"}: "-scope slave -l", {slaveScope, "-q"}: "-scope slave -q", {slaveScope, "-par"}: "-par",
	}[[2]string{r.tasks, option.Name}], false)
}

func readScope(r *Request, value string) error {
	switch value {
	case "global":
		r.tasks = ""
	case masterScope, slaveScope:
		r.tasks = value
	default:
		return errors.New("write global, master or slave")
	}
	return nil
}

func readTaskScope(r *Request, value string) error {
	switch value {
	case "0", masterScope, "controller":
		return readScope(r, masterScope)
	case "1-", slaveScope, "agent":
		return readScope(r, slaveScope)
	case "0-":
		return readScope(r, "global")
	}
	return errors.New("the tasks other than the script cannot differ: write 0 for the script, 1- for the others, or 0- for all")
}

// allocationRule leaves the rule for the server to judge, but names the usual slip.
var allocationRule = &notation[string]{format: text.format, wanted: "an allocation rule", parse: func(value string) (string, error) {
	switch {
	case value == "":
		return "", errors.New("the rule is empty: quote '$fill_up' and its like from the shell")
	case strings.EqualFold(value, "NONE"):
		return "", nil
	}
	return parseText(value)
}}
