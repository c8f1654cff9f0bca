package qconf

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"

	"gridiron/client/sge/qconf/conffile"
	"gridiron/policy/config"
	"gridiron/proto/pb"
)

// nodes lists the nodes of a share tree, each followed by its descendants.
type nodes []config.TreeLine

// emptyTree is a share tree that has only its root.
func emptyTree() *pb.Object { return config.TreeObject(nodes{{Path: []string{"Root"}, Shares: 1}}) }

// withTree makes an action that shows nodes of the share tree. As in Grid Engine, it is no failure if there is no tree.
func withTree(show func(s *session, tree *pb.Object, args []string)) action {
	return reading(func(s *session, d *draft, args []string) error {
		if tree := d.Objects[config.Tree]; tree != nil {
			show(s, tree, args)
		} else {
			fmt.Fprintln(os.Stderr, "No sharetree")
		}
		return nil
	}, shareTree.Kind)
}

func showTree(s *session, d *draft, _ []string) error {
	if d.Objects[config.Tree] == nil {
		return errors.New("no sharetree element")
	}
	fmt.Print(conffile.Format(d.Objects[config.Tree], s.fold))
	return nil
}

func showOutline(_ *session, tree *pb.Object, _ []string) {
	for _, node := range config.TreeLines(tree) {
		fmt.Printf("%s%s=%d\n", strings.Repeat("   ", len(node.Path)-1), node.Name(), node.Shares)
	}
}

func showNodes(s *session, tree *pb.Object, args []string) {
	all := nodes(config.TreeLines(tree))
	for _, path := range names(args) {
		at, end, err := all.find(splitPath(path))
		s.check(err)
		for _, node := range all[at:end] {
			fmt.Printf("/%s=%d\n", strings.Join(node.Path[1:], "/"), node.Shares)
		}
	}
}

// splitPath returns the names below the root. Dots separate them only if there is no slash, since a name may have a dot.
func splitPath(path string) []string {
	separator := '.'
	if strings.Contains(path, "/") {
		separator = '/'
	}
	return strings.FieldsFunc(path, func(r rune) bool { return r == separator })
}

type noNodeError string

func (path noNodeError) Error() string { return "Unable to locate /" + string(path) + " in sharetree" }

// find gives the range of a node and its descendants.
func (n nodes) find(path []string) (at, end int, err error) {
	at = slices.IndexFunc(n, func(node config.TreeLine) bool { return slices.Equal(node.Path[1:], path) })
	if at < 0 {
		return 0, 0, noNodeError(strings.Join(path, "/"))
	}
	for end = at + 1; end < len(n) && len(n[end].Path) > len(n[at].Path); {
		end++
	}
	return at, end, nil
}

// add puts a node after its siblings. If the node exists, it only gets the new shares.
func (n nodes) add(item string) (nodes, error) {
	written, _, _ := strings.Cut(item, "=")
	path := splitPath(written)
	if _, _, missing := n.find(path); missing != nil {
		parent, end, err := n.find(path[:len(path)-1])
		if err != nil {
			return nil, err
		}
		n = slices.Insert(n, end, config.TreeLine{Path: slices.Concat(n[parent].Path, path[len(path)-1:])})
	}
	return n.modify(item)
}

func (n nodes) modify(item string) (nodes, error) {
	path, number, _ := strings.Cut(item, "=")
	shares, err := strconv.ParseUint(number, 10, 32)
	if err != nil {
		return nil, fmt.Errorf("%q is not PATH=SHARES, with a whole number of 0 or more", item)
	}
	at, _, err := n.find(splitPath(path))
	if err == nil {
		n[at].Shares = uint32(shares)
	}
	return n, err
}

func (n nodes) remove(path string) (nodes, error) {
	at, end, err := n.find(splitPath(path))
	switch {
	case err != nil:
		return nil, err
	case at == 0:
		return nil, errors.New("the root goes only with the tree: use -dstree")
	case end > at+1:
		return nil, fmt.Errorf("%s: can't delete nodes with children", path)
	}
	return slices.Delete(n, at, end), nil
}

// editNodes applies change for each item of a list, all or none. But as in Grid Engine,
// a node that is not found is only reported, and is a failure only if no other was changed.
func editNodes(change func(n nodes, item string) (nodes, error)) action {
	return func(s *session, args []string) error {
		return s.configure(os.Stderr, func(d *draft) error {
			all := nodes(config.TreeLines(cmp.Or(d.Objects[config.Tree], emptyTree())))
			for _, item := range names(args) {
				changed, err := change(all, item)
				if _, missing := errors.AsType[noNodeError](err); missing {
					d.reportf("%v", err)
					continue
				} else if err != nil {
					return err
				}
				all = changed
			}
			if len(d.report) == len(names(args)) {
				d.failures = append(d.failures, errors.New("no modifications to sharetree"))
				return nil
			}
			d.setTree(config.TreeObject(all), "modified sharetree")
			return nil
		})
	}
}

func (d *draft) setTree(tree *pb.Object, report string) {
	d.changes = append(d.changes, &pb.Change{Old: d.Objects[config.Tree], New: tree})
	d.reportf("%s", report)
}

func treeFromFile(s *session, file *conffile.File, _ []string) error { return storeTree(s, file, nil) }

// storeTree replaces the share tree by the one in a file. If an editor showed a tree, that must not have changed since.
func storeTree(s *session, file *conffile.File, shown config.Objects) error {
	tree, err := file.Object(config.Tree.Kind)
	if err != nil {
		return err
	}
	return s.configure(os.Stderr, func(d *draft) error {
		if shown != nil && !proto.Equal(shown[config.Tree], d.Objects[config.Tree]) {
			return errors.New("the share tree was changed while you were editing it")
		}
		d.setTree(tree, "changed sharetree")
		return nil
	})
}

func editTree(s *session, d *draft, _ []string) error {
	return shareTree.edit(conffile.Format(cmp.Or(d.Objects[config.Tree], emptyTree()), s.fold), func(file *conffile.File) error {
		return storeTree(s, file, d.Objects)
	})
}

func removeTree(s *session, _ []string) error {
	return s.configure(os.Stderr, func(d *draft) error {
		if d.Objects[config.Tree] == nil {
			return errors.New("sharetree does not exist")
		}
		d.setTree(nil, d.who()+" removed sharetree list")
		return nil
	})
}

func clearUsage(s *session, _ []string) error {
	_, err := s.cluster.Configure(context.Background(), &pb.ConfigureRequest{ClearUsage: true})
	if err == nil {
		fmt.Println("cleared the usage of all users and projects")
	}
	return err
}
