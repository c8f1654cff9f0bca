package workdump

import (
	"errors"
	"html"
	"strconv"
	"strings"
	"time"

	"gridiron/client/render"
)

// element is a piece of what Grid Engine prints as XML. No XML library takes that: values are raw bytes, and some tags have blanks in their names.
// An element's content is split only when it is asked for, so a listing of any length costs little more than its text.
type element struct {
	// tag is the opening tag without its brackets, and whole is the element's own text.
	tag, content, whole string
}

var errUnfinished = errors.New("the XML is cut short")

// split gives the elements that stand side by side in a text.
func split(text string) (elements []element, _ error) {
	var tag string
	var start, inside, depth int
	for at := 0; ; {
		open := strings.IndexByte(text[at:], '<')
		length := strings.IndexByte(text[at+max(open, 0):], '>')
		if open < 0 || length < 0 {
			return elements, render.If(depth != 0 || open >= 0, errUnfinished)
		}
		open += at
		at = open + length + 1
		switch found := text[open+1 : at-1]; {
		case strings.HasPrefix(found, "?"), strings.HasSuffix(found, "/") && depth > 0:
		case strings.HasSuffix(found, "/"):
			elements = append(elements, element{strings.TrimSuffix(found, "/"), "", text[open:at]})
		case strings.HasPrefix(found, "/"):
			depth--
			if depth == 0 {
				elements = append(elements, element{tag, text[inside:open], text[start:at]})
			}
		default:
			if depth == 0 {
				tag, start, inside = found, open, at
			}
			depth++
		}
	}
}

// parse gives the one element that a document consists of.
func parse(document []byte) (element, error) {
	elements, err := split(string(document))
	if err == nil && len(elements) != 1 {
		err = errors.New("this is not XML")
	}
	return render.Find(elements, func(element) bool { return true }), err
}

func (e element) name() string {
	name, _, _ := strings.Cut(e.tag, " ")
	return name
}

// children also gives the entries of a list, whose tags differ from one list and one edition to the next.
func (e element) children() []element {
	children, _ := split(e.content) // parse has seen that it is whole
	return children
}

// child gives the zero element if there is none of that name.
func (e element) child(name string) element {
	return render.Find(e.children(), func(child element) bool { return child.name() == name })
}

// each gives one field of every entry of a list.
func (e element) each(field string) []string {
	return render.Map(e.children(), func(entry element) string { return entry.child(field).text() })
}

// text knows that Son of Grid Engine writes %lt; for &lt;.
func (e element) text() string {
	return html.UnescapeString(strings.ReplaceAll(e.content, "%lt;", "&lt;"))
}

func (e element) attribute(name string) string {
	_, rest, _ := strings.Cut(e.tag, " "+name+`="`)
	value, _, _ := strings.Cut(rest, `"`)
	return html.UnescapeString(value)
}

// number is 0 for a field that is absent.
func (e element) number() int64 {
	number, _ := strconv.ParseInt(e.content, 10, 64)
	return number
}

// isSet is false for the values that Grid Engine prints for what nobody has asked for.
func (e element) isSet() bool { return e.content != "false" && strings.Trim(e.content, "0. \n") != "" }

// time reads seconds, Univa's milliseconds, Open Cluster Scheduler's microseconds, and dates, which an export has printed in UTC.
func (e element) time() (time.Time, error) {
	const mostSeconds = 1e11
	number, err := strconv.ParseInt(e.content, 10, 64)
	if err != nil {
		return time.Parse("2006-01-02T15:04:05", e.content)
	}
	for number > mostSeconds {
		number /= 1000
	}
	return time.Unix(number, 0), nil
}
