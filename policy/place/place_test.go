package place_test

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"gridiron/deploy/seeded"
	"gridiron/policy/config"
	"gridiron/policy/place"
	"gridiron/policy/taskset"
	"gridiron/proto/pb"
)

var someHosts = rapid.SliceOfN(rapid.Custom(func(t *rapid.T) place.Host {
	free := rapid.IntRange(0, 4).Draw(t, "free")
	return place.Host{Free: free, FreeAsFirst: rapid.SampledFrom([]int{free, free, 0, free + 1}).Draw(t, "as first")}
}), 0, 4)

// room is what the host at one position of a placement may give.
func room(hosts []place.Host, position, host int) int {
	if position == 0 {
		return hosts[host].FreeAsFirst
	}
	return hosts[host].Free
}

// everyPlacement visits each way to take slots from distinct hosts, in each order.
func everyPlacement(hosts []place.Host, taken []place.Portion, visit func([]place.Portion)) {
	for host := range hosts {
		if slices.ContainsFunc(taken, func(p place.Portion) bool { return p.Host == host }) {
			continue
		}
		for slots := 1; slots <= room(hosts, len(taken), host); slots++ {
			longer := append(slices.Clone(taken), place.Portion{Host: host, Slots: slots})
			visit(longer)
			everyPlacement(hosts, longer, visit)
		}
	}
}

// total sums a placement, and checks that no host gives twice or more than it has.
func total(t *rapid.T, hosts []place.Host, portions []place.Portion) int {
	sum, seen := 0, map[int]bool{}
	for i, p := range portions {
		if seen[p.Host] || p.Slots < 1 || p.Slots > room(hosts, i, p.Host) {
			t.Fatalf("%v takes what the hosts do not have", portions)
		}
		seen[p.Host] = true
		sum += p.Slots
	}
	return sum
}

func obeys(rule config.AllocationRule, portions []place.Portion) bool {
	return (rule.Kind != config.OneHost || len(portions) <= 1) &&
		(rule.Kind != config.FixedPerHost || !slices.ContainsFunc(portions, func(p place.Portion) bool { return p.Slots != rule.PerHost }))
}

func TestSpreadFindsTheLargestPlacementThatBruteForceFinds(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		hosts, limit := someHosts.Draw(t, "hosts"), rapid.IntRange(0, 20).Draw(t, "limit")
		rule := config.AllocationRule{Kind: config.AllocationKind(rapid.IntRange(0, 3).Draw(t, "rule")), PerHost: rapid.IntRange(1, 3).Draw(t, "per host")}
		counts := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) *pb.Range {
			first := rapid.Uint32Range(1, 12).Draw(t, "first")
			return &pb.Range{First: first, Last: rapid.Uint32Range(first, 18).Draw(t, "last"), Step: rapid.Uint32Range(1, 3).Draw(t, "step")}
		}), 1, 2).Draw(t, "counts")

		best := 0
		everyPlacement(hosts, nil, func(portions []place.Portion) {
			if n := total(t, hosts, portions); obeys(rule, portions) && n <= limit && taskset.Contains(counts, uint32(n)) {
				best = max(best, n)
			}
		})
		got := place.Spread(rule, counts, limit, hosts)
		if total(t, hosts, got) != best || !obeys(rule, got) {
			t.Fatalf("got %v; brute force places %d slots", got, best)
		}
		for i, p := range got {
			full := p.Slots == room(hosts, i, p.Host)
			if rule.Kind == config.FillUp && i < len(got)-1 && !full {
				t.Fatalf("%v moves on before a host is full", got)
			}
			if rule.Kind == config.RoundRobin && !full && slices.ContainsFunc(got, func(q place.Portion) bool { return q.Slots > p.Slots+1 }) {
				t.Fatalf("%v is not dealt evenly", got)
			}
		}
		if rule.Kind == config.RoundRobin && got != nil && len(got) < best {
			for host := range hosts {
				if hosts[host].Free > 0 && !slices.ContainsFunc(got, func(p place.Portion) bool { return p.Host == host }) {
					t.Fatalf("%v comes round again before host %d has a slot", got, host)
				}
			}
		}
	})
}

func TestChunksArePlacedWheneverBruteForceCan(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		hosts := someHosts.Draw(t, "hosts")
		chunks := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) place.Chunk {
			unsuited := rapid.IntRange(0, 15).Draw(t, "unsuited")
			return place.Chunk{
				Hosts: rapid.IntRange(1, 2).Draw(t, "hosts"), Slots: rapid.IntRange(1, 3).Draw(t, "slots"),
				Suits: func(host int) bool { return unsuited>>host&1 == 0 },
			}
		}), 1, 3).Draw(t, "chunks")
		var wanted []place.Chunk
		for _, chunk := range chunks {
			wanted = append(wanted, slices.Repeat([]place.Chunk{chunk}, chunk.Hosts)...)
		}
		exact := func(portions []place.Portion) bool {
			return slices.EqualFunc(portions, wanted, func(p place.Portion, c place.Chunk) bool { return p.Slots == c.Slots && c.Suits(p.Host) })
		}

		possible := false
		everyPlacement(hosts, nil, func(portions []place.Portion) { possible = possible || exact(portions) })
		got := place.Chunks(chunks, hosts)
		total(t, hosts, got)
		if possible != (got != nil) || possible && !exact(got) {
			t.Fatalf("got %v; possible: %v", got, possible)
		}
	})
}

func TestAChunkGivesUpTheOnlyHostThatALaterOneCanUse(t *testing.T) {
	anywhere := func(int) bool { return true }
	got := place.Chunks([]place.Chunk{{Hosts: 1, Slots: 1, Suits: anywhere}, {Hosts: 1, Slots: 4, Suits: anywhere}},
		[]place.Host{{Free: 4, FreeAsFirst: 4}, {Free: 1, FreeAsFirst: 1}})
	if want := []place.Portion{{Host: 1, Slots: 1}, {Host: 0, Slots: 4}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
