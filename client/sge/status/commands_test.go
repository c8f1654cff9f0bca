package status

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"gridiron/client/clienttest"
	"gridiron/client/jsonview"
	"gridiron/client/render"
	"gridiron/proto/pb"
)

// serve has a job that runs on n1, one that is suspended on n2, one with a hold and one that waits for its time.
func serve(t *testing.T) *clienttest.Server {
	t.Setenv("HOME", t.TempDir())
	for _, name := range []string{"SGE_ROOT", "SGE_LONG_QNAMES", "SGE_LOAD_AVG"} {
		t.Setenv(name, "")
	}
	s := clienttest.Serve(t, clienttest.New())
	run := func(host string, suspended bool) []*pb.RunStatus {
		return []*pb.RunStatus{{QueueSuspended: suspended, Allocation: &pb.Allocation{Shares: []*pb.Share{{Queue: "all.q", Host: host, Slots: 1}}}}}
	}
	s.State.Jobs = []*pb.JobStatus{
		{Id: 1, Runs: run("n1", false)},
		{Id: 2, Runs: run("n2", true)},
		{Id: 3, Waiting: []*pb.WaitingTasks{{Holds: []pb.Hold{pb.Hold_HOLD_SYSTEM}}}},
		{Id: 4, Waiting: []*pb.WaitingTasks{{WaitsForTime: true}}},
	}
	s.State.Queues = []*pb.QueueStatus{{Queue: "all.q", Host: "n1"}, {Queue: "all.q", Host: "n2", Suspended: true}}
	return s
}

func TestFiltersOfQstat(t *testing.T) {
	serve(t)
	for line, want := range map[string]string{
		"": "1,2,3,4", "-s r": "1", "-s rs": "1,2", "-s p": "3,4", "-s hs": "3", "-s has": "2,4", "-s h": "3,4", "-s rs -qs s": "2",
	} {
		var got jsonview.Listing
		err := json.Unmarshal([]byte(clienttest.Run(t, Qstat, strings.TrimSpace("--json "+line))), &got)
		if jobs := render.Commas(got.Jobs, func(j jsonview.Job) string { return fmt.Sprint(j.ID) }); jobs != want || err != nil {
			t.Errorf("qstat %s lists %s, want %s (%v)", line, jobs, want, err)
		}
	}
	for _, line := range []string{"-s x", "-s rx", `-s ""`, "-xml --json", "7"} {
		clienttest.ExpectParts(t, Qstat, line, "! usage: qstat", "! error: ", "exit 1")
	}
}

func TestQselectFailsSilentlyWithoutAMatch(t *testing.T) {
	serve(t)
	clienttest.Expect(t, Qselect, "-qs s", "all.q@n2")
	clienttest.Expect(t, Qselect, "-qs E", "exit 1")
}

func TestUnknownJobsInEachFormat(t *testing.T) {
	s := serve(t)
	s.State.Jobs, s.State.UnknownJobs = nil, [][]byte{[]byte("9"), []byte("a<")}
	const message = "! Following jobs do not exist: \n! 9, a<\nexit 1"
	clienttest.Expect(t, Qstat, "-j 9,a<", message)
	clienttest.ExpectParts(t, Qstat, "-j 9,a< --json", `"jobs": []`, `"unknown_jobs": [`, message)
	clienttest.Expect(t, Qstat, "-j 9,a< -xml", "<?xml version='1.0'?>\n<unknown_jobs >\n    <ST_name>9</ST_name>\n    <ST_name>a&lt;</ST_name>\n</unknown_jobs>")
}

func TestQquotaHonoursExclusions(t *testing.T) {
	s := serve(t)
	s.State.Quotas = []*pb.QuotaStatus{{Rule: "r/1", Resource: "slots", Used: "2", Limit: "8", Projects: "{a*,!ab}"}}
	clienttest.ExpectParts(t, Qquota, "-P aa", "\nr/1                slots=2/8            projects {a*,!ab}\n")
	clienttest.Expect(t, Qquota, "-P ab,b", "")
	clienttest.ExpectParts(t, Qquota, "-xml",
		"\n <qquota_rule name='r/1'>\n   <projects>a*</projects>\n   <xprojects>ab</xprojects>\n   <limit resource='slots' limit='8' value='2'/>\n </qquota_rule>\n")
}

func TestQhostXMLKeepsGridEnginesLayout(t *testing.T) {
	s := serve(t)
	s.State.Hosts = []*pb.HostStatus{{Name: "n1"}}
	clienttest.ExpectParts(t, Qhost, "-q -j -xml", "\n <host name='n1'>\n   <hostvalue name='arch_string'>-</hostvalue>\n",
		"\n </queue>\n <job name='1'>\n   <jobvalue jobid='1' name='priority'>'0.000000'</jobvalue>\n", "\n </job>\n </host>\n</qhost>\n")
	clienttest.Expect(t, Qhost, "-h n3", "! error: \"n3\" is not an execution host\nexit 1")
}
