package config

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"gridiron/policy/pattern"
	"gridiron/policy/resource"
	"gridiron/proto/pb"
)

// QuotaSet is a list of rules, of which the first that matches counts.
type QuotaSet struct {
	Name  string
	Rules []*QuotaRule
}

// QuotaRule limits the slots that pass all of its filters.
type QuotaRule struct {
	// Label is SET/NAME, or SET/N for the Nth rule if that has no name.
	Label                                        string
	Users, Projects, Environments, Queues, Hosts QuotaFilter
	Limits                                       []QuotaLimit
}

// QuotaFilter is a list of wildcards. For users, @NAME is a user set, and for hosts a host group.
// The zero value lets everything pass.
type QuotaFilter struct {
	// Text is the list as written, without its braces.
	Text             string
	Include, Exclude []string
	// Each gives every match its own count. The list is then written in braces.
	Each bool
}

type QuotaLimit struct {
	*resource.Definition
	Value resource.Value
	// Formula, if there is one, is summed for each host in place of Value, as in $num_proc*2-1.
	Formula []Term
}

// Term is a factor times a host's value of a resource. Without a resource it is a constant.
type Term struct {
	Factor float64
	Of     *resource.Definition
}

// The attributes of a quota set that hold its rules and its free text.
const (
	Limit       = "limit"
	Description = "description"
)

// quotaDraft is a QuotaSet while its attributes are read.
type quotaDraft struct {
	QuotaSet
	enabled bool
}

func quotaAttributes(q *quotaDraft) []Attribute {
	description := word(nil)
	description.normalise = quoted
	return []Attribute{
		{Description, None, description, "A description of the set, in double quotes."},
		{"enabled", "FALSE", boolean(&q.enabled), "Whether the set's rules are enforced."},
		{Limit, None, Syntax{Repeated: true, normalise: (*transaction).normaliseRule, set: q.addRule}, "A quota rule. Each rule has its own line."},
	}
}

