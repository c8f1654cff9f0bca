package qconf

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"

	"gridiron/client/render"
	"gridiron/client/sge/qconf/conffile"
	"gridiron/policy/config"
	"gridiron/policy/pattern"
	"gridiron/proto/pb"
)

// quotasNamed gives the sets that match a list of wildcards or, without one, all.
func (d *draft) quotasNamed(args []string) []*pb.Object {
	return render.Filter(d.All(quotas.Kind), func(set *pb.Object) bool {
		return len(args) == 0 || slices.ContainsFunc(names(args), func(wildcard string) bool { return pattern.Glob(wildcard, set.Name) })
	})
}

func showQuotas(s *session, d *draft, args []string) error {
	sets := d.quotasNamed(args)
	if len(sets) == 0 {
		return errors.New(quotas.unknown)
	}
	fmt.Print(s.formatAll(sets))
	return nil
}

// storeQuotas reads the sets in a file, and has plan draft the changes. All are made or none.
func storeQuotas(s *session, out *os.File, file *conffile.File, plan func(*draft, []*pb.Object) error) error {
	sets, err := file.Objects(quotas.Kind)
	switch {
	case err != nil:
		return err
	case len(sets) == 0:
		return fmt.Errorf("%s: the file has no resource quota set; -drqs deletes them", file.Path)
	}
	return file.Locate(quotas.Kind, "", s.configure(out, func(d *draft) error { return plan(d, sets) }))
}

func addQuotas(s *session, file *conffile.File, _ []string) error {
	return storeQuotas(s, os.Stdout, file, func(d *draft, sets []*pb.Object) (err error) {
		for _, set := range sets {
			err = errors.Join(err, d.put(quotas, adding, set))
		}
		return err
	})
}

// modifyQuotas replaces the named sets or, without names, all.
func modifyQuotas(s *session, file *conffile.File, args []string) error {
	return storeQuotas(s, os.Stderr, file, func(d *draft, sets []*pb.Object) (err error) {
		if len(args) == 0 {
			return d.replaceQuotas(d.All(quotas.Kind), sets)
		}
		for _, name := range slices.Compact(slices.Sorted(slices.Values(names(args)))) {
			i := slices.IndexFunc(sets, named(name))
			if i < 0 {
				return fmt.Errorf("resource quota set %q not found in file %q", name, file.Path)
			}
			err = errors.Join(err, d.put(quotas, modifying, sets[i]))
		}
		return err
	})
}

func named(name string) func(*pb.Object) bool {
	return func(object *pb.Object) bool { return object.Name == name }
}

// replaceQuotas replaces the sets in before by those in after. It fails if one in before has changed since it was read.
func (d *draft) replaceQuotas(before, after []*pb.Object) (err error) {
	for _, old := range before {
		if !proto.Equal(old, d.Objects[config.KeyOf(old)]) {
			return fmt.Errorf("%s was changed while you were editing it", config.KeyOf(old))
		}
		if !slices.ContainsFunc(after, named(old.Name)) {
			d.replace(quotas, old, nil)
		}
	}
	for _, set := range after {
		err = errors.Join(err, d.put(quotas, intent(!slices.ContainsFunc(before, named(set.Name))), set))
	}
	return err
}

func addQuotasInEditor(s *session, _ *draft, args []string) error {
	shown := render.Map(newNames(args), func(name string) *pb.Object {
		return config.Template(config.Key{Kind: quotas.Kind, Name: name}, config.Limit, "to slots=0")
	})
	return quotas.edit(s.formatAll(shown), func(file *conffile.File) error { return addQuotas(s, file, nil) })
}

func modifyQuotasInEditor(s *session, d *draft, args []string) error {
	shown := d.quotasNamed(args)
	if len(shown) == 0 && len(args) > 0 {
		return errors.New(quotas.unknown)
	}
	return quotas.edit(s.formatAll(shown), func(file *conffile.File) error {
		return storeQuotas(s, os.Stderr, file, func(d *draft, sets []*pb.Object) error { return d.replaceQuotas(shown, sets) })
	})
}

// inRule changes the limits of one rule, which is given by its name or number.
func (e *attributeEdit) inRule(setting *pb.Setting, target, given string) error {
	lines := config.Lines(setting.Value)
	for i, line := range lines {
		rule, err := config.ParseRuleText(line)
		if err != nil {
			return err
		}
		if target == "" || target != rule.Name && target != strconv.Itoa(i+1) {
			continue
		}
		limits := *e
		limits.attribute = &config.Attribute{Name: setting.Name, Syntax: config.Syntax{Separator: ",", Keyed: true, Refers: resources.Kind}}
		changed, err := limits.result(config.JoinItems(rule.Limits), given)
		rule.Limits = config.Items(changed)
		lines[i] = rule.String()
		setting.Value = strings.Join(lines, "\n")
		return err
	}
	return fmt.Errorf("%s has no rule %q: write %s/RULE, with a rule's name or number", config.KeyOf(e.object), target, e.object.Name)
}
