package inspect

import (
	"fmt"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"gridiron/proto/pb"
)

// stackOf reads frames, the outermost first, as FUNCTION[@LIBRARY][=SOURCE].
func stackOf(frames string) *pb.Stack {
	stack := &pb.Stack{}
	for word := range strings.FieldsSeq(frames) {
		word, source, _ := strings.Cut(word, "=")
		function, library, _ := strings.Cut(word, "@")
		stack.Frames = append([]*pb.Frame{{Function: function, Library: library, Source: source}}, stack.Frames...)
	}
	return stack
}

func rank(n uint32, frames string) *pb.Process {
	return &pb.Process{Pid: 100 + n, Rank: proto.Uint32(n), Program: []byte("solver"), Stacks: []*pb.Stack{stackOf(frames)}}
}

func printed(detail Detail, hosts ...*pb.Inspection) string {
	var text strings.Builder
	Merge(hosts, detail).Print(&text, 7)
	return text.String()
}

func TestTheOddRankComesFirst(t *testing.T) {
	const start = "_start __libc_start_main@libc.so.6 main=a.c:9 "
	stuck := rank(6, "")
	stuck.Stacks, stuck.Problem = nil, "it is stuck in the kernel"
	got := printed(Detail{},
		&pb.Inspection{Host: "n1", Processes: []*pb.Process{
			{Pid: 1, Program: []byte("mpirun"), Stacks: []*pb.Stack{stackOf("main poll")}},
			rank(0, start+"step=a.c:5 PMPI_Barrier@libmpi.so.40 opal_progress"),
			rank(1, start+"step=a.c:5 PMPI_Barrier@libmpi.so.40 sched_yield@libc.so.6"),
			rank(2, start+"step=a.c:4 load\x1b[2J=a.c:2 __GI___sleep@libc.so.6 clock_nanosleep@libc.so.6"),
		}},
		&pb.Inspection{Host: "n2", Processes: []*pb.Process{rank(3, start+"step=a.c:5 MPI_Barrier"), rank(5, start+"step=a.c:5 MPI_Barrier"), rank(4, start+"step=a.c:3"), stuck}},
		&pb.Inspection{Host: "n3"},
		&pb.Inspection{Host: "n4", Problem: "no answer"},
	)
	const want = `Job 7 has 7 ranks on 3 of its 4 hosts.
No rank runs on n3.

solver  [ranks 0-5 on n1, n2]
  main at a.c:9
  step at a.c:4 (rank 2), a.c:3 (rank 4), a.c:5 (ranks 0-1,3,5)
  ├─ (no further)  [rank 4 on n2, pid 104]
  ├─ load\x1b[2J at a.c:2  [rank 2 on n1, pid 102]
  │  sleep in libc.so.6
  └─ MPI_Barrier in libmpi.so.40  [ranks 0-1,3,5 on n1, n2]

No stack of rank 6 on n2, pid 106: it is stuck in the kernel.
`
	if got != want {
		t.Errorf("got:\n%s", got)
	}
}

func TestFolding(t *testing.T) {
	for frames, want := range map[string]string{
		"main mpi_setup helper":                                         "main mpi_setup helper",
		"main MAIN__ pmpi_recv_@libmpi_mpifh.so.40 PMPI_Recv":           "main MAIN__ mpi_recv_",
		"main ompi_recv_f@libmpi_mpifh.so.40 PMPI_Recv":                 "main ompi_recv_f",
		"main qsort@libc.so.6 compare":                                  "main qsort compare",
		"clone3@libc.so.6 start_thread@libc.so.6 worker read@libc.so.6": "worker read",
		"@sh @libc.so.6 @sh @sh wait4@libc.so.6":                        " wait4",
		"_start@libc.so.6":                                              "start",
		"":                                                              "",
	} {
		var names []string
		for _, frame := range fold(outermostFirst(stackOf(frames))) {
			names = append(names, frame.Function)
		}
		if got := strings.Join(names, " "); got != want {
			t.Errorf("%q folds to %q, want %q", frames, got, want)
		}
	}
}

func TestThousandsOfRanksTakeAFewLines(t *testing.T) {
	var hosts []*pb.Inspection
	for n := range uint32(6020) {
		if n%16 == 0 {
			hosts = append(hosts, &pb.Inspection{Host: fmt.Sprint("n", len(hosts))})
		}
		host := hosts[len(hosts)-1]
		host.Processes = append(host.Processes, rank(n, "main "+[]string{"MPI_Send", "MPI_Recv"}[n%2]+fmt.Sprint(" poll", n)))
	}
	got := printed(Detail{}, hosts...)
	if len(got) > 500 || !strings.Contains(got, "MPI_Recv  [ranks 1,3,5,7,9,11,13,15,17,19,21,23 and 2998 more on n0, n1, n2, n3 and 373 more]") {
		t.Errorf("got:\n%s", got)
	}
}
