package options

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"

	"gridiron/proto/pb"
)

// The value of -binding, for users and for verifiers.

// bindingEffects are the words that may come before a strategy, in the order of pb.CoreBinding_Effect.
var bindingEffects = []string{"set", "env", "pe"}

// layoutWords are Univa's strategies, in the order of pb.CoreBinding_Layout. Any strategy may end in perTask.
var layoutWords = []string{"", "pack_sockets", "balance_sockets", "one_socket_balanced"}

const perTask = "_per_task"

// ParseBinding reads [env|pe|set] STRATEGY. It gives nil for NONE.
func ParseBinding(text string) (binding *pb.CoreBinding, _ error) {
	if strings.EqualFold(text, "NONE") {
		return binding, nil
	}
	const amount, core = `:0*[1-9]\d{0,5}`, `:\d{1,6},\d{1,6}`
	form := regexp.MustCompile(`^(linear(` + amount + `|:slots|:)?(` + core + `)?|striding` + amount + amount + `(` + core + `)?|explicit(` + core + `)+|(` + strings.Join(layoutWords[1:], "|") + `)` + amount + `)$`)
	effect, strategy, found := strings.Cut(text, " ")
	if !found {
		effect, strategy = bindingEffects[0], text
	}
	// All of a task's cores are on one socket wherever packing can bring that about.
	strategy = strings.Replace(strategy, "one_socket"+perTask, "pack_sockets"+perTask, 1)
	perSlot := strings.Contains(strategy, perTask+":")
	strategy = strings.Replace(strategy, perTask+":", ":", 1)
	if !slices.Contains(bindingEffects, effect) || !form.MatchString(strategy) {
		return nil, errors.New("write linear:N[:SOCKET,CORE], linear:slots, striding:N:STEP[:SOCKET,CORE], explicit:SOCKET,CORE[:...], " +
			"pack_sockets:N or balance_sockets:N, with N and STEP from 1; as in linear_per_task:N, N may be for each slot")
	}
	// The word "slots" and an empty amount come out as 0, which stands for the job's slots.
	number := func(word string) uint32 {
		n, _ := strconv.ParseUint(word, 10, 32)
		return uint32(n)
	}
	binding = &pb.CoreBinding{Effect: pb.CoreBinding_Effect(slices.Index(bindingEffects, effect))}
	fields := strings.Split(strategy, ":")
	for i, field := range fields[1:] {
		socket, core, isCore := strings.Cut(field, ",")
		switch place := (&pb.Core{Socket: number(socket), Core: number(core)}); {
		case slices.ContainsFunc(binding.Cores, func(other *pb.Core) bool { return proto.Equal(other, place) }):
			return nil, fmt.Errorf("the core %s is named twice", field)
		case fields[0] == "explicit":
			binding.Cores = append(binding.Cores, place)
		case isCore:
			binding.Start, binding.Stride = place, max(binding.Stride, 1)
		case i == 0:
			binding.Count = number(field)
		default:
			binding.Stride = number(field)
		}
	}
	binding.PerSlot, binding.Layout = perSlot && binding.Count > 0, pb.CoreBinding_Layout(max(slices.Index(layoutWords, fields[0]), 0))
	return binding, nil
}

// BindingStrategy names the kind of a binding: linear, striding, explicit, or one of Univa's layouts.
func BindingStrategy(binding *pb.CoreBinding) string {
	switch {
	case binding.Layout > 0 && int(binding.Layout) < len(layoutWords):
		return layoutWords[binding.Layout]
	case len(binding.Cores) > 0:
		return "explicit"
	case binding.Stride > 1, binding.Stride == 1 && binding.Start == nil:
		return "striding"
	}
	return "linear"
}

