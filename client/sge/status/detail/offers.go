package detail

import (
	"fmt"
	"iter"
	"math"
	"strings"

	"gridiron/client/render"
	"gridiron/policy/pattern"
	"gridiron/proto/pb"
)

// Dominance is two letters: where a value is set, and what kind it is.
func Dominance(o *pb.Offer) string {
	return render.If(o.Level == pb.Offer_LEVEL_GLOBAL, "g") + render.If(o.Level == pb.Offer_LEVEL_HOST, "h") + render.If(o.Level == pb.Offer_LEVEL_QUEUE, "q") +
		render.If(o.Source == pb.Offer_SOURCE_LOAD, "l") + render.If(o.Source == pb.Offer_SOURCE_FIXED, "f") + render.If(o.Source == pb.Offer_SOURCE_CONSUMABLE, "c")
}

// Amount is an offer's value as a number, whatever its type.
func Amount(o *pb.Offer) float64 {
	if o.GetFlag() {
		return 1
	}
	return float64(o.GetInteger()) + o.GetNumber() + o.GetSeconds() + o.GetBytes()
}

// Value writes an offer's value as listings do.
func Value(o *pb.Offer) string {
	if integer, whole := o.Value.(*pb.Offer_Integer); whole {
		return fmt.Sprint(integer.Integer)
	}
	return decimalValue(o)
}

// decimalValue gives decimals even to a whole number.
func decimalValue(o *pb.Offer) string {
	if math.IsInf(Amount(o), 1) {
		return "infinity"
	}
	switch v := o.Value.(type) {
	case *pb.Offer_Text:
		return v.Text
	case *pb.Offer_Seconds:
		return Clock(v.Seconds)
	case *pb.Offer_Bytes:
		return Size(v.Bytes, 3)
	}
	return fmt.Sprintf("%f", Amount(o))
}

// QuotaFilter is one of the five filters of a quota rule.
type QuotaFilter struct{ Name, List string }

// QuotaFilters returns a rule's filters in Grid Engine's order.
func QuotaFilters(q *pb.QuotaStatus) []QuotaFilter {
	return []QuotaFilter{{"users", q.Users}, {"projects", q.Projects}, {"pes", q.ParallelEnvironments}, {"queues", q.Queues}, {"hosts", q.Hosts}}
}

// FilterItems yields each name or pattern in a filter's list, and whether a "!" excludes it.
func FilterItems(list string) iter.Seq2[string, bool] {
	return func(yield func(string, bool) bool) {
		for _, item := range pattern.List(strings.Trim(list, "{}")) {
			if !yield(strings.CutPrefix(item, "!")) {
				return
			}
		}
	}
}
