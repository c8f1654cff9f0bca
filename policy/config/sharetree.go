package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"gridiron/proto/pb"
)

// ShareNode is a node of the share tree. Its name is a project's, a user's,
// DefaultLeaf, or just a label.
type ShareNode struct {
	Name     string
	Shares   float64
	Children []*ShareNode
}

// DefaultLeaf gives its shares to each user who has no leaf of their own beside it.
const DefaultLeaf = "default"

// Tree is the key of the share tree.
var Tree = Key{pb.Kind_KIND_SHARE_TREE, Global}

// MaxTreeDepth is the most levels that a share tree may have.
const MaxTreeDepth = 32

const nodeAttribute = "node"

// TreeLine is a node as it is stored: ROOT/.../NAME SHARES [project].
type TreeLine struct {
	// Path begins with the root's name.
	Path   []string
	Shares uint32
	// Project is set, when the tree is stored, on the nodes that are named after a project.
	Project bool
}

func (l TreeLine) Name() string { return l.Path[len(l.Path)-1] }

func (l TreeLine) String() string {
	text := fmt.Sprint(strings.Join(l.Path, "/"), " ", l.Shares)
	if l.Project {
		text += " project"
	}
	return text
}

func parseTreeLine(text string) (TreeLine, error) {
	path, rest, _ := strings.Cut(text, " ")
	number, project := strings.CutSuffix(rest, " project")
	shares, err := strconv.ParseUint(number, 10, 32)
	line := TreeLine{strings.Split(path, "/"), uint32(shares), project}
	if err != nil || slices.Contains(line.Path, "") {
		return line, fmt.Errorf("%q is not a node's path and its shares", text)
	}
	return line, nil
}

// TreeLines gives the nodes of a stored tree, each followed by its descendants. Nil has none.
func TreeLines(tree *pb.Object) (lines []TreeLine) {
	for _, text := range Lines(Find(tree, nodeAttribute).GetValue()) {
		line, _ := parseTreeLine(text) // the table has checked it
		lines = append(lines, line)
	}
	return lines
}

// TreeObject is the reverse of TreeLines.
func TreeObject(lines []TreeLine) *pb.Object {
	texts := make([]string, len(lines))
	for i, line := range lines {
		texts[i] = line.String()
	}
	return Template(Tree, nodeAttribute, strings.Join(texts, "\n"))
}

// treeDraft is a share tree while its lines are read.
type treeDraft struct {
	// branch leads from the root to the latest node.
	branch []*ShareNode
	// projects holds the nodes that stand for a project.
	projects map[*ShareNode]bool
	// lines gives each node's line.
	lines map[*ShareNode]int
}

func treeAttributes(t *treeDraft) []Attribute {
	return []Attribute{{nodeAttribute, None, Syntax{Repeated: true, normalise: (*transaction).normaliseNode, set: t.addNode}, "A node's path and its shares."}}
}

func (t *transaction) normaliseNode(text string) (string, error) {
	line, err := parseTreeLine(text)
	line.Project = len(line.Path) > 1 && t.after[Key{pb.Kind_KIND_PROJECT, line.Name()}] != nil
	return line.String(), errors.Join(err, checkText(Tree.Kind, text))
}

func (t *treeDraft) addNode(c *compiler, text string) error {
	line, err := parseTreeLine(text)
	if err != nil {
		return err
	}
	depth, node := len(line.Path)-1, &ShareNode{Name: line.Name(), Shares: float64(line.Shares)}
	named := func(node *ShareNode, name string) bool { return node.Name == name }
	switch {
	case depth >= MaxTreeDepth:
		return fmt.Errorf("a tree may have at most %d levels", MaxTreeDepth)
	case depth > len(t.branch) || depth == 0 && len(t.branch) > 0 || !slices.EqualFunc(t.branch[:depth], line.Path[:depth], named):
		return fmt.Errorf("%q does not follow its parent", text)
	case depth > 0:
		t.branch[depth-1].Children = append(t.branch[depth-1].Children, node)
	}
	t.branch, t.lines[node] = append(t.branch[:depth], node), len(t.lines)+1
	if line.Project {
		t.projects[node] = true
		return c.require(Key{pb.Kind_KIND_PROJECT, node.Name})
	}
	return nil
}

func (c *compiler) shareTree(object *pb.Object) error {
	draft := &treeDraft{projects: map[*ShareNode]bool{}, lines: map[*ShareNode]int{}}
	if err := c.read(object, treeAttributes(draft)); err != nil {
		return err
	}
	c.cluster.ShareTree = draft.branch[0]
	return errors.Join(draft.check(c, c.cluster.ShareTree, "", map[[2]string]bool{})...)
}

// check makes sure that no job could belong to two of the nodes below parent. project names the project that parent is in, if any.
func (t *treeDraft) check(c *compiler, parent *ShareNode, project string, seen map[[2]string]bool) (errs []error) {
	siblings := map[string]bool{}
	for _, node := range parent.Children {
		var err error
		within, holder := project, [2]string{}
		switch leaf := len(node.Children) == 0; {
		case t.projects[node] && project != "":
			within, err = node.Name, fmt.Errorf("project %q cannot be within project %q", node.Name, project)
		case t.projects[node]:
			within, holder = node.Name, [2]string{node.Name, ""}
		case node.Name == DefaultLeaf && !leaf:
			err = fmt.Errorf("%q must be a leaf", node.Name)
		case leaf:
			holder = [2]string{project, node.Name}
		}
		if siblings[node.Name] || holder != [2]string{} && seen[holder] {
			err = cmp.Or(err, fmt.Errorf("%q is there twice", node.Name))
		} else if user := holder[1]; user != "" && user != DefaultLeaf {
			err = inContext("a leaf must be a user, a project or "+DefaultLeaf, c.require(Key{pb.Kind_KIND_USER, user}))
		}
		siblings[node.Name], seen[holder] = true, true
		errs = append(append(errs, about(Part{Line: t.lines[node]}, inContext(Tree, err))), t.check(c, node, within, seen)...)
	}
	return errs
}
