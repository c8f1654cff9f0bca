package submission

import (
	"testing"

	"gridiron/policy/options"
	"gridiron/proto/pb"
)

func TestWhichDisplayIsForwarded(t *testing.T) {
	const refused = "refused"
	for _, c := range []struct {
		command          options.Command
		own, given, want string
	}{
		{options.Qrsh, "localhost:10.1", "", "localhost:10.1"},
		{options.Qlogin, "desk:0", "", "desk:0"},
		{options.Qrsh, ":0", ":0", ":0"},
		{options.Qrsh, "desk:0", "desk:0", ""},
		{options.Qrsh, ":0", "desk:0", ""},
		{options.Qrsh, ":0", ":1", ""},
		{options.Qrsh, "", "", ""},
		{options.Qrsh, "nonsense", "", ""},
		{options.Qsub, ":0", "", ""},
		{options.Qsh, ":0", ":1", ":1"},
		{options.Qsh, "", "desk:0", ""},
		{options.Qsh, "", "", refused},
		{options.Qsh, ":0", "nonsense", refused},
	} {
		t.Setenv("DISPLAY", c.own)
		job := NewJob(&pb.JobSpec{Session: &pb.Session{}})
		job.Command = c.command
		if c.given != "" {
			job.Environment.Exported = []*pb.Variable{options.Variable("DISPLAY", c.given)}
		}
		err := job.ChooseDisplay()
		if (err != nil) != (c.want == refused) || err == nil && job.Display != c.want || (job.Spec.Session.Screen != nil) != (job.Display != "") {
			t.Errorf("%+v: got %q, %v", c, job.Display, err)
		}
	}
}
