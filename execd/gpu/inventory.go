package gpu

import (
	"cmp"
	"slices"

	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

// Inventory is a host's GPUs, lost ones included, in the order of their numbers. Nothing changes one once it has been made.
type Inventory struct {
	// Vendor is empty if the host has no way to list GPUs.
	Vendor Vendor
	GPUs   []GPU
	// Problem says why there may be more, unless a GPU's fault says it.
	Problem string
	// Sliced are the cards in MIG mode, which are given to nobody as a whole.
	Sliced []GPU
}

func (g GPU) is(other GPU) bool { return g.ID == other.ID }

func (g GPU) lost() bool { return g.Fault != "" }

func numbered(number uint32) func(GPU) bool { return func(g GPU) bool { return g.Number == number } }

// Lost gives the GPUs that cannot be used.
func (inv *Inventory) Lost() []GPU {
	return slices.DeleteFunc(slices.Clone(inv.GPUs), func(g GPU) bool { return !g.lost() })
}

// Select gives the GPUs that have those numbers.
func (inv *Inventory) Select(numbers []uint32) []GPU {
	return slices.DeleteFunc(slices.Clone(inv.GPUs), func(g GPU) bool { return !slices.Contains(numbers, g.Number) })
}

// after gives the inventory that follows a survey. A GPU keeps its number whatever becomes of the others.
func (inv *Inventory) after(found survey) *Inventory {
	known := inv.GPUs
	if inv.Vendor != found.vendor {
		known = nil
	}
	if found.absent && known == nil {
		return &Inventory{}
	}
	next := &Inventory{Vendor: found.vendor, Problem: wire.Text(found.problem), Sliced: found.sliced}
	fault := cmp.Or(next.Problem, "the driver no longer lists it")
	newcomers := slices.DeleteFunc(slices.Clone(found.gpus), func(g GPU) bool { return slices.ContainsFunc(known, g.is) })
	for _, old := range known {
		switch at := slices.IndexFunc(found.gpus, old.is); {
		case at >= 0:
			g := found.gpus[at]
			g.Number = old.Number
			next.GPUs = append(next.GPUs, g)
		case slices.Contains(found.cards, old.Card): // its card has been sliced anew
		case found.problem == "" && slices.ContainsFunc(newcomers, func(g GPU) bool { return g.Index == old.Index }): // it has been replaced
		default:
			old.Fault, next.Problem = fault, ""
			next.GPUs = append(next.GPUs, old)
		}
	}
	for _, g := range newcomers {
		for free := uint32(0); slices.ContainsFunc(next.GPUs, numbered(g.Number)); free++ {
			g.Number = free
		}
		next.GPUs = append(next.GPUs, g)
	}
	slices.SortFunc(next.GPUs, func(a, b GPU) int { return cmp.Compare(a.Number, b.Number) })
	return next
}

// Report is what the server is told.
func (inv *Inventory) Report() *pb.Gpus {
	if inv.Vendor == "" {
		return nil
	}
	report := &pb.Gpus{Problem: inv.Problem}
	for _, g := range inv.GPUs {
		report.Found = append(report.Found, &pb.Gpu{Number: g.Number, Model: g.Model, MemoryBytes: g.Memory, Fault: g.Fault})
	}
	return report
}
