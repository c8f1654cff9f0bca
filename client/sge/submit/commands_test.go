package submit

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"gridiron/client/clienttest"
	"gridiron/client/script"
	"gridiron/client/session"
	"gridiron/policy/options"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

// cluster has ann's job 7. Somebody else alters that job first, as many times as conflicts says.
type cluster struct {
	session.Cluster
	job       *pb.JobStatus
	conflicts uint32
	copied    *pb.SubmitRequest
	reserved  *pb.Reservation
}

func newCluster(t *testing.T) (*cluster, Commands) {
	t.Chdir(t.TempDir())
	t.Setenv("HOME", "")
	t.Setenv("SGE_ROOT", "")
	r, err := resolve(options.Qsub, "#$ -N old -P genome -q all.q -soft -q fast.q")
	if err != nil {
		t.Fatal(err)
	}
	c := &cluster{job: &pb.JobStatus{Id: 7, Owner: "ann", Spec: r.Spec, Script: []byte("true"), Environment: &pb.Environment{}}}
	say := func(name string) func([]string) int {
		return func(args []string) int { fmt.Println(name, args); return 0 }
	}
	return c, Commands{Dial: func() (session.Cluster, error) { return c, nil }, Qhold: say("qhold"), Qrls: say("qrls")}
}

func (c *cluster) Status(_ context.Context, request *pb.StatusRequest) (*pb.StatusResponse, error) {
	response := &pb.StatusResponse{User: "ann", Host: "head"}
	if len(request.Jobs) == 0 || string(request.Jobs[0]) == "7" {
		response.Jobs = []*pb.JobStatus{proto.CloneOf(c.job)}
	}
	return response, nil
}

func (c *cluster) Alter(_ context.Context, request *pb.AlterRequest) (*pb.AlterResponse, error) {
	if c.conflicts > 0 {
		c.conflicts--
		c.job.Revision++
		c.job.Spec.Account = "theirs"
	}
	if request.Revision != c.job.Revision {
		return nil, wire.Refuse(pb.Problem_KIND_CONFLICT, "the job has changed")
	}
	c.job.Spec = request.Spec
	return &pb.AlterResponse{}, nil
}

func (c *cluster) Submit(_ context.Context, request *pb.SubmitRequest) (*pb.SubmitResponse, error) {
	c.copied = request
	return &pb.SubmitResponse{Job: 8}, nil
}

func (c *cluster) Reserve(_ context.Context, request *pb.ReserveRequest) (*pb.ReserveResponse, error) {
	c.reserved = request.Reservation
	if request.Reservation.Spec.Parallelism != nil {
		return nil, &wire.Refusal{Problem: &pb.Problem{Kind: pb.Problem_KIND_UNSUITABLE, Obstacles: []*pb.Obstacle{{Reason: "it is too large"}}}}
	}
	return &pb.ReserveResponse{Id: 3}, nil
}

func TestWhatQalterSays(t *testing.T) {
	for line, want := range map[string]string{
		"-N new 7 -p 0 -- a": "modified job name of job 7\nann@head sets scheduling priority of job 7 to 0\nmodified script arguments of job 7",
		"-soft -q a -q b 7":  "modified soft queue list of job 7",
		"-pe mpi 2 -u ann":   "modified parallel environment of job 7\nmodified slot range of job 7",
		"-h uO 7.2-3":        "qhold [-h u 7 -t 2-3:1]\nqrls [-h o 7 -t 2-3:1]",
		"-V -v A=1 9 7":      "denied: job \"9\" does not exist\nmodified environment of job 7\nexit 1",
		"-w v -N new -h u 7": "verification: found suitable queue(s)",
		"7":                  "! qalter: no option says what to change\nexit 2",
		"-N new":             "! qalter: name a job\nexit 2",
		"-N new 7.2":         "! qalter: only -h can be for some of a job's tasks\nexit 2",
		"-sync y 7":          "! qalter: invalid option argument \"-sync\": qalter does not take it\n! usage: qalter [options] JOB... [-- ARGUMENT...]; see qalter -help\nexit 2",
	} {
		_, commands := newCluster(t)
		clienttest.Expect(t, commands.Qalter, line, want)
	}
}

func TestQalterKeepsWhatOthersChangeMeanwhile(t *testing.T) {
	c, commands := newCluster(t)
	c.conflicts = 2
	clienttest.Expect(t, commands.Qalter, "-q long.q 7", "modified hard queue list of job 7")
	if spec := c.job.Spec; spec.Account != "theirs" || fmt.Sprint(spec.Hard.Queues, spec.Soft.Queues, spec.Project) != "[long.q] [fast.q]genome" {
		t.Errorf("got %v", spec)
	}
}

func TestQresubCopiesOnlyTheCallersOwnJob(t *testing.T) {
	c, commands := newCluster(t)
	clienttest.Expect(t, commands.Qresub, "-h u 7", `Your job 8 ("old") has been submitted`)
	if !proto.Equal(c.copied.Spec, c.job.Spec) || string(c.copied.Script) != "true" || len(c.copied.Holds) != 1 {
		t.Errorf("got %v", c.copied)
	}
	c.job.Owner = "bob"
	clienttest.Expect(t, commands.Qresub, "7", "job rejected: ann@head is not allowed to resubmit jobs of user bob\nexit 4")
}

func TestQrsubHasRequestFilesOfItsOwn(t *testing.T) {
	c, commands := newCluster(t)
	write(t, ".sge_ar_request", "-d 60 -u bob")
	write(t, ".sge_request", "-N job")
	clienttest.Expect(t, commands.Qrsub, "-u ann,!eve", "Your advance reservation 3 has been granted")
	if r := c.reserved; fmt.Sprint(r.Users, r.BarredUsers) != "[ann] [eve]" || r.Spec.Name != nil {
		t.Errorf("got %v", r)
	}
	clienttest.Expect(t, commands.Qrsub, "-pe mpi 99", "advance_reservation: no suitable queues\ncannot run because it is too large\nexit 1")
	clienttest.ExpectParts(t, commands.Qrsub, "-d soon", "! qrsub: invalid option argument", "exit 1")
}

func TestDRMAAReadsAScriptOnlyWhenAskedTo(t *testing.T) {
	newCluster(t)
	folder, _ := os.Getwd()
	write(t, filepath.Join("sub", "job.sh"), "#$ -N script -A script -cwd\n")
	for native, want := range map[string]string{
		"":               "KIND_PROGRAM job.sh sge 0 []",
		"-b n -A native": "KIND_SCRIPT script native 28 [" + folder + "/sub/job.sh:1: -cwd has no effect under DRMAA]",
	} {
		layer, _ := script.Read("native", strings.NewReader(native), 100)
		job, err := Compose([]string{"job.sh"}, folder+"/sub", layer)
		if err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprintf("%v %s %s %d %v", job.Spec.Command.Kind, job.Spec.Name, job.Spec.Account, len(job.Script), job.Warnings); got != want {
			t.Errorf("%q: got %s, want %s", native, got, want)
		}
	}
}
