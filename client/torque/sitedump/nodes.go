package sitedump

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"gridiron/client/torque/objects"
	"gridiron/policy/config"
	"gridiron/policy/pattern"
)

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
