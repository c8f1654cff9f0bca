package sched

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"gridiron/deploy/seeded"
	"gridiron/policy/config"
	"gridiron/proto/pb"
)

// quotaSite has the queues all.q and b.q on three hosts, and one quota set with a rule for each of the filters.
func quotaSite(t *rapid.T, filters []string) *config.Cluster {
	stored := config.Objects{}.With(config.Initial("head", "root"))
	for _, host := range []string{"n1", "n2", "n3"} {
		stored = stored.With(config.AddHost(stored, host, 4))
	}
	queue, quotas := config.Template(config.Key{Kind: pb.Kind_KIND_QUEUE, Name: "b.q"}), &pb.Object{Kind: pb.Kind_KIND_QUOTA_SET, Name: "set"}
	config.Set(queue, "hostlist", "@allhosts")
	config.Set(quotas, "enabled", "TRUE")
	for _, filter := range filters {
		quotas.Settings = append(quotas.Settings, &pb.Setting{Name: "limit", Value: filter + " to slots=4"})
	}
	cfg, err := config.Compile(stored.With([]*pb.Change{{New: queue}, {New: quotas}}))
	if err != nil {
		t.Fatal(err)
	}
	return cfg
}

func TestAQuotaIsListedIfAJobOfTheUserWouldCountIntoIt(t *testing.T) {
	users := []*pb.User{{Name: "ann"}, {Name: "bob"}, {Name: "cat"}}
	filter := rapid.Custom(func(t *rapid.T) string {
		return fmt.Sprintf("users %s queues %s hosts %s", rapid.SampledFrom([]string{"*", "{*}", "ann", "{!bob}", "bob,cat"}).Draw(t, "users"),
			rapid.SampledFrom([]string{"*", "{*}", "b.q"}).Draw(t, "queues"), rapid.SampledFrom([]string{"*", "{*}", "n1", "{n2,n3}"}).Draw(t, "hosts"))
	})
	seeded.Check(t, func(t *rapid.T) {
		cfg := quotaSite(t, rapid.SliceOfN(filter, 1, 4).Draw(t, "filters"))
		asked, left := rapid.SampledFrom(users).Draw(t, "asked"), rapid.SampledFrom([]string{"", "n1", "n2"}).Draw(t, "host left out")
		questions := 0
		l := newQuotaListing(cfg, []*pb.User{asked}, func(name config.InstanceName) bool { questions++; return name.Host != left })
		var want []bucket
		for _, instance := range cfg.Instances {
			if instance.Host != left {
				want = append(want, buckets(cfg, Holding{User: asked}, instance.InstanceName)...)
			}
		}
		for _, user := range users {
			for _, instance := range cfg.Instances {
				for _, b := range buckets(cfg, Holding{User: user}, instance.InstanceName) {
					if got := l.applies(b, 0, consumer{user: user}); got != slices.Contains(want, b) {
						t.Fatalf("%s in %s counts into %s, for which the listing says %v", user.Name, instance.InstanceName, b.Label, got)
					}
				}
			}
		}
		if questions != len(cfg.Instances) || len(l.rules) > 1 {
			t.Fatalf("it asked about %d instances, and went through the rules %d times", questions, len(l.rules))
		}
	})
}
