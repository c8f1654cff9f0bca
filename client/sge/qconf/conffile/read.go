package conffile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"gridiron/client/cli"
	"gridiron/client/render"
	"gridiron/policy/config"
	"gridiron/policy/pattern"
	"gridiron/proto/pb"
)

// MaxSize is the most bytes that a file may have.
const MaxSize = 16 << 20

// File is a configuration file, unfolded and without its comments.
type File struct {
	Path  string
	lines []line
}

type line struct {
	// number is where the line begins in the file, if it is folded.
	number int
	words  []string
}

func Open(path string) (*File, error) {
	var content []byte
	file, err := os.Open(path)
	if err == nil {
		defer file.Close()
		content, err = io.ReadAll(io.LimitReader(file, MaxSize+1))
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("cannot read %q: %s", path, cli.Reason(err))
	case len(content) > MaxSize:
		return nil, fmt.Errorf("%s: a configuration file may have at most %d MiB", path, MaxSize>>20)
	}
	return Parse(path, content)
}

func Parse(path string, content []byte) (*File, error) {
	if err := cli.CheckEncoding(path, content); err != nil {
		return nil, err
	}
	f := &File{Path: path}
	var joined strings.Builder
	first := 1
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n", "\t", " ").Replace(string(cli.TrimByteOrderMark(content)))
	for i, physical := range strings.Split(text+"\n", "\n") {
		code, commented := cutComment(" "+physical, joined.String())
		code, folded := strings.CutSuffix(strings.TrimRight(strings.TrimPrefix(code, " "), " "), `\`)
		if !utf8.ValidString(code) || strings.ContainsFunc(code, func(r rune) bool { return !unicode.IsPrint(r) }) {
			return nil, f.errorAt(i+1, fmt.Errorf("%+q holds a character that does not print, or is not UTF-8", code))
		}
		joined.WriteString(code)
		if folded || commented && code == "" && joined.Len() > 0 {
			continue
		}
		if words := strings.Fields(joined.String()); len(words) > 0 {
			f.lines = append(f.lines, line{first, words})
		}
		joined.Reset()
		first = i + 2
	}
	return f, nil
}

// cutComment takes the comment off a physical line. Begun is the folded text that the line continues.
// A # within the quotes of a description starts no comment.
func cutComment(physical, begun string) (code string, commented bool) {
	from := 0
	if strings.HasPrefix(strings.TrimLeft(cmp.Or(begun, physical), " "), config.Description+" ") {
		open := strings.Count(begun, `"`)%2 == 1
		from = strings.IndexFunc(physical+"#", func(r rune) bool {
			open = open != (r == '"')
			return r == '#' && !open
		})
		from--
		if from < 0 {
			return physical, false
		}
	}
	rest, _, commented := strings.Cut(physical[from:], " #")
	return physical[:from] + rest, commented
}

// Error is a mistake in a file. Its Line is 0 if it is about the file as a whole.
type Error struct {
	Path string
	Line int
	Err  error
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return fmt.Sprintf("%s: %v", e.Path, e.Err)
	}
	return fmt.Sprintf("%s:%d: %v", e.Path, e.Line, e.Err)
}

func (e *Error) Unwrap() error { return e.Err }

func (f *File) errorAt(number int, err error) error { return &Error{f.Path, number, err} }

// Place puts FILE:LINE before a mistake in an object from this file. If the mistake is in no one line, that is the line of the object's name.
func (f *File) Place(m *config.Mistake) error {
	lines := f.lines
	if m.Key == config.Tree {
		return f.errorAt(f.nodeLine(m.Line), m)
	}
	named := slices.IndexFunc(lines, func(l line) bool { return l.names(m.Key) })
	if named >= 0 && m.Key.Kind == pb.Kind_KIND_QUOTA_SET {
		lines = lines[named:]
	}
	lines = render.Filter(lines, func(l line) bool { return l.words[0] == m.Attribute && m.Key.Kind != pb.Kind_KIND_RESOURCE })
	switch index := max(m.Line-1, 0); {
	case index < len(lines):
		return f.errorAt(lines[index].number, m)
	case named >= 0:
		return f.errorAt(f.lines[named].number, m)
	}
	return f.errorAt(0, m)
}

// names reports whether the line gives an object its name.
func (l line) names(key config.Key) bool {
	if nameLine := layouts[key.Kind].nameLine; nameLine != "" && key.Kind != pb.Kind_KIND_RESOURCE {
		return l.words[0] == nameLine && strings.EqualFold(strings.Join(l.words[1:], " "), key.Name)
	}
	return l.words[0] == key.Name
}

