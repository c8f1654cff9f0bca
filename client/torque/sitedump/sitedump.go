// Package sitedump reads a Torque site from a folder of what its own commands print.
package sitedump

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"gridiron/client/cli"
	"gridiron/client/torque/directive"
	"gridiron/client/torque/objects"
	"gridiron/policy/config"
	"gridiron/proto/pb"
)

// The files of a dump. Only serverFile is required.
const (
	serverFile = "print-server.txt"
	nodesFile  = "nodes"
	statesFile = "pbsnodes-l-n.txt"
)

// Plan turns a cluster's configuration into a dump's.
type Plan struct {
	*objects.Draft
	// Queues and Nodes name those that the dump defines.
	Queues, Nodes []string
	// Omitted says what of the dump is not carried over, and Notes where else the result differs from it.
	Omitted, Notes []string

	// place is the FILE:LINE that is being read.
	place   string
	defined map[config.Key]bool
}

// Read plans the import of the dump in a folder. It makes the changes in cluster itself.
func Read(dir string, cluster *objects.Cluster) (*Plan, error) {
	p := &Plan{Draft: objects.NewDraft(cluster), defined: map[config.Key]bool{}}
	submitHosts := cluster.Config.All(pb.Kind_KIND_SUBMIT_HOST)
	p.ResetServer()
	if err := p.readServer(filepath.Join(dir, serverFile)); err != nil {
		return nil, err
	}
	p.removeReplacedQueues()
	p.createNodes(filepath.Join(dir, nodesFile))
	for _, part := range []struct {
		file, holds string
		read        func(line string) error
	}{{nodesFile, "processors and properties", p.readNode}, {statesFile, "offline nodes and notes", p.readState}} {
		path := filepath.Join(dir, part.file)
		if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
			p.Omitted = append(p.Omitted, fmt.Sprintf("%s: there is no %s", part.holds, path))
		} else if err := p.each(path, part.read); err != nil {
			return nil, err
		}
	}
	p.keepEssentials(submitHosts)
	return p, p.Assign(objects.Server, "", set(config.Dialect, "torque"))
}

func set(name, value string) objects.Assignment {
	return objects.Assignment{Name: name, Operator: objects.Set, Value: value}
}

// each calls take for each line of a file that is neither blank nor a comment.
func (p *Plan) each(path string, take func(line string) error) error {
	return cli.LineScanner(directive.Scan).Each(path, func(number int, line string) error {
		p.place = fmt.Sprintf("%s:%d", path, number)
		if line[0] == '#' {
			return nil
		}
		return take(line)
	})
}

func (p *Plan) readServer(path string) error {
	whole := false
	err := p.each(path, func(line string) error {
		if strings.HasPrefix(line, "Max open servers") { // a dump that was made at qmgr's prompt has these too
			return nil
		}
		for _, text := range directive.Split(strings.TrimPrefix(line, "Qmgr:")) {
			d, err := directive.Parse(text)
			if err == nil {
				err = p.apply(d)
			}
			if err != nil {
				return err
			}
			whole = whole || d.Kind == objects.Server && d.Verb == directive.Set
		}
		return nil
	})
	if err == nil && !whole {
		return fmt.Errorf("%s: it sets nothing of the server, so it is not the whole of what qmgr -c 'print server' writes", path)
	}
	return err
}

func (p *Plan) apply(d directive.Directive) error {
	switch {
	case d.Verb == directive.Print, d.Verb == directive.Quit:
		return nil
	case d.Verb != directive.Create && d.Verb != directive.Set:
		return fmt.Errorf("a dump only creates and sets, and cannot %s", d.Verb)
	case d.Kind == objects.Server:
		return p.assign(d.Kind, "", d.Assignments...)
	case len(d.Names) == 0:
		return fmt.Errorf("name the %s", directive.Nouns[d.Kind])
	}
	for _, name := range d.Names {
		if d.Kind == objects.Node {
			name = p.Host(name)
		}
		var err error
		if d.Verb == directive.Create {
			err = p.define(d.Kind, name)
		} else if !p.defined[config.Key{Kind: d.Kind, Name: name}] {
			err = fmt.Errorf("no line before this creates the %s %s", directive.Nouns[d.Kind], name)
		}
		if err == nil {
			err = p.assign(d.Kind, name, d.Assignments...)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// define creates a queue or a node. If the cluster has it already, its settings are cleared.
func (p *Plan) define(kind pb.Kind, name string) error {
	key := config.Key{Kind: kind, Name: name}
	if p.defined[key] {
		return fmt.Errorf("%s is defined twice", key)
	}
	p.defined[key] = true
	if kind == objects.Queue {
		p.Queues = append(p.Queues, name)
	} else {
		p.Nodes = append(p.Nodes, name)
	}
	switch {
	case !p.Has(kind, name):
		return p.Create(kind, name)
	case kind == objects.Queue:
		p.ResetQueue(name)
		return nil
	}
	return p.assign(kind, name, objects.Assignment{Name: config.Properties})
}

// assign applies assignments, and notes as omitted those that Gridiron does not support. Any other failure is an error.
func (p *Plan) assign(kind pb.Kind, name string, all ...objects.Assignment) error {
	for _, a := range all {
		if kind == objects.Node && objects.Measured(a.Name) {
			continue
		}
		if err := p.Assign(kind, name, a); errors.Is(err, errors.ErrUnsupported) {
			p.Omitted = append(p.Omitted, fmt.Sprintf("%s: %v", p.place, err))
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (p *Plan) note(format string, args ...any) {
	p.Notes = append(p.Notes, fmt.Sprintf(format, args...))
}

// removeReplacedQueues removes the queues that the dump lacks, except those that somebody has set up with qconf.
func (p *Plan) removeReplacedQueues() {
	for _, name := range p.Cluster.Queues() {
		switch queue := p.Config[config.Key{Kind: pb.Kind_KIND_QUEUE, Name: name}]; {
		case p.defined[config.Key{Kind: objects.Queue, Name: name}]:
		case queue == nil || config.IsInitialQueue(queue) || config.Find(queue, config.Slots).GetValue() == config.Processors:
			_ = p.Delete(objects.Queue, name) // Delete fails only for a queue that does not exist
			p.note("queue %s goes, since the dump lacks it", name)
		default:
			p.note("queue %s stays, since it was set up with qconf", name)
		}
	}
}

// keepEssentials keeps the submit hosts and the manager who imports. It also notes the nodes that differ from the dump.
func (p *Plan) keepEssentials(submitHosts []*pb.Object) {
	manager := config.Template(config.Key{Kind: pb.Kind_KIND_MANAGER, Name: p.Caller.GetUser().GetName()})
	for _, object := range append(submitHosts, manager) {
		if key := config.KeyOf(object); p.Config[key] == nil {
			p.Config[key] = object
			if !p.Has(objects.Node, key.Name) {
				p.note("%s stays, though the dump lacks it", key)
			}
		}
	}
	spanned := map[string]bool{}
	for _, node := range p.Config.Expand("@allhosts") {
		spanned[node] = true
	}
	for _, node := range p.Cluster.Nodes() {
		if !p.defined[config.Key{Kind: objects.Node, Name: node}] {
			p.note("node %s stays, though the dump lacks it", node)
		} else if !spanned[node] {
			p.note("node %s is not in @allhosts, and so in none of the dump's queues", node)
		}
	}
}
