package qsub

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"iter"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"gridiron/client/clienttest"
	"gridiron/client/script"
	"gridiron/client/session"
	"gridiron/execd/host/hostfs"
	"gridiron/policy/id"
	"gridiron/proto/pb"
	"gridiron/proto/streams"
	"gridiron/proto/wire"
)

// cluster takes submits on a real socket, and refuses the project "bad". Its job 7 runs, and ends with verdict.
type cluster struct {
	session.Cluster
	verdict   *pb.Verdict
	submitted chan *pb.SubmitRequest
	dialled   bool
	attached  bool
}

func newCluster(t *testing.T, dialect string) *cluster {
	// The path of a socket must be short, and t.TempDir holds the test's name.
	dir, err := os.MkdirTemp("", "qsub")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	t.Chdir(dir)
	socket := filepath.Join(dir, "socket")
	for name, value := range map[string]string{hostfs.SocketVariable: socket, hostfs.DialectVariable: dialect, "HOME": dir, "SGE_ROOT": "", "PBS_DEFAULT": ""} {
		t.Setenv(name, value)
	}
	listener, err := net.Listen("unix", socket)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	c := &cluster{verdict: &pb.Verdict{Cause: pb.Cause_CAUSE_EXITED}, submitted: make(chan *pb.SubmitRequest, 1)}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			c.answer(conn)
		}
	}()
	return c
}

// answer leaves a request that it cannot read empty, for the test to notice.
func (c *cluster) answer(conn net.Conn) {
	defer conn.Close()
	input, request := bufio.NewReader(conn), new(pb.SubmitRequest)
	_, _ = input.Discard(1)
	size, _ := binary.ReadUvarint(input)
	encoded, _ := io.ReadAll(io.LimitReader(input, int64(size)))
	_ = proto.Unmarshal(encoded, request)
	c.submitted <- request
	var failure []byte
	if request.GetSpec().GetProject() == "bad" {
		failure, _ = proto.Marshal(status.Convert(wire.Refuse(pb.Problem_KIND_NOT_FOUND, `unknown project "bad"`)).Proto())
	}
	response, _ := proto.Marshal(&pb.SubmitResponse{Job: 7, Head: "head"})
	_, _ = conn.Write(protowire.AppendBytes(protowire.AppendBytes(nil, failure), response))
}

func (c *cluster) SetPatience(time.Duration) {}

func (c *cluster) Watch(context.Context, id.Job) iter.Seq2[*pb.WatchResponse, error] {
	record := &pb.AccountingRecord{Job: 7, Verdict: c.verdict, Disposition: pb.Disposition_DISPOSITION_DONE}
	return func(yield func(*pb.WatchResponse, error) bool) {
		_ = yield(&pb.WatchResponse{Host: "node1"}, nil) && yield(&pb.WatchResponse{Records: []*pb.AccountingRecord{record}}, nil)
	}
}

func (c *cluster) Attach(context.Context, *pb.Target, streams.Streams) (int, error) {
	c.attached = true
	return int(c.verdict.ExitStatus), nil
}

