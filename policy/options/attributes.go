package options

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"

	"gridiron/proto/pb"
)

// Attribute is a part of a job as -adds and job classes name it. Most are the parameters of verifiers.
type Attribute struct {
	Name string
	// Get gives a list's entries, or a single value. It gives nothing for what the submitter has left to its default.
	Get func(r *Request) []string
	Set func(r *Request, entries []string) error
	// form is how the entries are written, and option what qalter reports as changed.
	form   listForm
	option *Option
	soft   bool
}

// listForm says how an entry of a list holds its key.
type listForm uint8

const (
	notAList    listForm = iota
	keyOnly              // NAME
	keyAndValue          // NAME=VALUE
	hostAndPath          // [HOST:]PATH
)

var listForms = map[string]listForm{
	"l": keyAndValue, "masterl": keyAndValue, "slave_l_hard": keyAndValue, "ac": keyAndValue,
	"q": keyOnly, "masterq": keyOnly, "slave_q_hard": keyOnly, "M": keyOnly, "hold_jid": keyOnly, "hold_jid_ad": keyOnly,
	"e": hostAndPath, "i": hostAndPath, "o": hostAndPath, "S": hostAndPath,
}

func (a *Attribute) IsList() bool { return a.form != notAList }

// HoldsResources reports whether the keys are the names or shortcuts of resources.
func (a *Attribute) HoldsResources() bool { return a.option.Value == resourceList }

// Key gives what tells an entry from the others in its list. It is empty for a single value.
func (a *Attribute) Key(entry string) (key string) {
	switch a.form {
	case keyOnly:
		key = entry
	case keyAndValue:
		key, _, _ = strings.Cut(entry, "=")
	case hostAndPath:
		key, _, _ = cutHost(entry)
	}
	return key
}

// FindAttribute gives nil for a name that is none.
func FindAttribute(name string) *Attribute { return attributes()[name] }

func listNames() string {
	var lists []string
	for _, name := range slices.Sorted(maps.Keys(attributes())) {
		if attributes()[name].IsList() {
			lists = append(lists, name)
		}
	}
	return strings.Join(lists, ", ")
}

// attributes is set in init, since the table's own -adds looks attributes up.
var attributes func() map[string]*Attribute

func init() { attributes = sync.OnceValue(allAttributes) }

func allAttributes() map[string]*Attribute {
	all := map[string]*Attribute{}
	add := func(name string, o *Option, soft bool, write func(*Request) string, correct func(*Request, string) error) {
		a := &Attribute{Name: name, form: listForms[o.parameter], option: o, soft: soft}
		a.Get = func(r *Request) []string {
			r.soft = soft
			switch value := write(r); {
			case value == "":
				return nil
			case a.IsList():
				return strings.Split(value, ",")
			default:
				return []string{value}
			}
		}
		a.Set = func(r *Request, entries []string) error { r.soft = soft; return correct(r, strings.Join(entries, ",")) }
		all[name] = a
	}
	named := map[string]*Option{}
	for _, o := range Table() {
		named[o.Name] = cmp.Or(named[o.Name], o)
		if o.parameter != "" && o.scoped {
			add(o.parameter+"_hard", o, false, o.is.write, o.is.correct)
			add(o.parameter+"_soft", o, true, o.is.write, o.is.correct)
		} else if o.parameter != "" {
			add(o.parameter, o, false, o.is.write, o.is.correct)
		}
	}
	// Verifiers are told the defaults of these three.
	add("A", named["-A"], false, func(r *Request) string { return when(r.Spec.Account != DefaultAccount, r.Spec.Account) }, correctAccount)
	add("M", named["-M"], false, func(r *Request) string { return names.format(r.Spec.Mail.Recipients) }, named["-M"].is.correct)
	add("N", named["-N"], false, func(r *Request) string { return when(!r.Spec.DefaultName, string(r.Spec.Name)) }, named["-N"].is.correct)
	// Verifiers see these in other pieces, or not at all.
	for _, piece := range pieces {
		add(piece.name, cmp.Or(named[piece.option], &Option{}), false, piece.write, piece.correct)
	}
	all["v"] = &Attribute{Name: "v", form: keyAndValue, option: named["-v"], Get: getVariables, Set: setVariables}
	return all
}

