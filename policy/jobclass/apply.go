package jobclass

import (
	"fmt"
	"slices"
	"strings"

	"gridiron/policy/options"
	"gridiron/policy/resource"
	"gridiron/proto/pb"
)

// Job is a job as its class sees it.
type Job struct {
	*options.Request
	// Resource finds a definition by its name or its shortcut, or gives nil.
	Resource func(name string) *resource.Definition
}

// key is the same for a resource's name and its shortcut.
func (j Job) key(a *options.Attribute, text string) string {
	key := a.Key(text)
	if d := j.Resource(key); d != nil && a.HoldsResources() {
		return d.Name
	}
	return key
}

// same is true of two entries that differ only in spelling, such as h_rt=600 and h_rt=0:10:0.
func (j Job) same(a *options.Attribute, one, other string) bool {
	d := j.Resource(a.Key(one))
	if d == nil || !a.HoldsResources() || j.key(a, other) != d.Name {
		return one == other
	}
	_, one, _ = strings.Cut(one, "=")
	_, other, _ = strings.Cut(other, "=")
	first, firstErr := d.Type.Parse(one)
	second, secondErr := d.Type.Parse(other)
	return one == other || d.Type.Numeric() && firstErr == nil && secondErr == nil && first.Number == second.Number
}

func (j Job) hasKey(a *options.Attribute, entries []string, of string) bool {
	return slices.ContainsFunc(entries, func(text string) bool { return j.key(a, text) == j.key(a, of) })
}

func (j Job) hasSame(a *options.Attribute, entries []string, as string) bool {
	return slices.ContainsFunc(entries, func(text string) bool { return j.same(a, text, as) })
}

func (j Job) omits(a *options.Attribute, text string) bool {
	return slices.ContainsFunc(j.Spec.Omissions, func(o *pb.Omission) bool {
		return o.Parameter == a.Name && (o.Key == "" || o.Key == a.Key(text) || j.key(a, o.Key) == j.key(a, text))
	})
}

// Fill adds the class's values where the job has none and has omitted none. It refuses a job that departs from the class further than that allows.
func (t Template) Fill(job Job) error {
	// One value can imply another, as a command does "b y". So all that the job says is read first.
	own := make([][]string, len(t))
	for i, rule := range t {
		own[i] = rule.Get(job.Request)
	}
	for i, rule := range t {
		var filled []string
		for _, e := range rule.entries {
			if !job.hasKey(rule.Attribute, own[i], e.text) && !job.omits(rule.Attribute, e.text) {
				filled = append(filled, e.text)
			}
		}
		all := slices.Concat(filled, own[i])
		if err := rule.check(job, rule.Entries(), all); err != nil {
			return err
		}
		if filled == nil {
			continue
		}
		if err := rule.Set(job.Request, all); err != nil {
			return fmt.Errorf("cannot set %s: %w", rule.Name, err)
		}
	}
	return t.checkRoles(job, nil)
}

// CheckChange refuses what the class does not let a job change. Whatever stays as it was passes, since the class may have changed or a verifier have set it.
func (t Template) CheckChange(before *options.Request, after Job) error {
	for _, rule := range t {
		if err := rule.check(after, rule.Get(before), rule.Get(after.Request)); err != nil {
			return err
		}
	}
	return t.checkRoles(after, before)
}

// Strip takes the class's values out of a job that is leaving the class, but for its command and its tasks.
func (t Template) Strip(job Job) error {
	for _, rule := range t {
		own, given := rule.Get(job.Request), rule.Entries()
		kept := slices.DeleteFunc(slices.Clone(own), func(text string) bool { return job.hasSame(rule.Attribute, given, text) })
		if len(kept) == len(own) || slices.Contains([]string{"CMDNAME", "CMDARG", "b", "shell", "t"}, rule.Name) {
			continue
		}
		if err := rule.Set(job.Request, kept); err != nil {
			return fmt.Errorf("cannot unset %s: %w", rule.Name, err)
		}
	}
	return nil
}

// check judges the difference between two values of the rule's attribute.
func (r Rule) check(job Job, before, after []string) error {
	for _, text := range after {
		e, given := r.find(job, text)
		switch {
		case job.hasSame(r.Attribute, before, text), given && (e.mayChange || job.same(r.Attribute, e.text, text)), !given && r.mayAdd:
		case given:
			return r.fixes(e)
		case r.IsList():
			return fmt.Errorf("lets no job add %.60s to %s", r.Key(text), r.Name)
		default:
			return fmt.Errorf("lets no job set %s", r.Name)
		}
	}
	for _, e := range r.entries {
		// To turn a flag off is to change it.
		removable := e.mayRemove || e.mayChange && e.text == "y"
		if !removable && job.hasKey(r.Attribute, before, e.text) && !job.hasKey(r.Attribute, after, e.text) {
			return fmt.Errorf("lets no job remove %s from %s", e.text, r.Name)
		}
	}
	return nil
}

func (r Rule) find(job Job, text string) (entry, bool) {
	for _, e := range r.entries {
		if job.key(r.Attribute, e.text) == job.key(r.Attribute, text) {
			return e, true
		}
	}
	return entry{}, false
}

func (r Rule) fixes(e entry) error { return fmt.Errorf("fixes %s at %s", r.Name, e.text) }

// checkRoles holds what the master and the slaves ask for to the rule for l_hard, whose place it takes. Before is nil for a new job.
func (t Template) checkRoles(job Job, before *options.Request) error {
	hard := slices.IndexFunc(t, func(rule Rule) bool { return rule.Name == "l_hard" })
	if hard < 0 {
		return nil
	}
	for _, role := range []*options.Attribute{options.FindAttribute("masterl"), options.FindAttribute("slave_l_hard")} {
		var had []string
		if own := slices.IndexFunc(t, func(rule Rule) bool { return rule.Attribute == role }); own >= 0 {
			continue // it has a rule of its own
		} else if before != nil {
			had = role.Get(before)
		}
		if err := t[hard].check(job, nil, slices.DeleteFunc(role.Get(job.Request), func(text string) bool { return job.hasSame(role, had, text) })); err != nil {
			return err
		}
	}
	return nil
}
