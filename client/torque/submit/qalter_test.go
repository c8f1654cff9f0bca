package submit

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"gridiron/client/clienttest"
	"gridiron/client/session"
	"gridiron/proto/pb"
)

// cluster has the array 7[], whose members wait under an operator's hold.
type cluster struct {
	session.Cluster
	job   *pb.JobStatus
	calls []string
}

func (c *cluster) Status(_ context.Context, request *pb.StatusRequest) (*pb.StatusResponse, error) {
	response := &pb.StatusResponse{Head: "head"}
	if len(request.Jobs) > 0 && string(request.Jobs[0]) == "7" {
		response.Jobs = []*pb.JobStatus{proto.CloneOf(c.job)}
	}
	return response, nil
}

func (c *cluster) Alter(_ context.Context, request *pb.AlterRequest) (*pb.AlterResponse, error) {
	c.calls = append(c.calls, spell(request)+stated(request.Spec))
	return &pb.AlterResponse{}, nil
}

func (c *cluster) Control(_ context.Context, request *pb.ControlRequest) (*pb.ControlResponse, error) {
	c.calls = append(c.calls, fmt.Sprint(request.Action, request.Holds))
	return &pb.ControlResponse{}, nil
}

func TestQalterAndQmove(t *testing.T) {
	t.Chdir("/usr")
	for _, c := range []struct {
		command          func(Commands, []string) int
		line, says, sent string
	}{
		{Commands.Qalter, "-N new 7[]", "", `deliver_output:{path:"/usr/old.o7"}`},
		{Commands.Qalter, "-l walltime=60 7[]", "", `stated:"mem=1gb,walltime=00:01:00"`},
		{Commands.Qalter, "-v B=2 7[]", "", `exported:{name:"A" value:"1"} exported:{name:"B" value:"2"}`},
		{Commands.Qalter, "-h u 7[2]", "", "ACTION_HOLD [HOLD_USER]|ACTION_RELEASE [HOLD_OPERATOR]"},
		{Commands.Qalter, "-N new 7[2]", "only -h can be for one member", ""},
		{Commands.Qalter, "-t %2 9 7[]", "Unknown Job Id Error 9.head\nexit 153", "task_concurrency:2"},
		{Commands.Qalter, "-I 7", "invalid option -- 'I'", ""},
		{Commands.Qmove, "long 7[]", "", `queue:"long"`},
		{Commands.Qmove, "long@other 7[]", "this cluster's server is head, not other", ""},
	} {
		job, err := jobOf("#PBS -N old -t 1-3 -l mem=1gb -v A=1")
		if err != nil {
			t.Fatal(err)
		}
		cluster := &cluster{job: &pb.JobStatus{
			Id: 7, Array: true, Spec: job.Spec, Environment: job.Environment, Waiting: []*pb.WaitingTasks{{Holds: []pb.Hold{pb.Hold_HOLD_OPERATOR}}},
		}}
		commands := Commands{Dial: func() (session.Cluster, error) { return cluster, nil }}
		says := clienttest.Run(t, func(args []string) int { return c.command(commands, args) }, c.line)
		sent := strings.Join(cluster.calls, "|")
		if !strings.Contains(says, c.says) || (says == "") != (c.says == "") || !strings.Contains(sent, c.sent) || (sent == "") != (c.sent == "") {
			t.Errorf("%s: said %q, and sent %s", c.line, says, sent)
		}
	}
}