// quoted leaves a description without quotes if it came so, unless a file could not hold it.
func quoted(_ *transaction, text string) (string, error) {
	bare := strings.TrimSpace(strings.TrimSuffix(strings.TrimPrefix(text, `"`), `"`))
	switch {
	case IsNone(bare):
		return None, nil
	case strings.Contains(bare, `"`):
		return "", fmt.Errorf("%q holds a double quote", bare)
	case !strings.ContainsAny(text, `"#\`):
		return bare, nil
	}
	return `"` + bare + `"`, nil
}

func (c *compiler) quotaSet(object *pb.Object) error {
	draft := &quotaDraft{QuotaSet: QuotaSet{Name: object.Name}}
	err := c.read(object, quotaAttributes(draft))
	if draft.enabled {
		c.cluster.Quotas = append(c.cluster.Quotas, &draft.QuotaSet)
	}
	return err
}

// RuleText is a quota rule cut into its parts.
type RuleText struct {
	Name string
	// filters are in the order of filterKinds.
	filters [len(filterKinds)]string
	// Limits are RESOURCE=VALUE items.
	Limits []string
}

// filterKinds gives each filter's keyword, and what its plain names and @names refer to.
var filterKinds = [...]struct {
	keyword      string
	plain, group pb.Kind
}{
	{"users", pb.Kind_KIND_UNSPECIFIED, pb.Kind_KIND_USER_SET},
	{"projects", pb.Kind_KIND_PROJECT, pb.Kind_KIND_UNSPECIFIED},
	{"pes", pb.Kind_KIND_PARALLEL_ENVIRONMENT, pb.Kind_KIND_UNSPECIFIED},
	{"queues", pb.Kind_KIND_QUEUE, pb.Kind_KIND_UNSPECIFIED},
	{"hosts", pb.Kind_KIND_EXEC_HOST, pb.Kind_KIND_HOST_GROUP},
}

const hostsFilter = len(filterKinds) - 1

var (
	rulePadding = strings.NewReplacer(" , ", ",", ", ", ",", " ,", ",", "{ ", "{", " }", "}", "! ", "!", " = ", "=", "= ", "=", " =", "=")
	filterItem  = pattern.LazyRegexp(`^!?@?[^!@{},][^!{},]*$`)
	ruleName    = pattern.LazyRegexp(`^\pL[\pL\pN_.-]*$`)
)

// ParseRuleText reads what follows the word limit.
func ParseRuleText(text string) (rule RuleText, err error) {
	parts := map[string]*string{"name": &rule.Name}
	for i, kind := range filterKinds {
		parts[kind.keyword] = &rule.filters[i]
	}
	for words := strings.Fields(rulePadding.Replace(text)); len(words) > 1; words = words[2:] {
		if words[0] == "to" {
			rule.Limits = Items(strings.Join(words[1:], " "))
			if len(rule.Limits) > 0 {
				return rule, nil
			}
		}
		part := parts[words[0]]
		if part == nil || *part != "" {
			break
		}
		*part = words[1]
	}
	return rule, fmt.Errorf("%q is not a rule: write [name NAME] [users|projects|pes|queues|hosts LIST]... to RESOURCE=VALUE,...", text) //nolint:staticcheck,revive // the dots are syntax
}

func (t RuleText) String() string {
	var words []string
	if t.Name != "" {
		words = append(words, "name", t.Name)
	}
	for i, filter := range t.filters {
		if filter != "" {
			words = append(words, filterKinds[i].keyword, filter)
		}
	}
	return strings.Join(append(words, "to", strings.Join(t.Limits, ",")), " ")
}

var (
	summand      = pattern.LazyRegexp(`[+-]?[^+-]*`)
	resourceTerm = pattern.LazyRegexp(`^([+-]?)\$([^*$]+)(\*(\d+\.?\d*|\.\d+))?$`)
	filterName   = pattern.LazyRegexp(`[^!{},]+`)
)

// summands cuts a formula before each sign, unless the signs are within the name of its only resource.
func summands(formula string, objects Objects, shortcuts Shortcuts) []string {
	if parts := resourceTerm().FindStringSubmatch(formula); parts != nil && objects[Key{pb.Kind_KIND_RESOURCE, shortcuts.Resolve(parts[2])}] != nil {
		return []string{formula}
	}
	return summand().FindAllString(formula, -1)
}

// normaliseRule puts a rule's parts in order, and gives hosts and resources their full names.
func (t *transaction) normaliseRule(text string) (string, error) {
	rule, err := ParseRuleText(text)
	if err != nil {
		return "", err
	}
	rule.filters[hostsFilter] = filterName().ReplaceAllStringFunc(rule.filters[hostsFilter], func(name string) string {
		host, _ := t.hostNames().Resolve(name) // an unknown one stays, and draws a warning
		return cmp.Or(host, name)
	})
	for i, item := range rule.Limits {
		if name, value, found := strings.Cut(item, "="); found {
			terms := summands(value, t.after, t.shortcuts())
			for j, term := range terms {
				if parts := resourceTerm().FindStringSubmatch(term); parts != nil {
					terms[j] = parts[1] + "$" + t.shortcuts().Resolve(parts[2]) + parts[3]
				}
			}
			rule.Limits[i] = t.shortcuts().Resolve(name) + "=" + strings.Join(terms, "")
		}
	}
	return rule.String(), checkText(pb.Kind_KIND_QUOTA_SET, rule.String())
}

var errNoRule = errors.New("a set needs at least one rule")

func (q *quotaDraft) addRule(c *compiler, text string) error {
	if IsNone(text) {
		return errNoRule
	}
	written, err := ParseRuleText(text)
	if err != nil {
		return err
	}
	rule := &QuotaRule{Label: q.Name + "/" + cmp.Or(written.Name, strconv.Itoa(len(q.Rules)+1))}
	switch {
	case written.Name != "" && !ruleName().MatchString(written.Name):
		return fmt.Errorf("the rule name %q is not valid: begin with a letter, then use letters, digits and _ . -", written.Name)
	case slices.ContainsFunc(q.Rules, func(other *QuotaRule) bool { return other.Label == rule.Label }):
		return fmt.Errorf("a rule named %q already exists", written.Name)
	}
	for i, filter := range []*QuotaFilter{&rule.Users, &rule.Projects, &rule.Environments, &rule.Queues, &rule.Hosts} {
		if *filter, err = c.quotaFilter(i, written.filters[i]); err != nil {
			return err
		}
	}
	for _, item := range written.Limits {
		limit, err := c.quotaLimit(item)
		switch {
		case err != nil:
			return err
		case limit.Formula != nil && !rule.Hosts.countsEachHost():
			return fmt.Errorf("the dynamic limit %s needs hosts {LIST}, or a single host", item)
		case slices.ContainsFunc(rule.Limits, func(other QuotaLimit) bool { return other.Definition == limit.Definition }):
			return fmt.Errorf("%s is given two values", limit.Name)
		}
		rule.Limits = append(rule.Limits, limit)
	}
	q.Rules = append(q.Rules, rule)
	return nil
}

// countsEachHost reports whether a filter of hosts counts every host by itself.
func (f *QuotaFilter) countsEachHost() bool {
	return f.Each || len(f.Include) == 1 && pattern.Plain(f.Include[0]) && !IsGroup(f.Include[0])
}

func (c *compiler) quotaFilter(index int, text string) (QuotaFilter, error) {
	filter, kind := QuotaFilter{Text: text}, filterKinds[index]
	if text == "" {
		return filter, nil
	}
	if strings.HasPrefix(text, "{") && strings.HasSuffix(text, "}") {
		filter.Text, filter.Each = text[1:len(text)-1], true
	}
	for item := range strings.SplitSeq(filter.Text, ",") {
		name, excluded := strings.CutPrefix(item, "!")
		strayAt := strings.LastIndex(name, "@") > 0 && kind.group != pb.Kind_KIND_USER_SET // only a user's name may hold one
		if !filterItem().MatchString(item) || strayAt || IsGroup(name) && kind.group == pb.Kind_KIND_UNSPECIFIED {
			return filter, fmt.Errorf("%s %q is not a list of names, with or without braces around it", kind.keyword, text)
		}
		if excluded {
			filter.Exclude = append(filter.Exclude, name)
		} else {
			filter.Include = append(filter.Include, name)
		}
		key := Key{kind.plain, name}
		if IsGroup(name) {
			key.Kind = kind.group
		}
		if key.Kind == pb.Kind_KIND_USER_SET {
			key.Name = name[1:]
		}
		if key.Kind != pb.Kind_KIND_UNSPECIFIED && pattern.Plain(name) {
			if err := c.requireOrWarn(key); err != nil {
				return filter, err
			}
		}
	}
	return filter, nil
}

func (c *compiler) quotaLimit(item string) (limit QuotaLimit, err error) {
	name, value, _ := strings.Cut(item, "=")
	if limit.Definition, err = c.definition(name); err != nil {
		return limit, err
	}
	if !strings.Contains(value, "$") {
		limit.Value, err = parseAmount(limit.Definition, value)
		return limit, err
	}
	for _, text := range summands(value, c.objects, nil) {
		term, err := c.term(text, limit.Type)
		if err != nil {
			return limit, inContext("the dynamic limit "+item, err)
		}
		limit.Formula = append(limit.Formula, term)
	}
	return limit, nil
}

// term reads a signed number, $RESOURCE or $RESOURCE*FACTOR. A number may be written as values of the limit's type are, such as 2G.
func (c *compiler) term(text string, of resource.Type) (term Term, err error) {
	factor := strings.TrimLeft(text, "+-")
	if parts := resourceTerm().FindStringSubmatch(text); parts != nil {
		factor = cmp.Or(parts[4], "1")
		if term.Of, err = c.definition(parts[2]); err != nil {
			return term, err
		}
	}
	if !of.Numeric() || term.Of != nil && !term.Of.Type.Numeric() {
		return term, errors.New("it needs resources that are numbers")
	}
	value, err := resource.Double.Parse(factor)
	if err != nil {
		value, err = of.Parse(factor)
	}
	if err != nil || math.IsInf(value.Number, 0) {
		return term, fmt.Errorf("%q is not a number, $RESOURCE or $RESOURCE*FACTOR", text)
	}
	term.Factor = value.Number
	if strings.HasPrefix(text, "-") {
		term.Factor = -term.Factor
	}
	return term, nil
}
