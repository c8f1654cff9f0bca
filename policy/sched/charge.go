package sched

import (
	"iter"
	"math"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"gridiron/policy/config"
	"gridiron/proto/pb"
)

// heldResources is what runs hold, as fair share counts it, or that times seconds.
type heldResources struct {
	// slots and gigabytes count by their hosts' usage_scaling, and consumables by usage_weight_list.
	slots, gigabytes, consumables float64
}

func resourcesOf(cfg *config.Cluster, allocation *pb.Allocation) heldResources {
	scale := usageScaling(cfg, allocation)
	h := heldResources{slots: scale.CPU * float64(Slots(allocation)), gigabytes: scale.Memory * MemoryHeld(allocation) / config.Gigabyte}
	if weights := cfg.Scheduler.Usage.Consumables; weights != nil {
		for name, amount := range amountsHeld(allocation) {
			h.consumables += weights[name] * amount
		}
	}
	return h
}

func (h heldResources) times(factor float64) heldResources {
	return heldResources{factor * h.slots, factor * h.gigabytes, factor * h.consumables}
}

// weighed is what the default fair share and maui.cfg's charge.
func (h heldResources) weighed(w *config.UsageWeights) float64 {
	return w.Slot()*h.slots + w.Memory*h.gigabytes + h.consumables
}

// heldBy is what ended runs held, before it decays.
func heldBy(past *pb.Consumption) heldResources {
	return heldResources{past.GetSlotSeconds(), past.GetHeldGigabyteSeconds(), past.GetConsumableSeconds()}
}

// amountsHeld yields the consumables of a run, with their amounts over all of its slots. A name may come more than once.
func amountsHeld(allocation *pb.Allocation) iter.Seq2[string, float64] {
	return func(yield func(string, float64) bool) {
		for _, demand := range allocation.Demands {
			amount := demand.Amount
			if !demand.PerJob {
				amount *= float64(Slots(allocation))
			}
			if !yield(demand.Resource, amount) {
				return
			}
		}
		for _, share := range allocation.Shares {
			for _, demand := range share.Demands {
				if !yield(demand.Resource, demand.Amount) {
					return
				}
			}
		}
	}
}

var memoryResources = slices.Concat([]string{config.HostMemory}, config.MemoryLimits, config.MemoryNeeds)

// MemoryHeld is the bytes that a run keeps from other jobs: the most that it holds of any one resource for memory.
func MemoryHeld(allocation *pb.Allocation) float64 {
	sums := make([]float64, len(memoryResources))
	for name, amount := range amountsHeld(allocation) {
		if i := slices.Index(memoryResources, name); i >= 0 {
			sums[i] += amount
		}
	}
	return slices.Max(sums)
}

// FullUse is what a run has used by some time if it keeps its slots busy and its memory full. It stands in where nothing is measured.
func (h Holding) FullUse(ended time.Time) *pb.Usage {
	return Reserved(Slots(h.Allocation), MemoryHeld(h.Allocation), ended.Sub(h.Since))
}

// Reserved is the usage of slots that are busy, and of memory that is full, for so long.
func Reserved(slots int, bytes float64, elapsed time.Duration) *pb.Usage {
	elapsed = max(elapsed, 0)
	seconds, fraction := math.Modf(elapsed.Seconds() * float64(slots))
	held := &pb.Usage{UserTime: &durationpb.Duration{Seconds: int64(seconds), Nanos: int32(fraction * 1e9)}}
	if bytes < math.MaxInt64 {
		held.PeakMemoryBytes, held.MemoryByteSeconds = uint64(bytes), bytes*elapsed.Seconds()
	}
	return held
}

// held is how much of the cluster a shareholder has now.
type held struct {
	runs, slots                    int
	scaled, gigabytes, consumables accrual
}

// heldOf has the sign +1 for a start and -1 for an end.
func heldOf(cfg *config.Cluster, h Holding, sign int) held {
	rate := resourcesOf(cfg, h.Allocation)
	from := func(amount float64) accrual {
		const most = 1e9 // no run may make a sum overflow
		hundredths := int64(sign) * int64(math.Round(min(100*amount, most)))
		return accrual{hundredths, hundredths * h.Since.UnixMilli()}
	}
	return held{sign, sign * Slots(h.Allocation), from(rate.slots), from(rate.gigabytes), from(rate.consumables)}
}

func (h held) plus(other held) held {
	return held{h.runs + other.runs, h.slots + other.slots, h.scaled.plus(other.scaled), h.gigabytes.plus(other.gigabytes), h.consumables.plus(other.consumables)}
}

// rate counts every slot as one, whatever its host.
func (h held) rate() heldResources {
	return heldResources{float64(h.slots), h.gigabytes.rate(), h.consumables.rate()}
}

// until is what the runs have had by some time.
func (h held) until(at time.Time) heldResources {
	return heldResources{h.scaled.until(at), h.gigabytes.until(at), h.consumables.until(at)}
}

// accrual sums amounts that are held from different times on. It is in whole numbers, so that an end takes out exactly what its start put in.
type accrual struct {
	// since sums the start of each hundredth in Unix milliseconds. That sum may wrap around, which does no harm to a difference.
	hundredths, since int64
}

func (a accrual) plus(b accrual) accrual {
	return accrual{a.hundredths + b.hundredths, a.since + b.since}
}

func (a accrual) rate() float64 { return float64(a.hundredths) / 100 }

func (a accrual) until(at time.Time) float64 {
	return max(0, float64(a.hundredths*at.UnixMilli()-a.since)/(100*1000))
}