// FormatBinding is the reverse of ParseBinding.
func FormatBinding(binding *pb.CoreBinding) string {
	if binding == nil {
		return "NONE"
	} else if binding.Required {
		return formatUnits(binding)
	}
	strategy := BindingStrategy(binding)
	fields := []string{bindingEffects[uint(binding.Effect)%uint(len(bindingEffects))] + " " + strategy + when(binding.PerSlot, perTask)}
	switch {
	case strategy == "striding":
		fields = append(fields, fmt.Sprint(binding.Count), fmt.Sprint(binding.Stride))
	case binding.Count > 0:
		fields = append(fields, fmt.Sprint(binding.Count))
	case strategy == "linear":
		fields = append(fields, "slots")
	}
	for _, core := range append([]*pb.Core{binding.Start}, binding.Cores...) {
		if core != nil {
			fields = append(fields, fmt.Sprint(core.Socket, ",", core.Core))
		}
	}
	return strings.Join(fields, ":")
}

var bindingGroup = &Parameter{[]string{
	"binding_strategy", "binding_type", "binding_amount", "binding_step", "binding_socket", "binding_core",
	"binding_exp_n", "binding_exp_socket#", "binding_exp_core#",
}, tellBinding, correctBinding}

func tellBinding(r *Request, tell func(name, value string)) {
	b := r.Spec.CoreBinding
	if b == nil || b.Required {
		return
	}
	tell("binding_strategy", BindingStrategy(b)+when(b.PerSlot, perTask))
	if effect := uint(b.Effect); effect < uint(len(bindingEffects)) {
		tell("binding_type", bindingEffects[effect])
	}
	tell("binding_amount", formatNumber(b.Count))
	tell("binding_step", when(BindingStrategy(b) == "striding", fmt.Sprint(b.Stride)))
	if b.Start != nil {
		tell("binding_socket", fmt.Sprint(b.Start.Socket))
		tell("binding_core", fmt.Sprint(b.Start.Core))
	}
	tell("binding_exp_n", formatNumber(uint32(len(b.Cores))))
	for i, core := range b.Cores {
		tell(fmt.Sprint("binding_exp_socket", i), fmt.Sprint(core.Socket))
		tell(fmt.Sprint("binding_exp_core", i), fmt.Sprint(core.Core))
	}
}

func correctBinding(r *Request, v Values) error {
	effect := slices.Index(bindingEffects, cmp.Or(v["binding_type"], "set"))
	if effect < 0 {
		return notA(v["binding_type"], "set, env or pe")
	}
	c, b := counts{Values: v}, &pb.CoreBinding{Effect: pb.CoreBinding_Effect(effect)}
	core := func(socket, core string) *pb.Core { return &pb.Core{Socket: c.get(socket, 0), Core: c.get(core, 0)} }
	strategy, automatic := strings.CutSuffix(v["binding_strategy"], "_automatic")
	strategy, perSlot := strings.CutSuffix(strategy, perTask)
	switch strategy {
	case "", "no_job_binding":
		r.Spec.CoreBinding = nil
		return nil
	case layoutWords[1], layoutWords[2], layoutWords[3]:
		b.Count, b.Layout = max(c.get("binding_amount", 1), 1), pb.CoreBinding_Layout(slices.Index(layoutWords, strategy))
	case "linear", "striding":
		// Scripts write the largest number for "as many cores as the job has slots".
		b.Count = c.get("binding_amount", 0) % math.MaxInt32
		if !automatic && v["binding_socket"] != "" {
			b.Start, b.Stride = core("binding_socket", "binding_core"), 1
		}
		if strategy == "striding" {
			b.Stride = c.get("binding_step", 1)
		}
	case "explicit":
		for i := range c.length("binding_exp_n") {
			b.Cores = append(b.Cores, core(fmt.Sprint("binding_exp_socket", i), fmt.Sprint("binding_exp_core", i)))
		}
	default:
		return notA(strategy, "linear, striding or explicit")
	}
	r.Spec.CoreBinding, b.PerSlot = b, perSlot && b.Count > 0
	return c.err
}
