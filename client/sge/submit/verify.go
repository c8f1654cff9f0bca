package submit

import (
	"bufio"
	"cmp"
	"fmt"
	"os"

	"gridiron/client/sge/status/detail"
	"gridiron/proto/pb"
)

// verify prints a job as it would be with a spec. The job is blank if it is new.
func verify(job *pb.JobStatus, spec *pb.JobSpec, environment *pb.Environment, script []byte) error {
	host, _ := os.Hostname() // Linux always has one
	job.SubmitHost = cmp.Or(job.SubmitHost, host)
	job.Owner = cmp.Or(job.Owner, os.Getenv("LOGNAME"), os.Getenv("USER"), fmt.Sprint(os.Getuid()))
	job.Spec, job.Environment, job.Name, job.Priority, job.Project = spec, environment, spec.Name, spec.Priority, spec.Project
	out := bufio.NewWriter(os.Stdout)
	detail.Draft(out, job, script)
	return out.Flush()
}