var pieces = []struct {
	name, option string
	write        func(*Request) string
	correct      func(*Request, string) error
}{
	{"CMDNAME", "", func(r *Request) string { return string(r.Spec.Command.Path) }, setCommand},
	{"CMDARG", "", func(r *Request) string { return joinWith(r.Spec.Command.Arguments, word.format) }, func(r *Request, value string) (err error) {
		r.Spec.Command.Arguments, err = commaList(func(word string) []byte { return []byte(word) })(value)
		return err
	}},
	{"binding", "-binding", func(r *Request) string { return when(r.Spec.CoreBinding != nil, FormatBinding(r.Spec.CoreBinding)) }, func(r *Request, value string) (err error) {
		r.Spec.CoreBinding, err = ParseBinding(cmp.Or(value, "NONE"))
		return err
	}},
	{"ckpt", "-ckpt", func(r *Request) string { return r.Spec.Checkpointing.GetEnvironment() }, func(r *Request, value string) error {
		return readCheckpoint(r, cmp.Or(value, "NONE"))
	}},
	{"c_occasion", "-c", func(r *Request) string { return r.Spec.Checkpointing.GetOccasions() }, func(r *Request, value string) error {
		r.checkpointing().Occasions = nil
		return unlessEmpty(readOccasions, r, value)
	}},
	{"c_interval", "-c", func(r *Request) string { return formatNumber(uint64(r.Spec.Checkpointing.GetInterval().GetSeconds())) }, func(r *Request, value string) error {
		r.checkpointing().Interval = nil
		return unlessEmpty(readOccasions, r, value)
	}},
	{"now", "-now", func(r *Request) string { return when(r.Immediate && r.Spec.Session == nil, "y") }, func(r *Request, value string) (err error) {
		r.Immediate, err = flag.fromVerifier(value)
		return err
	}},
	{"pe_name", "-pe", func(r *Request) string { return r.Spec.Parallelism.GetEnvironment() }, setEnvironment},
	{"pe_range", "-pe", func(r *Request) string { return formatSlots(r.Spec.Parallelism.GetSlots()) }, setSlots},
	{"t", "-t", func(r *Request) string { return FormatArray(r.Spec.Tasks) }, setTasks},
}

func unlessEmpty(read func(*Request, string) error, r *Request, value string) error {
	if value == "" {
		return nil
	}
	return read(r, value)
}

// setCommand is for a job that came without a command, and so without a script to copy.
func setCommand(r *Request, path string) error {
	command := r.Spec.Command
	command.Kind, command.Path = cmp.Or(command.Kind, pb.Command_KIND_SHELL_LINE), []byte(path)
	if r.Spec.DefaultName && path != "" {
		r.Spec.Name = JobName(path)
	}
	return nil
}

// setEnvironment gives the job one slot until it is given a range.
func setEnvironment(r *Request, name string) (err error) {
	slots := formatSlots(r.Spec.Parallelism.GetSlots())
	r.Spec.Parallelism = nil
	if name != "" {
		r.Spec.Parallelism, err = parseParallelism(name + " " + cmp.Or(slots, "1"))
	}
	return err
}

// setSlots takes any environment until the job is given one.
func setSlots(r *Request, slots string) (err error) {
	name := r.Spec.Parallelism.GetEnvironment()
	r.Spec.Parallelism = nil
	if slots != "" {
		r.Spec.Parallelism, err = parseParallelism(cmp.Or(name, "*") + " " + slots)
	}
	return err
}

func setTasks(r *Request, value string) (err error) {
	r.Spec.Tasks = nil
	if value != "" {
		r.Spec.Tasks, err = parseArray(value)
	}
	describeTasks(r)
	return err
}

func getVariables(r *Request) (entries []string) {
	for _, variable := range r.Environment.Exported {
		entries = append(entries, string(variable.Name)+"="+string(variable.Value))
	}
	return entries
}

func setVariables(r *Request, entries []string) error {
	r.Environment.Exported = nil
	for _, entry := range entries {
		name, value, _ := strings.Cut(entry, "=")
		r.Environment.Exported = append(r.Environment.Exported, Variable(name, value))
	}
	return nil
}
