package libtorque

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"gridiron/client/render"
	"gridiron/client/torque"
	"gridiron/client/torque/pbs"
	"gridiron/client/torque/status"
	"gridiron/policy/jobattr"
)

// The calls that show jobs.

// jobAttributes are the names that may be asked for. Some are never set here.
const jobAttributes = `Account_Name alt_id Checkpoint checkpoint_dir checkpoint_name checkpoint_restart_status checkpoint_time comment comp_time
	ctime depend egroup Error_Path etime euser exec_gpus exec_host exec_mics exec_port Execution_Time exit_status fault_tolerant forward_x11
	gpu_flags group_list hashname Hold_Types hop_count init_work_dir interactive job_arguments job_array_id job_array_request job_id Job_Name
	Job_Owner job_radix job_state jobtype Join_Path Keep_Files login_node_id Mail_Points Mail_Users mtime node_exclusive Output_Path Priority
	proxy_user qtime queue queue_rank queue_type req_information request_version Rerunable reservation_id Resource_List resources_used
	restart_name sched_hint server session_id Shell_Path_List stagein stageout start_count start_time submit_args submit_host substate
	total_runtime umask User_List Variable_List Walltime x`

// knownNames spells the names of a job's attributes as Torque does.
func knownNames(names []string) (spelled []string, _ error) {
	known := strings.Fields(jobAttributes)
	for _, name := range names {
		base, _, _ := strings.Cut(name, ".")
		i := slices.IndexFunc(known, func(k string) bool { return strings.EqualFold(k, base) })
		if i < 0 {
			return nil, &pbs.Error{Code: pbs.UnknownAttribute, Detail: " " + name}
		}
		spelled = append(spelled, known[i]+name[len(base):])
	}
	return spelled, nil
}

func listing(extend string, into *answer) status.Listing {
	l := status.Listing{
		Wanted: into.wanted, WholeArrays: strings.Contains(extend, "summarize_arrays"), Executing: strings.Contains(extend, "exec_queue_only"),
		Visit: func(job pbs.ID, attributes []jobattr.Attribute) { into.add(job.String(), attributes) },
	}
	if !l.WholeArrays && !l.Executing {
		warnOfExtension(extend)
	}
	return l
}

func (c *connection) statJobs(args []string) ([]string, error) {
	wanted, err := knownNames(readNames(args[2:]))
	if err != nil {
		return nil, err
	}
	jobs := &answer{wanted: wanted}
	err = c.do(func(call *torque.Call) error { return listing(args[0], jobs).Named(call, args[1]) })
	return jobs.words, err
}

// locateJob gives the job's server.
func (c *connection) locateJob(args []string) (server []string, err error) {
	warnOfExtension(args[0])
	if _, isJob := pbs.ParseID(args[1]); !isJob {
		return nil, &pbs.Error{Code: pbs.MalformedID, Detail: " " + args[1]}
	}
	l := status.Listing{Wanted: []string{"server"}, WholeArrays: true, Visit: func(job pbs.ID, _ []jobattr.Attribute) { server = []string{job.Server} }}
	err = c.do(func(call *torque.Call) error { return l.Named(call, args[1]) })
	return server, err
}

func (c *connection) statSelected(args []string) ([]string, error) {
	jobs := new(answer)
	err := c.selected(listing(args[0], jobs), readAttributes(args[1:]))
	return jobs.words, err
}

func (c *connection) selectJobs(args []string) (jobs []string, err error) {
	l := listing(args[0], &answer{wanted: []string{"job_state"}})
	l.Visit = func(job pbs.ID, _ []jobattr.Attribute) { jobs = append(jobs, job.String()) }
	err = c.selected(l, readAttributes(args[1:]))
	return jobs, err
}

func (c *connection) selected(l status.Listing, criteria []attribute) error {
	var options []string
	for _, criterion := range criteria {
		option, err := criterion.asOption()
		if err != nil {
			return err
		}
		options = append(options, option...)
	}
	return c.do(func(call *torque.Call) error { return l.Selected(call, options) })
}

var (
	// A program that leaves the operator at zero means equality.
	comparisons = map[operator]string{opSet: ".eq.", opEqual: ".eq.", opUnequal: ".ne.", opAtLeast: ".ge.", opAbove: ".gt.", opAtMost: ".le.", opBelow: ".lt."}
	// matched are qselect's options that take no operator.
	matched = map[string]string{
		"Account_Name": "-A", "destination": "-q", "euser": "-u", "Hold_Types": "-h", "Job_Name": "-N", "Job_Owner": "-u",
		"job_state": "-s", "queue": "-q", "Rerunable": "-r", "User_List": "-u",
	}
)

// asOption gives the option of qselect, and its value, that a criterion stands for.
func (a attribute) asOption() ([]string, error) {
	comparison := comparisons[a.operator]
	resource, isResource := strings.CutPrefix(a.Name, "Resource_List.")
	switch {
	case comparison == "":
		return nil, invalidRequest.With("the operator for " + a.Name + " is no comparison")
	case isResource:
		return []string{"-l", resource + comparison + a.Value}, nil
	case a.Name == "Checkpoint", a.Name == "Priority":
		return []string{"-" + strings.ToLower(a.Name[:1]), comparison + a.Value}, nil
	case a.Name == "Execution_Time":
		seconds, err := strconv.ParseInt(a.Value, 10, 64)
		return []string{"-a", comparison + time.Unix(seconds, 0).Format("200601021504.05")}, pbs.AsBadValue(err)
	case a.Name == "job_state" && a.operator == opUnequal:
		others := render.Filter(strings.Split("QHWRSECT", ""), func(state string) bool { return !strings.Contains(a.Value, state) })
		return []string{"-s", strings.Join(others, "")}, nil
	case matched[a.Name] != "" && comparison == ".eq.":
		return []string{matched[a.Name], a.Value}, nil
	}
	if _, err := knownNames([]string{a.Name}); err != nil {
		return nil, err
	}
	return nil, noSupport.With("jobs cannot be selected by " + a.Name + comparison + a.Value)
}
