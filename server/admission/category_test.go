package admission_test

import (
	"testing"

	"gridiron/policy/config"
	"gridiron/proto/pb"
)

func TestTheCategoryHasWhatBearsOnPlacement(t *testing.T) {
	c := newCluster(t)
	want := func(category string) {
		t.Helper()
		if got := c.last().Spec().Category; got != category {
			t.Errorf("got %q, want %q", got, category)
		}
	}
	c.set(pb.Kind_KIND_PROJECT, "genome")
	for _, list := range []string{"staff", "chemists", "idle"} {
		c.set(pb.Kind_KIND_USER_SET, list, config.Entries, alice.Name)
	}
	c.want("", c.submit(alice, with(anywhere(plain("mf=1G"), plain("h_rt=0:2:0")), func(spec *pb.JobSpec) { spec.Project, spec.Category = "genome", "forged" })))
	want("-l h_rt=120,mem_free=1G")

	c.set(pb.Kind_KIND_QUEUE, "all.q", "user_lists", "staff")
	c.set(pb.Kind_KIND_QUOTA_SET, "caps", "enabled", "TRUE", config.Limit, "users * projects genome to slots=9")
	c.want("", c.alter(alice, c.State.LastJob, adding(plain("h=node1"))))
	want("-U staff -l h_rt=120,hostname=node1,mem_free=1G -P genome")

	c.set(pb.Kind_KIND_QUOTA_SET, "caps", config.Limit, "users @chemists to slots=9")
	c.want("", c.submit(alice, into("all.q", keyword("walltime=1:30"))))
	want("-U chemists,staff -u " + alice.Name + " -q all.q -l h_rt=90")
}
