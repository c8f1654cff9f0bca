//go:build lint

// Package lint checks the rules of style that no linter has. `make lint` runs it.
package lint

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
)

var (
	folders   = []string{"proto", "policy", "server", "execd", "client", "deploy"}
	positions = token.NewFileSet()
)

// sources has every Go file that is not generated, by its path in the repository.
var sources = sync.OnceValues(func() (map[string]*ast.File, error) {
	files, root := map[string]*ast.File{}, os.DirFS("../..")
	for _, folder := range folders {
		err := fs.WalkDir(root, folder, func(name string, _ fs.DirEntry, err error) error {
			if err != nil || path.Ext(name) != ".go" || strings.HasSuffix(name, ".pb.go") {
				return err
			}
			text, err := fs.ReadFile(root, name)
			if err == nil {
				files[name], err = parser.ParseFile(positions, name, text, parser.SkipObjectResolution)
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return files, nil
})

// hidesChange reports whether the statement before a condition changes something. It may declare
// variables, or assign the results of one call if the condition then tests that call's error.
func hidesChange(statement ast.Stmt, condition ast.Node) bool {
	assignment, assigns := statement.(*ast.AssignStmt)
	if !assigns {
		return statement != nil
	}
	if assignment.Tok == token.DEFINE {
		return false
	}
	last, named := assignment.Lhs[len(assignment.Lhs)-1].(*ast.Ident)
	if !named || len(assignment.Rhs) != 1 || !strings.HasSuffix(strings.ToLower(last.Name), "err") {
		return true
	}
	for node := range ast.Preorder(condition) {
		if name, ok := node.(*ast.Ident); ok && name.Name == last.Name {
			return false
		}
	}
	return true
}

func hiddenChanges(file ast.Node) (found []token.Pos) {
	for node := range ast.Preorder(file) {
		switch node := node.(type) {
		case *ast.IfStmt:
			if hidesChange(node.Init, node.Cond) {
				found = append(found, node.Pos())
			}
		case *ast.SwitchStmt:
			if hidesChange(node.Init, node.Body) {
				found = append(found, node.Pos())
			}
		}
	}
	return found
}

func TestWhatCountsAsAChangeInACondition(t *testing.T) {
	for statement, want := range map[string]int{
		"if x {}": 0, "if v, ok := m[k]; ok {}": 0, "if err = f(); err != nil {}": 0, "if s.v, err = f(); err != nil {}": 0,
		"if f(); x {}": 1, "if n++; n > 1 {}": 1, "if x = y; x {}": 1, "if n += 2; n > 1 {}": 1, "if err = f(); done {}": 1, "switch f(); {}": 1,
	} {
		code, err := parser.ParseExpr("func() {" + statement + "}")
		if err != nil {
			t.Fatal(err)
		}
		if got := len(hiddenChanges(code)); got != want {
			t.Errorf("%s: %d findings, want %d", statement, got, want)
		}
	}
}

func TestAConditionOnlyAsks(t *testing.T) {
	files, err := sources()
	if err != nil {
		t.Fatal(err)
	}
	for _, file := range files {
		for _, place := range hiddenChanges(file) {
			t.Errorf("%s: move the change before the condition", positions.Position(place))
		}
	}
}

// hasLogic reports whether a file decides or repeats anything.
func hasLogic(file *ast.File) bool {
	for node := range ast.Preorder(file) {
		switch node.(type) {
		case *ast.IfStmt, *ast.SwitchStmt, *ast.ForStmt, *ast.RangeStmt:
			return true
		}
	}
	return false
}

func TestEveryPackageWithLogicHasTests(t *testing.T) {
	files, err := sources()
	if err != nil {
		t.Fatal(err)
	}
	tested := map[string]bool{}
	var withLogic []string
	for name, file := range files {
		// A package such as privatetest is itself a part of tests.
		if strings.HasSuffix(name, "_test.go") || strings.HasSuffix(file.Name.Name, "test") {
			tested[path.Dir(name)] = true
		} else if hasLogic(file) {
			withLogic = append(withLogic, path.Dir(name))
		}
	}
	slices.Sort(withLogic)
	for _, folder := range slices.Compact(withLogic) {
		if !tested[folder] {
			t.Errorf("%s has no test file", folder)
		}
	}
}