// run gives what the command has said, in the form of clienttest.Run, and the job if there is one.
func (c *cluster) run(t *testing.T, command func(Program, []string) int, line, text string) (string, *pb.SubmitRequest) {
	if err := os.WriteFile("job.sh", []byte(text+"\ntrue\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	program := Program{
		Dial:     func() (session.Cluster, error) { c.dialled = true; return c, nil },
		Describe: func(out *bufio.Writer, job *pb.JobStatus, _ []byte) { fmt.Fprintf(out, "shown: %s\n", job.Name) },
	}
	said := strings.TrimSuffix(clienttest.Run(t, func(args []string) int { return command(program, args) }, line), "\n")
	var request *pb.SubmitRequest
	if len(c.submitted) > 0 {
		request = <-c.submitted
	}
	return said, request
}

func expects(request *pb.SubmitRequest, variable string) bool {
	for _, binding := range request.GetEnvironment().GetIdentity() {
		if binding.Name == variable {
			return true
		}
	}
	return false
}

func TestTheAnswerIsInTheOptionsDialectAndTheVariablesInTheScripts(t *testing.T) {
	const gridEngine, torque = `Your job 7 ("line") has been submitted`, "7.head"
	for _, c := range []struct{ dialect, line, script, answer, variable string }{
		{"sge", "-N line job.sh", "#$ -N script -P own", gridEngine, "JOB_ID"},
		{"sge", "-N line job.sh", "#PBS -N script -P own", gridEngine, "PBS_JOBID"},
		{"sge", "-Nline job.sh", "#PBS -N script -P own", torque, "PBS_JOBID"},
		{"sge", "-N line job.sh", "#PBS -P other\n#$ -P own", gridEngine, "JOB_ID"},
		{"sge", "-N line -C #X job.sh", "#PBS -P other\n#X -P own", gridEngine, "JOB_ID"},
		{"sge", "-clear -N line -P own job.sh", "#PBS -P other", gridEngine, "JOB_ID"},
		{"torque", "-N line job.sh", "#PBS -N script -P own", torque, "PBS_JOBID"},
		{"torque", "-N line job.sh", "#$ -N script -P own", torque, "JOB_ID"},
		{"torque", "-N line -pe mpi 2 job.sh", "#$ -N script -P own", gridEngine, "JOB_ID"},
		{"torque", "-N line -P own job.sh", "cat <<E\n#$ -P other\nE", torque, "PBS_JOBID"},
	} {
		cluster := newCluster(t, c.dialect)
		got, request := cluster.run(t, Program.Qsub, c.line, c.script)
		if spec := request.GetSpec(); got != c.answer || string(spec.GetName()) != "line" || spec.GetProject() != "own" || !expects(request, c.variable) {
			t.Errorf("%v: got %q and %v", c, got, spec)
		}
		if cluster.dialled {
			t.Errorf("%v: a plain submit needed the whole client", c)
		}
	}
}

func TestWhatStopsTheCourse(t *testing.T) {
	for _, c := range []struct {
		dialect, line, script, want string
		status                      int
		sent                        bool
	}{
		{"sge", "-help", "", "SGE 8.1.9\nusage: qsub", 0, false},
		{"torque", "--version", "", "Version: ", 0, false},
		{"slurm", "job.sh", "", "! qsub: GRIDIRON_DIALECT=slurm", 2, false},
		{"sge", "-Nline job.sh", "#$ -N script", `! qsub: invalid option argument "-Nline"`, 2, false},
		{"sge", "-I job.sh", "", `! qsub: invalid option argument "-I"`, 2, false},
		{"sge", "none.sh", "", "! Unable to read script file", 14, false},
		{"torque", "none.sh", "", "! qsub: script file 'none.sh' cannot be loaded", 1, false},
		{"sge", "job.sh", "#PBS -I", "! qsub: job.sh asks for an interactive job", 2, false},
		{"torque", "job.sh", "#$ -now y", "! qsub: -b y, -now y", 2, false},
		{"sge", "-jsv missing job.sh", "", "! Unable to run job: the verifier missing failed", 1, false},
		{"sge", "-verify job.sh", "", "shown: job.sh", 0, false},
		{"sge", "-w v -sync y job.sh", "", "verification: found suitable queue(s)", 0, true},
		{"sge", "job.sh", "#$ -N a\n#$ -P bad", `! job.sh:2: Unable to run job: unknown project "bad"`, 1, true},
		{"torque", "-P bad job.sh", "", `! qsub: submit error (`, 153, true},
	} {
		got, request := newCluster(t, c.dialect).run(t, Program.Qsub, c.line, c.script)
		if !strings.HasPrefix(got, c.want) || strings.HasSuffix(got, fmt.Sprint("\nexit ", c.status)) != (c.status != 0) || (request != nil) != c.sent {
			t.Errorf("%v: got %q, and sent %v", c, got, request)
		}
	}
}

func TestACommandThatStaysReportsTheEndInItsOwnWords(t *testing.T) {
	exited, killed := &pb.Verdict{Cause: pb.Cause_CAUSE_EXITED, ExitStatus: 3}, &pb.Verdict{Cause: pb.Cause_CAUSE_TIME_LIMIT, Detail: "too long"}
	for _, c := range []struct {
		dialect  string
		command  func(Program, []string) int
		line     string
		verdict  *pb.Verdict
		want     string
		attached bool
	}{
		{"sge", Program.Qsub, "-terse -sync y job.sh", exited, "7\n! Job 7 exited with exit code 3.\nexit 3", false},
		{"sge", Program.Qsub, "-terse -sync y job.sh", killed, "7\n! Reason for job 7: too long\nexit 1", false},
		{"torque", Program.Qsub, "-W block=true job.sh", exited, "7.head\nexit 3", false},
		{"torque", Program.Qsub, "-W block=true job.sh", killed, "7.head\n! qsub: job 7.head was ended: too long\nexit 3", false},
		{"sge", Program.Qrsh, "false", exited, "exit 3", true},
		{"sge", Program.Qrsh, "false", killed, "! Your interactive job 7 was ended: too long\nexit 1", true},
		{"torque", Program.Qsub, "-I", exited, "qsub: waiting for job 7.head to start\nqsub: job 7.head ready\n\n\nqsub: job 7.head completed", true},
	} {
		cluster := newCluster(t, c.dialect)
		cluster.verdict = c.verdict
		if got, _ := cluster.run(t, c.command, c.line, ""); got != c.want || cluster.attached != c.attached {
			t.Errorf("%s, %s: got %q, want %q", c.line, c.verdict, got, c.want)
		}
	}
}

func TestWhatWasPipedInSurvivesTheHandOver(t *testing.T) {
	t.Cleanup(func() { clear(script.Pipes) })
	script.Pipes["-"] = []byte("echo piped\n")
	fd, err := savePipes()
	clear(script.Pipes)
	t.Setenv(pipesVariable, fmt.Sprint(fd))
	if err := errors.Join(err, TakeOver()); err != nil {
		t.Fatal(err)
	}
	if file, err := script.Piped("STDIN", 100); err != nil || string(file.Content) != "echo piped\n" || os.Getenv(pipesVariable) != "" {
		t.Errorf("got %v, %v", file, err)
	}
}
