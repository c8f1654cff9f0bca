// Package conffile reads and writes configuration objects in the layout of Grid Engine's qconf.
package conffile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"gridiron/client/render"
	"gridiron/policy/config"
	"gridiron/proto/pb"
)

// layouts gives the line that names an object of each kind, and the width of the first column.
var layouts = map[pb.Kind]struct {
	nameLine string
	width    int
}{
	pb.Kind_KIND_QUEUE:                {"qname", 21},
	pb.Kind_KIND_PARALLEL_ENVIRONMENT: {"pe_name", 18},
	pb.Kind_KIND_HOST_GROUP:           {"group_name", 0},
	pb.Kind_KIND_EXEC_HOST:            {"hostname", 21},
	pb.Kind_KIND_RESOURCE:             {"name", 11},
	pb.Kind_KIND_USER_SET:             {"name", 7},
	pb.Kind_KIND_PROJECT:              {"name", 0},
	pb.Kind_KIND_USER:                 {"name", 0},
	pb.Kind_KIND_CALENDAR:             {"calendar_name", 16},
	pb.Kind_KIND_CHECKPOINT:           {"ckpt_name", 18},
	pb.Kind_KIND_JOB_CLASS:            {"jcname", 15},
	pb.Kind_KIND_QUOTA_SET:            {"name", 12},
	pb.Kind_KIND_SETTINGS:             {"", 28},
	pb.Kind_KIND_SCHEDULER:            {"", 33},
}

// These attributes of an execution host are reported by its daemon. They are shown, and skipped when a file is read.
const (
	LoadValues = "load_values"
	Processors = "processors"
)

// lineWidth is the longest that a line may be. foldMark ends a line that is continued.
const (
	lineWidth = 80
	foldMark  = ` \`
)

// Format writes an object. With fold, long lines are broken with backslashes.
func Format(object *pb.Object, fold bool) string {
	switch object.Kind {
	case pb.Kind_KIND_SHARE_TREE:
		return formatTree(object)
	case pb.Kind_KIND_QUOTA_SET:
		return "{\n" + formatSettings(object, "   ", fold) + "}\n"
	case pb.Kind_KIND_SETTINGS:
		return "#" + object.Name + ":\n" + formatSettings(object, "", fold)
	}
	return formatSettings(object, "", fold)
}

func formatSettings(object *pb.Object, margin string, fold bool) string {
	var text strings.Builder
	layout, table := layouts[object.Kind], config.Attributes(object.Kind)
	write := func(name string, pieces ...string) {
		line := fmt.Sprintf("%s%-*s ", margin, layout.width, name)
		indent := cmp.Or(margin, strings.Repeat(" ", len(line)))
		for i, piece := range pieces {
			length := len(line) + len(strings.TrimRight(piece, " "))
			if i < len(pieces)-1 {
				length += len(foldMark)
			}
			if fold && i > 0 && length > lineWidth {
				text.WriteString(strings.TrimRight(line, " ") + foldMark + "\n")
				line = indent
			}
			line += piece
		}
		text.WriteString(line + "\n")
	}
	if layout.nameLine != "" {
		write(layout.nameLine, object.Name)
	}
	for _, setting := range object.Settings {
		// A fold leaves a blank behind, which would change a single value that has a comma.
		attribute, err := config.Lookup(table, setting.Name)
		atCommas := err != nil || attribute.Separator != "" || attribute.Repeated
		for value := range strings.SplitSeq(setting.Value, "\n") {
			write(setting.Name, pieces(&pb.Setting{Value: value, Overrides: setting.Overrides}, atCommas)...)
		}
	}
	return text.String()
}

// FormatValue writes a value with its overrides, on one line.
func FormatValue(setting *pb.Setting) string { return strings.Join(pieces(setting, false), "") }

// pieces cuts a value wherever a line may be folded.
func pieces(setting *pb.Setting, atCommas bool) []string {
	words := strings.SplitAfter(setting.Value, " ")
	for _, override := range setting.Overrides {
		words[len(words)-1] += ","
		words = append(words, strings.SplitAfter("["+override.Target+"="+override.Value+"]", " ")...)
	}
	if !atCommas {
		return words
	}
	cut := slices.Concat(render.Map(words, func(word string) []string { return strings.SplitAfter(word, ",") })...)
	return slices.DeleteFunc(cut, func(piece string) bool { return piece == "" })
}

// ResourceRows gives complex attributes as they are printed: each has all of the columns that any has.
func ResourceRows(resources []*pb.Object) []*pb.Object {
	columns := resourceColumns(resources)
	return render.Map(resources, func(object *pb.Object) *pb.Object {
		return &pb.Object{Kind: object.Kind, Name: object.Name, Settings: render.Map(columns, func(a config.Attribute) *pb.Setting {
			return cmp.Or(config.Find(object, a.Name), &pb.Setting{Name: a.Name, Value: a.Default})
		})}
	})
}

func resourceColumns(resources []*pb.Object) []config.Attribute {
	count := rowLengths[0] - 1
	for _, object := range resources {
		count = max(count, len(object.Settings))
	}
	return config.Attributes(pb.Kind_KIND_RESOURCE)[:count]
}

func FormatResources(resources []*pb.Object) string {
	rows := [][]string{append([]string{"#name"}, render.Map(resourceColumns(resources), func(a config.Attribute) string { return a.Name })...)}
	widths := []int{19, 10, 11, 7, 11, 10, 8, 8, 5, 8, 9, 9}
	for _, object := range ResourceRows(resources) {
		row := append([]string{object.Name}, render.Map(object.Settings, (*pb.Setting).GetValue)...)
		for i, cell := range row {
			widths[i] = max(widths[i], len(cell))
		}
		rows = append(rows, row)
	}
	var text strings.Builder
	for i, row := range rows {
		last := len(row) - 1
		for column, cell := range row[:last] {
			fmt.Fprintf(&text, "%-*s ", widths[column], cell)
		}
		text.WriteString(row[last])
		if i == 0 {
			text.WriteString(" \n#" + strings.Repeat("-", text.Len()))
		}
		text.WriteByte('\n')
	}
	return text.String() + "# Comments begin with # and are not kept.\n"
}
