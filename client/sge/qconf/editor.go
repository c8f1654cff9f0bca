package qconf

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"time"

	"google.golang.org/protobuf/proto"

	"gridiron/client/render"
	"gridiron/client/sge/qconf/conffile"
	"gridiron/policy/config"
	"gridiron/proto/pb"
)

// templateName is the placeholder for the name of a new object.
const templateName = "template"

// newNames is names for an option that adds objects.
func newNames(args []string) []string {
	return names(render.IfElse(len(args) > 0, args, []string{templateName}))
}

// editInTurn opens an editor for one name after another, and reads the configuration afresh for each.
func (k kind) editInTurn(s *session, names []string, run func(d *draft, name string) error) (err error) {
	for i := 0; i < len(names) && err == nil; i++ {
		err = k.editing(func(_ *session, d *draft, _ []string) error { return run(d, names[i]) })(s, nil)
	}
	return err
}

func (k kind) addInEditor(s *session, args []string) error {
	return k.editInTurn(s, newNames(args), func(d *draft, name string) error {
		key := d.key(k, name)
		shown := config.Template(key)
		if model := d.Objects[key]; model != nil && k == execHosts {
			shown.Name, shown.Settings = templateName, model.Settings
		} else if model != nil {
			return fmt.Errorf("%s %q already exists", k.storedAs(), name)
		}
		s.check(k.edit(conffile.Format(shown, s.fold), func(file *conffile.File) error {
			return k.store(s, file, key.Name, func(d *draft, object *pb.Object) error { return d.put(k, adding, object) })
		}))
		return nil
	})
}

func (k kind) modifyInEditor(s *session, args []string) error {
	return k.editInTurn(s, names(args), func(d *draft, name string) error {
		key := d.key(k, name)
		old := d.Objects[key]
		if old == nil && k != settings {
			return fmt.Errorf(render.IfElse(k == queues, noSuchQueue, k.unknown), name)
		}
		put := func(d *draft, object *pb.Object) error {
			switch {
			case object.Name != key.Name:
				return fmt.Errorf("%s %q cannot be renamed to %q", k.noun, key.Name, object.Name)
			case !proto.Equal(old, d.Objects[key]):
				return fmt.Errorf("%s %q was changed while you were editing it", k.noun, key.Name)
			}
			return d.put(k, modifying, object)
		}
		s.check(k.edit(conffile.Format(cmp.Or(old, config.Template(key)), s.fold), func(file *conffile.File) error {
			return k.store(s, file, key.Name, put)
		}))
		return nil
	})
}

// editing makes an action that opens an editor. It refuses at once a caller whose change
// the server would deny, before they edit in vain.
func (k kind) editing(run func(s *session, d *draft, args []string) error) action {
	return reading(func(s *session, d *draft, args []string) error {
		if k == userSets && !d.caller.GetOperator() || k != userSets && !d.caller.GetManager() {
			return fmt.Errorf("denied: %q must be %s for this operation", d.caller.GetUser().GetName(), render.IfElse(k == userSets, "operator", "manager"))
		}
		return run(s, d, args)
	})
}

// edit shows text in the user's editor, and hands what was saved to apply. If apply fails, the file is kept.
func (k kind) edit(text string, apply func(*conffile.File) error) error {
	temporary, err := os.CreateTemp("", "qconf-")
	if err != nil {
		return err
	}
	path := temporary.Name()
	_, err = temporary.WriteString(text)
	err = errors.Join(err, temporary.Close())
	if err == nil {
		err = runEditor(path)
	}
	if errors.Is(err, errUnsaved) {
		err = k.unsaved()
	}
	if err != nil {
		return errors.Join(err, os.Remove(path))
	}
	file, err := conffile.Open(path)
	if err == nil {
		err = apply(file)
	}
	if err != nil {
		return fmt.Errorf("%w\nnothing was changed; your text is kept in %s", err, path)
	}
	return os.Remove(path)
}

var errUnsaved = errors.New("file unchanged")

// unsaved is Grid Engine's refusal of a file that the editor did not save. For some kinds it has none.
func (k kind) unsaved() error {
	switch k {
	case queues, resources:
		return nil
	case hostGroups:
		return errors.New("Object has not been changed") //nolint:staticcheck // scripts match the capital letter
	case settings:
		return errors.New("configuration unchanged")
	}
	return errUnsaved
}

func runEditor(path string) error {
	// The file is dated back, so that its time shows whether it was saved, however quick the editor is.
	before := time.Now().Add(-time.Minute).Truncate(time.Second)
	if err := os.Chtimes(path, before, before); err != nil {
		return err
	}
	// Ctrl-C is the editor's to handle.
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt)
	defer signal.Stop(interrupts)

	name := cmp.Or(os.Getenv("EDITOR"), "vi")
	editor := exec.Command("/bin/sh", "-c", name+` "$1"`, "sh", path)
	editor.Stdin, editor.Stdout, editor.Stderr = os.Stdin, os.Stdout, os.Stderr
	if err := editor.Run(); err != nil {
		return fmt.Errorf("the editor %s failed (%w), so nothing was changed", name, err)
	}
	info, err := os.Stat(path)
	if err == nil && info.ModTime().Equal(before) {
		return errUnsaved
	}
	return err
}
