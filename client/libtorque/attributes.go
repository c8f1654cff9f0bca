package libtorque

import (
	"slices"
	"strconv"
	"strings"

	"gridiron/client/agent"
	"gridiron/client/render"
	"gridiron/policy/jobattr"
)

// operator is enum batch_op.
type operator int

const (
	opSet operator = iota
	opUnset
	opIncrease
	opDecrease
	opEqual
	opUnequal
	opAtLeast
	opAbove
	opAtMost
	opBelow
)

// attribute is a struct attropl. Its name includes the resource, as in Resource_List.walltime.
type attribute struct {
	jobattr.Attribute
	operator operator
}

// readAttributes takes the name, the resource, the value and the operator of each.
func readAttributes(words []string) (all []attribute) {
	for ; len(words) >= 4; words = words[4:] {
		name := words[0] + render.If(words[1] != "", "."+words[1])
		all = append(all, attribute{jobattr.Attribute{Name: name, Value: words[2]}, operator(agent.Number(words[3]))})
	}
	return all
}

func readValues(words []string) []jobattr.Attribute {
	return render.Map(readAttributes(words), func(a attribute) jobattr.Attribute { return a.Attribute })
}

func readNames(words []string) []string {
	return render.Map(readAttributes(words), func(a attribute) string { return a.Name })
}

// answer is the list that a status call gives.
type answer struct {
	// wanted is empty for all attributes. A name without a resource stands for all of its resources.
	wanted []string
	words  []string
}

// add appends an object as c/requests.c takes it.
func (s *answer) add(object string, all []jobattr.Attribute) {
	var words []string
	for _, a := range all {
		name, resource, _ := strings.Cut(a.Name, ".")
		if len(s.wanted) == 0 || slices.ContainsFunc(s.wanted, func(w string) bool { return strings.EqualFold(w, name) || strings.EqualFold(w, a.Name) }) {
			words = append(words, name, resource, a.Value)
		}
	}
	s.words = append(append(s.words, object, strconv.Itoa(len(words)/3)), words...)
}

// warnOfExtension is for an argument extend that means nothing here.
func warnOfExtension(extend string) {
	if !isBlank(extend) {
		warn("the extension " + strconv.Quote(extend) + " has no effect")
	}
}

// isBlank knows that users of pbs_python write "NULL" for a null pointer.
func isBlank(text string) bool { return text == "" || text == "NULL" }
