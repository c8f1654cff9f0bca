// Package layout holds what differs between the listings of stock Grid Engine and Univa's. The printers of qstat, qhost and qacct read it.
package layout

import (
	"slices"
	"strings"
	"time"

	"gridiron/execd/host/hostfs"
	"gridiron/policy/accounting"
	"gridiron/proto/pb"
)

// Layout is one edition's way to print.
type Layout struct {
	// Time is for qstat -j and qacct -j, and XMLTime for qstat -xml.
	Time, XMLTime string

	// The widths of two columns in qstat. With a ClassWidth of 0, classes are not shown.
	JobWidth, ClassWidth int

	// Load is the load value that qhost shows, and LoadHeading stands above it.
	Load, LoadHeading string

	// JobLacks are the labels that qstat -j leaves out. It still shows a memory binding that a job has.
	JobLacks []string
	// TaskWidth is the width of a label with a task's number. With 0, each label has its own.
	TaskWidth int
	// EnvironmentWidth is the width of the label of the parallel environment.
	EnvironmentWidth int
	// Usage is a run's usage, with a $NAME for each figure.
	Usage string

	// Record has the labels of qacct -j, in order.
	Record []string
	// Bare leaves out the units of a record's figures and the names of signals, and gives run times their fractions.
	Bare bool
	// Failures are the codes of the causes that have another than in the accounting file.
	Failures map[pb.Cause]accounting.Failure
}

const rusage = " ru_wallclock ru_utime ru_stime ru_maxrss ru_ixrss ru_ismrss ru_idrss ru_isrss ru_minflt ru_majflt ru_nswap" +
	" ru_inblock ru_oublock ru_msgsnd ru_msgrcv ru_nsignals ru_nvcsw ru_nivcsw "

// Stock is Son of Grid Engine 8.1.9's layout.
func Stock() *Layout {
	return &Layout{
		Time: time.ANSIC, XMLTime: "2006-01-02T15:04:05", JobWidth: 7, EnvironmentWidth: 22,
		Load: "load_avg", LoadHeading: "LOAD",
		JobLacks: []string{"jclass", "department", "mbind", "start_time", "job_state", "exec_host_list", "granted_req."},
		Usage:    "cpu=$cpu, mem=$mem GB s, io=$io GB, vmem=$vmem, maxvmem=$maxvmem",
		Record: strings.Fields("qname hostname group owner project department jobname jobnumber taskid account priority" +
			" qsub_time start_time end_time granted_pe slots failed exit_status" + rusage + "cpu mem io iow maxvmem arid ar_sub_time category"),
	}
}

// Univa is Univa Grid Engine 8.6's layout.
func Univa() *Layout {
	return &Layout{
		Time: "01/02/2006 15:04:05.000", XMLTime: "2006-01-02T15:04:05.000", JobWidth: 10, ClassWidth: 30, TaskWidth: 24, EnvironmentWidth: 27,
		Load: "np_load_avg", LoadHeading: "NLOAD",
		JobLacks: []string{"job_type"},
		Usage:    "wallclock=$wallclock, cpu=$cpu, mem=$mem GBs, io=$io GB, iow=0.000 s, ioops=0, vmem=$vmem, maxvmem=$maxvmem",
		Record: strings.Fields("qname hostname group owner project department jobname jobnumber taskid pe_taskid account priority cwd submit_host submit_cmd" +
			" qsub_time start_time end_time granted_pe slots failed deleted_by exit_status" + rusage +
			"wallclock cpu mem io iow ioops maxvmem maxrss maxpss arid jc_name bound_cores"),
		Bare:     true,
		Failures: map[pb.Cause]accounting.Failure{pb.Cause_CAUSE_TIME_LIMIT: accounting.OverRunTime, pb.Cause_CAUSE_MEMORY_LIMIT: accounting.OverMemory},
	}
}

// Chosen gives the layout that goes with the cluster's dialect, or with the one that the user has set.
func Chosen() *Layout {
	if hostfs.ChosenDialect() == "univa" {
		return Univa()
	}
	return Stock()
}

// Shows reports whether qstat -j has the lines with a label.
func (l *Layout) Shows(label string) bool { return !slices.Contains(l.JobLacks, label) }