// Locate puts FILE:LINE before the cluster's refusal of an object from this file,
// if the refusal is about one of the file's lines.
func (f *File) Locate(kind pb.Kind, name string, refusal error) error {
	if refusal == nil {
		return nil
	}
	for _, l := range f.lines {
		subject := config.Key{Kind: kind, Name: name}.String() + ": " + l.words[0] + ": "
		switch {
		case kind == pb.Kind_KIND_RESOURCE:
			subject = config.Key{Kind: kind, Name: l.words[0]}.String()
		case kind == pb.Kind_KIND_QUOTA_SET && len(l.words) == 2 && l.words[0] == layouts[kind].nameLine:
			subject = config.Key{Kind: kind, Name: l.words[1]}.String()
		case kind == pb.Kind_KIND_QUOTA_SET: // a set's other lines repeat, so only its name tells the place
			continue
		}
		if strings.HasPrefix(refusal.Error(), subject) {
			return f.errorAt(l.number, refusal)
		}
	}
	return refusal
}

// Objects reads all that a file of any kind holds, in the layout that qconf shows. A configuration is named after its file.
// It reports every line that is wrong, and gives what the other lines come to.
func (f *File) Objects(kind pb.Kind) ([]*pb.Object, error) {
	switch {
	case kind == pb.Kind_KIND_RESOURCE:
		return f.Resources()
	case kind == pb.Kind_KIND_QUOTA_SET:
		return f.quotaSets()
	case config.Attributes(kind) == nil:
		return f.names(kind)
	}
	object, err := f.Object(kind)
	if object == nil {
		return nil, err
	}
	if kind == pb.Kind_KIND_SETTINGS {
		object.Name = filepath.Base(f.Path)
	}
	return []*pb.Object{object}, err
}

// quotaSets reads any number of sets, each between braces.
func (f *File) quotaSets() (sets []*pb.Object, _ error) {
	brace := func(text string) func(line) bool {
		return func(l line) bool { return slices.Equal(l.words, []string{text}) }
	}
	var errs []error
	seen := map[string]int{}
	for rest := f.lines; len(rest) > 0; {
		start, length := rest[0].number, 1+slices.IndexFunc(rest[1:], brace("{"))
		if length == 0 {
			length = len(rest)
		}
		lines := rest[:length]
		rest = rest[length:]
		if !brace("{")(lines[0]) || slices.IndexFunc(lines, brace("}")) != length-1 {
			errs = append(errs, f.errorAt(start, errors.New("a resource quota set stands between { and }, each on a line of its own")))
			continue
		}
		set, err := (&File{f.Path, lines[1 : length-1]}).Object(pb.Kind_KIND_QUOTA_SET)
		errs = append(errs, err)
		if first := seen[set.GetName()]; first > 0 {
			errs = append(errs, f.errorAt(start, fmt.Errorf("resource quota set %q already exists on line %d", set.Name, first)))
		} else if set != nil {
			seen[set.Name], sets = start, append(sets, set)
		}
	}
	return sets, errors.Join(errs...)
}

// names reads objects that have no settings.
func (f *File) names(kind pb.Kind) (objects []*pb.Object, _ error) {
	var errs []error
	for _, l := range f.lines {
		if len(l.words) > 1 {
			errs = append(errs, f.errorAt(l.number, errors.New("write one name on each line")))
		}
		objects = append(objects, &pb.Object{Kind: kind, Name: l.words[0]})
	}
	return objects, errors.Join(errs...)
}

// Object reads the one object in the file. For a kind whose files have no name line, that is the global object.
// With an error it may still give a part of the object.
func (f *File) Object(kind pb.Kind) (*pb.Object, error) {
	if kind == pb.Kind_KIND_SHARE_TREE {
		return f.tree()
	}
	nameLine := layouts[kind].nameLine
	object, err := f.Settings(kind)
	switch {
	case nameLine == "":
		object.Name = config.Global
	case object.Name == "":
		return nil, errors.Join(err, f.errorAt(0, fmt.Errorf("required attribute %q is missing", nameLine)))
	}
	return object, err
}

// Settings reads a part of an object, which need not have a name. It leaves out the lines that it reports.
func (f *File) Settings(kind pb.Kind) (*pb.Object, error) {
	object, table := &pb.Object{Kind: kind}, config.Attributes(kind)
	var errs []error
	seen := map[string]int{}
	for _, l := range f.lines {
		name, value := l.words[0], strings.Join(l.words[1:], " ")
		attribute, _ := config.Lookup(table, name) // parseSetting reports an unknown one
		if value == "" && attribute != nil && attribute.Separator != "" {
			value = config.None // a program has written an empty list
		}
		switch earlier := config.Find(object, name); {
		case earlier != nil && attribute.Repeated:
			earlier.Value += "\n" + value
		case seen[name] > 0:
			errs = append(errs, f.errorAt(l.number, fmt.Errorf("%s is given on line %d too", name, seen[name])))
		case name == layouts[kind].nameLine:
			object.Name, seen[name] = value, l.number
		case kind == pb.Kind_KIND_EXEC_HOST && (name == LoadValues || name == Processors):
		default:
			setting, err := parseSetting(kind, table, name, value)
			if err != nil {
				errs = append(errs, f.errorAt(l.number, err))
				continue
			}
			object.Settings, seen[name] = append(object.Settings, setting), l.number
		}
	}
	return object, errors.Join(errs...)
}

