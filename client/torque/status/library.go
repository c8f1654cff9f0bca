package status

import (
	"cmp"
	"slices"

	"gridiron/client/render"
	"gridiron/client/torque"
	"gridiron/client/torque/pbs"
	"gridiron/policy/jobattr"
	"gridiron/proto/pb"
)

// Listing is what qstat -f and qselect know, as libtorque gives it: times are seconds since 1970.
type Listing struct {
	// Wanted names the attributes that will be read, or is empty for all. Others may be lacking.
	Wanted []string
	// WholeArrays lists an array in place of its members, and Executing leaves out the jobs in routing queues.
	WholeArrays, Executing bool
	Visit                  func(job pbs.ID, attributes []jobattr.Attribute)
}

// costly are the attributes for which the server must explain each job, or send its environment.
var costly = []string{"comment", "sched_hint", "submit_args", "Variable_List"}

func (l Listing) request() *pb.StatusRequest {
	full := len(l.Wanted) == 0 || slices.ContainsFunc(l.Wanted, func(name string) bool { return slices.Contains(costly, name) })
	return &pb.StatusRequest{
		Detail: render.IfElse(full, pb.StatusRequest_DETAIL_FULL, pb.StatusRequest_DETAIL_SPEC), Deliveries: full,
		WithoutRelatedJobs: len(l.Wanted) > 0 && !slices.Contains(l.Wanted, "depend"),
	}
}

// Named lists a job, or the jobs of a queue, or for "" all jobs.
func (l Listing) Named(call *torque.Call, word string) error {
	sess, request := &session{Call: call}, l.request()
	if job, isJob := pbs.ParseID(word); isJob {
		request.Jobs = [][]byte{job.Number()}
	}
	if err := sess.fetch(request); err != nil {
		return err
	}
	q := query{members: !l.WholeArrays, executing: l.Executing}
	q.eachNamed(sess, cmp.Or(word, "@"), func(e entry) { l.Visit(e.id, sess.attributes(e, true)) })
	return nil
}

// Selected lists the jobs that qselect would with these options.
func (l Listing) Selected(call *torque.Call, options []string) error {
	sess, s := &session{Call: call}, selection{wholeArrays: l.WholeArrays}
	if _, err := qselect.Options.Parse(&s, append(options, render.If(l.Executing, []string{"-e"})...)); err != nil {
		return pbs.AsBadValue(err)
	}
	return s.each(sess, l.request(), func(e entry) { l.Visit(e.id, sess.attributes(e, true)) })
}
