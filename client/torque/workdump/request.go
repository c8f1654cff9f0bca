package workdump

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gridiron/client/cli"
	"gridiron/client/render"
	"gridiron/client/script"
	"gridiron/client/torque/submit"
	"gridiron/execd/host/hostfs"
	"gridiron/policy/jobattr"
	"gridiron/policy/options"
	"gridiron/policy/reslist"
	"gridiron/proto/pb"
	"gridiron/proto/wire"
)

// plainAttributes mean here what they mean to Torque, as they are written.
var plainAttributes = strings.Fields(`Account_Name Checkpoint Execution_Time group_list job_arguments Join_Path Keep_Files Mail_Points Mail_Users
	Priority Rerunable Shell_Path_List stagein stageout x`)

// otherAttributes are read elsewhere in this package, or are Torque's notes to itself.
var otherAttributes = strings.Fields(`Job_Owner euser egroup User_List ctime depend Hold_Types Variable_List submit_args init_work_dir submit_host
	job_array_id job_array_request idle_slot_limit job_state substate server mtime qtime etime hashname hop_count queue_rank queue_type sched_hint
	security comment cookie alt_id job_id request_version resources_used session_id exec_host exec_port exec_gpus exec_mics exit_status start_time
	start_count comp_time total_runtime system_start_time sister_list pagg_id cpuset_string memset_string gpus_reserved mics_reserved
	req_information checkpoint_dir`)

const resourceList = "Resource_List"

// resources gives what a task asks for, without what Torque has worked out from that or from the queue.
func (t task) resources() fields {
	value := func(name string) string { return t.attributes.text(resourceList + "." + name) }
	// A queue's default of one node stands beside another form of request, where Maui passes over it.
	isOverruled := value(reslist.Nodes) == "1" && value("procs")+value("select")+value("ncpus") != ""
	return render.Filter(t.attributes, func(a jobattr.Attribute) bool {
		name, isResource := strings.CutPrefix(a.Name, resourceList+".")
		return isResource && name != reslist.Nodect && name != reslist.Procct && name != reslist.NeedNodes && (name != reslist.Nodes || !isOverruled)
	})
}

// request is what qsub would have sent, had it been Gridiron's. An array is described by its first waiting member, since qalter changes members.
func (r *reading) request(j *job, t task, submitHost string) (*pb.SubmitRequest, error) {
	file, err := j.readScript()
	if err != nil {
		return nil, err
	}
	list, listed := r.variableLists[t.id]
	if !listed {
		return nil, errors.New("its variables are missing from " + listingFile)
	}
	variables := splitVariables(list)
	given := r.settings(j, t, variables)
	if j.isArray() {
		members, err := j.members()
		if err != nil {
			return nil, err
		}
		given = append(given, jobattr.Attribute{Name: "job_array_request", Value: fmt.Sprint(members, "%", max(0, j.counts.number("slot_limit")))})
	}
	job, err := submit.Rebuild(file, given, variables)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", t.path, err)
	}
	for _, warning := range job.Warnings {
		r.remark(j, warning)
	}
	job.Environment.Arguments = []byte(t.attributes.text("submit_args"))
	r.respellHosts(job.Spec.Files, submitHost)
	return job.SubmitRequest, nil
}

// readScript names the script after its file, which no qalter changes. By that name, a later import knows the job again.
func (j *job) readScript() (*script.File, error) {
	if j.script == "" {
		return nil, errors.New("the dump lacks its script, the file that ends in " + scriptSuffix)
	}
	content, err := os.ReadFile(j.script)
	if err != nil {
		return nil, fmt.Errorf("%s: %s", j.script, cli.Reason(err))
	}
	return script.Read(filepath.Base(j.script), bytes.NewReader(content), wire.MaxScript)
}

// settings turns the attributes in the spool into those that a program would submit.
func (r *reading) settings(j *job, t task, variables []*pb.Variable) fields {
	given := t.resources()
	add := func(name, value string) { given = append(given, jobattr.Attribute{Name: name, Value: value}) }
	memberSuffix := render.If(t.id.Member, fmt.Sprint("-", t.id.Task))
	// These would otherwise be taken for the home of whoever imports.
	home, _ := options.LookupVariable(variables, "PBS_O_HOME")
	atHome := strings.NewReplacer("$PBS_O_HOME", home, "${PBS_O_HOME}", home, ":$HOME/", ":"+home+"/", ":${HOME}/", ":"+home+"/", ":~/", ":"+home+"/")
	for _, a := range t.attributes {
		switch family, _, _ := strings.Cut(a.Name, "."); {
		case slices.Contains(plainAttributes, a.Name):
			add(a.Name, a.Value)
		case a.Name == "Job_Name":
			add(a.Name, strings.TrimSuffix(a.Value, memberSuffix))
		case a.Name == "Output_Path" || a.Name == "Error_Path":
			if !strings.Contains(t.attributes.text("Keep_Files"), strings.ToLower(a.Name[:1])) {
				add(a.Name, atHome.Replace(strings.TrimSuffix(a.Value, memberSuffix)))
			}
		case a.Name == "queue":
			add("destination", a.Value)
		case a.Name == "umask":
			add(a.Name, fmt.Sprintf("%o", t.attributes.number(a.Name)))
		case a.Name == "L_Request":
			for request := range strings.FieldsSeq(strings.ReplaceAll(a.Value, "-L", "")) {
				add(a.Name, request)
			}
		case slices.Contains([]string{"0", "false"}, strings.ToLower(a.Value)):
		case a.Name == "node_exclusive":
			add(resourceList+".naccesspolicy", "singlejob")
		case family != resourceList && !slices.Contains(otherAttributes, family):
			r.Unknown[a.Name] = append(r.Unknown[a.Name], j.number)
		}
	}
	if dependencies := t.dependencies(); dependencies != "" {
		add("depend", dependencies)
	}
	return given
}

// respellHosts leaves a path without a host if it is on the submit host. Rebuild has done so for the host where the import runs.
func (r *reading) respellHosts(files *pb.Files, submitHost string) {
	remote := render.Map(slices.Concat(files.StageIn, files.StageOut), (*pb.Transfer).GetRemote)
	for _, path := range append(remote, files.DeliverOutput, files.DeliverError) {
		if path != nil {
			host := r.Host(cmp.Or(path.Host, hostfs.HostName()))
			path.Host = render.If(host != submitHost, host)
		}
	}
}
