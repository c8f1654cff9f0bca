package libtorque

import (
	"gridiron/client/agent"
	"gridiron/client/render"
	"gridiron/client/torque/admin"
	"gridiron/client/torque/directive"
	"gridiron/client/torque/objects"
	"gridiron/policy/jobattr"
	"gridiron/proto/pb"
)

// The calls that show and change queues, nodes and the server.

func statObjects(kind pb.Kind) func(*connection, []string) ([]string, error) {
	return func(c *connection, args []string) ([]string, error) {
		warnOfExtension(args[0])
		found := &answer{wanted: readNames(args[2:])}
		for _, name := range found.wanted {
			if err := objects.CheckName(kind, name); err != nil {
				return nil, err
			}
		}
		err := admin.List(c.alive, c.cluster, kind, args[1], func(name string, all objects.Attributes) {
			found.add(name, render.Map(all, func(a objects.Attribute) jobattr.Attribute { return jobattr.Attribute{Name: a.Name, Value: a.Value()} }))
		})
		return found.words, err
	}
}

// These are by the numbers of include/pbs_ifl.h.
var (
	verbs     = map[int64]directive.Verb{0: directive.Create, 1: directive.Delete, 2: directive.Set, 3: directive.Unset}
	kinds     = map[int64]pb.Kind{0: objects.Server, 1: objects.Queue, 3: objects.Node}
	operators = map[operator]objects.Operator{opSet: objects.Set, opUnset: objects.Unset, opIncrease: objects.Add, opDecrease: objects.Remove}
)

// manage takes the object's name, the command, the kind of object, and the attributes.
func (c *connection) manage(args []string) ([]string, error) {
	warnOfExtension(args[0])
	d := directive.Directive{Verb: verbs[agent.Number(args[2])], Kind: kinds[agent.Number(args[3])]}
	switch {
	case d.Verb == "" || d.Kind == pb.Kind_KIND_UNSPECIFIED:
		return nil, noSupport.With("pbs_manager creates, deletes, sets and unsets queues, nodes and the server")
	case args[1] == "" && d.Kind != objects.Server && (d.Verb == directive.Create || d.Verb == directive.Delete):
		return nil, invalidRequest.With("name each one to " + string(d.Verb))
	}
	for _, a := range readAttributes(args[4:]) {
		how, known := operators[render.IfElse(d.Verb == directive.Unset, opUnset, a.operator)]
		if !known {
			return nil, invalidRequest.With("the operator for " + a.Name + " changes nothing")
		}
		d.Assignments = append(d.Assignments, objects.Assignment{Name: a.Name, Operator: how, Value: a.Value})
	}
	warnings, err := admin.Change(c.alive, c.cluster, d, args[1])
	warn(warnings...)
	return nil, err
}