var override = pattern.LazyRegexp(`^\[ *([^ =\[\]]+) *= *([^\[\]]*?) *\][, ]*`)

// ParseSetting reads an attribute's value. A queue's value may end in overrides, or consist of them.
func ParseSetting(kind pb.Kind, name, value string) (*pb.Setting, error) {
	return parseSetting(kind, config.Attributes(kind), name, value)
}

func parseSetting(kind pb.Kind, table []config.Attribute, name, value string) (*pb.Setting, error) {
	if _, err := config.Lookup(table, name); err != nil {
		return nil, err
	}
	value = strings.TrimSpace(value)
	if value == "" {
		return nil, fmt.Errorf("%s has no value; an empty one is written NONE", name)
	}
	start := strings.IndexByte(value, '[')
	if kind != pb.Kind_KIND_QUEUE || start < 0 {
		return &pb.Setting{Name: name, Value: value}, nil
	}
	setting := &pb.Setting{Name: name, Value: strings.TrimRight(value[:start], ", ")}
	for rest := value[start:]; rest != ""; {
		parts := override().FindStringSubmatch(rest)
		if parts == nil {
			return nil, fmt.Errorf("%s: %q is not a value for a host: write [HOST=VALUE] or [@GROUP=VALUE]", name, rest)
		}
		setting.Overrides = append(setting.Overrides, &pb.Override{Target: parts[1], Value: parts[2]})
		rest = rest[len(parts[0]):]
	}
	return setting, nil
}

// rowLengths are the numbers of words that the editions of Grid Engine have in a complex attribute's row.
var rowLengths = []int{8, 9, 10, 12}

// Resources reads a table of complex attributes. It leaves out the rows that it reports.
func (f *File) Resources() (objects []*pb.Object, _ error) {
	var errs []error
	table := config.Attributes(pb.Kind_KIND_RESOURCE)
	seen := map[string]int{}
	f.dropSupersededRows()
	for _, l := range f.lines {
		switch name := l.words[0]; {
		case !slices.Contains(rowLengths, len(l.words)):
			errs = append(errs, f.errorAt(l.number, errors.New("write eight columns: name shortcut type relop requestable consumable default urgency; Univa's aapre, affinity, and do_report with is_static may follow")))
		case seen[name] > 0:
			errs = append(errs, f.errorAt(l.number, fmt.Errorf("complex attribute %q already exists on line %d", name, seen[name])))
		default:
			object := &pb.Object{Kind: pb.Kind_KIND_RESOURCE, Name: name}
			for i, value := range l.words[1:] {
				object.Settings = append(object.Settings, &pb.Setting{Name: table[i].Name, Value: value})
			}
			seen[name], objects = l.number, append(objects, object)
		}
	}
	return objects, errors.Join(errs...)
}

// dropSupersededRows takes out each supplied resource whose name or shortcut a later row has.
// Sites' scripts append their own m_mem_free to what qconf -sc prints, which in Grid Engine has none.
func (f *File) dropSupersededRows() {
	var kept []line
	later := map[string]bool{}
	for _, l := range slices.Backward(f.lines) {
		names := l.resourceNames()
		if !slices.ContainsFunc(names, func(name string) bool { return later[name] }) || !config.IsSuppliedRow(l.words) {
			kept = append(kept, l)
		}
		maps.Copy(later, render.Set(names))
	}
	slices.Reverse(kept)
	f.lines = kept
}

func (l line) resourceNames() []string { return l.words[:min(2, len(l.words))] }

// ResourceNames gives the name and the shortcut in each row of a table of complex attributes, even in a row that is wrong.
func (f *File) ResourceNames() (names []string) {
	for _, l := range f.lines {
		names = append(names, l.resourceNames()...)
	}
	return names
}

// HostAliases reads Grid Engine's file of that name, and gives each line as an item of the attribute.
func (f *File) HostAliases() (items []string, _ error) {
	var errs []error
	for _, l := range f.lines {
		names := strings.FieldsFunc(strings.Join(l.words, " "), func(r rune) bool { return strings.ContainsRune(" ,;", r) })
		var err error
		for _, name := range names {
			err = cmp.Or(err, config.Key{Kind: pb.Kind_KIND_EXEC_HOST, Name: name}.CheckName())
		}
		if err != nil {
			errs = append(errs, f.errorAt(l.number, err))
		} else if len(names) > 1 {
			items = append(items, strings.Join(names, "="))
		}
	}
	return items, errors.Join(errs...)
}
