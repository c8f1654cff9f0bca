package pbs_test

import (
	"testing"

	"gridiron/client/torque/pbs"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

func TestTorquesOwnWordsComeBeforeTheClustersReason(t *testing.T) {
	for _, c := range []struct {
		kind   pb.Problem_Kind
		rule   pb.Problem_Rule
		status int
		text   string
	}{
		{pb.Problem_KIND_NOT_FOUND, pb.Problem_RULE_UNKNOWN_QUEUE, 172, "Unknown queue MSG=requested queue not found"},
		{pb.Problem_KIND_DENIED, pb.Problem_RULE_QUEUE_DISABLED, 175, "Queue is not enabled MSG=queue is disabled"},
		{pb.Problem_KIND_DENIED, pb.Problem_RULE_USER_LIST, 159, "Unauthorized Request  MSG=user ACL rejected the submitting user"},
		{pb.Problem_KIND_DENIED, pb.Problem_RULE_GROUP_LIST, 159, "Unauthorized Request  MSG=group ACL is not satisfied"},
		{
			pb.Problem_KIND_LIMIT, pb.Problem_RULE_QUEUE_FULL_FOR_USER, 228,
			"Maximum number of jobs already in queue for user MSG=total number of current user's jobs exceeds the queue limit",
		},
		{pb.Problem_KIND_LIMIT, pb.Problem_RULE_ARRAY_SIZE, 235, "Bad Job Array Request MSG=Requested array size too large, limit is X"},
		{pb.Problem_KIND_LIMIT, pb.Problem_RULE_ABOVE_MAXIMUM, 190, "Job exceeds queue resource limits MSG=cannot satisfy queue max X requirement"},
	} {
		got := pbs.Explain(wire.Refuse(c.kind, "the reason").Under(c.rule, "X"))
		if want := c.text + ": the reason"; got.Status != c.status || got.Error() != want {
			t.Errorf("%s gives %d, %q; want %d, %q", c.rule, got.Status, got, c.status, want)
		}
	}
}
