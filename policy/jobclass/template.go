// Package jobclass fills a job in from its class, and holds it to what the class fixes.
package jobclass

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"gridiron/policy/options"
	"gridiron/proto/pb"
)

// DefaultVariant is the variant of a job that names only its class.
const DefaultVariant = "default"

// Open is the value of an attribute that the class leaves to the job.
const Open = "{+}" + unspecified

const unspecified = "UNSPECIFIED"

// Template is what one variant of a class says about the attributes that it does not leave open.
type Template []Rule

// Rule is a class's value for one attribute, and what a job may do to it.
type Rule struct {
	*options.Attribute
	entries []entry
	mayAdd  bool
}

type entry struct {
	text                 string
	mayChange, mayRemove bool
}

// SplitVariants reads VALUE,[VARIANT=VALUE],...
func SplitVariants(text string) (map[string]string, error) {
	pieces := strings.Split(strings.ReplaceAll(text, ", [", ",["), ",[")
	values := map[string]string{DefaultVariant: pieces[0]}
	for _, piece := range pieces[1:] {
		inner, closed := strings.CutSuffix(strings.TrimSpace(piece), "]")
		variant, value, named := strings.Cut(inner, "=")
		if _, twice := values[variant]; !closed || !named || twice {
			return nil, errors.New("write VALUE,[VARIANT=VALUE],... with each variant once")
		}
		values[variant] = value
	}
	return values, nil
}

// cutAccess splits off a prefix such as {~-}.
func cutAccess(text string) (access, rest string, found bool) {
	text = strings.TrimSpace(text)
	if inner, opened := strings.CutPrefix(text, "{"); opened {
		if access, rest, closed := strings.Cut(inner, "}"); closed && strings.Trim(access, "+~-") == "" {
			return access, rest, true
		}
	}
	return "", text, false
}

// GivesValue reports whether a class sets an attribute, to anything but "n".
func GivesValue(text string) bool {
	_, value, _ := cutAccess(text)
	return !slices.Contains([]string{unspecified, "NONE", "N", "NO", ""}, strings.ToUpper(value))
}

// ParseRule reads one variant's value. A list's prefix counts for its entries too, unless some have one of their own.
func ParseRule(name, text string) (Rule, error) {
	access, value, _ := cutAccess(text)
	rule := Rule{Attribute: options.FindAttribute(name), mayAdd: strings.Contains(access, "+")}
	if value == unspecified || strings.EqualFold(value, "NONE") || value == "" {
		return rule, nil
	}
	items := []string{value}
	if rule.IsList() {
		items = strings.Split(value, ",")
	}
	if slices.ContainsFunc(items, func(item string) bool { _, _, own := cutAccess(item); return own }) {
		access = ""
	}
	for _, item := range items {
		own, item, _ := cutAccess(item)
		e := entry{mayChange: strings.Contains(access+own, "~"), mayRemove: strings.Contains(access+own, "-")}
		texts, err := rule.respell(item)
		if err != nil {
			return rule, fmt.Errorf("%.60q: %w", item, err)
		}
		// A value such as "n" is the same as none, so to change it is to add one.
		rule.mayAdd = rule.mayAdd || texts == nil && e.mayChange
		for _, e.text = range texts {
			rule.entries = append(rule.entries, e)
		}
	}
	return rule, nil
}

// respell checks a value, and gives it as a job would give it back.
func (r Rule) respell(text string) ([]string, error) {
	job := options.New(options.Qsub, options.Submitter{})
	job.Spec.Command.Kind = pb.Command_KIND_SHELL_LINE
	if r.Name == "b" {
		job.Spec.Command.Kind = pb.Command_KIND_SCRIPT
	}
	if r.Name == "cwd" && !strings.ContainsAny(text[:min(len(text), 1)], "/~$") {
		return nil, errors.New("write the path of a directory")
	}
	err := r.Set(job, []string{text})
	return r.Get(job), err
}

// Entries gives the class's values.
func (r Rule) Entries() (texts []string) {
	for _, e := range r.entries {
		texts = append(texts, e.text)
	}
	return texts
}
