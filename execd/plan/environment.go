package plan

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"gridiron/execd/host/hostfs"
	"gridiron/proto/pb"
)

const (
	standardPath                    = "/usr/local/bin:/usr/bin:/bin"
	originVariable, libraryVariable = "SGE_O_WORKDIR", "LD_LIBRARY_PATH"
	// Package wire has these names as well, but would link gRPC into the shepherd.
	taskVariable, machinesVariable, defaultsVariable = "GRIDIRON_TASK", "GRIDIRON_MACHINES", "GRIDIRON_DEFAULTS"
)

type variables map[string]string

func (v variables) set(list []*pb.Variable) {
	for _, variable := range list {
		v[string(variable.Name)] = string(variable.Value)
	}
}

func (v variables) bind(bindings []*pb.Binding, known facts) {
	for _, binding := range bindings {
		if value, has := valueOf(binding, known); has {
			v[binding.Name] = value
		} else {
			delete(v, binding.Name)
		}
	}
}

func (v variables) identify(account *pb.Account) {
	v["HOME"], v["USER"], v["LOGNAME"] = string(account.Home), account.User.Name, account.User.Name
}

func (v variables) list() []string {
	list := make([]string, 0, len(v))
	for name, value := range v {
		list = append(list, name+"="+value)
	}
	slices.Sort(list)
	return list
}

// environment builds the variables of a run's processes.
type environment struct {
	part      *Part
	paths     *Paths
	outputs   *Outputs
	search    searchPath
	submitted *pb.Environment
	// inherited are the exec daemon's variables, if the site passes those on.
	inherited []*pb.Variable
	handed    *handovers
}

// facts knows every fact. It counts slots, hosts and queues over the shares.
func (e *environment) facts(shares []*pb.Share) facts {
	slots, hosts := 0, map[string]bool{}
	for _, share := range shares {
		slots, hosts[share.Host] = slots+int(share.Slots), true
	}
	output, errors := e.outputs.files("")
	derived := map[pb.Fact]string{
		pb.Fact_FACT_SLOTS: strconv.Itoa(slots), pb.Fact_FACT_HOST_COUNT: strconv.Itoa(len(hosts)), pb.Fact_FACT_QUEUE_COUNT: strconv.Itoa(len(shares)),
		pb.Fact_FACT_DIRECTORY: e.paths.directory(), pb.Fact_FACT_INPUT: e.paths.input(), pb.Fact_FACT_OUTPUT: output, pb.Fact_FACT_ERROR: errors,
	}
	return func(fact pb.Fact) string { return cmp.Or(derived[fact], e.part.fact(fact)) }
}

// forOwner gives the variables of a process that runs as the job's owner.
func (e *environment) forOwner(known facts, exported []*pb.Variable, shell, directory string) variables {
	const usualOthers = 24
	p, v := e.part, make(variables, len(e.submitted.Defaults)+len(e.submitted.Exported)+len(e.submitted.Identity)+len(exported)+usualOthers)
	v["PATH"] = standardPath
	v.set(e.inherited)
	v.set(p.Node.Defaults)
	v.bind(e.submitted.Defaults, known)
	v.set(e.submitted.Exported)
	maps.Copy(v, p.Display)
	e.handed.apply(v) // so that the defaults for launchers give way to what a prolog has set
	v.set(exported)
	// A launch that brings its caller's variables has the defaults already, as the script has left them.
	if !slices.ContainsFunc(exported, func(variable *pb.Variable) bool { return string(variable.Name) == defaultsVariable }) {
		e.setSharingDefaults(v)
	}
	v.bind(e.submitted.Identity, known)
	for _, binding := range e.submitted.Identity {
		if value, has := v[binding.Name]; has {
			v[binding.Name] = e.paths.onThisHost(value)
		}
	}
	if origin, has := v[originVariable]; has {
		v[originVariable] = e.paths.aliasOn(p.SubmittedFrom, origin)
	}
	v.identify(p.Account())
	v["TMPDIR"], v[hostfs.SocketVariable] = p.Scratch, string(p.Node.Socket)
	if libraries := filepath.Join(rootOf(p.Node), "lib", Arch); p.SetLibraryPath && !strings.HasPrefix(v[libraryVariable], libraries) {
		v[libraryVariable] = strings.TrimSuffix(libraries+":"+v[libraryVariable], ":")
	}
	v["PATH"] = e.search.surround(v["PATH"])
	if e.search.hasStandIns() {
		v[taskVariable], v[machinesVariable] = fmt.Sprintf("%d.%d", p.Job, p.Task), p.Spool.Path(machineFile)
	} else {
		// These would be the values of the job that this one was submitted from.
		delete(v, taskVariable)
		delete(v, machinesVariable)
	}
	e.setGranted(v, p.Account())
	e.handed.apply(v, exported...)
	v["SHELL"], v["PWD"] = shell, directory
	e.insistOnDevices(v, p.Account())
	return v
}

// setGranted must come late, since a launch brings along the variables of another host, and a job those of the job that submitted it.
func (e *environment) setGranted(v variables, account *pb.Account) {
	const granted = "SGE_HGR_"
	p := e.part
	maps.DeleteFunc(v, func(name, _ string) bool { return strings.HasPrefix(name, granted) })
	for _, amount := range p.Granted {
		v[granted+amount.Name] = amount.Value
	}
	for _, ids := range slices.Concat(DevicesOn(p.Allocation, "").GetMaps(), DevicesOn(p.Allocation, p.Node.Host).GetMaps()) {
		v[granted+ids.Resource] = strings.TrimSpace(v[granted+ids.Resource] + " " + strings.Join(ids.Ids, " "))
	}
	e.setDevices(v, account)
}

// insistOnDevices overrules a prolog that has picked GPUs for the job, if the job is denied some. It could not open the prolog's choice.
func (e *environment) insistOnDevices(v variables, account *pb.Account) {
	if len(e.part.DeviceAccess.GetDenied()) > 0 {
		e.setDevices(v, account)
	}
}

func (e *environment) setDevices(v variables, account *pb.Account) {
	if account.User.Uid == 0 {
		v.set(e.part.DeviceAccess.GetRootVariables())
	} else {
		v.set(e.part.DeviceAccess.GetVariables())
	}
}

// cleanVariables is where the environment of an administrator's program starts from.
func cleanVariables(node *pb.Node, account *pb.Account) variables {
	v := variables{
		"PATH":                filepath.Join(string(node.Prefix), "bin") + ":/usr/local/sbin:/usr/sbin:/sbin:" + standardPath,
		hostfs.SocketVariable: string(node.Socket),
		"HOSTNAME":            node.Host, "ARC": Arch, "SGE_ROOT": rootOf(node), "SGE_CELL": "default",
	}
	v.identify(account)
	return v
}

// CleanVariables is the environment of an administrator's program that belongs to no job.
func CleanVariables(node *pb.Node, account *pb.Account) []string {
	return cleanVariables(node, account).list()
}
