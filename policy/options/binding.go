package options

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"

	"gridiron/proto/pb"
)

// BindingEffects are the words that may come before a strategy, in the order of pb.CoreBinding_Effect.
var BindingEffects = []string{"set", "env", "pe"}

// ParseBinding reads [env|pe|set] STRATEGY. It gives nil for NONE.
func ParseBinding(text string) (binding *pb.CoreBinding, _ error) {
	if strings.EqualFold(text, "NONE") {
		return binding, nil
	}
	const amount, core = `:0*[1-9]\d{0,5}`, `:\d{1,6},\d{1,6}`
	form := regexp.MustCompile(`^(linear(` + amount + `|:slots|:)?(` + core + `)?|striding` + amount + amount + `(` + core + `)?|explicit(` + core + `)+)$`)
	effect, strategy, found := strings.Cut(text, " ")
	if !found {
		effect, strategy = BindingEffects[0], text
	}
	if !slices.Contains(BindingEffects, effect) || !form.MatchString(strategy) {
		return nil, errors.New("write linear:N[:SOCKET,CORE], linear:slots, striding:N:STEP[:SOCKET,CORE] or explicit:SOCKET,CORE[:...], with N and STEP from 1")
	}
	// What is no number here stands for the job's slots, as 0 does.
	number := func(word string) uint32 {
		n, _ := strconv.ParseUint(word, 10, 32)
		return uint32(n)
	}
	binding = &pb.CoreBinding{Effect: pb.CoreBinding_Effect(slices.Index(BindingEffects, effect))}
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
	return binding, nil
}

// BindingStrategy names the kind of a binding: linear, striding or explicit.
func BindingStrategy(binding *pb.CoreBinding) string {
	switch {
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
	}
	strategy := BindingStrategy(binding)
	fields := []string{BindingEffects[binding.Effect] + " " + strategy}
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
