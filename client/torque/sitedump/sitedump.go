// Package sitedump reads a Torque site from a folder of what its own commands print.
package sitedump

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"gridiron/client/cli"
	"gridiron/client/render"
	"gridiron/client/torque/directive"
	"gridiron/client/torque/objects"
	"gridiron/policy/config"
	"gridiron/policy/pattern"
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
	if err := p.noteSubmitHosts(dir); err != nil {
		return nil, err
	}
	if err := p.readPolicy(dir); err != nil {
		return nil, err
	}
	p.keepEssentials(submitHosts)
	p.Notes = append(p.Notes, p.Config.MarkImported()...)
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
	spanned := render.Set(p.Config.Expand("@allhosts"))
	for _, node := range p.Cluster.Nodes() {
		if !p.defined[config.Key{Kind: objects.Node, Name: node}] {
			p.note("node %s stays, though the dump lacks it", node)
		} else if !spanned[node] {
			p.note("node %s is not in @allhosts, and so in none of the dump's queues", node)
		}
	}
}

const maxNodes = 10_000

var (
	spacedEquals = pattern.LazyRegexp(`\s*=\s*`)
	nameRange    = pattern.LazyRegexp(`^([^\[]*)\[(\d{1,9})-(\d{1,9})\](.*)$`)
	stateLine    = pattern.LazyRegexp(`^(\S+)\s+(\S+)\s*(.*)$`)
)

func nodeWords(line string) []string {
	line, _, _ = strings.Cut(line, "#")
	return strings.Fields(spacedEquals().ReplaceAllString(line, "="))
}

// createNodes creates all of a file's nodes together, since one at a time takes quadratic time.
// It ignores mistakes, which readNode reports later.
func (p *Plan) createNodes(path string) {
	var all []string
	_ = p.each(path, func(line string) error {
		names, err := expand(strings.TrimSuffix(nodeWords(line)[0], ":ts"))
		if len(all)+len(names) <= maxNodes {
			all = append(all, names...)
		}
		return err
	})
	p.CreateNodes(all)
}

// readNode takes a line of server_priv/nodes: NAME[:ts] [ATTRIBUTE=VALUE]... [PROPERTY]...
func (p *Plan) readNode(line string) error {
	words := nodeWords(line)
	name, shared := strings.CutSuffix(words[0], ":ts")
	assignments := []objects.Assignment{set(config.Processors, "1")}
	if shared {
		assignments = append(assignments, set("ntype", "time-shared"))
	}
	for _, word := range words[1:] {
		a := objects.Assignment{Name: config.Properties, Operator: objects.Add, Value: word}
		if attribute, value, assigns := strings.Cut(word, "="); assigns && value == "" {
			return fmt.Errorf("%s has no value", attribute)
		} else if assigns {
			a = set(attribute, value)
		}
		if a.Name == config.Processors {
			assignments[0] = a
		} else {
			assignments = append(assignments, a)
		}
	}
	names, err := expand(name)
	if len(p.Nodes)+len(names) > maxNodes {
		return fmt.Errorf("a dump may have at most %d nodes", maxNodes)
	}
	for _, name := range names {
		name = p.Host(name)
		if err == nil {
			err = p.define(objects.Node, name)
		}
		if err == nil {
			err = p.assign(objects.Node, name, assignments...)
		}
	}
	return err
}

// expand gives the names that node[01-16] stands for.
func expand(name string) (names []string, err error) {
	parts := nameRange().FindStringSubmatch(name)
	if parts == nil {
		return []string{name}, nil
	}
	first, _ := strconv.Atoi(parts[2])
	last, _ := strconv.Atoi(parts[3])
	if last < first || last-first >= maxNodes {
		return nil, fmt.Errorf("%s is not a rising range of at most %d nodes", name, maxNodes)
	}
	for number := first; number <= last; number++ {
		names = append(names, fmt.Sprintf("%s%0*d%s", parts[1], len(parts[2]), number, parts[4]))
	}
	return names, nil
}

// readState takes a line of pbsnodes -l -n: NAME STATE[,STATE]... [NOTE].
func (p *Plan) readState(line string) error {
	parts := stateLine().FindStringSubmatch(line)
	if parts == nil {
		return errors.New("write a node, its state and its note, as pbsnodes -l -n does")
	}
	nodes := p.named(parts[1])
	if len(nodes) != 1 {
		return fmt.Errorf("%s is the name of %d of the site's nodes", parts[1], len(nodes))
	}
	if err := objects.CheckStates(parts[2]); err != nil {
		return err
	}
	assignments := []objects.Assignment{set(config.Note, strings.ReplaceAll(parts[3], "\t", " "))}
	if slices.Contains(config.Items(strings.ToLower(parts[2])), objects.Offline) {
		assignments = append(assignments, set(objects.State, objects.Offline))
	}
	return p.assign(objects.Node, nodes[0], assignments...)
}

// named returns the nodes that a name in a listing can mean, since Torque cuts long names short.
func (p *Plan) named(name string) []string {
	const column = 20
	if node := p.Host(name); p.Has(objects.Node, node) {
		return []string{node}
	}
	return slices.DeleteFunc(p.Cluster.Nodes(), func(node string) bool {
		return len(name) != column || !strings.HasPrefix(node, strings.ToLower(name))
	})
}
