package conffile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"gridiron/client/cli"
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

func (f *File) errorAt(number int, err error) error {
	return fmt.Errorf("%s:%d: %w", f.Path, number, err)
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

// Objects reads all that a file of any kind holds, in the layout that qconf
// shows. A configuration is named after its file.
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
	if err != nil {
		return nil, err
	}
	if kind == pb.Kind_KIND_SETTINGS {
		object.Name = filepath.Base(f.Path)
	}
	return []*pb.Object{object}, nil
}

// quotaSets reads any number of sets, each between braces.
func (f *File) quotaSets() (sets []*pb.Object, err error) {
	brace := func(text string) func(line) bool {
		return func(l line) bool { return slices.Equal(l.words, []string{text}) }
	}
	seen := map[string]int{}
	for rest := f.lines; len(rest) > 0; {
		start, end := rest[0].number, slices.IndexFunc(rest, brace("}"))
		if !brace("{")(rest[0]) || end < 0 || slices.ContainsFunc(rest[1:end], brace("{")) {
			return nil, f.errorAt(start, errors.New("a resource quota set stands between { and }, each on a line of its own"))
		}
		set, err := (&File{f.Path, rest[1:end]}).Object(pb.Kind_KIND_QUOTA_SET)
		if err != nil {
			return nil, err
		}
		if seen[set.Name] > 0 {
			return nil, f.errorAt(start, fmt.Errorf("resource quota set %q already exists on line %d", set.Name, seen[set.Name]))
		}
		seen[set.Name], sets, rest = start, append(sets, set), rest[end+1:]
	}
	return sets, nil
}

// names reads objects that have no settings.
func (f *File) names(kind pb.Kind) (objects []*pb.Object, err error) {
	for _, l := range f.lines {
		if len(l.words) > 1 {
			return nil, f.errorAt(l.number, errors.New("write one name on each line"))
		}
		objects = append(objects, &pb.Object{Kind: kind, Name: l.words[0]})
	}
	return objects, nil
}

// Object reads the one object in the file. For a kind whose files have no name line, that is the global object.
func (f *File) Object(kind pb.Kind) (*pb.Object, error) {
	if kind == pb.Kind_KIND_SHARE_TREE {
		return f.tree()
	}
	nameLine := layouts[kind].nameLine
	object, err := f.Settings(kind)
	switch {
	case err != nil:
		return nil, err
	case nameLine == "":
		object.Name = config.Global
	case object.Name == "":
		return nil, fmt.Errorf("%s: required attribute %q is missing", f.Path, nameLine)
	}
	return object, nil
}

// Settings reads a part of an object, which need not have a name.
func (f *File) Settings(kind pb.Kind) (*pb.Object, error) {
	object, table := &pb.Object{Kind: kind}, config.Attributes(kind)
	seen := map[string]int{}
	for _, l := range f.lines {
		name, value := l.words[0], strings.Join(l.words[1:], " ")
		attribute, _ := config.Lookup(table, name) // parseSetting reports an unknown one
		var err error
		switch {
		case seen[name] > 0 && attribute != nil && attribute.Repeated:
			config.Find(object, name).Value += "\n" + value
		case seen[name] > 0:
			err = fmt.Errorf("%s is given on line %d too", name, seen[name])
		case name == layouts[kind].nameLine:
			object.Name = value
		case kind == pb.Kind_KIND_EXEC_HOST && (name == LoadValues || name == Processors):
		default:
			var setting *pb.Setting
			setting, err = parseSetting(kind, table, name, value)
			object.Settings = append(object.Settings, setting)
		}
		if err != nil {
			return nil, f.errorAt(l.number, err)
		}
		seen[name] = l.number
	}
	return object, nil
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

func (f *File) Resources() ([]*pb.Object, error) {
	var objects []*pb.Object
	table := config.Attributes(pb.Kind_KIND_RESOURCE)
	seen := map[string]int{}
	for _, l := range f.lines {
		name := l.words[0]
		switch {
		case !slices.Contains(rowLengths, len(l.words)):
			return nil, f.errorAt(l.number, errors.New("write eight columns: name shortcut type relop requestable consumable default urgency; Univa's aapre, affinity, and do_report with is_static may follow"))
		case seen[name] > 0:
			return nil, f.errorAt(l.number, fmt.Errorf("complex attribute %q already exists on line %d", name, seen[name]))
		}
		seen[name] = l.number
		object := &pb.Object{Kind: pb.Kind_KIND_RESOURCE, Name: name}
		for i, attribute := range table[:len(l.words)-1] {
			object.Settings = append(object.Settings, &pb.Setting{Name: attribute.Name, Value: l.words[1+i]})
		}
		objects = append(objects, object)
	}
	return objects, nil
}
