package config

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"gridiron/policy/pattern"
	"gridiron/proto/pb"
)

// normalise gives an object as it is stored: every attribute that its kind keeps, in the table's order.
func (t *transaction) normalise(object *pb.Object) (*pb.Object, error) {
	key, table := KeyOf(object), Attributes(object.Kind)
	for _, setting := range object.Settings {
		attribute, err := Lookup(table, setting.GetName())
		switch {
		case err != nil:
			return nil, err
		case Find(object, attribute.Name) != setting:
			return nil, fmt.Errorf("%s is given twice", attribute.Name)
		case key.IsHostSettings() && !attribute.PerHost,
			len(setting.Overrides) > 0 && (key.Kind != pb.Kind_KIND_QUEUE || !attribute.PerHost):
			return nil, attributeError(attribute.Name, unsupportedError("it cannot be set for single hosts"))
		}
	}
	normal := &pb.Object{Kind: key.Kind, Name: key.Name}
	for i := range table {
		attribute := &table[i]
		setting := Find(object, attribute.Name)
		if setting == nil && (attribute.IfGiven || key.IsHostSettings() || kinds[key.Kind].sparse) {
			continue
		}
		setting, err := t.normaliseSetting(key.Kind, attribute, cmp.Or(setting, &pb.Setting{Value: attribute.Default}))
		if err != nil {
			return nil, attributeError(attribute.Name, err)
		}
		normal.Settings = append(normal.Settings, setting)
	}
	return normal, nil
}

func (t *transaction) normaliseSetting(kind pb.Kind, attribute *Attribute, setting *pb.Setting) (*pb.Setting, error) {
	value, err := t.normaliseValue(kind, attribute, setting.Value)
	if err != nil {
		return nil, err
	}
	normal := &pb.Setting{Name: attribute.Name, Value: value}
	targets := map[string]bool{}
	for _, override := range setting.Overrides {
		target, err := t.resolveExecHost(override.GetTarget())
		if err != nil {
			return nil, about(Part{item: override.GetTarget()}, err)
		}
		if targets[target] {
			return nil, fmt.Errorf("%s is given two values", target)
		}
		targets[target] = true
		value, err := t.normaliseValue(kind, attribute, override.Value)
		if err != nil {
			return nil, err
		}
		normal.Overrides = append(normal.Overrides, &pb.Override{Target: target, Value: value})
	}
	return normal, nil
}

// normaliseValue evens out blanks, separators, keywords and names. Numbers and times keep their spelling.
func (t *transaction) normaliseValue(kind pb.Kind, attribute *Attribute, text string) (string, error) {
	if attribute.Verbatim {
		return text, checkPrintable(typography.Replace(text))
	}
	text = strings.Join(strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || r == '\t' }), " ")
	if attribute.normalise != nil && !IsNone(text) {
		return t.normaliseLines(attribute, text)
	}
	if err := checkText(kind, text); err != nil {
		return "", err
	}
	switch {
	case text == None: // both spellings are usual where the default is "none"
		return text, nil
	case IsNone(text):
		return attribute.join(nil), nil
	case attribute.Separator == "":
		return attribute.Canonical(text), nil
	}
	var items []string
	byName := map[string]string{}
	for _, written := range Items(text) {
		item, err := t.normaliseItem(attribute, written)
		if err != nil {
			return "", about(Part{item: written}, err)
		}
		name := attribute.ItemName(item)
		if earlier, repeated := byName[name]; !repeated {
			byName[name] = item
			items = append(items, item)
		} else if earlier != item {
			return "", fmt.Errorf("%s is given two values", name)
		}
	}
	return attribute.join(items), nil
}

// Check validates a value for an attribute of a kind whose values name no other object. A feature that Gridiron lacks gives errors.ErrUnsupported.
func Check(kind pb.Kind, attribute *Attribute, text string) error {
	text, err := begin(nil, nil).normaliseValue(kind, attribute, text)
	if err != nil {
		return err
	}
	return new(compiler).store(attribute, text)
}

func (t *transaction) normaliseLines(attribute *Attribute, text string) (normalised string, err error) {
	lines := []string{text}
	if attribute.Repeated {
		lines = Lines(text)
	}
	for i, line := range lines {
		lines[i], err = attribute.normalise(t, line)
		if err := cmp.Or(checkPrintable(line), err); err != nil {
			return "", about(attribute.line(i), err)
		}
	}
	return strings.Join(lines, "\n"), nil
}

// typography removes characters that are fine in prose although they do not print: fixed spaces, and the joiners of scripts and emoji.
var typography = strings.NewReplacer("\u00a0", "", "\u202f", "", "\u3000", "", "\u200c", "", "\u200d", "")

func checkPrintable(text string) error {
	if !utf8.ValidString(text) || strings.ContainsFunc(text, func(r rune) bool { return r != ' ' && !unicode.IsPrint(r) }) {
		return fmt.Errorf("%+q holds a character that does not print", text)
	}
	return nil
}

// A backslash may stand before a blank only within a name.
var commentOrFold = pattern.LazyRegexp(`(^|[ ,])(#|\\ )|\\( ?,|$)`)

// checkText refuses a value that would not read back the same from a file that qconf has printed.
func checkText(kind pb.Kind, text string) error {
	switch {
	case text == "":
		return errors.New("the value is missing; an empty one is written NONE")
	case kind == pb.Kind_KIND_QUEUE && strings.ContainsAny(text, "[]"):
		return fmt.Errorf("%q holds a bracket: values for single hosts are written VALUE,[HOST=VALUE]", text)
	case commentOrFold().MatchString(text):
		return fmt.Errorf("%q would be read as a comment or a folded line", text)
	}
	return checkPrintable(text)
}

func (t *transaction) normaliseItem(attribute *Attribute, item string) (string, error) {
	switch {
	case IsNone(item):
		return "", errors.New("NONE cannot stand beside other items")
	case attribute.Refers == pb.Kind_KIND_EXEC_HOST:
		return t.resolveExecHost(item)
	case attribute.Refers == pb.Kind_KIND_RESOURCE:
		name := attribute.ItemName(item)
		return t.shortcuts().Resolve(name) + item[len(name):], nil
	}
	return attribute.Canonical(item), nil
}

// resolveExecHost resolves a host, which becomes an execution host if it is not one. A group stays as it is.
func (t *transaction) resolveExecHost(name string) (string, error) {
	if key := hostKey(name); IsGroup(name) || t.after[key] != nil || t.before[key] != nil {
		return name, nil
	}
	host, err := t.hostNames().Resolve(name)
	if key := hostKey(host); err == nil && t.after[key] == nil && t.before[key] == nil {
		t.after[key] = Template(key)
		t.touched = append(t.touched, key)
	}
	return host, err
}
