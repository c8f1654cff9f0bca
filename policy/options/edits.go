package options

// -adds, -mods, -clears and -clearp edit a job after all of its other options, wherever they stand.
// A job's class is known only to the server, so -adds and -mods both set an entry, whether or not it is there.

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"gridiron/proto/pb"
)

// edit sets an entry of an attribute or, with remove, takes it out. Without a key, it removes the whole attribute.
type edit struct {
	*Attribute
	key, entry string
	remove     bool
}

func editOptions() []*Option {
	return []*Option{
		{Name: "-adds", Value: "LIST KEY VALUE", For: jobs, Help: "add an entry to a list, such as l_hard or v", Nouns: resourceNouns, is: accessor{read: readEntry}},
		{Name: "-mods", Value: "LIST KEY VALUE", For: jobs, Help: "change an entry of a list", Nouns: resourceNouns, is: accessor{read: readEntry}},
		{Name: "-clears", Value: "LIST KEY", For: jobs, Help: "remove an entry from a list", is: accessor{read: readRemoval}},
		{Name: "-clearp", Value: "NAME", For: jobs, Help: "remove a whole list or value, such as l_soft or P", is: accessor{read: readClearing}},
	}
}

// cutList splits the words of an edit. Only the last may hold a blank.
func cutList(words string) (e edit, value string, _ error) {
	list, rest, _ := strings.Cut(words, " ")
	e.key, value, _ = strings.Cut(rest, " ")
	e.Attribute = FindAttribute(list)
	switch {
	case e.Attribute == nil || !e.IsList():
		return e, "", fmt.Errorf("%.60q is not one of the lists %s", list, listNames())
	case e.key == "" && e.form != hostAndPath || strings.ContainsAny(e.key, ",="):
		return e, "", errors.New("the key must be one name")
	case strings.Contains(value, ",") && e.Name != "v":
		return e, "", errors.New("one entry cannot hold a comma")
	}
	return e, value, nil
}

func readEntry(r *Request, words string) error {
	e, value, err := cutList(words)
	switch {
	case err != nil:
		return err
	case e.form == hostAndPath:
		e.entry = e.key + ":" + value
	case e.form == keyOnly && value != "" && !strings.EqualFold(value, "NONE"):
		return fmt.Errorf(`an entry of %s has no value: write ""`, e.Name)
	case e.form == keyOnly || value == "" && e.Name != "v":
		e.entry = e.key
	default:
		e.entry = e.key + "=" + value
	}
	r.addEdit(e)
	return nil
}

func readRemoval(r *Request, words string) error {
	e, _, err := cutList(words)
	if err == nil {
		e.remove = true
		r.addEdit(e)
	}
	return err
}

func readClearing(r *Request, name string) error {
	if name == "pe" {
		name = "pe_name"
	}
	attribute := FindAttribute(name)
	if attribute == nil || r.Command == Qalter && (attribute.option.Changes == "" || name == "N") {
		return fmt.Errorf("%.60q is not a parameter that %s can remove", name, r.Command)
	}
	r.addEdit(edit{Attribute: attribute, remove: true})
	return nil
}

func (r *Request) addEdit(e edit) {
	r.edits = append(r.edits, e)
	r.noteChange(Change{e.option, e.soft})
}

// EditsVariables reports whether the job's present variables are needed.
func (r *Request) EditsVariables() bool {
	return slices.ContainsFunc(r.edits, func(e edit) bool { return e.Name == "v" })
}

func (r *Request) applyEdits() error {
	for _, e := range r.edits {
		entries := slices.DeleteFunc(e.Get(r), func(entry string) bool { return e.Key(entry) == e.key || e.remove && e.key == "" })
		if e.remove {
			r.omit(e.Name, e.key)
		} else {
			entries = append(entries, e.entry)
		}
		if err := e.Set(r, entries); err != nil {
			return fmt.Errorf("the edit of %s: %w", e.Name, err)
		}
	}
	r.edits = nil
	return nil
}

func (r *Request) omit(parameter, key string) {
	r.Spec.Omissions = append(r.Spec.Omissions, &pb.Omission{Parameter: parameter, Key: key})
}
