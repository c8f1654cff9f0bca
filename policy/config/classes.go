package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"gridiron/policy/jobclass"
	"gridiron/policy/options"
	"gridiron/proto/pb"
)

// ClassVariant is one variant of a job class.
type ClassVariant struct {
	// Name is CLASS.VARIANT.
	Name     string
	Access   Access
	Template jobclass.Template
}

// ClassOwners is the attribute of a job class that names the users who may change it.
const ClassOwners = "owner"

// The items of jc_list that stand for jobs without a class, and for those with any.
const (
	noClass  = "NO_JC"
	anyClass = "ANY_JC"
)

// Class finds CLASS or CLASS.VARIANT. It gives nil for a name that stands for no class.
func (c *Cluster) Class(name string) (*ClassVariant, error) {
	if IsNone(name) || name == noClass {
		return nil, nil
	}
	if variant := cmp.Or(c.Classes[name], c.Classes[name+"."+jobclass.DefaultVariant]); variant != nil {
		return variant, nil
	}
	return nil, fmt.Errorf("the requested job class %q does not exist", name)
}

// TakesClass reports whether jc_list admits the jobs of a class, which is CLASS.VARIANT or empty.
func (i *Instance) TakesClass(class string) bool {
	if class == "" {
		return slices.Contains(i.Classes, noClass)
	}
	whole, _, _ := strings.Cut(class, ".")
	return slices.ContainsFunc(i.Classes, func(item string) bool { return item == anyClass || item == class || item == whole })
}

// requireClass checks an item of jc_list, or default_jc.
func requireClass(c *compiler, name string) error {
	if _, err := c.cluster.Class(name); err != nil && name != anyClass {
		whole, _, _ := strings.Cut(name, ".")
		return cmp.Or(c.require(Key{pb.Kind_KIND_JOB_CLASS, whole}), err)
	}
	return nil
}

// classParameters are a class's attributes that a job has too, in Univa's order. Those after the bar came with later releases.
const classParameters = `A a ar b binding c_interval c_occasion CMDNAME CMDARG ckpt ac cwd dl e h hold_jid hold_jid_ad i j js l_hard l_soft
masterl m mbind M masterq N notify now o P p pe_name pe_range q_hard q_soft R r rou S shell t tc V v | par rdi tcon umask xd`

// classDraft is a job class while its attributes are read.
type classDraft struct {
	names    []string
	variants map[string]*ClassVariant
}

func classAttributes(d *classDraft) []Attribute {
	table := []Attribute{
		{"variant_list", None, names(&d.names).then(d.addVariants), "The class's variants, apart from default."},
		{ClassOwners, None, names(nil), "Users who may change the class, as managers may."},
		{"user_lists", None, d.eachVariant(func(v *ClassVariant) Syntax { return userSets(&v.Access.Allowed) }), "If set, only the users in these access lists may use the class."},
		{"xuser_lists", None, d.eachVariant(func(v *ClassVariant) Syntax { return userSets(&v.Access.Denied) }), "The users in these access lists may not use the class."},
	}
	later := false
	for name := range strings.FieldsSeq(classParameters) {
		if name == "|" {
			later = true
			continue
		}
		syntax := d.eachVariant(func(v *ClassVariant) Syntax { return Syntax{set: v.ruleFor(name)} })
		syntax.IfGiven = later
		table = append(table, Attribute{name, jobclass.Open, syntax, ClassParameterHelp})
	}
	return table
}

// ClassParameterHelp is what all of those attributes mean.
const ClassParameterHelp = "The class's value for the job's parameter of this name."

func (d *classDraft) addVariants(c *compiler, _ string) error {
	if strings.Contains(c.owner.Name, ".") || c.owner.Name == noClass || c.owner.Name == anyClass {
		return fmt.Errorf("a class's name cannot hold a dot, nor be %s or %s", noClass, anyClass)
	}
	d.variants = map[string]*ClassVariant{}
	for _, name := range append(d.names, jobclass.DefaultVariant) {
		if err := (Key{c.owner.Kind, name}).CheckName(); err != nil {
			return err
		}
		d.variants[name] = &ClassVariant{Name: c.owner.Name + "." + name}
	}
	return nil
}

// eachVariant takes VALUE,[VARIANT=VALUE],... and stores each variant's value by its own syntax.
func (d *classDraft) eachVariant(syntaxOf func(*ClassVariant) Syntax) Syntax {
	return Syntax{set: func(c *compiler, text string) error {
		values, err := jobclass.SplitVariants(text)
		if err != nil {
			return err
		}
		for name := range values {
			if d.variants[name] == nil {
				return fmt.Errorf("%q is not in variant_list", name)
			}
		}
		for name, variant := range d.variants {
			if err := c.store(&Attribute{Syntax: syntaxOf(variant)}, cmp.Or(values[name], values[jobclass.DefaultVariant])); err != nil {
				return err
			}
		}
		return nil
	}}
}

func (v *ClassVariant) ruleFor(name string) func(*compiler, string) error {
	return func(c *compiler, text string) error {
		if text == jobclass.Open {
			return nil
		} else if options.FindAttribute(name) != nil {
			rule, err := jobclass.ParseRule(name, text)
			v.Template = append(v.Template, rule)
			return err
		}
		switch {
		case !jobclass.GivesValue(text):
		case name == "V":
			return unsupportedf("%q here: the server cannot see the submitter's variables, so put -V into sge_request", text)
		case name == "xd":
			return unsupportedf("%q here: it starts no Docker container", text)
		default:
			c.warn("%s: %s %s has no effect in Gridiron", c.owner, name, text)
		}
		return nil
	}
}

func (c *compiler) class(object *pb.Object) error {
	var draft classDraft
	err := c.read(object, classAttributes(&draft))
	for _, variant := range draft.variants {
		c.cluster.Classes[variant.Name] = variant
	}
	return err
}
