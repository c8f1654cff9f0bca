package submit

import (
	"bufio"
	"cmp"
	"fmt"
	"os"

	"gridiron/proto/pb"
)

// verify prints a job as it would be with a spec. The job is blank if it is new.
func (d Dialect) verify(job *pb.JobStatus, spec *pb.JobSpec, environment *pb.Environment, script []byte) error {
	host, _ := os.Hostname() // Linux always has one
	job.SubmitHost = cmp.Or(job.SubmitHost, host)
	job.Owner = cmp.Or(job.Owner, os.Getenv("LOGNAME"), os.Getenv("USER"), fmt.Sprint(os.Getuid()))
	job.Spec, job.Environment, job.Name, job.Priority, job.Project = spec, environment, spec.Name, spec.Priority, spec.Project
	out := bufio.NewWriter(os.Stdout)
	d.Describe(out, job, script)
	return out.Flush()
}
