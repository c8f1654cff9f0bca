package access

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"testing"

	"gridiron/proto/pb"
)

// The table says which calls are logged, and shows that nobody else's are.

func (c *cluster) wantAudit(wanted ...string) {
	c.t.Helper()
	auditLog := c.auditLog()
	for _, what := range wanted {
		if !slices.ContainsFunc(auditLog, func(entry *pb.AuditEntry) bool { return entry.What == what }) {
			c.t.Errorf("the audit log lacks %q", what)
		}
	}
}

func TestTheAuditLogHoldsNoSecret(t *testing.T) {
	c := newCluster(t)
	const secret = "hunter2"
	node, server := c.token(&pb.IssueTokenRequest{}), c.token(&pb.IssueTokenRequest{Server: true})
	check(c.join(first, node))
	check(c.enlist(second, server))
	request := submission(&pb.JobSpec{Priority: 1})
	request.Script, request.Spec.Command.Arguments = []byte(secret), [][]byte{[]byte(secret)}
	request.Environment = &pb.Environment{Exported: []*pb.Variable{{Name: []byte("PASSWORD"), Value: []byte(secret)}}}
	job := must(c.commands.Submit(c.by(manager), request)).Job
	must(c.commands.Alter(c.by(root), &pb.AlterRequest{Job: job, Spec: request.Spec, Environment: request.Environment}))
	must(c.commands.Control(c.by(operator), control(pb.ControlRequest_ACTION_HOLD, job, pb.Hold_HOLD_USER, pb.Hold_HOLD_OPERATOR)))

	c.wantAudit("issue a token for 1h0m0s", "issue a server token for 1h0m0s", `enrol host "first"`, `enlist server "second"`,
		"submit a job with priority 1", "alter job 1", `hold jobs "1" with the user hold and the operator hold`)
	secrets := []string{secret}
	for _, raw := range [][]byte{node.Secret, server.Secret} {
		secrets = append(secrets, strings.Trim(fmt.Sprintf("%q", raw), `"`), hex.EncodeToString(raw), base64.RawURLEncoding.EncodeToString(raw[1:19]))
	}
	for _, entry := range c.auditLog() {
		if slices.ContainsFunc(secrets, func(secret string) bool { return strings.Contains(entry.What, secret) }) {
			t.Errorf("it says %q", entry.What)
		}
	}
}

func TestARefusedHoldIsNotLoggedAsDone(t *testing.T) {
	c := newCluster(t)
	request := control(pb.ControlRequest_ACTION_HOLD, c.submit(&pb.JobSpec{}), pb.Hold_HOLD_SYSTEM)
	must(c.commands.Control(c.by(operator), request))
	c.wantAudit(`hold jobs "1" with the system hold, which changed nothing`)
	must(c.commands.Control(c.by(manager), request))
	c.wantAudit(`hold jobs "1" with the system hold`)
}

func TestAUserWhoseObjectIsRenewedAtEverySubmitIsLoggedOnce(t *testing.T) {
	c := newCluster(t)
	c.set(pb.Kind_KIND_SETTINGS, "global", "auto_user_delete_time", "1")
	c.submit(&pb.JobSpec{})
	before := c.auditLog()
	expiry := func() string { return c.object(pb.Kind_KIND_USER, owner.Name).String() }
	was := expiry()
	eventually(t, "it was renewed", func() bool { c.submit(&pb.JobSpec{}); return expiry() != was })

	if last := before[len(before)-1].What; !strings.HasPrefix(last, `add user "owner"`) {
		t.Errorf("the first submit is logged as %q", last)
	}
	if more := c.auditLog()[len(before):]; len(more) > 0 {
		t.Errorf("%d lines follow, such as %q", len(more), more[0].What)
	}
}

func TestAHugeRequestMakesAShortLine(t *testing.T) {
	c := newCluster(t)
	request := control(pb.ControlRequest_ACTION_DELETE, 1)
	request.Selectors[0].Tasks = slices.Repeat([]*pb.Range{{First: 1, Last: 1, Step: 1}}, 20_000)
	request.Selectors = append(request.Selectors, slices.Repeat([]*pb.Selector{{Job: []byte(strings.Repeat("x", 900))}}, 2000)...)
	before := len(c.auditLog())
	must(c.commands.Control(c.by(other), request))
	must(c.commands.Control(c.by(operator), request))
	if more := c.auditLog()[before:]; len(more) != 1 || len(more[0].What) > 16<<10 {
		t.Errorf("got %d lines, the last of %d bytes", len(more), len(more[len(more)-1].What))
	}
}
