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

	"gridiron/client/sge/qconf/conffile"
	"gridiron/policy/config"
	"gridiron/proto/pb"
)

// templateName is the placeholder for the name of a new object.
const templateName = "template"

func (k kind) addInEditor(s *session, args []string) error {
	if len(args) == 0 {
		args = []string{templateName}
	}
	for _, name := range names(args) {
		d, err := s.readForEditor(k)
		if err != nil {
			return err
		}
		key := d.key(k, name)
		shown := config.Template(key)
		if model := d.Objects[key]; model != nil && k == execHosts {
			shown.Name, shown.Settings = templateName, model.Settings
		} else if model != nil {
			return fmt.Errorf("%s %q already exists", k.noun, name)
		}
		s.check(edit(conffile.Format(shown, s.fold), func(file *conffile.File) error {
			return k.store(s, file, key.Name, func(d *draft, object *pb.Object) error { return d.put(k, adding, object) })
		}))
	}
	return nil
}

func (k kind) modifyInEditor(s *session, args []string) error {
	for _, name := range names(args) {
		d, err := s.readForEditor(k)
		if err != nil {
			return err
		}
		key := d.key(k, name)
		old, err := d.existing(k, name)
		if err != nil && k != settings {
			return err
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
		s.check(edit(conffile.Format(cmp.Or(old, config.Template(key)), s.fold), func(file *conffile.File) error {
			return k.store(s, file, key.Name, put)
		}))
	}
	return nil
}

func editResources(s *session, _ []string) error {
	d, err := s.readForEditor(resources)
	if err != nil {
		return err
	}
	return edit(conffile.FormatResources(d.All(resources.Kind)), func(file *conffile.File) error {
		return storeResources(s, file, d.Objects)
	})
}

// readForEditor reads the configuration. It refuses at once a caller whose change the server would deny, before they edit in vain.
func (s *session) readForEditor(k kind) (*draft, error) {
	d, err := s.read()
	if err != nil {
		return nil, err
	}
	role, allowed := "manager", d.caller.GetManager()
	if k == userSets {
		role, allowed = "operator", d.caller.GetOperator()
	}
	if !allowed {
		return nil, fmt.Errorf("denied: %q must be %s for this operation", d.caller.GetUser().GetName(), role)
	}
	return d, nil
}

// edit shows text in the user's editor, and hands what was saved to apply. If apply fails, the file is kept.
func edit(text string, apply func(*conffile.File) error) error {
	temporary, err := os.CreateTemp("", "qconf-")
	if err != nil {
		return err
	}
	path := temporary.Name()
	_, err = temporary.WriteString(text)
	if err = errors.Join(err, temporary.Close()); err == nil {
		err = runEditor(path)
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

func runEditor(path string) error {
	// Dating the file back shows whether it was saved, however quick the editor.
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
		return errors.New("file unchanged")
	}
	return err
}
