package workdump

import (
	"errors"
	"fmt"
	"html"
	"os"
	"strconv"
	"strings"

	"gridiron/client/cli"
	"gridiron/policy/jobattr"
	"gridiron/policy/pattern"
)

// A document is one of the XML files in Torque's spool, as the list of its innermost elements. Those in Resource_List are named
// as in Resource_List.walltime. No XML library takes these files, since a job's variables may hold control characters.
type document struct {
	// header has the elements outside <attributes>.
	header, attributes fields
}

type fields []jobattr.Attribute

func (f fields) text(name string) string {
	for _, field := range f {
		if field.Name == name {
			return field.Value
		}
	}
	return ""
}

// number gives 0 for an element that is absent, as Torque does.
func (f fields) number(name string) int64 {
	n, _ := strconv.ParseInt(strings.TrimSpace(f.text(name)), 10, 64)
	return n
}

// piece is an opening tag, with the text and the closing tag if it holds no other element, or else a closing tag.
var piece = pattern.LazyRegexp(`<([\w.-]+)(?: [^<>]*")?>(?:([^<]*)(</[\w.-]+>))?|</[\w.-]+>`)

// errBinary names no file, since it is true of them all.
var errBinary = errors.New("its file is not XML, in which Torque has kept jobs since version 4.5")

func parse(text string) (d document, _ error) {
	if !strings.HasPrefix(string(cli.TrimByteOrderMark([]byte(text[:min(len(text), 8)]))), "<") {
		return d, errBinary
	}
	var open []string
	for _, parts := range piece().FindAllStringSubmatch(strings.ReplaceAll(text, "\r\n", "\n"), -1) {
		field := jobattr.Attribute{Name: parts[1], Value: html.UnescapeString(parts[2])}
		switch {
		case field.Name == "":
			open = open[:max(0, len(open)-1)]
		case parts[3] == "":
			open = append(open, field.Name)
		case len(open) > 1 && open[1] == "attributes":
			field.Name = strings.Join(append(open[2:len(open):len(open)], field.Name), ".")
			d.attributes = append(d.attributes, field)
		default:
			d.header = append(d.header, field)
		}
	}
	if len(open) > 0 || d.header == nil {
		return d, errors.New("the XML is cut short")
	}
	return d, nil
}

func readDocument(path string) (document, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return document{}, fmt.Errorf("%s: %s", path, cli.Reason(err))
	}
	d, err := parse(string(text))
	if err != nil && !errors.Is(err, errBinary) {
		err = fmt.Errorf("%s: %w", path, err)
	}
	return d, err
}
