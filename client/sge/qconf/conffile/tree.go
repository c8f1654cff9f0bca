package conffile

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"gridiron/client/render"
	"gridiron/policy/config"
	"gridiron/proto/pb"
)

// treeNode is a node of a share tree, as its file has it.
type treeNode struct {
	line     int
	fields   map[string]string
	attached bool
}

// nodeFields are the lines that follow id=. The type is ignored, because it follows from the name.
var nodeFields = []string{"name", "type", "shares", "childnodes"}

// unnumbered is the id of every node once Grid Engine has read its tree back from a Berkeley DB. Each node is then followed by its children.
const unnumbered = "0"

// tree reads a share tree, whose first node is its root.
func (f *File) tree() (*pb.Object, error) {
	lines, _, err := f.treeLines()
	if err != nil {
		return nil, err
	}
	return config.TreeObject(lines), nil
}

// nodeLine gives where a node of the stored tree begins in the file, or 0. The nodes count from 1.
func (f *File) nodeLine(node int) int {
	if _, numbers, _ := f.treeLines(); node > 0 && node <= len(numbers) {
		return numbers[node-1]
	}
	return 0
}

// treeLines gives the nodes as they are stored, and where each begins in the file.
func (f *File) treeLines() (lines []config.TreeLine, numbers []int, _ error) {
	nodes, byID, err := f.treeNodes()
	if err != nil {
		return nil, nil, err
	}
	var attach func(node *treeNode, path []string) error
	attach = func(node *treeNode, path []string) error {
		name := node.fields["name"]
		shares, err := strconv.ParseUint(node.fields["shares"], 10, 32)
		switch {
		case name == "" || strings.ContainsAny(name, "/ "):
			return f.errorAt(node.line, errors.New("this node needs a name, without blanks or slashes"))
		case err != nil:
			return f.errorAt(node.line, fmt.Errorf("the shares of %q must be a whole number of 0 or more", name))
		case len(path) == config.MaxTreeDepth:
			return f.errorAt(node.line, fmt.Errorf("a tree may have at most %d levels", config.MaxTreeDepth))
		}
		node.attached, path = true, append(slices.Clip(path), name)
		lines, numbers = append(lines, config.TreeLine{Path: path, Shares: uint32(shares)}), append(numbers, node.line)
		for _, id := range config.Items(node.fields["childnodes"]) {
			child := byID[id]
			if id == unnumbered && len(byID) == 1 && len(lines) < len(nodes) {
				child = nodes[len(lines)]
			}
			if child == nil || child.attached {
				return f.errorAt(node.line, fmt.Errorf("the child %s of %q is no node, or is elsewhere in the tree", id, name))
			}
			if err := attach(child, path); err != nil {
				return err
			}
		}
		return nil
	}
	if err := attach(nodes[0], nil); err != nil {
		return nil, nil, err
	}
	if i := slices.IndexFunc(nodes, func(node *treeNode) bool { return !node.attached }); i >= 0 {
		return nil, nil, f.errorAt(nodes[i].line, errors.New("this node is not below the first, which is the root"))
	}
	return lines, numbers, nil
}

func (f *File) treeNodes() (nodes []*treeNode, byID map[string]*treeNode, err error) {
	byID = map[string]*treeNode{}
	for _, l := range f.lines {
		field, value, _ := strings.Cut(strings.Join(l.words, " "), "=")
		field, value = strings.TrimSpace(field), strings.TrimSpace(value)
		switch {
		case field == "id" && byID[value] != nil && (value != unnumbered || len(byID) > 1):
			return nil, nil, f.errorAt(l.number, fmt.Errorf("id %s is given on line %d too", value, byID[value].line))
		case field == "id":
			byID[value] = &treeNode{line: l.number, fields: map[string]string{}}
			nodes = append(nodes, byID[value])
		case len(nodes) == 0 || !slices.Contains(nodeFields, field) || nodes[len(nodes)-1].fields[field] != "":
			return nil, nil, f.errorAt(l.number, fmt.Errorf("%q is out of place: a node is id=, then %s=, once each", field, strings.Join(nodeFields, "=, ")))
		default:
			nodes[len(nodes)-1].fields[field] = value
		}
	}
	if len(nodes) == 0 {
		return nil, nil, fmt.Errorf("%s: the file has no nodes", f.Path)
	}
	return nodes, byID, nil
}

// formatTree writes a share tree, with its nodes numbered in their order.
func formatTree(tree *pb.Object) string {
	lines := config.TreeLines(tree)
	children := make([][]string, len(lines))
	var branch []int
	for id, line := range lines {
		branch = append(branch[:len(line.Path)-1], id)
		if len(branch) > 1 {
			parent := branch[len(branch)-2]
			children[parent] = append(children[parent], strconv.Itoa(id))
		}
	}
	var text strings.Builder
	for id, line := range lines {
		fmt.Fprintf(&text, "id=%d\nname=%s\ntype=%d\nshares=%d\nchildnodes=%s\n", id, line.Name(), render.If(line.Project, 1), line.Shares, cmp.Or(strings.Join(children[id], ","), config.None))
	}
	return text.String()
}
