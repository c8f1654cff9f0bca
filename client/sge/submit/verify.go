package submit

import (
	"bufio"
	"cmp"
	"fmt"
	"os"
	"strings"

	"gridiron/client/sge/status/detail"
	"gridiron/proto/pb"
)

// verify prints a job as qstat -j would, less what only the server can give it.
func verify(number string, spec *pb.JobSpec, environment *pb.Environment) {
	host, _ := os.Hostname() // Linux always has one
	owner := cmp.Or(os.Getenv("LOGNAME"), os.Getenv("USER"), fmt.Sprint(os.Getuid()))
	var text strings.Builder
	out := bufio.NewWriter(&text)
	detail.Text(out, &pb.JobStatus{
		Spec: spec, Environment: environment, Name: spec.Name, Priority: spec.Priority, Project: spec.Project,
		Owner: owner, SubmitHost: host,
	}, false)
	out.Flush()
	_, request, _ := strings.Cut(text.String(), "\nsge_o_")
	fmt.Printf("job_number:                 %s\nsge_o_%s", number, request)
}
